"""How integers stand for real numbers.

A scale is a NumPy float32, so an expression of scales rounds at each step, as it does in a few kernels. Most widen
the scales to float64 first. The difference changes answers.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Array, Builder, DType, Quantization, Tensor, TensorType
from converter.ir.layers import FUNCTIONS, Reshape


class Encoded(Protocol):
    """A tensor of the graph, or a frontend's record of one."""

    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> DType: ...
    @property
    def quantization(self) -> Quantization | None: ...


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
    def of(tensor: Encoded) -> Encoding:
        quantization = tensor.quantization
        if quantization is None or len(quantization.scales) != 1:
            raise UnsupportedError(f"tensor {tensor.name!r} must have one scale for all of its elements")
        plain = Encoding.plain(tensor.dtype)
        scale, zero_point = np.float32(quantization.scales[0]), int(quantization.zero_points[0])
        if not (scale > 0 and plain.low <= zero_point <= plain.high):
            raise InvalidModelError(f"tensor {tensor.name!r} has the scale {scale} and the zero point {zero_point}")
        return replace(plain, scale=scale, zero_point=zero_point)

    @property
    def quantization(self) -> Quantization:
        return Quantization((float(self.scale),), (self.zero_point,))

    def clamped(self, low: float, high: float) -> Encoding:
        """With its range narrowed to these real values."""
        ends = np.array([low, high], np.float32)
        with np.errstate(all="ignore"):  # the scale may be tiny or infinite
            steps = np.where(np.isinf(ends), ends, round_away(ends / self.scale))
        if np.any(np.abs(steps[np.isfinite(ends)]) >= 2**31):
            raise UnsupportedError(f"LiteRT has no defined answer for its activation at the scale {self.scale:g}")
        first, last = self.saturated(steps).tolist()
        return replace(self, low=first, high=last)

    def saturated(self, steps: Array) -> Array:
        """What is stored for whole numbers of steps from zero. For NaN a 0 is stored, as in LiteRT."""
        wide = np.asarray(steps, np.float64)  # float32 cannot hold the limits of int32
        return np.asarray(np.nan_to_num(np.clip(wide + self.zero_point, self.low, self.high)), self.dtype)


INT16, INT32, INT64 = (Encoding.plain(np.dtype(name)) for name in ("int16", "int32", "int64"))


def round_away(values: Array) -> Array:
    return FUNCTIONS["round_away"].evaluate(np.asarray(values))


def power_of_two(scale: np.float32) -> int | None:
    """The exponent, if the scale is near enough to a power of two for the kernels to take it for one."""
    if math.isinf(scale):
        return None
    exponent = math.log2(scale)
    return round(exponent) if abs(exponent - round(exponent)) < 1e-3 else None


def with_encoding(b: Builder, x: Tensor, quantization: Quantization | None) -> Tensor:
    """The same integers, taken to stand for other real numbers."""
    if quantization == x.quantization:
        return x
    y = b.apply(Reshape(x.shape), x)
    y.type, y.name = TensorType(x.dtype, x.shape, quantization), x.name
    return y
