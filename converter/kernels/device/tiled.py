"""Chooses a tuned kernel for a product or a long reduction, by its shapes."""

from collections.abc import Sequence

from converter.ir import Dim, Shape, layers
from converter.ir.dims import product, substitute, symbols_of
from converter.kernels.device.kernel import DeviceKernel
from converter.kernels.device.target import kernel_name
from converter.kernels.device.tiled_matrices import PLAIN_BLOCKS, Block, tile_kernel, tilings
from converter.kernels.device.tiled_products import Product, as_product
from converter.kernels.device.tiled_sums import Split, split_product, split_reduction, strip_kernel
from converter.kernels.generic import head_of
from converter.kernels.program import Compute

_LONG = 32  # terms, from which on threads may share a sum
_NARROW = 8  # columns, below which most of a tile would be empty
_BUSY = 1 << 15  # threads that keep a large GPU busy
_GUESSED_BATCH, _GUESSED_SIZE = 4, 128  # for dynamic sizes; any choice of kernel is right at every size


def tiled_kernels(step: Compute, blocks: Sequence[Block] = PLAIN_BLOCKS) -> Sequence[DeviceKernel] | None:
    """None where the generic kernel does as well."""
    head, inputs = head_of(step)
    if any(0 in operand.shape for operand in inputs):
        return None
    if isinstance(head, layers.Reduce):
        kernel = _reduction(step, head)
    else:
        kernel = _product(kernel_name(head), p, blocks) if (p := as_product(step)) else None
    return None if kernel is None else [kernel]


def _product(name: str, p: Product, blocks: Sequence[Block]) -> DeviceKernel | None:
    batches, rows, terms, columns = (_guess(product(x), p.x.shape) for x in (p.batches, p.rows, p.terms, [p.columns]))
    results, has_window = batches * rows * columns, len(p.terms) > 1
    if terms >= _LONG and (rows <= 2 or (columns < _NARROW and results * 8 <= _BUSY)):
        return split_product(name, p, Split(32 if results * 8 <= _BUSY else 8, along_terms=columns < _NARROW))
    if columns < _NARROW or rows <= 2:
        return strip_kernel(name, p, 4 if results >= 2 * _BUSY else 2) if has_window else None
    candidates = tilings(blocks, max(p.dtype.itemsize, 4))
    return tile_kernel(name, p, min(candidates, key=lambda tiling: tiling.cost(batches, rows, terms, columns)))


def _reduction(step: Compute, layer: layers.Reduce) -> DeviceKernel | None:
    x = step.inputs[0]
    terms = _guess(product(x.shape[axis] for axis in layer.axes), x.shape)
    results = _guess(product(step.outputs[0].shape), x.shape)
    along_terms = any(x.strides[axis] == 1 and x.shape[axis] != 1 for axis in layer.axes)
    is_plain = x.dtype.kind == "f" or (x.dtype.kind in "iu" and layer.function != "mean")
    if not is_plain or terms < _LONG or (results >= _BUSY and not along_terms):
        return None
    slices = 8 if terms < 128 else 256 if along_terms and terms >= 2048 else 32
    return split_reduction("reduce", step, layer, Split(slices, along_terms))


def _guess(dim: Dim, shape: Shape) -> int:
    """A likely value of a size, in a layer whose input has that shape."""
    sizes = {symbol: _GUESSED_BATCH if symbol == shape[0] else _GUESSED_SIZE for symbol in symbols_of([dim])}
    try:
        return max(int(substitute(dim, sizes)), 1)
    except ZeroDivisionError:
        return _GUESSED_SIZE
