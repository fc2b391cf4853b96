"""Operators that normalize along an axis. As in LiteRT, each kind has one fixed encoding for its output."""

from dataclasses import replace

import numpy as np

from converter.ir import Builder, Tensor
from converter.ir.layers import IntegerOperator, L2Normalize, Softmax
from converter.quantization.curves import interpolated
from converter.quantization.encodings import INT16, INT32, INT64, Encoding
from converter.quantization.fixed_point import Fixed, exp, half_inverse, inverse_sqrt, log, normalized
from converter.quantization.scaling import (
    centered,
    fixed_multiplier,
    look_up,
    requantize,
    rescale,
    saturate,
    shift_right,
)
from converter.quantization.table import exact_form

LOGIT_BITS, SUM_BITS = 5, 12  # before the binary point


class _Exponentials:
    """exp(x - max(x)) for an 8-bit x, through tables of the gap to the maximum."""

    def __init__(self, b: Builder, x: Tensor, scale: float, axis: int) -> None:
        factor = min(scale * 2 ** (31 - LOGIT_BITS), INT32.high)
        b.check.that(factor > 1, "its input's scale, times any beta, is too small")
        multiplier, shift = fixed_multiplier(factor)
        every_gap = np.arange(256)
        # The kernels skip a gap that might overflow, which can be a logit as high as -15.5.
        is_kept = every_gap <= (2**LOGIT_BITS - 1) * 2.0 ** (shift - LOGIT_BITS)
        logits = requantize(b, b.tensor(-every_gap, np.int32), multiplier, shift)
        self.logits = b.where(b.constant(is_kept), logits, INT32.low)
        self.values = exp(Fixed(b, self.logits, LOGIT_BITS)).raw
        self.gaps = _gaps(b, x, axis)
        terms = look_up(b, shift_right(b, self.values, SUM_BITS, INT64), self.gaps)
        self.total = saturate(b, b.reduce("sum", terms, [axis], keep=True), INT32)


def _gaps(b: Builder, x: Tensor, axis: int) -> Tensor:
    return b.sub(b.cast(b.reduce("max", x, [axis], keep=True), np.int32), b.cast(x, np.int32))


@exact_form(Softmax)
def softmax(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor) -> Tensor:
    assert isinstance(op.layer, Softmax) and x.quantization
    scale, axis = x.quantization.scales[0], op.layer.axis  # in float64, as it may hold a factor such as TFLite's beta
    if op.layer.log:
        return _log_softmax(b, _Exponentials(b, x, scale, axis), out)
    if x.dtype == np.int16:
        return _softmax_in_16_bits(b, x, scale, axis)
    exponentials = _Exponentials(b, x, scale, axis)
    fraction, exponent = normalized(b, exponentials.total)
    shift = b.minimum(b.add(exponent, 30 + SUM_BITS - np.iinfo(out.dtype).bits), 63)  # by 63 nothing is left
    values = look_up(b, exponentials.values, exponentials.gaps)
    return requantize(b, values, half_inverse(fraction).raw, shift, replace(out, zero_point=out.low))


def _softmax_in_16_bits(b: Builder, x: Tensor, scale: float, axis: int) -> Tensor:
    """Through tables of exp on [-10, 0] and of 1 / (1 + v) on [0, 1], each indexed by all int16 values."""
    exponentials = interpolated(np.exp, -10.0, 0.0, 2**15)
    inverses = interpolated(lambda v: 1 / (1 + v), 0.0, 1.0, 2**15)
    factor = scale / (10 / 65535)
    logits = rescale(b, b.elementwise("neg", _gaps(b, x, axis)), factor, replace(INT16, zero_point=INT16.high))
    values = look_up(b, exponentials, logits)
    total = b.reduce("sum", b.cast(values, np.int32), [axis], keep=True)
    fraction, exponent = normalized(b, total)
    above_one = requantize(b, fraction.raw, 1, 14, replace(INT16, zero_point=-3 * 2**15), "half_up")
    return requantize(b, values, look_up(b, inverses, above_one), b.sub(exponent, 1), replace(INT16, low=0), "half_up")


def _log_softmax(b: Builder, exponentials: _Exponentials, out: Encoding) -> Tensor:
    log_total = log(Fixed(b, exponentials.total, SUM_BITS), LOGIT_BITS).raw
    # The output holds 256 sixteenths, so a floor changes nothing but keeps the difference within 32 bits.
    logits = look_up(b, b.maximum(exponentials.logits, -18 * 2 ** (31 - LOGIT_BITS)), exponentials.gaps)
    return shift_right(b, b.sub(logits, log_total), 31 - LOGIT_BITS - 4, replace(out, zero_point=out.high))


@exact_form(L2Normalize)
def l2_normalization(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor) -> Tensor:
    assert isinstance(op.layer, L2Normalize)
    steps = centered(b, x)
    multiplier, shift = inverse_sqrt(b, b.reduce("sum", b.mul(steps, steps), op.layer.axes, keep=True))
    if x.dtype == np.uint8:
        return requantize(b, b.mul(steps, 128), multiplier, shift, out)
    return requantize(b, steps, multiplier, b.sub(shift, 7), out)
