"""Functions of one operand that the kernels compute by multiplying: changes of scale, and the ReLU family."""

import numpy as np

from converter.ir import Builder, Tensor
from converter.ir.layers import Cast, Concat, IntegerOperator, Quantize
from converter.quantization.encodings import Encoding, round_away
from converter.quantization.fixed_point import Fixed
from converter.quantization.scaling import (
    FACTOR_LIMIT,
    centered,
    every_value,
    fixed_multiplier,
    look_up,
    pointwise,
    ratio,
    rescale,
    saturate,
    shift_right,
    shortened,
)
from converter.quantization.table import exact_form


@exact_form(Cast, clamps=True)
def change_scale(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor) -> Tensor:
    """With a clamp this is a ReLU. The input may also be a float."""
    if x.dtype.kind != "f":
        return pointwise(b, x, lambda steps: rescale(b, steps, ratio(x, out), out))
    y = b.apply(Quantize(out.quantization, out.dtype, "round_away"), x)
    limits = np.iinfo(out.dtype)
    if 1 / float(out.scale) >= FACTOR_LIMIT:
        # On x86 a quotient past 32 bits becomes the lowest int32, and a negative zero point wraps that to the highest.
        fits = b.elementwise("less", b.elementwise("abs", b.div(x, out.scale)), 2.0**31)
        y = b.where(fits, y, limits.max if out.zero_point < 0 else limits.min)
    return y if (out.low, out.high) == (limits.min, limits.max) else b.clip(y, out.low, out.high)


@exact_form("abs", clamps=True)
def absolute(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor) -> Tensor:
    return pointwise(b, x, lambda steps: rescale(b, b.elementwise("abs", steps), ratio(x, out), out))


@exact_form("leaky_relu", clamps=True)
def leaky_relu(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor, slopes: Tensor | None = None) -> Tensor:
    """The slope is a parameter, or else a quantized tensor."""
    if slopes:
        return _prelu(b, out, x, slopes)
    (alpha,) = op.parameters

    def bent(steps: Tensor) -> Tensor:
        leaked = b.mul(rescale(b, steps, ratio(x, out, abs(alpha))), -1 if alpha < 0 else 1)
        return _by_sign(b, steps, saturate(b, leaked, out), rescale(b, steps, ratio(x, out), out))

    return pointwise(b, x, bent)


def _prelu(b: Builder, out: Encoding, x: Tensor, alpha: Tensor) -> Tensor:
    steps = centered(b, x)
    leaked = rescale(b, b.mul(steps, centered(b, alpha)), ratio(x, out, Encoding.of(alpha).scale), out)
    return _by_sign(b, steps, leaked, pointwise(b, x, lambda kept: rescale(b, kept, ratio(x, out), out)))


def _by_sign(b: Builder, steps: Tensor, negative: Tensor, other: Tensor) -> Tensor:
    return b.where(b.elementwise("less", steps, 0), negative, other)


@exact_form("hard_swish")
def hard_swish(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor) -> Tensor:
    fine_scale = Encoding.of(x).scale / 128
    multiplier, shift = fixed_multiplier(fine_scale / out.scale)
    b.check.that(bool(shift >= 31), "its output's scale is too fine for its input's")

    def in_16_bits(steps: Tensor) -> Tensor:
        fine = Fixed(b, b.cast(b.mul(steps, 128), np.int16), 0)
        gate = b.div(b.add(b.cast(_third(fine, fine_scale).raw, np.int32), 2**15), 2)
        scaled = fine * fine.holding(b.tensor(shortened(multiplier), np.int16))
        return shift_right(b, b.div(b.mul(gate, b.cast(scaled.raw, np.int32)), 2**15), shift - 31, out)

    return pointwise(b, x, in_16_bits)


def _third(steps: Fixed, scale: np.float32) -> Fixed:
    """A third of the real value, saturated to [-1, 1)."""
    multiplier, shift = fixed_multiplier(scale / (3 / 2**15))
    factor, exponent = steps.holding(steps.b.tensor(shortened(multiplier), np.int16)), 31 - int(shift)
    return ((steps << (exponent - 1)) * factor) << 1 if exponent > 0 else (steps * factor) >> -exponent


@exact_form(Concat)
def concatenation(b: Builder, op: IntegerOperator, out: Encoding, *parts: Tensor) -> Tensor:
    def matched(x: Tensor) -> Tensor:
        source = Encoding.of(x)
        if source == out:
            return x
        factor = source.scale * (1 / out.scale)
        return look_up(b, out.saturated(round_away(every_value(x.dtype) * factor - source.zero_point * factor)), x)

    return b.apply(op.layer, *map(matched, parts))
