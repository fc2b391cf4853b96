"""The fixed-point approximations that the kernels share. Each rounding in them shows in some model's answer.

They are written as layers. On constants the builder folds those, which is how tables are made.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from converter.ir import Builder, Tensor
from converter.quantization.encodings import Encoding
from converter.quantization.scaling import requantize, saturate, shift_right


@dataclass(frozen=True)
class Fixed:
    """An int16 or int32 tensor, read as a sign, `whole_bits` before the binary point, and the rest after it."""

    b: Builder
    raw: Tensor
    whole_bits: int

    @property
    def limits(self) -> Encoding:
        return Encoding.plain(self.raw.dtype)

    @property
    def fraction_bits(self) -> int:
        return self.limits.high.bit_length() - self.whole_bits

    def constant(self, real: float, whole_bits: int | None = None) -> Fixed:
        """The nearest number of this width. Without whole bits, 1 is the largest that there is."""
        like = self if whole_bits is None else replace(self, whole_bits=whole_bits)
        raw = min(round(real * 2**like.fraction_bits), self.limits.high)
        return like.holding(self.b.tensor(raw, self.raw.dtype))

    def holding(self, raw: Tensor) -> Fixed:
        return replace(self, raw=raw)

    def __add__(self, other: Fixed) -> Fixed:
        return self.holding(self.b.add(self.raw, other.raw))

    def __sub__(self, other: Fixed) -> Fixed:
        return self.holding(self.b.sub(self.raw, other.raw))

    def __mul__(self, other: Fixed) -> Fixed:
        raw = requantize(self.b, self.raw, other.raw, self.limits.high.bit_length(), self.limits, "half_up")
        return Fixed(self.b, raw, self.whole_bits + other.whole_bits)

    def __lshift__(self, bits: int) -> Fixed:
        """Saturates."""
        return self.holding(requantize(self.b, self.raw, 1 << bits, 0, self.limits, "half_up"))

    def __rshift__(self, bits: int) -> Fixed:
        """Rounds."""
        return self.holding(shift_right(self.b, self.raw, bits, self.limits))

    def with_whole_bits(self, whole_bits: int) -> Fixed:
        """The same number in another format."""
        gained = self.whole_bits - whole_bits
        return replace(self << gained if gained >= 0 else self >> -gained, whole_bits=whole_bits)

    def times_power_of_two(self, exponent: int) -> Fixed:
        """Moves the binary point, and no bit."""
        return replace(self, whole_bits=self.whole_bits + exponent)

    def mean_with(self, real: float) -> Fixed:
        """Rounded up, for a constant whose last bit is set."""
        halved = self.b.elementwise("shift_right", self.raw, 1)
        return self.holding(self.b.add(halved, self.b.add(self.b.div(self.constant(real).raw, 2), 1)))

    def where(self, comparison: str, real: float, then: Fixed, otherwise: Fixed) -> Fixed:
        """`then` where this number compares so with `real`."""
        holds = self.b.elementwise(comparison, self.raw, self.constant(real).raw)
        return then.holding(self.b.where(holds, then.raw, otherwise.raw))

    def negative_magnitude(self) -> Fixed:
        return self.where("less", 0, self, self.constant(0) - self)


def bit_length(b: Builder, x: Tensor) -> Tensor:
    """The position of the highest set bit, from 1, as int32."""
    reaches = b.elementwise("greater_equal", b.unsqueeze(b.cast(x, np.uint32), [-1]), 2 ** np.arange(32))
    return b.reduce("sum", b.cast(reaches, np.int32), [-1])


def normalized(b: Builder, x: Tensor) -> tuple[Fixed, Tensor]:
    """A fraction in [1/2, 1) and an exponent, for a positive int32 x = fraction * 2**exponent."""
    exponent = bit_length(b, x)
    return Fixed(b, b.elementwise("shift_left", x, b.sub(31, exponent)), 0), exponent


def _inverse(x: Fixed) -> Fixed:
    """1 / x for x in [1/2, 1], by three steps of Newton's method."""
    y = x.constant(48 / 17, 2) + x * x.constant(-32 / 17, 2)
    for _ in range(3):
        y += (y * (y.constant(1) - x * y)).with_whole_bits(2)
    return y


def half_inverse(x: Fixed) -> Fixed:
    """1 / (2 * x) for x in [1/2, 1]."""
    return _inverse(x).times_power_of_two(-1).with_whole_bits(0)


def exp(x: Fixed) -> Fixed:
    """For x <= 0: a polynomial on [-1/4, 0), times one factor for each higher bit of x."""
    b, quarter = x.b, x.constant(1 / 4)
    part = x.holding(b.elementwise("and", x.raw, b.sub(quarter.raw, 1))) - quarter
    y, rest = _exp_near_zero(part.with_whole_bits(0)), part - x
    for exponent in range(-2, min(x.whole_bits, 5)):
        bit = x.holding(b.elementwise("and", rest.raw, x.constant(2**exponent).raw))
        y = bit.where("equal", 0, y, y * y.constant(math.exp(-(2**exponent))))
    if x.whole_bits > 5:
        y = x.where("less", -32, y.constant(0), y)
    return x.where("equal", 0, y.constant(1), y)


def _exp_near_zero(x: Fixed) -> Fixed:
    """Taylor's polynomial of degree 4 around -1/8."""
    b, middle = x.b, x.constant(math.exp(-1 / 8))
    d = x + x.constant(1 / 8)
    square = d * d
    higher_terms = ((((square * square) >> 2) + square * d) * x.constant(1 / 3) + square) >> 1
    total = b.add(b.cast(middle.raw, np.int64), b.cast((middle * (d + higher_terms)).raw, np.int64))
    return x.holding(saturate(b, total, x.limits))


def logistic(x: Fixed) -> Fixed:
    y = half_inverse(exp(x.negative_magnitude()).mean_with(1))
    return x.where("equal", 0, y.constant(1 / 2), x.where("less", 0, y.constant(1) - y, y))


def tanh(x: Fixed) -> Fixed:
    inverse = _inverse(exp(x.negative_magnitude().times_power_of_two(1)).mean_with(1))
    y = (inverse - inverse.constant(1)).with_whole_bits(0)
    return x.where("equal", 0, y.constant(0), x.where("less", 0, y.constant(0) - y, y))


def log(x: Fixed, whole_bits: int) -> Fixed:
    """For an int32 x >= 1: a multiple of log(2) / 2, and a rational function of what is left."""
    b, root = x.b, 2**0.25
    fraction, exponent = normalized(b, x.raw)
    sqrt_half, quarter = fraction.constant(0.5**0.5), x.constant(1 / 4, whole_bits + 1)
    lower_exponent = bit_length(b, (x * sqrt_half).raw)
    raised = requantize(b, x.raw, b.elementwise("shift_left", 1, b.sub(31, lower_exponent)), 0, rounding="half_up")
    r = fraction.holding(b.minimum(((fraction * sqrt_half) << 1).raw, raised))

    def power(bits: Tensor) -> Fixed:
        return quarter.holding(b.mul(b.sub(bits, x.fraction_bits), 2**quarter.fraction_bits))

    above, below = power(exponent) - quarter.constant(3 / 4), power(lower_exponent) - quarter
    twos = quarter.holding(b.maximum(above.raw, below.raw))
    q = r - r.constant(1 / root)
    q += q
    square = q * q
    numerator = q * r + q * square * r.constant(11 / 240 * root)
    factor = r.constant(2 / root - root) + q + r.constant(root / 20) * square
    denominator_less_one = r.mean_with(1 / root) * factor + r.constant(root / 4) * q
    quotient = numerator.with_whole_bits(twos.whole_bits) * half_inverse(denominator_less_one.mean_with(1))
    return (twos * r.constant(math.log(2)) + quotient).with_whole_bits(whole_bits)


def inverse_sqrt(b: Builder, x: Tensor) -> tuple[Tensor, Tensor]:
    """A multiplier and a shift for 1 / sqrt(x), by five steps of Newton's method. An x below 1 counts as 1."""
    is_one = b.elementwise("less_equal", x, 1)
    x = b.maximum(x, 2)
    pairs = b.sub(b.div(b.sub(31, bit_length(b, x)), 2), 1)  # of bits, that bring x into [2**27, 2**29)
    scaled = b.elementwise("shift_left", x, b.maximum(b.mul(pairs, 2), 0))
    half = Fixed(b, b.elementwise("shift_right", scaled, b.maximum(b.sub(1, b.mul(pairs, 2)), 1)), 3) >> 1
    y = half.constant(1)
    for _ in range(5):
        y = (y.constant(3 / 2) * y - half * (y * y * y).with_whole_bits(3)).with_whole_bits(3)
    y *= y.constant(0.5**0.5, 0)
    multiplier = b.elementwise("shift_left", y.raw, b.maximum(b.sub(pairs, 11), 0))
    return b.where(is_one, y.limits.high, multiplier), b.maximum(b.sub(42, pairs), 31)
