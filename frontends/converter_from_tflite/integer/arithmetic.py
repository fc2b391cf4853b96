"""Functions of two operands."""

import numpy as np

from converter.ir import Builder, Tensor
from converter_from_tflite.integer.fixed_point import Fixed, bit_length, half_inverse, normalized
from converter_from_tflite.integer.scaling import (
    Encoding,
    centered,
    fixed_multiplier,
    pointwise,
    power_of_two,
    ratio,
    requantize,
    rescale,
    saturate,
    shift_right,
)
from converter_from_tflite.integer.table import fused, kernel
from converter_from_tflite.operation import Op

COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")


def _on_scale(b: Builder, x: Tensor, scale: float, gained_bits: int) -> Tensor:
    """x in steps of scale / 2**gained_bits."""
    multiplier, shift = fixed_multiplier(float(Encoding.of(x).scale) / scale)
    return pointwise(b, x, lambda steps: requantize(b, b.mul(steps, 2**gained_bits), multiplier, shift))


def _combined(b: Builder, function: str, x: Tensor, y: Tensor, gained_bits: int) -> tuple[Tensor, float]:
    """The sum or the difference on a scale that holds both operands, and that scale."""
    common = 2 * float(max(Encoding.of(x).scale, Encoding.of(y).scale))
    return b.elementwise(function, *(_on_scale(b, v, common, gained_bits) for v in (x, y))), common / 2**gained_bits


@kernel("ADD", "SUB")
def add_or_subtract(b: Builder, op: Op, out: Encoding, x: Tensor, y: Tensor) -> Tensor:
    function, out = op.type.lower(), fused(op, out)
    scales = Encoding.of(x).scale, Encoding.of(y).scale, out.scale
    exponents = [exponent for exponent in map(power_of_two, scales) if exponent is not None]
    if op.options.flag("pot_scale_int16") and x.dtype == np.int16 and len(exponents) == len(scales):
        shifts = [exponents[2] - exponent for exponent in exponents[:2]]
        b.check.that(min(shifts) == 0, "with scales that are powers of two, the output needs its coarser input's")
        return saturate(b, b.elementwise(function, *(shift_right(b, v, n) for v, n in zip((x, y), shifts))), out)
    total, scale = _combined(b, function, x, y, 15 if x.dtype == np.int16 else 20)
    return rescale(b, total, scale / float(out.scale), out)


@kernel("SQUARED_DIFFERENCE", dtypes=["int8"])
def squared_difference(b: Builder, op: Op, out: Encoding, x: Tensor, y: Tensor) -> Tensor:
    difference, scale = _combined(b, "sub", x, y, 7)
    return rescale(b, b.mul(difference, difference), scale * scale / float(out.scale), out)


@kernel("MUL")
def multiply(b: Builder, op: Op, out: Encoding, x: Tensor, y: Tensor) -> Tensor:
    if out.dtype != x.dtype:  # 16 bits to 8, where all three count as fractions, whatever their scales
        return shift_right(b, (Fixed(b, x, 0) * Fixed(b, y, 0)).raw, 8, fused(op, out))
    factor = ratio(x, out, Encoding.of(y).scale)
    return rescale(b, b.mul(centered(b, x), centered(b, y)), factor, fused(op, out))


@kernel("DIV")
def divide(b: Builder, op: Op, out: Encoding, x: Tensor, y: Tensor) -> Tensor:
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
    return saturate(b, steps, fused(op, out))


@kernel(*COMPARISONS)
def compare(b: Builder, op: Op, out: None, x: Tensor, y: Tensor) -> Tensor:
    if x.dtype == np.int16 and op.type not in ("EQUAL", "NOT_EQUAL"):  # these kernels disregard the scales
        return b.elementwise(op.type.lower(), x, y)
    return b.elementwise(op.type.lower(), _on_scale(b, x, 1, 8), _on_scale(b, y, 1, 8))
