"""Smooth functions of one operand. Each is a table of the kernel's answers to all 256 or 65,536 inputs."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from converter.ir import Array, Builder, Tensor
from converter.ir.layers import IntegerOperator
from converter.quantization.encodings import INT16, Encoding, power_of_two, round_away
from converter.quantization.fixed_point import inverse_sqrt
from converter.quantization.scaling import every_value, look_up, pointwise, requantize, rescale
from converter.quantization.table import exact_form

Curve = Callable[[Array], Array]


def _rounded_once(function: Callable[[Array], Array], x: Array) -> Array:
    """NumPy's float32 functions are looser than a C library's, and differ between processors."""
    return np.asarray(function(x.astype(np.float64)), x.dtype)


_exp, _expm1, _log, _tanh, _erfc = (
    partial(_rounded_once, function) for function in (np.exp, np.expm1, np.log, np.tanh, np.vectorize(math.erfc))
)


def _real_values(x: Encoding) -> Array:
    return np.asarray((every_value(x.dtype).astype(np.float32) - x.zero_point) * x.scale)


def _tabulate(b: Builder, x: Tensor, out: Encoding, curve: Curve) -> Tensor:
    source = Encoding.of(x)
    with np.errstate(all="ignore"):
        if x.dtype.itemsize == 1:
            return look_up(b, out.saturated(round_away(curve(_real_values(source)) * (1 / out.scale))), x)
        first, last, low, high = (e.scale * (end - e.zero_point) for e in (source, out) for end in (e.low, e.high))
        return look_up(b, interpolated(curve, first, last, 2**16 / (high - low)), x)


def interpolated(curve: Curve, first: float | np.float32, last: float | np.float32, gain: float | np.float32) -> Array:
    """A table of `gain * curve` for the int16 values, which stand for `first` to `last`, from 513 samples."""
    step = np.asarray((last - first) / 512)
    knots = first + np.arange(513, dtype=step.dtype) * step
    exact = curve(knots) * gain
    samples = round_away(exact[:-1])
    # Each sample moves by half of the error in the middle of its segment.
    errors = round_away((exact[1:] + samples) / 2) - round_away(curve(knots[:-1] + step / 2) * gain)
    samples = np.append(samples - round_away(errors / 2), round_away(curve(np.asarray(last)) * gain))
    samples = INT16.saturated(np.nan_to_num(samples, nan=np.inf))
    segments, offsets = np.divmod(every_value(INT16.dtype).astype(np.int32) - INT16.low, 128)
    return np.asarray(samples[segments] + ((np.diff(samples)[segments] * offsets + 64) >> 7), np.int16)


@exact_form("exp")
def exp(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor) -> Tensor:
    return _tabulate(b, x, out, _exp)


@exact_form("log")
def log(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor) -> Tensor:
    return _tabulate(b, x, out, lambda v: np.where(v > 0, _log(v), out.scale * (out.low - out.zero_point)))


@exact_form("elu")
def elu(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor) -> Tensor:
    return _tabulate(b, x, out, lambda v: np.where(v < 0, op.parameters[0] * _expm1(v), v))


@exact_form("gelu")
def gelu(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor) -> Tensor:
    return _tabulate(b, x, out, lambda v: 0.5 * v * _erfc(v * -math.sqrt(0.5)))


@exact_form("gelu_tanh")
def gelu_tanh(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor) -> Tensor:
    slope = math.sqrt(2 / math.pi)
    return _tabulate(b, x, out, lambda v: 0.5 * v * (1 + _tanh(slope * (v + 0.044715 * v * v * v))))


@exact_form("sqrt")
def sqrt(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor) -> Tensor:
    roots = np.sqrt(np.maximum(_real_values(Encoding.of(x)), 0))
    return look_up(b, out.saturated(np.trunc(roots / out.scale)), x)


@exact_form("rsqrt")
def rsqrt(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor) -> Tensor:
    if x.dtype == np.int16:
        return _tabulate(b, x, out, lambda v: np.where(v > 0, 1 / np.sqrt(v), out.scale * out.high))

    def by_newton(steps: Tensor) -> Tensor:
        multiplier, shift = inverse_sqrt(b, steps)
        inverse = requantize(b, b.tensor(1, np.int32), multiplier, b.sub(shift, 20))
        y = rescale(b, inverse, 2**-20 / float(np.sqrt(Encoding.of(x).scale) * out.scale), out)
        return b.where(b.elementwise("greater", steps, 0), y, out.high)

    return pointwise(b, x, by_newton)


@exact_form("sigmoid")
def logistic(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor) -> Tensor:
    if x.dtype.itemsize == 1:
        return _tabulate(b, x, out, lambda v: 1 / (1 + _exp(-v)))
    positions = _positions(Encoding.of(x), exact_exponents=[-12])
    y = (_logistic_of_magnitude(positions, 9, 0x7FFF << 10) + 512) >> 10
    return look_up(b, np.where(positions < 0, 2**15 - y, y).astype(np.int16), x)


@exact_form("tanh")
def tanh(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor) -> Tensor:
    if x.dtype.itemsize == 1:
        return _tabulate(b, x, out, _tanh)
    positions = _positions(Encoding.of(x), exact_exponents=[-12, -11])
    y = (_logistic_of_magnitude(positions, 8, 0xFFFF << 8) - 2**23 + 128) >> 8  # tanh(x) = 2 * logistic(2 * x) - 1
    return look_up(b, np.where(positions < 0, -y, y).astype(np.int16), x)


def _positions(x: Encoding, exact_exponents: list[int]) -> Array:
    """Every int16 value in steps of 1 / (3 * 4096), through a multiplier of 15 bits."""
    exponent = power_of_two(x.scale)
    multiplier, shift = (2.0**exponent if exponent in exact_exponents else float(x.scale)) * 3 * 4096, 0
    while multiplier <= INT16.high / 2 and shift <= 30:
        multiplier, shift = multiplier * 2, shift + 1
    return (every_value(INT16.dtype).astype(np.int64) * int(multiplier) + (1 << shift >> 1)) >> shift


def _logistic_of_magnitude(positions: Array, fraction_bits: int, beyond: int) -> Array:
    """Interpolates 2**16 * logistic(i / 24), where i is what a position has above its `fraction_bits`."""
    start, middle, end = (2**16 / (1 + np.exp(-(np.arange(255) + offset) / 24)) for offset in (0, 0.5, 1))
    # Each sample moves by half of the error in the middle of its segment.
    samples = np.append(np.rint(start + (middle - (start + end) / 2) / 2), 0xFFFF).astype(np.int64)
    segments, offsets = np.divmod(np.abs(positions), 2**fraction_bits)
    inside = np.minimum(segments, 254)
    return np.where(segments > 254, beyond, (samples[inside] << fraction_bits) + offsets * np.diff(samples)[inside])
