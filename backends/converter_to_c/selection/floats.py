"""The rules for layers that need little rearranging. Some of them also take integers."""

import numpy as np

from converter.ir import Tensor, layers
from converter.ir.dims import product
from converter_to_c.kernels.gemm import ComputedGemm, PackedGemm
from converter_to_c.kernels.integer_sums import is_byte
from converter_to_c.kernels.resize import ImageResize
from converter_to_c.kernels.rows import RowLocalResponse, RowPad, RowReduce, RowSoftmax
from converter_to_c.kernels.windows import BytePool, FloatPool, fits_window
from converter_to_c.processor import Site
from converter_to_c.selection.integers import sum_of_bytes
from converter_to_c.selection.operands import are_constant, biased
from converter_to_c.selection.zeros import skips_zeros

_MIN_REDUCED_ROW = 16  # A shorter one is quicker on scalars.
_MAX_LRN_CHANNELS = 2048  # Their squares lie on the stack.


def fully_connected(
    site: Site, layer: layers.FullyConnected, x: Tensor, weights: Tensor, *bias: Tensor
) -> Tensor | None:
    if x.dtype != np.float32 or not are_constant(weights):
        return None
    kernel = PackedGemm(layer, is_sparse=skips_zeros(site.b, x, weights))
    return biased(site.b, site.b.apply(kernel, x, weights), *bias)


def matrix_product(site: Site, layer: layers.MatMul, left: Tensor, right: Tensor) -> Tensor | None:
    if left.dtype != np.float32:
        return None
    if are_constant(right) and right.rank == 2:
        return fully_connected(site, layers.FullyConnected(), left, site.b.transpose(right, [1, 0]))
    return site.b.apply(ComputedGemm(), left, right)


def max_pool(site: Site, layer: layers.MaxPool, x: Tensor) -> Tensor | None:
    if not fits_window(layer, layer.kernel):
        return None
    if is_byte(x.dtype):
        return site.b.apply(BytePool(layer, (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)), x)
    return site.b.apply(FloatPool(layer), x) if x.dtype == np.float32 else None


def average_pool(site: Site, layer: layers.AveragePool, x: Tensor) -> Tensor | None:
    if x.dtype != np.float32:
        return None
    if layer.kernel == x.shape[1:-1] and set(layer.pads) <= {(0, 0)}:
        return site.b.reduce("mean", x, range(1, x.rank - 1), keep=True)
    fits = set(layer.dilations) == {1} and fits_window(layer, layer.kernel)
    return site.b.apply(FloatPool(layer), x) if fits else None


def pad(site: Site, layer: layers.Pad, x: Tensor, fill: Tensor) -> Tensor | None:
    if layer.mode != "constant" or x.rank == 0 or fill.value is None or len(set(fill.value.tobytes())) != 1:
        return None
    return site.b.apply(RowPad(layer.pads, fill.value.tobytes()[0]), x)


def reduce(site: Site, layer: layers.Reduce, x: Tensor) -> Tensor | None:
    """Over the last axes. Over other axes of floats, the generic kernel works on vectors."""
    if x.dtype != np.float32:
        return sum_of_bytes(site, layer, x)
    first = x.rank - len(layer.axes)
    if layer.function == "prod" or sorted(layer.axes) != list(range(first, x.rank)):
        return None
    return None if product(x.shape[first:]) in range(_MIN_REDUCED_ROW) else site.b.apply(RowReduce(layer), x)


def resize(site: Site, layer: layers.Resize, x: Tensor) -> Tensor | None:
    fits = x.dtype == np.float32 and x.rank == 4 and layer.axes == (1, 2) and layer.mode in ("nearest", "linear")
    return site.b.apply(ImageResize(layer), x) if fits else None


def softmax(site: Site, layer: layers.Softmax, x: Tensor) -> Tensor | None:
    fits = x.dtype == np.float32 and not layer.log and layer.axis == x.rank - 1
    return site.b.apply(RowSoftmax(), x) if fits else None


def local_response(site: Site, layer: layers.LocalResponseNorm, x: Tensor) -> Tensor | None:
    if x.dtype != np.float32 or layer.beta != 0.75 or layer.axis != x.rank - 1:
        return None
    fits = x.shape[-1] + layer.before + layer.after in range(_MAX_LRN_CHANNELS)
    return site.b.apply(RowLocalResponse(layer), x) if fits else None
