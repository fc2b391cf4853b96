"""Kernels for the layers that end in a chain: convolutions, pools and matrix multiplications."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, cast

import numpy as np

from converter.ir import Dim, Layer, Tensor, TensorType, layers
from converter.ir.dims import ceil_div, maximum, minimum, product
from converter_to_numpy.kernels import convolution, matrices, pooling, winograd
from converter_to_numpy.kernels.chain import Operation
from converter_to_numpy.kernels.common import BLOCK
from converter_to_numpy.kernels.windows import Window
from converter_to_numpy.selection.call import KernelCall, Packed
from converter_to_numpy.selection.functions import operations_of, spare_bytes

_Pool: TypeAlias = layers.MaxPool | layers.AveragePool | layers.GlobalAveragePool
_Windowed: TypeAlias = layers.Conv | layers.ConvTranspose | _Pool

_BAND = 2 * BLOCK
"""The elements of scratch space for a band of rows, unless one row needs more."""
_PATCH_ROWS = 192
"""The rows of a matrix multiplication that pay for packing its weights."""
_WINOGRAD_TILES = 28
"""Likewise, where each row is a tile; wide layers get more."""


def ends_in_chain(layer: Layer, inputs: Sequence[TensorType]) -> bool:
    """Whether `choose_head` has a kernel for it."""
    if not isinstance(layer, _Windowed | layers.FullyConnected | layers.MatMul):
        return False
    x = inputs[0]
    if isinstance(layer, _Windowed) and (x.rank != 4 or layer.channel_axis != -1):
        return False
    if isinstance(layer, layers.MaxPool):
        return x.dtype.kind in "iuf"
    has_weights = isinstance(layer, layers.Conv | layers.ConvTranspose | layers.FullyConnected)
    if has_weights and (not inputs[1].is_static or inputs[1].size == 0):
        return False
    return x.dtype in (np.float32, np.float64)


def choose_head(
    layer: Layer,
    inputs: Sequence[Tensor],
    then: list[Operation],
    out: TensorType,
    *,
    in_concat: bool,
    may_use_winograd: bool,
) -> KernelCall:
    """With `in_concat`, the output may be a strided part of a larger tensor."""
    x, *operands = inputs
    if len(operands) == 2:
        then = [*(operations_of("add", out.dtype, [..., operands[1]]) or ()), *then]
    match layer:
        case layers.Conv() if may_use_winograd and _suits_winograd(layer, operands[0], out):
            call = _winograd_conv(layer, x, operands[0], out, in_concat)
        case layers.Conv():
            call = _conv(layer, x, operands[0], out, in_concat)
        case layers.ConvTranspose():
            call = _conv_transpose(layer, x, operands[0], out)
        case layers.FullyConnected():
            call = _fully_connected(x, operands[0], out, in_concat)
        case layers.MatMul():
            call = KernelCall(matrices.matmul, [x, Packed(operands[0], tuple(range(operands[0].rank)))])
        case _:
            assert isinstance(layer, _Pool)
            call = _pool(layer, x, out)
    options = {**call.options, "then": then} if then else call.options
    return replace(call, options=options, scratch_bytes=call.scratch_bytes + spare_bytes(then, out))


def _conv(layer: layers.Conv, x: Tensor, weights: Tensor, out: TensorType, in_concat: bool) -> KernelCall:
    window = _window(weights.shape[2:], layer.strides, layer.dilations, layer.pads)
    outputs, depth = map(int, weights.shape[:2])
    packed, options = Packed(weights, (2, 3, 1, 0)), {"window": window}
    if depth == 1 and outputs == layer.groups and (outputs > 1 or layer.strides == (1, 1)):
        shapes = partial(convolution.depthwise_shapes, window, outputs, _size(out.shape[2]))
        return KernelCall(convolution.depthwise_conv, [x, packed], options, _band_bytes(shapes, out, _BAND))
    if window == Window((1, 1)) and layer.groups == 1:
        return replace(_dense_layer([x, packed], {}, depth, out, in_concat), kernel=convolution.pointwise_conv)
    channels = depth * layer.groups
    shapes = partial(convolution.conv_shapes, window, channels, _size(out.shape[2]), outputs, in_concat)
    patch = int(product(window.kernel)) * channels
    budget = 2 * _BAND if patch * outputs < BLOCK else max(2 * _BAND, (patch + 2 * channels) * _PATCH_ROWS)
    return KernelCall(
        convolution.conv, [x, packed], options, _band_bytes(shapes, out, budget), writes_strided=in_concat
    )


def _winograd_conv(layer: layers.Conv, x: Tensor, weights: Tensor, out: TensorType, in_concat: bool) -> KernelCall:
    outputs, channels = map(int, weights.shape[:2])
    shapes = partial(winograd.winograd_shapes, channels, _size(ceil_div(out.shape[2], 4)), outputs)
    budget = sum(map(math.prod, winograd.winograd_shapes(channels, max(_WINOGRAD_TILES, channels // 4), outputs, 1)))
    tiles = TensorType(out.dtype, [out.shape[0], ceil_div(out.shape[1], 4)])
    scratch = _band_bytes(shapes, tiles, max(budget, 2 * _BAND))
    inputs = x, Packed(weights, (2, 3, 1, 0))
    return KernelCall(winograd.winograd_conv, inputs, {"pads": layer.pads}, scratch, writes_strided=in_concat)


@np.errstate(invalid="ignore")  # damaged weights may hold signalling NaNs
def _suits_winograd(layer: layers.Conv, weights: Tensor, out: TensorType) -> bool:
    if (weights.shape[2:], layer.strides, layer.dilations, layer.groups) != ((3, 3), (1, 1), (1, 1), 1):
        return False
    if weights.value is None or weights.dtype != np.float32 or min(weights.value.shape[:2]) < 16:
        return False
    # The transformed weights are four times as large: few tiles, or a new copy for each shape, would not pay for that.
    pixels = out.shape[1] * out.shape[2]
    if not (pixels >= 24 * 24 if isinstance(pixels, int) else weights.value.size <= 9 * 96 * 96):
        return False
    # Whole numbers belong to an integer model, whose sums must be exact.
    return not np.array_equal(weights.value, np.rint(weights.value))


def _conv_transpose(layer: layers.ConvTranspose, x: Tensor, weights: Tensor, out: TensorType) -> KernelCall:
    window = _window(weights.shape[2:], layer.strides, layer.dilations, layer.crops)
    shapes = partial(convolution.conv_transpose_shapes, window, _size(x.shape[2]), _size(out.shape[3]))
    options = {"window": window} | ({"groups": layer.groups} if layer.groups > 1 else {})
    budget = max(_BAND, int(product(window.kernel)) * 4096)  # each tap is a call
    inputs = x, Packed(weights, (0, 2, 3, 1))
    return KernelCall(convolution.conv_transpose, inputs, options, _band_bytes(shapes, x.type, budget))


def _fully_connected(x: Tensor, weights: Tensor, out: TensorType, in_concat: bool) -> KernelCall:
    depth = int(weights.shape[1])
    if weights.value is None or product(x.shape[:-1]) == 1 or int(weights.size) > 1 << 22:  # packing would not pay
        return _dense_layer([x, Packed(weights, (0, 1), 0)], {"transposed": True}, depth, out, in_concat)
    return _dense_layer([x, Packed(weights, (1, 0))], {}, depth, out, in_concat)


def _dense_layer(
    inputs: Sequence[Tensor | Packed], options: dict[str, object], depth: int, out: TensorType, in_concat: bool
) -> KernelCall:
    width = int(out.shape[-1])
    stage = minimum(out.size, matrices.rows_per_gemm(depth, width) * width) * out.dtype.itemsize
    return KernelCall(matrices.dense_layer, inputs, options, stage if in_concat else 0, writes_strided=in_concat)


def _pool(layer: _Pool, x: Tensor, out: TensorType) -> KernelCall:
    if isinstance(layer, layers.GlobalAveragePool):
        window = _window(x.shape[1:3])
    else:
        window = _window(layer.kernel, layer.strides, layer.dilations, layer.pads)
    options: dict[str, object] = {"window": window}
    if isinstance(layer, layers.AveragePool) and layer.counted_pads:
        options["counted"] = layer.counted_pads
    shapes = partial(pooling.pool_shapes, window, _size(out.shape[3]), _size(out.shape[2]))
    kernel = pooling.max_pool if isinstance(layer, layers.MaxPool) else pooling.average_pool
    return KernelCall(kernel, [x], options, _band_bytes(shapes, out, _BAND))


def _band_bytes(shapes: Callable[[int], Sequence[tuple[int, ...]]], image: TensorType, budget: int) -> Dim:
    """Room for all of `image` if that is within the budget, and for one row in any case."""
    one_row, one_image = (sum(map(product, shapes(_size(rows)))) for rows in (1, image.shape[1]))
    return minimum(image.shape[0] * one_image, maximum(one_row, budget)) * image.dtype.itemsize


def _window(*fields: Any) -> Window:
    """As with `_size`, any of its numbers may be dynamic."""
    return Window(*fields)


def _size(dim: Dim) -> int:
    """The kernels' formulas for their scratch space hold for dynamic sizes too."""
    return cast(int, dim)
