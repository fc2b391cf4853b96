"""Pooling and resizing. These kernels work on the stored values, and disregard the scales."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from converter.ir import Builder, Dim, Tensor
from converter.ir.dims import maximum, product
from converter.ir.layers import Conv, IntegerProduct, MaxPool
from converter_from_tflite.integer.scaling import INT32, Encoding, shift_right
from converter_from_tflite.integer.table import fused, kernel
from converter_from_tflite.operation import Op
from converter_from_tflite.ops.images import pool_window

ONE = 1 << 10  # in a position between cells


def _keeps_scale(op: Op) -> bool:
    x = op.record.inputs[0]
    return x is not None and x.quantization == op.record.outputs[0].quantization


@kernel("MAX_POOL_2D", has_real_form=_keeps_scale)
def max_pool(b: Builder, op: Op, out: Encoding, x: Tensor) -> Tensor:
    return _activate(b, op, out, b.apply(MaxPool(*pool_window(op, x), channel_axis=-1), x))


@kernel("AVERAGE_POOL_2D", has_real_form=_keeps_scale)
def average_pool(b: Builder, op: Op, out: Encoding, x: Tensor) -> Tensor:
    size, strides, dilations, pads = pool_window(op, x)
    is_padded = set(pads) != {(0, 0)}

    def window_sums(image: Tensor) -> Tensor:
        if size == image.shape[1:-1] and not is_padded:
            return b.reduce("sum", b.cast(image, np.int32), [1, 2], keep=True)
        channels = int(image.shape[-1])
        layer = Conv(tuple(map(int, strides)), dilations, pads, groups=channels, channel_axis=-1)
        return b.apply(IntegerProduct(layer, (0, 0), INT32.dtype), image, b.full([channels, 1, *size], 1, np.int8))

    sums = window_sums(x)
    counts = window_sums(b.full([1, *x.shape[1:-1], 1], 1, np.int8)) if is_padded else b.tensor(product(size), np.int32)
    halves = b.mul(b.elementwise("sign", sums), b.div(counts, 2))
    return _activate(b, op, out, b.cast(b.div(b.add(sums, halves), counts), x.dtype))


def _activate(b: Builder, op: Op, out: Encoding, y: Tensor) -> Tensor:
    narrowed = fused(op, out)
    return y if narrowed == out else b.clip(y, narrowed.low, narrowed.high)


class _Taps(NamedTuple):
    """Along one axis, a cell of the input for each cell of the output, and its weight."""

    cells: Tensor
    weights: Tensor


@kernel("RESIZE_BILINEAR", has_real_form=_keeps_scale)
def resize_bilinear(b: Builder, op: Op, out: Encoding, x: Tensor, size: Tensor) -> Tensor:
    height, width = b.as_sizes(b.sizes(size))
    rows, columns = _taps(b, op, x, 1, height), _taps(b, op, x, 2, width)

    def weighted(image: Tensor, axis: int, taps: _Taps) -> Tensor:
        return b.mul(b.gather(image, taps.cells, axis), b.align(taps.weights, 4, axis))

    wide = b.cast(x, rows[0].weights.dtype)
    weighted_rows = [weighted(wide, 1, taps) for taps in rows]
    if x.dtype == np.uint8:  # in floats, where the order of the terms shows
        terms = [weighted(image, 2, taps) for taps in columns for image in weighted_rows]
        return b.cast(b.add(reduce(b.add, terms), 0.5), x.dtype)
    tall = b.add(*weighted_rows)
    return shift_right(b, b.add(*(weighted(tall, 2, taps) for taps in columns)), 20, Encoding.plain(x.dtype))


def _taps(b: Builder, op: Op, x: Tensor, axis: int, size: Dim) -> list[_Taps]:
    """The cells before and after each position."""
    cells, old, new = b.arange(size), x.shape[axis], maximum(size, 1)
    if op.options.flag("align_corners"):
        old, new = old - 1, maximum(new - 1, 1)
    is_centered = op.options.flag("half_pixel_centers")
    if x.dtype == np.uint8:
        step = b.div(b.tensor(old, np.float32), new)
        offset = 0.5 * is_centered
        positions = b.sub(b.mul(b.add(b.cast(cells, np.float32), offset), step), offset)
        one, before, after = 1, b.elementwise("floor", positions), b.elementwise("ceil", positions)
    else:
        stride = (ONE * old + new // 2) // new
        positions = b.add(b.mul(cells, stride), (stride // 2 - ONE // 2) * int(is_centered))
        positions = b.cast(positions, np.int32 if x.dtype == np.int8 else np.int64)
        one, before, after = ONE, b.div(positions, ONE), b.div(b.add(positions, ONE - 1), ONE)
    before, after = (b.clip(ends, 0, x.shape[axis] - 1) for ends in (before, after))
    share = b.sub(positions, b.mul(before, one))
    return [_Taps(b.cast(before, np.int64), b.sub(one, share)), _Taps(b.cast(after, np.int64), share)]
