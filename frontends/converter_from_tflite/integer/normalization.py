"""Operators that normalize the last axis."""

from dataclasses import replace

import numpy as np

from converter.ir import Builder, Tensor
from converter_from_tflite.integer.curves import interpolated
from converter_from_tflite.integer.fixed_point import (
    Fixed,
    exp,
    half_inverse,
    inverse_sqrt,
    log,
    normalized,
)
from converter_from_tflite.integer.scaling import (
    INT16,
    INT32,
    INT64,
    Encoding,
    centered,
    fixed_multiplier,
    look_up,
    requantize,
    rescale,
    saturate,
    shift_right,
)
from converter_from_tflite.integer.table import BYTES, kernel
from converter_from_tflite.operation import Op

LOGIT_BITS, SUM_BITS = 5, 12  # before the binary point


class _Exponentials:
    """exp(beta * (x - max(x))) for an 8-bit x, through tables of the gap to the maximum."""

    def __init__(self, b: Builder, x: Tensor, beta: float) -> None:
        factor = min(beta * float(Encoding.of(x).scale) * 2 ** (31 - LOGIT_BITS), INT32.high)
        b.check.that(factor > 1, "beta times its input's scale is too small")
        self.multiplier, self.shift = map(int, fixed_multiplier(factor))
        self.widest_gap = (2**LOGIT_BITS - 1 << 31 - LOGIT_BITS) >> 31 - self.shift
        every_gap = np.arange(256)
        self.logits = requantize(b, b.tensor(-every_gap, np.int32), self.multiplier, self.shift)
        self.values = b.mul(exp(Fixed(b, self.logits, LOGIT_BITS)).raw, every_gap <= self.widest_gap)
        self.gaps = _gaps(b, x)
        terms = look_up(b, shift_right(b, self.values, SUM_BITS, INT64), self.gaps)
        self.total = saturate(b, b.reduce("sum", terms, [-1], keep=True), INT32)


def _gaps(b: Builder, x: Tensor) -> Tensor:
    return b.sub(b.cast(b.reduce("max", x, [-1], keep=True), np.int32), b.cast(x, np.int32))


@kernel("SOFTMAX")
def softmax(b: Builder, op: Op, out: Encoding, x: Tensor) -> Tensor:
    beta = op.options.number("beta")
    if x.dtype == np.int16:
        return _softmax_in_16_bits(b, x, beta)
    exponentials = _Exponentials(b, x, beta)
    fraction, exponent = normalized(b, exponentials.total)
    shift = b.minimum(b.add(exponent, 30 + SUM_BITS - np.iinfo(out.dtype).bits), 63)
    values = look_up(b, exponentials.values, exponentials.gaps)
    return requantize(b, values, half_inverse(fraction).raw, shift, replace(out, zero_point=out.low))


def _softmax_in_16_bits(b: Builder, x: Tensor, beta: float) -> Tensor:
    gain = 2**16 / 2
    exponentials = interpolated(np.exp, -10.0, 0.0, gain)
    inverses = interpolated(lambda v: 1 / (1 + v), 0.0, 1.0, gain)
    factor = float(Encoding.of(x).scale) * beta / (10 / 65535)
    logits = rescale(b, b.elementwise("neg", _gaps(b, x)), factor, replace(INT16, zero_point=INT16.high))
    values = look_up(b, exponentials, logits)
    total = b.reduce("sum", b.cast(values, np.int32), [-1], keep=True)
    fraction, exponent = normalized(b, total)
    above_one = requantize(b, fraction.raw, 1, 14, replace(INT16, zero_point=-3 * 2**15), "half_up")
    return requantize(b, values, look_up(b, inverses, above_one), b.sub(exponent, 1), replace(INT16, low=0), "half_up")


@kernel("LOG_SOFTMAX", dtypes=BYTES)
def log_softmax(b: Builder, op: Op, out: Encoding, x: Tensor) -> Tensor:
    exponentials = _Exponentials(b, x, 1)
    log_total = log(Fixed(b, exponentials.total, SUM_BITS), LOGIT_BITS).raw
    # The kernel skips what would overflow. That lies far below the output's range, as does the floor here.
    logits = b.maximum(look_up(b, exponentials.logits, exponentials.gaps), -(2**30) - 2**27)
    return shift_right(b, b.sub(logits, log_total), 27 - LOGIT_BITS, replace(out, zero_point=out.high))


@kernel("L2_NORMALIZATION", dtypes=BYTES)
def l2_normalization(b: Builder, op: Op, out: Encoding, x: Tensor) -> Tensor:
    steps = centered(b, x)
    multiplier, shift = inverse_sqrt(b, b.reduce("sum", b.mul(steps, steps), [-1], keep=True))
    if x.dtype == np.uint8:
        return requantize(b, b.mul(steps, 128), multiplier, shift, out)
    return requantize(b, steps, multiplier, b.sub(shift, 7), out)
