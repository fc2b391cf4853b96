"""Functions of two operands."""

import math

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor
from converter.ir.layers import Elementwise, IntegerOperator
from converter.quantization.encodings import Encoding
from converter.quantization.fixed_point import Fixed, bit_length, half_inverse, normalized
from converter.quantization.scaling import (
    FACTOR_LIMIT,
    centered,
    fixed_multiplier,
    pointwise,
    ratio,
    requantize,
    rescale,
    saturate,
    shift_right,
)
from converter.quantization.table import exact_form

BYTE_ADDITION_BITS = 20
"""The 8-bit operands of an addition gain so many bits before they are brought to one scale."""


def _on_scale(b: Builder, x: Tensor, scale: float, gained_bits: int) -> Tensor:
    """x in steps of scale / 2**gained_bits."""
    multiplier, shift = fixed_multiplier(float(Encoding.of(x).scale) / scale)
    return pointwise(b, x, lambda steps: requantize(b, b.mul(steps, 2**gained_bits), multiplier, shift))


def _combined(b: Builder, function: str, x: Tensor, y: Tensor, gained_bits: int) -> tuple[Tensor, float]:
    """The sum or the difference on a scale that holds both operands, and that scale."""
    common = 2 * float(max(Encoding.of(x).scale, Encoding.of(y).scale))
    return b.elementwise(function, *(_on_scale(b, v, common, gained_bits) for v in (x, y))), common / 2**gained_bits


@exact_form("add", "sub", clamps=True)
def add_or_subtract(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor, y: Tensor) -> Tensor:
    """Under `half_away` the scales are powers of two, and the finer operand is only shifted."""
    assert isinstance(op.layer, Elementwise)
    function = op.layer.function
    if op.rounding == "half_away":
        shifts = [round(math.log2(out.scale)) - round(math.log2(Encoding.of(operand).scale)) for operand in (x, y)]
        b.check.that(min(shifts) == 0, "with scales that are powers of two, the output needs its coarser input's")
        return saturate(b, b.elementwise(function, *(shift_right(b, v, n) for v, n in zip((x, y), shifts))), out)
    total, scale = _combined(b, function, x, y, 15 if x.dtype == np.int16 else BYTE_ADDITION_BITS)
    if FACTOR_LIMIT <= scale / float(out.scale) < math.inf:
        raise UnsupportedError(f"LiteRT has no defined answer for an output with a scale as fine as {out.scale:g}")
    return rescale(b, total, scale / float(out.scale), out)


@exact_form("squared_difference", clamps=True)
def squared_difference(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor, y: Tensor) -> Tensor:
    difference, scale = _combined(b, "sub", x, y, 7)
    return rescale(b, b.mul(difference, difference), scale * scale / float(out.scale), out)


@exact_form("mul", clamps=True)
def multiply(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor, y: Tensor) -> Tensor:
    if out.dtype != x.dtype:  # 16 bits to 8, where all three count as fractions, whatever their scales
        return shift_right(b, (Fixed(b, x, 0) * Fixed(b, y, 0)).raw, 8, out)
    factor = ratio(x, out, Encoding.of(y).scale)
    return rescale(b, b.mul(centered(b, x), centered(b, y)), factor, out)


@exact_form("div", clamps=True)
def divide(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor, y: Tensor) -> Tensor:
    """The dividend, raised to 31 bits, times the inverse of the divisor's leading bits."""
    multiplier, shift = fixed_multiplier(float(Encoding.of(x).scale) / (float(Encoding.of(y).scale) * float(out.scale)))
    divisor = centered(b, y)
    dividend = b.mul(centered(b, x), b.elementwise("sign", divisor))
    fraction, exponent = normalized(b, b.elementwise("abs", divisor))
    width = bit_length(b, b.maximum(dividend, b.elementwise("not", dividend)))
    quotient = requantize(b, dividend, half_inverse(fraction).raw, width, rounding="half_up")
    steps = requantize(b, quotient, multiplier, 31, rounding="half_up")
    excess = b.add(b.sub(exponent, width), shift - 1)
    # LiteRT shifts a 32-bit word by `excess`, also where that is 32 or more, and so answers this for tiny quotients.
    wrapped = b.elementwise("shift_right", steps, b.elementwise("and", excess, 31))
    wrapped = b.add(wrapped, b.cast(b.elementwise("greater_equal", steps, 0), np.int32))
    steps = b.where(b.elementwise("less", excess, 32), shift_right(b, steps, b.clip(excess, 0, 31)), wrapped)
    return saturate(b, steps, out)


def compare(b: Builder, function: str, x: Tensor, y: Tensor) -> Tensor:
    """The real values, to 1/256."""
    return b.elementwise(function, _on_scale(b, x, 1, 8), _on_scale(b, y, 1, 8))
