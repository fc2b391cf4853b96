"""Operators that normalize the last axis."""

from dataclasses import replace

import numpy as np

from converter.ir import Builder, Tensor
from converter_from_tflite.integer.curves import interpolated
from converter_from_tflite.integer.fixed_point import Fixed, exp, half_inverse, inverse_sqrt, log, normalized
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
        multiplier, shift = fixed_multiplier(factor)
        every_gap = np.arange(256)
        # The kernels skip a gap that might overflow, which can be a logit as high as -15.5.
        is_kept = every_gap <= (2**LOGIT_BITS - 1) * 2.0 ** (shift - LOGIT_BITS)
        logits = requantize(b, b.tensor(-every_gap, np.int32), multiplier, shift)
        self.logits = b.where(b.constant(is_kept), logits, INT32.low)
        self.values = exp(Fixed(b, self.logits, LOGIT_BITS)).raw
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
    shift = b.minimum(b.add(exponent, 30 + SUM_BITS - np.iinfo(out.dtype).bits), 63)  # by 63 nothing is left
    values = look_up(b, exponentials.values, exponentials.gaps)
    return requantize(b, values, half_inverse(fraction).raw, shift, replace(out, zero_point=out.low))


def _softmax_in_16_bits(b: Builder, x: Tensor, beta: float) -> Tensor:
    """Through tables of exp on [-10, 0] and of 1 / (1 + v) on [0, 1], each spread over all int16 values."""
    exponentials = interpolated(np.exp, -10.0, 0.0, 2**15)
    inverses = interpolated(lambda v: 1 / (1 + v), 0.0, 1.0, 2**15)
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
    # The output holds 256 sixteenths, so a floor changes nothing but keeps the difference within 32 bits.
    logits = look_up(b, b.maximum(exponentials.logits, -18 * 2 ** (31 - LOGIT_BITS)), exponentials.gaps)
    return shift_right(b, b.sub(logits, log_total), 31 - LOGIT_BITS - 4, replace(out, zero_point=out.high))


@kernel("L2_NORMALIZATION", dtypes=BYTES)
def l2_normalization(b: Builder, op: Op, out: Encoding, x: Tensor) -> Tensor:
    steps = centered(b, x)
    multiplier, shift = inverse_sqrt(b, b.reduce("sum", b.mul(steps, steps), [-1], keep=True))
    if x.dtype == np.uint8:
        return requantize(b, b.mul(steps, 128), multiplier, shift, out)
    return requantize(b, steps, multiplier, b.sub(shift, 7), out)
