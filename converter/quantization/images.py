"""Pooling and resizing. They work on the stored values, so the output has the input's encoding."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from converter.ir import Builder, Dim, Tensor, with_dim
from converter.ir.dims import maximum, product
from converter.ir.layers import AveragePool, Conv, IntegerOperator, IntegerProduct, MaxPool, Resize
from converter.quantization.encodings import INT32, Encoding
from converter.quantization.scaling import shift_right
from converter.quantization.table import exact_form

ONE = 1 << 10  # in a position between cells


def _check_same_encoding(b: Builder, x: Tensor, out: Encoding) -> None:
    b.check.that(Encoding.of(x) == out, "its output must have the type, the scale and the zero point of its input")


@exact_form(MaxPool)
def max_pool(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor) -> Tensor:
    _check_same_encoding(b, x, out)
    return b.apply(op.layer, x)


@exact_form(AveragePool)
def average_pool(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor) -> Tensor:
    pool = op.layer
    assert isinstance(pool, AveragePool)
    _check_same_encoding(b, x, out)
    b.check.that(pool.counted_pads is None, "an average in integers cannot count its padding")
    is_padded = set(pool.pads) != {(0, 0)}
    spatial_axes = [axis for axis in range(1, x.rank) if axis != pool.channel_axis % x.rank]

    def window_sums(image: Tensor) -> Tensor:
        if pool.kernel == tuple(image.shape[axis] for axis in spatial_axes) and not is_padded:
            return b.reduce("sum", b.cast(image, np.int32), spatial_axes, keep=True)
        channels = int(image.shape[pool.channel_axis])
        layer = Conv(tuple(map(int, pool.strides)), pool.dilations, pool.pads, channels, pool.channel_axis)
        ones = b.full([channels, 1, *pool.kernel], 1, np.int8)
        return b.apply(IntegerProduct(layer, (0, 0), INT32.dtype), image, ones)

    sums = window_sums(x)
    if is_padded:
        counts = window_sums(b.full(with_dim((1, *x.shape[1:]), pool.channel_axis, 1), 1, np.int8))
    else:
        counts = b.tensor(product(pool.kernel), np.int32)
    halves = b.mul(b.elementwise("sign", sums), b.div(counts, 2))
    return b.cast(b.div(b.add(sums, halves), counts), x.dtype)


class _Taps(NamedTuple):
    """Along one axis, a cell of the input for each cell of the output, and its weight."""

    cells: Tensor
    weights: Tensor


@exact_form(Resize)
def resize_bilinear(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor) -> Tensor:
    resize = op.layer
    assert isinstance(resize, Resize)
    _check_same_encoding(b, x, out)
    is_bilinear = resize.mode == "linear" and len(resize.axes) == 2 and resize.ratios is None
    b.check.that(is_bilinear, "a resize in integers must be bilinear, to given sizes")
    down, across = resize.axes
    rows, columns = (_taps(b, resize.coordinates, x, axis, size) for axis, size in zip(resize.axes, resize.sizes))

    def weighted(image: Tensor, axis: int, taps: _Taps) -> Tensor:
        return b.mul(b.gather(image, taps.cells, axis), b.align(taps.weights, x.rank, axis))

    wide = b.cast(x, rows[0].weights.dtype)
    weighted_rows = [weighted(wide, down, taps) for taps in rows]
    if x.dtype == np.uint8:  # in floats, where the order of the terms shows
        terms = [weighted(image, across, taps) for taps in columns for image in weighted_rows]
        return b.cast(b.add(reduce(b.add, terms), 0.5), x.dtype)
    tall = b.add(*weighted_rows)
    return shift_right(b, b.add(*(weighted(tall, across, taps) for taps in columns)), 20, Encoding.plain(x.dtype))


def _taps(b: Builder, coordinates: str, x: Tensor, axis: int, size: Dim) -> list[_Taps]:
    """The cells before and after each position."""
    cells, old, new = b.arange(size), x.shape[axis], maximum(size, 1)
    if coordinates == "align_corners":
        old, new = old - 1, maximum(new - 1, 1)
    is_centered = coordinates == "half_pixel"
    if x.dtype == np.uint8:
        step = b.div(b.tensor(old, np.float32), new)
        offset = 0.5 if is_centered else 0
        positions = b.sub(b.mul(b.add(b.cast(cells, np.float32), offset), step), offset)
        one, before, after = 1, b.elementwise("floor", positions), b.elementwise("ceil", positions)
    else:
        stride = (ONE * old + new // 2) // new
        positions = b.add(b.mul(cells, stride), stride // 2 - ONE // 2 if is_centered else 0)
        positions = b.cast(positions, np.int32 if x.dtype == np.int8 else np.int64)
        one, before, after = ONE, b.div(positions, ONE), b.div(b.add(positions, ONE - 1), ONE)
    before, after = (b.clip(ends, 0, x.shape[axis] - 1) for ends in (before, after))
    share = b.sub(positions, b.mul(before, one))
    return [_Taps(b.cast(before, np.int64), b.sub(one, share)), _Taps(b.cast(after, np.int64), share)]
