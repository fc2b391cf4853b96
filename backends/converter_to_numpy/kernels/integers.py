"""The operators of integer models, bit for bit.

NumPy is slow at multiplying integer matrices. So convolutions sum in floats, of a type that is wide enough never to
round: that of their weights, which are whole numbers.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from converter_to_numpy.kernels.common import BLOCK, Array, BoundCalls, arrays_in, blocks, part_of
from converter_to_numpy.kernels.convolution import conv, depthwise_conv
from converter_to_numpy.kernels.matrices import dense_layer
from converter_to_numpy.kernels.pooling import average_pool
from converter_to_numpy.kernels.requantization import Requantization, requantize, round_away
from converter_to_numpy.kernels.windows import Window


def integer_conv(x: Array, weights: Array, **options: Any) -> BoundCalls:
    """The weights are [*kernel, in / groups, out]."""
    return _convolve(conv, x, weights, **options)


def integer_depthwise_conv(x: Array, weights: Array, **options: Any) -> BoundCalls:
    """The weights are [*kernel, 1, channels]."""
    return _convolve(depthwise_conv, x, weights, **options)


def _convolve(
    kernel: Callable[..., BoundCalls],
    x: Array,
    weights: Array,
    *,
    window: Window,
    padding: int = 0,
    then: Requantization,
    out: Array,
    scratch: Array,
) -> BoundCalls:
    """`padding` is the input's zero point, whose share of each sum has been taken from the bias."""
    (top, bottom), (left, right) = window.pads
    batch, height, width, channels = x.shape
    shape = batch, top + height + bottom, left + width + right, channels
    sums, image, rest = _split(scratch, weights.dtype, out.shape, shape)
    if window.is_padded:
        yield from _fill_margins(image, window, padding)
    yield partial(np.copyto, image[:, top : top + height, left : left + width], x)
    yield from kernel(image, weights, window=Window(*window[:3]), out=sums, scratch=rest)
    yield from requantize(sums, by=then, out=out, scratch=scratch[_aligned(sums.nbytes) :])


def _fill_margins(image: Array, window: Window, value: int) -> BoundCalls:
    if image.size <= BLOCK // 2:  # one call is quicker than four
        yield partial(image.fill, value)
        return
    (top, bottom), (left, right) = window.pads
    _, height, width, _ = image.shape
    margins = image[:, :top], image[:, height - bottom :], image[:, :, :left], image[:, :, width - right :]
    yield from (partial(margin.fill, value) for margin in margins if margin.size)


def integer_dense_layer(
    x: Array, weights: Array, *, transposed: bool = False, then: Requantization, out: Array, scratch: Array
) -> BoundCalls:
    """[..., in] times [in, out], or times the transpose of [out, in]."""
    sums, rows, _ = _split(scratch, weights.dtype, out.shape, x.shape)
    yield partial(np.copyto, rows, x)
    yield from dense_layer(rows, weights, transposed=transposed, out=sums)
    yield from requantize(sums, by=then, out=out, scratch=scratch[_aligned(sums.nbytes) :])


def integer_pointwise_conv(x: Array, weights: Array, **options: Any) -> BoundCalls:
    return integer_dense_layer(x, weights[0, 0], **options)


def integer_sum(x: Array, *, axes: tuple[int, ...], then: Requantization, out: Array, scratch: Array) -> BoundCalls:
    """Also the mean, whose division is part of the multiplier."""
    sums, wide, _ = _split(scratch, np.dtype(np.int32), out.shape, x.shape)
    yield partial(np.copyto, wide, x)
    yield partial(np.add.reduce, wide, axes, np.int32, sums, keepdims=True)
    yield from requantize(sums, by=then, out=out, scratch=scratch[_aligned(sums.nbytes) :])


def integer_average_pool(x: Array, *, window: Window, low: int, high: int, out: Array, scratch: Array) -> BoundCalls:
    means, image, rest = _split(scratch, np.dtype(np.float64), out.shape, x.shape)
    then = [(round_away, ...), (np.maximum, ..., low), (np.minimum, ..., high)]
    yield partial(np.copyto, image, x)
    yield from average_pool(image, window=window, then=then, out=means, scratch=rest)
    yield partial(np.copyto, out, means, "unsafe")


def look_up(x: Array, *, table: Array, out: Array, scratch: Array) -> BoundCalls:
    """`table` has the answer to each value of x, at the position that its bits give when read as unsigned."""
    for index in blocks(out.shape, BLOCK):
        (positions,) = arrays_in(scratch, np.intp, part_of(out, index).shape)
        yield partial(np.copyto, positions, part_of(_unsigned(x), index))
        yield partial(table.take, positions, None, part_of(out, index), "clip")


def integer_pairs(
    x: Array,
    y: Array,
    *,
    combine: np.ufunc,
    x_values: Array,
    y_values: Array,
    then: Requantization,
    out: Array,
    scratch: Array,
) -> BoundCalls:
    """Adds, subtracts or multiplies 8-bit tensors, through a table of the answers to all 65,536 pairs of values.

    `x_values` and `y_values` hold what each of the 256 values of an operand counts for.
    """
    table = np.empty(256 * 256, out.dtype)
    combined = combine.outer(x_values, y_values).ravel()
    for call in requantize(combined, by=then, out=table, scratch=np.empty(16 * BLOCK, np.uint8)):
        call()
    x, y = (np.broadcast_to(_unsigned(operand), out.shape) for operand in (x, y))
    for index in blocks(out.shape, BLOCK):
        part = part_of(out, index)
        pairs, low_bytes, rest = _split(scratch, np.dtype(np.uint16), part.shape, part.shape)
        yield partial(np.copyto, pairs, part_of(x, index))
        yield partial(np.multiply, pairs, np.uint16(256), pairs)
        yield partial(np.copyto, low_bytes, part_of(y, index))
        yield partial(np.add, pairs, low_bytes, pairs)
        yield from look_up(pairs, table=table, out=part, scratch=rest)


def integer_softmax(x: Array, *, axis: int, exponentials: Array, out: Array) -> BoundCalls:
    """For an 8-bit x. `exponentials` holds exp(-gap) * 2**31 for each gap between an element and the largest."""
    values = exponentials.astype(np.int64)
    terms = (values + (1 << 11)) >> 12  # the sum has 12 bits before the binary point
    limits = np.iinfo(out.dtype)
    shift, low, high = 11 - limits.bits, limits.min, limits.max

    def softmax() -> None:
        gaps = (np.maximum.reduce(x, axis, keepdims=True) - x).view(np.uint8)
        total = np.add.reduce(terms.take(gaps), axis, keepdims=True)
        if total.size == 1:  # Python's integers are quicker than arrays of one element
            number = min(total.item(), 2**31 - 1)
            exponent = number.bit_length()
        else:
            number = np.minimum(total, 2**31 - 1)
            exponent = np.frexp(number)[1].astype(np.int64)
        shares = _fixed_multiply(values.take(gaps), _half_inverse(number << (31 - exponent)))
        rounded = (shares + (1 << (exponent + shift - 1))) >> (exponent + shift)
        np.copyto(out, np.minimum(rounded + low, high), "unsafe")

    yield softmax


def _fixed_multiply(x: Any, y: Any) -> Any:
    """Of numbers with 31 bits after the binary point."""
    return (x * y + (1 << 30)) >> 31


def _half_inverse(x: Any) -> Any:
    """1 / (2 * x) for a fraction in [1/2, 1), by three steps of Newton's method with 29 bits after the point."""
    one = 1 << 29
    y = round(48 / 17 * one) + _fixed_multiply(x, round(-32 / 17 * one))
    for _ in range(3):
        y += _fixed_multiply(y, one - _fixed_multiply(x, y)) << 2
    return np.minimum(y << 1, 2**31 - 1)


def _unsigned(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def _split(scratch: Array, dtype: np.dtype[Any], *shapes: tuple[int, ...]) -> list[Array]:
    """An array of each shape, and then the scratch space that is left."""
    arrays = []
    for shape in shapes:
        arrays += arrays_in(scratch, dtype, shape)
        scratch = scratch[_aligned(arrays[-1].nbytes) :]
    return [*arrays, scratch]


def _aligned(nbytes: int) -> int:
    return (nbytes + 63) // 64 * 64
