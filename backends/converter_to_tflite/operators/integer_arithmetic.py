"""Exact functions of plain integers that TFLite has no kernel for. Narrow types have been widened before."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from converter.ir import Builder, Quantization, Tensor, layers

from ..table import Op, rule
from .common import scalar_of
from .elementwise import Function

_EXACT_BITS = 24  # of a float32


def _are_integers(x: Tensor) -> bool:
    return x.dtype in (np.int32, np.int64)


@rule("abs")
def absolute_value(b: Builder, op: Function, x: Tensor) -> Tensor | None:
    return b.maximum(x, b.elementwise("neg", x)) if _are_integers(x) else None


@rule("sign")
def sign(b: Builder, op: Function, x: Tensor) -> Tensor | None:
    return b.clip(x, -1, 1) if _are_integers(x) else None


@rule("not")
def invert_bits(b: Builder, op: Function, x: Tensor) -> Tensor | None:
    return b.sub(-1, x) if _are_integers(x) else None


@rule("and", "or", "xor")
def combine_bits(b: Builder, op: Function, x: Tensor, y: Tensor) -> Tensor | None:
    function = op.layer.function
    if x.dtype.kind == "b":
        return b.elementwise("not_equal", x, y) if function == "xor" else None
    if x.dtype == np.int64:
        halves = [b.apply(layers.Bitcast(np.dtype(np.int32)), operand) for operand in (x, y)]
        return b.apply(layers.Bitcast(x.dtype), b.apply(op.layer, *halves))
    if x.dtype != np.int32 or function == "xor":
        return None
    # x + y is 2 * (x and y) + (x xor y), and also 2 * (x or y) - (x xor y).
    total, differing = b.add(b.cast(x, np.int64), b.cast(y, np.int64)), b.cast(b.elementwise("xor", x, y), np.int64)
    twice = b.sub(total, differing) if function == "and" else b.add(total, differing)
    return b.cast(_divide_exactly(b, twice, b.tensor(2, np.int64)), np.int32)


@rule("trunc_mod")
def remainder_towards_zero(b: Builder, op: Function, x: Tensor, y: Tensor) -> Tensor | None:
    if not _are_integers(x):
        return None
    size = b.elementwise("abs", y)
    return b.elementwise("floor_mod", x, b.where(b.elementwise("less", x, 0), b.elementwise("neg", size), size))


@rule("div", "floor_div")
def divide_64_bits(b: Builder, op: Function, x: Tensor, y: Tensor) -> Tensor | None:
    if x.dtype != np.int64:
        return None
    remainder = b.elementwise("trunc_mod", x, y)
    quotient = _divide_exactly(b, b.sub(x, remainder), y)
    if op.layer.function == "div":
        return quotient
    return b.add(quotient, b.minimum(b.mul(b.elementwise("sign", remainder), b.elementwise("sign", y)), 0))


def _divide_exactly(b: Builder, multiple: Tensor, divisor: Tensor) -> Tensor:
    """The int64 quotient of a division that leaves no remainder. Each estimate in floats gains over 21 of its bits."""
    real_divisor = b.cast(divisor, np.float32)

    def estimate(rest: Tensor) -> Tensor:
        real = b.div(b.cast(rest, np.float32), real_divisor)
        return b.cast(b.elementwise("floor", b.add(b.clip(real, -(2.0**63), 2.0**63 - 2.0**40), 0.5)), np.int64)

    quotient = estimate(multiple)
    for _ in range(3):
        quotient = b.add(quotient, estimate(b.sub(multiple, b.mul(quotient, divisor))))
    return quotient


def _power_of_two(b: Builder, exponent: Tensor, highest: int) -> Tensor:
    """2 ** min(exponent, highest), wrapped into the exponent's type."""
    powers = np.array([2**n % 2**64 for n in range(highest + 1)], np.uint64).astype(exponent.dtype)
    return b.gather(b.constant(powers), b.clip(exponent, 0, highest), 0)


@rule("shift_left")
def shift_by_multiplying(b: Builder, op: Function, x: Tensor, shift: Tensor) -> Tensor | None:
    return b.mul(x, _power_of_two(b, shift, 8 * x.dtype.itemsize)) if _are_integers(x) else None


@rule("shift_right")
def shift_by_dividing(b: Builder, op: Function, x: Tensor, shift: Tensor) -> Tensor | None:
    if not _are_integers(x):
        return None
    highest = 8 * x.dtype.itemsize - 2
    divisor = _power_of_two(b, shift, highest)
    multiple = b.sub(x, b.elementwise("floor_mod", x, divisor))
    y = b.div(multiple, divisor) if x.dtype == np.int32 else _divide_exactly(b, multiple, divisor)
    if shift.value is not None and np.all(shift.value <= highest):
        return y
    return b.where(b.elementwise("greater", shift, highest), b.clip(x, -1, 0), y)


@rule("pow")
def raise_by_squaring(b: Builder, op: Function, x: Tensor, exponent: Tensor) -> Tensor | None:
    if not _are_integers(x):
        return None
    if scalar_of(exponent) == 2:
        return b.broadcast(b.mul(x, x), op.result.shape)
    is_negative = b.elementwise("less", exponent, 0)

    def has_bits(rest: Tensor) -> Tensor:
        return b.reduce("max", b.elementwise("greater", rest, 0), range(rest.rank))

    def take_lowest_bit(power: Tensor, square: Tensor, rest: Tensor) -> Sequence[Tensor]:
        is_odd = b.elementwise("equal", b.elementwise("floor_mod", rest, 2), 1)
        rest = b.elementwise("shift_right", rest, 1)
        return has_bits(rest), b.where(is_odd, b.mul(power, square), power), b.mul(square, square), rest

    bits = b.where(is_negative, b.elementwise("floor_mod", exponent, 2), exponent)
    power, _, _ = b.loop(has_bits(bits), [b.full(op.result.shape, 1, x.dtype), x, bits], take_lowest_bit)
    vanishes = b.elementwise("and", is_negative, b.elementwise("not_equal", b.elementwise("abs", x), 1))
    return b.where(vanishes, 0, power)


@rule(layers.IntegerProduct)
def sum_products_digit_by_digit(
    b: Builder, op: Op[layers.IntegerProduct], x: Tensor, weights: Tensor, *bias: Tensor
) -> Tensor | None:
    """Sums in float32 are exact below 2**24, so larger ones are formed for a few bits of x at a time."""
    layer, dtype = op.layer.product, op.layer.dtype
    filters = b.apply(layers.Dequantize(Quantization((1.0,), op.layer.zero_points[1:])), weights)
    digit_bits = _EXACT_BITS - _largest_gain(op, weights).bit_length()
    if digit_bits < 1:
        return None
    rest = b.sub(b.cast(x, np.float32), op.layer.zero_points[0])
    terms = [b.align(y, op.result.rank, op.result.rank - 1) for y in bias]
    shifts = range(0, 8 * x.dtype.itemsize, digit_bits)
    for shift in shifts:
        digits = rest
        if shift != shifts[-1]:
            rest = b.elementwise("floor", b.mul(digits, 2.0**-digit_bits))
            digits = b.sub(digits, b.mul(rest, 2.0**digit_bits))
        sums = b.cast(b.apply(layer, digits, filters), dtype)
        terms.append(b.mul(sums, 2**shift) if shift else sums)
    return reduce(b.add, terms)


def _largest_gain(op: Op[layers.IntegerProduct], weights: Tensor) -> int:
    """A bound on the sum of the magnitudes of the weights that one element of the result reads."""
    layer = op.layer.product
    summed = tuple(axis for axis in range(weights.rank) if axis != layer.output_channel_axis)
    if isinstance(layer, layers.MatMul):
        summed = (weights.rank - 2,)
    if weights.value is not None:
        return int(np.abs(weights.value.astype(np.int64) - op.layer.zero_points[1]).sum(summed).max(initial=0))
    return math.prod(int(weights.shape[axis]) for axis in summed) * ((1 << 8 * weights.dtype.itemsize) - 1)
