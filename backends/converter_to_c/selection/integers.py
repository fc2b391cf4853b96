"""Gives 8-bit products, with their requantization, to the tuned kernels."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from converter.ir import Array, Builder, Node, Tensor, layers
from converter_to_c.selection.convolutions import direct_convolution, is_windowed, padded, value_of
from converter_to_c.tuned import WORD, Tuned


def integer_product(
    b: Builder, layer: layers.IntegerProduct, producer: Node | None, x: Tensor, weights: Tensor, *bias: Tensor
) -> Tensor | None:
    """Multiplies unsigned bytes by signed ones where it can. Otherwise both operands are centred, in 16 bits."""
    product = layer.product
    is_convolution = isinstance(product, layers.Conv) and x.rank in (3, 4)
    if x.dtype.itemsize > 1 or weights.dtype.itemsize > 1 or layer.dtype != np.int32:
        return None
    if not is_convolution and not isinstance(product, layers.FullyConnected):
        return None
    filters = value_of(weights).astype(np.int16) - layer.zero_points[1]
    offsets = value_of(bias[0]) if bias else np.zeros(len(filters), np.int32)
    is_window = isinstance(product, layers.Conv) and is_windowed(product, weights)
    if is_window or filters.min() < -128 or filters.max() > 127:
        x, zero_point = _shifted(b, x, -layer.zero_points[0], np.int16, producer), 0
    else:
        lift = -int(np.iinfo(x.dtype).min)
        x, zero_point = _shifted(b, x, lift, np.uint8, producer), layer.zero_points[0] + lift
        filters = filters.astype(np.int8)
        offsets = (offsets - zero_point * filters.reshape(len(filters), -1).sum(1, np.int64)).astype(np.int32)
    if not isinstance(product, layers.Conv):
        x, filters = _with_more_channels(b, x, filters, 1)
        return b.apply(Tuned("product", product), x, b.constant(filters), b.constant(offsets))
    if not is_window:
        product, x, filters = _in_whole_words(b, product, x, filters)
    return direct_convolution(b, product, x, b.constant(filters), b.constant(offsets), fill=zero_point)


def _shifted(b: Builder, x: Tensor, offset: int, dtype: DTypeLike, producer: Node | None) -> Tensor:
    """x + offset as `dtype`, straight from the kernel that computes x if nothing else reads that."""
    if not (producer and isinstance(producer.layer, Tuned) and (old := producer.layer.requantize)):
        return b.add(b.cast(x, dtype), offset) if offset else b.cast(x, dtype)
    zero, low, high = (value + offset for value in (old.zero_point, old.low, old.high))
    requantize = layers.Requantize(old.rounding, zero, low, high, np.dtype(dtype))
    with b.source(*producer.origins):
        return b.apply(replace(producer.layer, requantize=requantize), *producer.inputs)


def _in_whole_words(b: Builder, layer: layers.Conv, x: Tensor, filters: Array) -> tuple[layers.Conv, Tensor, Array]:
    """Adds zero weights: for more taps where those along a line lie side by side and that is no longer."""
    per_word, depth, taps = WORD // filters.itemsize, filters.shape[1], filters.shape[-1]
    extra = -taps % (per_word // math.gcd(depth, per_word))
    is_longer = (taps + extra) * depth > taps * (depth + -depth % per_word)
    if layer.groups > 1 or layer.dilations[-1] > 1 or is_longer:
        return layer, *_with_more_channels(b, x, filters, layer.groups)
    *pads, (before, after) = layer.pads
    wider = np.pad(filters, [*[(0, 0)] * (filters.ndim - 1), (0, extra)])
    return replace(layer, pads=(*pads, (before, after + extra))), x, wider


def _with_more_channels(b: Builder, x: Tensor, filters: Array, groups: int) -> tuple[Tensor, Array]:
    leading, depth = x.shape[:-1], filters.shape[1]
    if not (extra := -depth % (WORD // filters.itemsize)):
        return x, filters
    grouped = padded(b, b.reshape(x, [*leading, groups, depth]), ((0, 0),) * x.rank + ((0, extra),))
    deeper = np.pad(filters, [(0, extra * (axis == 1)) for axis in range(filters.ndim)])
    return b.reshape(grouped, [*leading, groups * (depth + extra)]), deeper


def requantized(
    b: Builder, layer: layers.Requantize, producer: Node | None, sums: Tensor, multiplier: Tensor, shift: Tensor
) -> Tensor | None:
    """For factors below a half, as nearly all are. A product that gives the sums does it in its registers."""
    factors, shifts = np.broadcast_arrays(value_of(multiplier), value_of(shift))
    if layer.rounding != "twice" or sums.dtype != np.int32 or layer.dtype not in (np.int8, np.uint8, np.int16):
        return None
    if not np.all((factors == 0) | ((factors > 0) & (factors < 2**31) & (shifts > 31))):
        return None
    if factors.ndim > sums.rank or set(factors.shape[:-1]) - {1}:
        return None
    if producer and isinstance(head := producer.layer, Tuned) and head.takes_epilogue and not head.requantize:
        if factors.size not in (1, sums.shape[-1]):
            return None
        with b.source(*producer.origins):
            return b.apply(replace(head, requantize=layer), *producer.inputs, multiplier, shift)
    if factors.size != 1:
        return None
    return b.apply(Tuned("requantize", layers.Cast(sums.dtype), layer), sums, multiplier, shift)
