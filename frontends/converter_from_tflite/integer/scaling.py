"""How integers stand for real numbers, and how the kernels move them from one scale to another.

A scale is a NumPy float32, so an expression of scales rounds at each step, as it does in a few kernels. Most widen
the scales first, as `ratio` and `float` do. The difference changes answers.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Array, Builder, DType, Operand, Quantization, Tensor
from converter.ir.layers import FUNCTIONS, Requantize, Rounding
from converter_from_tflite import records

ACTIVATION_RANGES = {
    "RELU": (0, np.inf),
    "RELU6": (0, 6),
    "RELU_N1_TO_1": (-1, 1),
    "RELU_0_TO_1": (0, 1),
    "NONE": (-np.inf, np.inf),
}


@dataclass(frozen=True)
class Encoding:
    """real = scale * (stored - zero_point), for stored values from `low` to `high`."""

    dtype: DType
    scale: np.float32
    zero_point: int
    low: int
    high: int

    @staticmethod
    def plain(dtype: DType) -> Encoding:
        """Integers that stand for themselves."""
        limits = np.iinfo(dtype)
        return Encoding(dtype, np.float32(1), 0, limits.min, limits.max)

    @staticmethod
    def of(tensor: Tensor | records.Tensor) -> Encoding:
        quantization = tensor.quantization
        if quantization is None or len(quantization.scales) != 1:
            raise UnsupportedError(f"tensor {tensor.name!r} must have one scale for all of its elements")
        plain = Encoding.plain(tensor.dtype)
        scale, zero_point = np.float32(quantization.scales[0]), int(quantization.zero_points[0])
        if not (0 < scale < np.inf and plain.low <= zero_point <= plain.high):
            raise InvalidModelError(f"tensor {tensor.name!r} has the scale {scale} and the zero point {zero_point}")
        return replace(plain, scale=scale, zero_point=zero_point)

    @property
    def quantization(self) -> Quantization:
        return Quantization((float(self.scale),), (self.zero_point,))

    def activated(self, activation: str) -> Encoding:
        """With its range narrowed to what the activation lets through."""
        if activation not in ACTIVATION_RANGES:
            raise UnsupportedError(f"there is no integer kernel with the fused activation {activation}")
        ends = np.array(ACTIVATION_RANGES[activation], np.float32)
        low, high = self.saturated(round_away(ends / self.scale)).tolist()
        return replace(self, low=low, high=high)

    def saturated(self, steps: Array) -> Array:
        """What is stored for whole numbers of steps from zero."""
        return np.asarray(np.clip(steps + self.zero_point, self.low, self.high), self.dtype)


INT16, INT32, INT64 = (Encoding.plain(np.dtype(name)) for name in ("int16", "int32", "int64"))


def round_away(values: Array) -> Array:
    return FUNCTIONS["round_away"].evaluate(np.asarray(values))


def power_of_two(scale: np.float32) -> int | None:
    """The exponent, if the scale is near enough to a power of two for the kernels to take it for one."""
    exponent = math.log2(scale)
    return round(exponent) if abs(exponent - round(exponent)) < 1e-3 else None


def ratio(x: Tensor, out: Encoding, times: ArrayLike = 1) -> Array:
    """The factor from steps of x, `times` another scale, to steps of `out`."""
    return np.asarray(float(Encoding.of(x).scale) * np.asarray(times, np.float64) / float(out.scale))


def fixed_multiplier(real: ArrayLike) -> tuple[Array, Array]:
    """A multiplier of 31 bits and a shift, such that multiplier / 2**shift is nearest to `real`."""
    factors = np.asarray(real, np.float64)
    if not np.all(np.abs(factors) < 2**31 - 0.5):
        raise UnsupportedError(f"its scales give the factor {np.abs(factors).max():g}, which is past 31 bits")
    fractions, exponents = np.frexp(factors)
    multipliers = round_away(fractions * 2**31).astype(np.int64)
    carries = multipliers == 2**31
    shifts = 31 - exponents - carries
    vanishes = shifts > 62
    return np.where(vanishes, 0, multipliers >> carries).astype(np.int32), np.where(vanishes, 31, shifts)


def requantize(
    b: Builder, x: Tensor, multiplier: Operand, shift: Operand, out: Encoding = INT32, rounding: Rounding = "twice"
) -> Tensor:
    """x * multiplier / 2**shift steps of `out`."""
    layer = Requantize(rounding, out.zero_point, out.low, out.high, out.dtype)
    return b.apply(layer, x, b.tensor(multiplier, np.int32), b.tensor(shift, np.int32))


def rescale(b: Builder, x: Tensor, real: ArrayLike, out: Encoding = INT32) -> Tensor:
    """x * real steps of `out`, as most kernels round it. For a 64-bit x they cut the multiplier to 15 bits."""
    multiplier, shift = fixed_multiplier(real)
    if x.dtype != np.int64:
        return requantize(b, x, multiplier, shift, out)
    if np.any(shift < 16):
        raise UnsupportedError(f"its scales give the factor {np.max(real):g}, which is past 15 bits")
    return requantize(b, x, shortened(multiplier), shift - 16, out, "half_up")


def rescale_in_floats(b: Builder, x: Tensor, real: ArrayLike, out: Encoding) -> Tensor:
    """The same, for the kernels that multiply in float64."""
    fractions, exponents = np.frexp(np.asarray(real, np.float64))
    return requantize(b, x, b.tensor(fractions * 2**53, np.int64), 53 - exponents, out, "float64")


def shortened(multiplier: Array) -> Array:
    """From 31 bits to 15."""
    return np.asarray(np.minimum(((multiplier >> 15) + 1) >> 1, INT16.high))


def shift_right(b: Builder, x: Tensor, shift: Operand, out: Encoding = INT32) -> Tensor:
    """x / 2**shift steps of `out`, with halves away from zero."""
    return requantize(b, x, 1, shift, out, "half_away")


def saturate(b: Builder, steps: Tensor, out: Encoding) -> Tensor:
    """What `out` stores for whole numbers of steps from zero."""
    clipped = b.clip(steps, out.low - out.zero_point, out.high - out.zero_point)
    return b.cast(b.add(clipped, out.zero_point) if out.zero_point else clipped, out.dtype)


def centered(b: Builder, x: Tensor) -> Tensor:
    """x less its zero point, as int32."""
    wide, zero_point = b.cast(x, np.int32), Encoding.of(x).zero_point
    return b.sub(wide, zero_point) if zero_point else wide


def every_value(dtype: DType) -> Array:
    """All values of a narrow type, in the order in which they index a table: the negative ones count from its end."""
    return np.arange(2 ** np.iinfo(dtype).bits).astype(dtype)


def look_up(b: Builder, table: Array | Tensor, x: Tensor) -> Tensor:
    """`table` holds a function of `every_value(x.dtype)`."""
    return b.gather(b.tensor(table, table.dtype), x, 0)


def pointwise(b: Builder, x: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    """`function(centered(x))`. For 8 bits the builder folds it into a table, and the model only looks it up."""
    if x.dtype.itemsize > 1:
        return function(centered(b, x))
    return look_up(b, function(centered(b, b.constant(every_value(x.dtype), x.name, x.quantization))), x)
