"""Functions of one operand that the kernels compute by multiplying: changes of scale, and the ReLU family."""

import numpy as np

from converter.ir import Builder, Tensor
from converter_from_tflite.integer.fixed_point import Fixed
from converter_from_tflite.integer.scaling import (
    Encoding,
    centered,
    every_value,
    fixed_multiplier,
    look_up,
    pointwise,
    ratio,
    rescale,
    round_away,
    saturate,
    shift_right,
    shortened,
)
from converter_from_tflite.integer.table import BYTES, NARROW, SIGNED, kernel
from converter_from_tflite.operation import Op


@kernel("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")
def relu(b: Builder, op: Op, out: Encoding, x: Tensor) -> Tensor:
    return pointwise(b, x, lambda steps: rescale(b, steps, ratio(x, out), out.activated(op.type)))


@kernel("ABS", dtypes=SIGNED)
def absolute(b: Builder, op: Op, out: Encoding, x: Tensor) -> Tensor:
    return pointwise(b, x, lambda steps: rescale(b, b.elementwise("abs", steps), ratio(x, out), out))


@kernel("LEAKY_RELU")
def leaky_relu(b: Builder, op: Op, out: Encoding, x: Tensor) -> Tensor:
    alpha = op.options.number("alpha")

    def bent(steps: Tensor) -> Tensor:
        leaked = b.mul(rescale(b, steps, ratio(x, out, abs(alpha))), -1 if alpha < 0 else 1)
        return _by_sign(b, steps, saturate(b, leaked, out), rescale(b, steps, ratio(x, out), out))

    return pointwise(b, x, bent)


@kernel("PRELU")
def prelu(b: Builder, op: Op, out: Encoding, x: Tensor, alpha: Tensor) -> Tensor:
    steps = centered(b, x)
    leaked = rescale(b, b.mul(steps, centered(b, alpha)), ratio(x, out, Encoding.of(alpha).scale), out)
    return _by_sign(b, steps, leaked, pointwise(b, x, lambda kept: rescale(b, kept, ratio(x, out), out)))


def _by_sign(b: Builder, steps: Tensor, negative: Tensor, other: Tensor) -> Tensor:
    return b.where(b.elementwise("less", steps, 0), negative, other)


@kernel("HARD_SWISH", dtypes=BYTES)
def hard_swish(b: Builder, op: Op, out: Encoding, x: Tensor) -> Tensor:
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


@kernel("QUANTIZE", dtypes=[*NARROW, "int32"])
def change_scale(b: Builder, op: Op, out: Encoding, x: Tensor) -> Tensor:
    return pointwise(b, x, lambda steps: rescale(b, steps, ratio(x, out), out))


@kernel("CONCATENATION", dtypes=["uint8"])
def concatenation(b: Builder, op: Op, out: Encoding, *parts: Tensor) -> Tensor:
    def matched(x: Tensor) -> Tensor:
        source = Encoding.of(x)
        if source == out:
            return x
        factor = source.scale * (1 / out.scale)
        return look_up(b, out.saturated(round_away(every_value(x.dtype) * factor - source.zero_point * factor)), x)

    return b.concat([matched(part) for part in parts], op.options.integer("axis"))
