"""Chooses the kernels of a product, a reduction, a normalization or a pool, by its shapes."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from converter.codegen.device.elements import add_elements
from converter.codegen.device.kernel import QUAD, kernel_name
from converter.codegen.device.packed_products import PACKED_BLOCKS, as_packed_product
from converter.codegen.device.reductions import NORMALIZATIONS, pool_reduction, row_axes, row_reduction
from converter.codegen.device.steps import LayerSteps, is_above
from converter.codegen.device.teams import THREADS, Reduction, TeamShape, add_segmented_teams, add_teams
from converter.codegen.device.tile_costs import Extent, best_tiling
from converter.codegen.device.tiled_matrices import add_tiles
from converter.codegen.device.tiled_products import MatrixProduct, as_product
from converter.codegen.device.tiled_sums import product_reduction, strip_kernel
from converter.codegen.device.tiling import PLAIN_BLOCKS, Block, Gpu
from converter.codegen.generic import head_of
from converter.ir import Dim, Shape, layers
from converter.ir.dims import product, substitute, symbols_of

_LONG = 32  # terms, from which on threads may share a sum
_MOST_TERMS = 512  # for one thread, past which several teams share a sum
_LARGE_WINDOW = 256  # taps, from which on threads share the window of a pool
_NARROW = 8  # columns, below which most of a tile would be empty
_BUSY = 1 << 15  # threads that keep a large GPU busy
_GUESSED_BATCH, _GUESSED_SIZE = 4, 128  # for dynamic sizes; any choice of kernel is right at every size


def add_tiled(out: LayerSteps, gpu: Gpu, *, tunable: bool) -> None:
    """Any other layer gets a thread for each element."""
    head, inputs = head_of(out.compute)
    if any(0 in operand.shape for operand in inputs):
        add_elements(out)
    elif (axes := row_axes(head)) is not None:
        _add_rows(out, axes)
    elif isinstance(head, layers.MaxPool | layers.AveragePool) and head.channel_axis == -1:
        reduction = pool_reduction(out.compute, head)
        shared = partial(_add_shared, out, reduction, TeamShape(32, along_terms=False))
        out.either(is_above(out.at_most(reduction.terms), _LARGE_WINDOW), shared, partial(add_elements, out))
    elif (p := as_product(out.compute)) is None:
        add_elements(out)
    elif _extent(p).columns < _NARROW:
        _add_narrow_product(out, kernel_name(head), p)
    elif packed := as_packed_product(out.compute):
        _add_wide_product(out, packed, PACKED_BLOCKS, gpu, tunable)
    else:
        has_rows = _extent(p).rows > 2  # a matrix times a vector would leave the tensor cores empty
        _add_wide_product(
            out, p, gpu.float32_blocks if p.dtype == np.float32 and has_rows else PLAIN_BLOCKS, gpu, tunable
        )


def _add_wide_product(out: LayerSteps, p: MatrixProduct, blocks: tuple[Block, ...], gpu: Gpu, tunable: bool) -> None:
    """The tiling that should be quickest. If it is `tunable`, also the best one for each other shape of block."""
    may_split = not symbols_of(p.y.shape)  # the partial sums of a size that was guessed too low could be huge
    choices = [blocks, *((block,) for block in blocks)] if tunable else [blocks]
    tilings = dict.fromkeys(best_tiling(_extent(p), gpu, some, _staged_bytes(p), may_split) for some in choices)
    for bias in p.bias:
        out.name(bias, "bias")
    out.name(p.x, "input")
    name = kernel_name(head_of(out.compute)[0].innermost)
    out.choose([partial(add_tiles, out, name, p, tiling) for tiling in tilings])


def _add_narrow_product(out: LayerSteps, name: str, p: MatrixProduct) -> None:
    size, reduction = _extent(p), product_reduction(name, p)
    results, has_window = size.batches * size.rows * size.columns, len(p.terms) > 1
    if size.terms >= _LONG and results * 8 <= _BUSY:
        _add_shared(out, reduction, TeamShape(32, along_terms=True))
    elif has_window:
        quads = p.columns == 1 and p.terms[-1] == 1 and p.batches[-1] % QUAD == 0
        threads = results // QUAD if quads else results
        kernel = strip_kernel(name, p, 4 if threads >= 4 * _BUSY else 2 if threads >= _BUSY else 1, quads=quads)
        _add_unless_long(out, reduction, TeamShape(1, along_terms=True), partial(out.launch, kernel))
    else:
        _add_unless_long(out, reduction, TeamShape(1, along_terms=True), partial(add_elements, out))


def _add_rows(out: LayerSteps, axes: Sequence[int]) -> None:
    (head, (x, *_)), reduction = head_of(out.compute), row_reduction(out.compute, axes)
    terms, results = _guess(reduction.terms, x.shape), _guess(product(reduction.results), x.shape)
    along_terms = any(x.strides[axis] == 1 and x.shape[axis] != 1 for axis in axes)
    shape = TeamShape(_team_size(terms, results, along_terms), along_terms)
    if isinstance(head, NORMALIZATIONS) or (terms >= _LONG and shape.size > 1):
        _add_shared(out, reduction, shape)
    else:
        _add_unless_long(out, reduction, shape._replace(size=1), partial(add_elements, out))


def _add_shared(out: LayerSteps, reduction: Reduction, shape: TeamShape) -> None:
    _add_unless_long(out, reduction, shape, partial(add_teams, out, reduction, shape))


def _add_unless_long(out: LayerSteps, reduction: Reduction, shape: TeamShape, add: Callable[[], None]) -> None:
    """`add` gives each result a team of that shape. If the terms are too many for it, several teams take its place."""
    larger = shape._replace(size=THREADS if shape.along_terms or shape.size == THREADS else 32)
    is_long = is_above(out.at_most(reduction.terms), shape.size * _MOST_TERMS)
    out.either(is_long, partial(add_segmented_teams, out, reduction, larger), add)


def _team_size(terms: int, results: int, along_terms: bool) -> int:
    """Doubles it while the GPU has idle threads, and along the terms until a warp reads whole lines."""
    largest = THREADS if along_terms or results < 8 else 32  # across results, eight neighbours fill a memory sector
    size = 1
    while size < largest and size * 4 <= terms:
        if size * results >= 4 * _BUSY and (size >= 32 or not along_terms) and terms <= 256 * size:
            break
        size *= 2
    return size


def _extent(p: MatrixProduct) -> Extent:
    return Extent(*(_guess(product(sizes), p.x.shape) for sizes in (p.batches, p.rows, p.terms, [p.columns])))


def _staged_bytes(p: MatrixProduct) -> int:
    return max(p.dtype.itemsize, 4)


def _guess(dim: Dim, shape: Shape) -> int:
    """A likely value of a size, in a layer whose input has that shape."""
    sizes = {symbol: _GUESSED_BATCH if symbol == shape[0] else _GUESSED_SIZE for symbol in symbols_of([dim])}
    try:
        return max(int(substitute(dim, sizes)), 1)
    except ZeroDivisionError:
        return _GUESSED_SIZE
