"""Chooses tuned kernels for a product, a reduction or a normalization, by its shapes."""

from collections.abc import Sequence

import numpy as np

from converter.codegen.device.kernel import QUAD, DeviceKernel, kernel_name
from converter.codegen.device.steps import LayerSteps
from converter.codegen.device.teams import THREADS, Split
from converter.codegen.device.tile_costs import Extent, best_tiling
from converter.codegen.device.tiled_matrices import add_tiles
from converter.codegen.device.tiled_products import Product, as_product
from converter.codegen.device.tiled_rows import NORMALIZATIONS, row_axes, row_kernel
from converter.codegen.device.tiled_sums import split_product, strip_kernel
from converter.codegen.device.tiling import PLAIN_BLOCKS, Gpu, Tiling
from converter.codegen.generic import head_of
from converter.codegen.program import Compute
from converter.ir import Dim, Shape, layers
from converter.ir.dims import product, substitute, symbols_of

_LONG = 32  # terms, from which on threads may share a sum
_NARROW = 8  # columns, below which most of a tile would be empty
_BUSY = 1 << 15  # threads that keep a large GPU busy
_GUESSED_BATCH, _GUESSED_SIZE = 4, 128  # for dynamic sizes; any choice of kernel is right at every size


def add_tiled(out: LayerSteps, gpu: Gpu) -> bool:
    """False, with nothing added, where the generic kernel does as well."""
    step = out.compute
    head, inputs = head_of(step)
    kernels: Sequence[DeviceKernel] = []
    if (axes := row_axes(head)) is not None:
        kernels = _rows(step, axes)
    elif (p := as_product(step)) is not None and not any(0 in operand.shape for operand in inputs):
        if tiling := _tiling(p, gpu):
            add_tiles(out, kernel_name(head), p, tiling)
            return True
        kernels = _narrow_product(kernel_name(head), p)
    for kernel in kernels:
        out.launch(kernel)
    return bool(kernels)


def _tiling(p: Product, gpu: Gpu) -> Tiling | None:
    size = _extent(p)
    if size.columns < _NARROW:
        return None
    blocks = gpu.float32_blocks if p.dtype == np.float32 and size.rows > 2 else PLAIN_BLOCKS
    may_split = not symbols_of(p.y.shape)  # the partial sums of a size that was guessed too low could be huge
    return best_tiling(size, gpu, blocks, _staged_bytes(p), may_split)


def _narrow_product(name: str, p: Product) -> Sequence[DeviceKernel]:
    size = _extent(p)
    results, has_window = size.batches * size.rows * size.columns, len(p.terms) > 1
    if size.terms >= _LONG and results * 8 <= _BUSY:
        return [split_product(name, p, Split(32, along_terms=True))]
    if not has_window:
        return []
    quads = p.columns == 1 and p.terms[-1] == 1 and p.batches[-1] % QUAD == 0
    threads = results // QUAD if quads else results
    return [strip_kernel(name, p, 4 if threads >= 4 * _BUSY else 2 if threads >= _BUSY else 1, quads=quads)]


def _rows(step: Compute, axes: Sequence[int]) -> Sequence[DeviceKernel]:
    head, (x, *_) = head_of(step)
    terms = _guess(product(x.shape[axis] for axis in axes), x.shape)
    results = _guess(product(size for axis, size in enumerate(x.shape) if axis not in axes), x.shape)
    along_terms = any(x.strides[axis] == 1 and x.shape[axis] != 1 for axis in axes)
    slices = _team_size(terms, results, along_terms)
    if not isinstance(head, NORMALIZATIONS):
        is_integer_mean = isinstance(head, layers.Reduce) and head.function == "mean" and x.dtype.kind != "f"
        if x.dtype.kind == "b" or is_integer_mean or terms < _LONG or slices == 1:
            return []
    return [row_kernel(step, axes, Split(slices, along_terms))]


def _team_size(terms: int, results: int, along_terms: bool) -> int:
    """Doubles it while the GPU has idle threads, and along the terms until a warp reads whole lines."""
    largest = THREADS if along_terms or results < 8 else 32  # across results, eight neighbours fill a memory sector
    slices = 1
    while slices < largest and slices * 4 <= terms:
        if slices * results >= 4 * _BUSY and (slices >= 32 or not along_terms) and terms <= 256 * slices:
            break
        slices *= 2
    return slices


def _extent(p: Product) -> Extent:
    return Extent(*(_guess(product(sizes), p.x.shape) for sizes in (p.batches, p.rows, p.terms, [p.columns])))


def _staged_bytes(p: Product) -> int:
    return max(p.dtype.itemsize, 4)


def _guess(dim: Dim, shape: Shape) -> int:
    """A likely value of a size, in a layer whose input has that shape."""
    sizes = {symbol: _GUESSED_BATCH if symbol == shape[0] else _GUESSED_SIZE for symbol in symbols_of([dim])}
    try:
        return max(int(substitute(dim, sizes)), 1)
    except ZeroDivisionError:
        return _GUESSED_SIZE
