"""Brings float convolutions into the forms that the kernels take."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from converter.ir import Array, Builder, Node, Tensor, layers
from converter.ir.dims import is_at_least
from converter_to_c.kernels.resize import ImageResize
from converter_to_c.kernels.windows import Depthwise, fits_window
from converter_to_c.processor import Site
from converter_to_c.selection.direct import direct_convolution, output_size
from converter_to_c.selection.operands import are_constant, biased, value_of
from converter_to_c.selection.winograd import by_winograd

_RESIZE_COST = 16  # Resizing a vector takes no longer than so many terms of a sum.
_MIN_FOLDED_TERMS, _MAX_FOLDED_COST = 24, 0.7  # Below these gains, the further passes over the output cost more.


def convolution(site: Site, layer: layers.Conv, x: Tensor, weights: Tensor, *bias: Tensor) -> Tensor | None:
    if not _has_kernel(x, weights):
        return None
    if site.producer and _is_cheaper_before(site.producer, layer, weights):
        small = direct_convolution(site.b, layer, site.producer.inputs[0], weights)
        return biased(site.b, site.replace_producer(site.producer.layer, [small]), *bias)
    return _convolution(site, layer, x, weights, *bias)


def _is_cheaper_before(producer: Node, layer: layers.Conv, weights: Tensor) -> bool:
    """A 1x1 convolution mixes channels and a resize mixes pixels, so either may come first."""
    if not isinstance(producer.layer, ImageResize) or weights.shape[2:] != (1, 1):
        return False
    if (layer.strides, layer.pads, layer.groups) != ((1, 1), ((0, 0), (0, 0)), 1):
        return False
    small, large = producer.inputs[0].shape, producer.outputs[0].shape
    enlarges = all(is_at_least(large[axis], 2 * small[axis]) for axis in (1, 2))
    return enlarges and is_at_least(weights.shape[1], min(int(weights.shape[0]), _RESIZE_COST))


def _has_kernel(x: Tensor, *constants: Tensor) -> bool:
    return x.dtype == np.float32 and x.rank in (3, 4) and are_constant(*constants)


def _convolution(site: Site, layer: layers.Conv, x: Tensor, weights: Tensor, *bias: Tensor) -> Tensor:
    b = site.b
    if is_depthwise(layer, weights):
        y = b.apply(Depthwise(layer), x, weights)
    elif site.allows_winograd and (transformed := by_winograd(b, layer, x, value_of(weights))):
        y = transformed
    elif site.allows_winograd and are_constant(*bias) and (pixels := _pixels_per_vector(site, layer, x, weights)) > 1:
        return _with_pixels_as_channels(b, layer, pixels, x, value_of(weights), *map(value_of, bias))
    else:
        y = direct_convolution(b, layer, x, weights)
    return biased(b, y, *bias)


def _pixels_per_vector(site: Site, layer: layers.Conv, x: Tensor, weights: Tensor) -> int:
    """How many neighbouring pixels to compute at once, where a pixel's channels fill at most half a vector."""
    filters, stride = value_of(weights), layer.strides[-1]
    taps, width = int(filters.shape[-1]), output_size(layer, x, filters.shape, -1)
    if layer.groups > 1 or layer.dilations[-1] > 1 or not isinstance(width, int) or filters[0].size < _MIN_FOLDED_TERMS:
        return 1

    def cost(pixels: int) -> float:
        return -(-width // pixels) * (taps + (pixels - 1) * stride) / (width * taps)

    best = min(range(1, max(site.max_lanes // len(filters), 1) + 1), key=cost)
    return best if cost(best) <= _MAX_FOLDED_COST else 1


def _with_pixels_as_channels(
    b: Builder, layer: layers.Conv, pixels: int, x: Tensor, filters: Array, *bias: Array
) -> Tensor:
    """Each pixel's filters lie one stride further along a wider window, between zeros."""
    stride, width = layer.strides[-1], output_size(layer, x, filters.shape, -1)
    others = [(0, 0)] * (filters.ndim - 1)
    wide = np.concatenate([np.pad(filters, [*others, (i * stride, (pixels - 1 - i) * stride)]) for i in range(pixels)])
    (*pads, (before, after)), extra = layer.pads, -width % pixels
    strides = (*layer.strides[:-1], stride * pixels)
    y = direct_convolution(
        b, replace(layer, strides=strides, pads=(*pads, (before, after + extra * stride))), x, b.constant(wide)
    )
    y = biased(b, y, *(b.constant(np.tile(vector, pixels)) for vector in bias))
    return b.narrow(b.reshape(y, [*y.shape[:-2], width + extra, len(filters)]), y.rank - 2, 0, width)


def transposed_convolution(
    site: Site, layer: layers.ConvTranspose, x: Tensor, weights: Tensor, *bias: Tensor
) -> Tensor | None:
    """A convolution that computes the stride's phases side by side, which are then interleaved."""
    b, only_crops = site.b, all(is_at_least(crop, 0) for pair in layer.crops for crop in pair)
    if not _has_kernel(x, weights, *bias) or set(layer.dilations) != {1} or not only_crops:
        return None
    strides, groups, rank = layer.strides, layer.groups, len(layer.strides)
    phased = _phase_weights(value_of(weights), strides, groups)
    pads = tuple((taps - 1, taps - 1) for taps in phased.shape[2:])
    tiled = [b.constant(np.tile(value_of(v).reshape(groups, -1), math.prod(strides)).ravel()) for v in bias]
    plain = layers.Conv((1,) * rank, (1,) * rank, pads, groups, -1)
    y = _convolution(site, plain, x, b.constant(phased), *tiled)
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


def is_depthwise(layer: layers.Conv, weights: Tensor) -> bool:
    """Whether each channel has one filter of its own, of a size that the window kernels take."""
    return 1 < layer.groups == weights.shape[0] and weights.shape[1] == 1 and fits_window(layer, weights.shape[2:])
