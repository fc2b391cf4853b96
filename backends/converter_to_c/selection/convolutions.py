"""Brings convolutions into the forms that the product and window kernels take."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from converter.ir import Array, Builder, Dim, Tensor, layers
from converter.ir.dims import ceil_div, is_at_least
from converter.ir.windows import Pads
from converter_to_c.tuned import Tuned, WinogradGather, WinogradSpread

_MAX_TAPS, _MAX_SPAN = 16, 64  # of a window along a line, since its code is unrolled
_WINOGRAD_MIN_CHANNELS, _WINOGRAD_MIN_TILES = 16, 9
_WINOGRAD_FILTER = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24


def convolution(b: Builder, layer: layers.Conv, winograd: bool, x: Tensor, weights: Tensor, *bias: Tensor) -> Tensor:
    y = _winograd(b, layer, x, value_of(weights)) if winograd else None
    return biased(b, direct_convolution(b, layer, x, weights) if y is None else y, *bias)


def transposed_convolution(
    b: Builder, layer: layers.ConvTranspose, winograd: bool, x: Tensor, weights: Tensor, *bias: Tensor
) -> Tensor | None:
    """A convolution that computes the stride's phases side by side, which are then interleaved."""
    if set(layer.dilations) != {1} or not all(is_at_least(crop, 0) for pair in layer.crops for crop in pair):
        return None
    strides, groups, rank = layer.strides, layer.groups, len(layer.strides)
    phased = _phase_weights(value_of(weights), strides, groups)
    pads = tuple((taps - 1, taps - 1) for taps in phased.shape[2:])
    tiled = [b.constant(np.tile(value_of(v).reshape(groups, -1), math.prod(strides)).ravel()) for v in bias]
    plain = layers.Conv((1,) * rank, (1,) * rank, pads, groups, -1)
    y = convolution(b, plain, winograd, x, b.constant(phased), *tiled)
    batch, *sizes, _ = y.shape
    y = b.reshape(y, [batch, *sizes, groups, *strides, weights.shape[1]])
    pairs = [axis for i in range(1, rank + 1) for axis in (i, rank + 1 + i)]
    y = b.transpose(y, [0, *pairs, rank + 1, y.rank - 1])
    y = b.reshape(y, [batch, *(size * stride for size, stride in zip(sizes, strides)), groups * weights.shape[1]])
    for axis, (stride, (before, after)) in enumerate(zip(strides, layer.crops), 1):
        y = b.narrow(y, axis, before, (x.shape[axis] - 1) * stride + weights.shape[axis + 1] - before - after)
    return y


def _phase_weights(weights: Array, strides: Sequence[int], groups: int) -> Array:
    """From [in, out / groups, *kernel] to [groups * phases * out / groups, in / groups, *taps]."""
    channels, outputs, *kernel = weights.shape
    padded = np.pad(weights, [(0, 0), (0, 0), *((0, -size % stride) for size, stride in zip(kernel, strides))])
    taps = [size // stride for size, stride in zip(padded.shape[2:], strides)]
    split = padded.reshape(groups, channels // groups, outputs, *(n for pair in zip(taps, strides) for n in pair))
    tap_axes = tuple(range(3, split.ndim, 2))
    ordered = np.flip(split, tap_axes).transpose(0, *(axis + 1 for axis in tap_axes), 2, 1, *tap_axes)
    return ordered.reshape(-1, channels // groups, *taps)


def direct_convolution(
    b: Builder, layer: layers.Conv, x: Tensor, weights: Tensor, *bias: Tensor, fill: int = 0
) -> Tensor:
    """A product pads with `fill`, and a window with 0."""
    if is_windowed(layer, weights):
        return b.apply(Tuned("window", layer), x, weights, *bias)
    bare = replace(layer, pads=((0, 0),) * len(layer.pads))
    return b.apply(Tuned("product", bare), padded(b, x, ((0, 0), *layer.pads, (0, 0)), fill), weights, *bias)


def is_windowed(layer: layers.Conv, weights: Tensor) -> bool:
    is_depthwise = 1 < layer.groups == weights.shape[0] and weights.shape[1] == 1
    return is_depthwise and fits_window(weights.shape[2:], layer.strides, layer.dilations)


def padded(b: Builder, x: Tensor, pads: Pads, fill: int = 0) -> Tensor:
    """Pads before a Transpose, which the product can then read through."""
    if all(pair == (0, 0) for pair in pads):
        return x
    if (node := b.producer(x)) and isinstance(node.layer, layers.Transpose):
        order = node.layer.order
        return b.transpose(padded(b, node.inputs[0], tuple(pads[order.index(i)] for i in range(x.rank)), fill), order)
    return b.apply(Tuned("pad", layers.Pad(pads)), x, b.tensor(fill, x.dtype))


def _winograd(b: Builder, layer: layers.Conv, x: Tensor, weights: Array) -> Tensor | None:
    outputs, channels, *kernel = weights.shape
    if (kernel, layer.strides, layer.dilations, layer.groups) != ([3, 3], (1, 1), (1, 1), 1):
        return None
    height, width = (size + sum(pads) - 2 for size, pads in zip(x.shape[1:3], layer.pads))
    tiles = ceil_div(height, 4) * ceil_div(width, 4)
    if min(outputs, channels) < _WINOGRAD_MIN_CHANNELS or tiles in range(_WINOGRAD_MIN_TILES):
        return None
    transform = np.kron(_WINOGRAD_FILTER, _WINOGRAD_FILTER).astype(np.float32)
    filters = (transform @ weights.reshape(-1, 9).T).reshape(36 * outputs, channels, 1, 1)
    spread = b.apply(Tuned("spread", WinogradSpread(layer.pads[0][0], layer.pads[1][0], height, width)), x)
    pointwise = layers.Conv((1, 1), (1, 1), ((0, 0), (0, 0)), 36, -1)
    products = b.apply(Tuned("product", pointwise), spread, b.constant(filters))
    return b.apply(Tuned("gather", WinogradGather(height, width)), products)


def fits_window(kernel: Sequence[Dim], strides: Sequence[Dim], dilations: Sequence[int]) -> bool:
    if not all(isinstance(size, int) for size in (*kernel, *strides)):
        return False
    return int(kernel[-1]) <= _MAX_TAPS and int(strides[-1] + kernel[-1] * dilations[-1]) <= _MAX_SPAN


def biased(b: Builder, y: Tensor, *bias: Tensor) -> Tensor:
    return b.add(y, bias[0]) if bias else y


def value_of(constant: Tensor) -> Array:
    assert constant.value is not None
    return constant.value
