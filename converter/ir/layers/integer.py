"""The arithmetic of integer models: wide sums of products, and their way back to a narrow type."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

import numpy as np

from converter.ir import broadcasting
from converter.ir.checks import Checks
from converter.ir.dims import Dim
from converter.ir.layer import FixedAxes, Layer, Pointwise
from converter.ir.layers.convolution import Conv, ConvTranspose
from converter.ir.layers.linear import FullyConnected, MatMul
from converter.ir.types import Array, DType, TensorType

if TYPE_CHECKING:
    from converter.ir.builder import Builder
    from converter.ir.graph import Tensor

Rounding: TypeAlias = Literal["half_up", "half_away", "twice", "float64"]


@dataclass(frozen=True, eq=False, repr=False)
class IntegerProduct(FixedAxes):
    """`product` of two 8-bit or 16-bit operands less their zero points, summed in `dtype` with a bias of that type.

    Padding stands for the zero point. The decomposition sums in floats that are wide enough never to round, so it is
    exact on a target that forms the products and adds them, in any order (Winograd's method does not).
    """

    sums_products = True
    product: Conv | ConvTranspose | FullyConnected | MatMul
    zero_points: tuple[int, int]
    dtype: DType

    def infer(self, check: Checks, x: TensorType, weights: TensorType, *bias: TensorType) -> TensorType:
        for operand, zero_point in zip((x, weights), self.zero_points):
            check.that(operand.dtype.kind in "iu" and operand.dtype.itemsize <= 2, f"{operand} is no narrow integer")
            limits = np.iinfo(operand.dtype)
            check.that(limits.min <= zero_point <= limits.max, f"{operand.dtype} cannot hold zero point {zero_point}")
        return self.product.infer(check, TensorType(self.dtype, x.shape), TensorType(self.dtype, weights.shape), *bias)

    def decompose(self, b: Builder, x: Tensor, weights: Tensor, *bias: Tensor) -> Tensor:
        largest = self._largest_sum(x, weights) + sum(_largest_bias(tensor) for tensor in bias)
        carrier = np.float32 if largest <= 2**24 else np.float64 if largest <= 2**53 else np.int64
        operands = [b.cast(tensor, carrier) for tensor in (x, weights, *bias)]
        for index, zero_point in enumerate(self.zero_points):
            if zero_point:
                operands[index] = b.sub(operands[index], zero_point)
        return b.cast(b.apply(self.product, *operands), self.dtype)

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return self.product.flops(inputs, outputs)

    def title(self, *inputs: Tensor) -> str:
        return f"{self.product.title(*inputs)}, {inputs[0].dtype}"

    @property
    def image_channel_axis(self) -> int | None:
        return self.product.image_channel_axis

    def with_channel_axis(self, axis: int) -> Self:
        return replace(self, product=self.product.with_channel_axis(axis))

    @property
    def innermost(self) -> Layer:
        return self.product

    def _largest_sum(self, x: Tensor, weights: Tensor) -> float:
        """A bound on the magnitude of any partial sum, for any input."""
        kernel = tuple(range(2, weights.rank))
        summed = {Conv: (1, *kernel), ConvTranspose: (0, *kernel), FullyConnected: (1,), MatMul: (-2,)}
        axes = summed[type(self.product)]
        below, above = _reach(x, self.zero_points[0])
        if weights.value is None:
            terms = math.prod(size if isinstance(size := weights.shape[axis], int) else size.high for axis in axes)
            return terms * max(below, above) * max(_reach(weights, self.zero_points[1]))
        centered = weights.value.astype(np.int32) - self.zero_points[1]
        positive = np.maximum(centered, 0).sum(axes, np.int64)
        negative = positive - centered.sum(axes, np.int64)
        return int(np.max([positive * above + negative * below, positive * below + negative * above], initial=0))


def _reach(tensor: Tensor, zero_point: int) -> tuple[int, int]:
    """How far its elements may lie below and above the zero point."""
    return zero_point - np.iinfo(tensor.dtype).min, np.iinfo(tensor.dtype).max - zero_point


def _largest_bias(bias: Tensor) -> float:
    return np.iinfo(bias.dtype).max if bias.value is None else float(np.abs(bias.value, dtype=float).max(initial=0))


@dataclass(frozen=True, eq=False, repr=False)
class Requantize(Pointwise):
    """clip(round(x * multiplier / 2**shift) + zero_point, low, high), as `dtype`. The three operands broadcast.

    half_up:   halves go up.
    half_away: halves go away from zero.
    twice:     half_up over the first 31 bits of the shift, then half_away over the rest.
    float64:   the product is formed as a float64, which keeps 53 bits; then half_away.

    Except under `float64`, the shift is 0 to 63 and the product's magnitude is below 2**62 - 2**30.
    """

    rounding: Rounding
    zero_point: int
    low: int
    high: int
    dtype: DType

    def infer(self, check: Checks, x: TensorType, multiplier: TensorType, shift: TensorType) -> TensorType:
        for operand in (x, multiplier, shift):
            check.same_dtype(operand, kinds="iu")
        limits = np.iinfo(self.dtype)
        check.that(limits.min <= self.low <= self.high <= limits.max, f"cannot clip to [{self.low}, {self.high}]")
        return TensorType(self.dtype, broadcasting.combine(check, [x.shape, multiplier.shape, shift.shape]))

    def evaluate(self, x: Array, multiplier: Array, shift: Array) -> Array:
        multiplier, shift = np.broadcast_arrays(multiplier.astype(np.int64), shift.astype(np.int64))
        if self.rounding == "float64":
            real = x * np.ldexp(multiplier, -shift)
            y = np.asarray(np.trunc(2 * real) - np.trunc(real))
        else:
            # Both roundings take one addition and one shift.
            up = np.minimum(shift, _bits_rounded_up(self.rounding))
            away = shift > up
            y = np.asarray(x * multiplier)
            if self.low < self.zero_point and away.any():
                y -= (y >> 63) & (away << up)
            y += ((up > 0) << np.maximum(up - 1, 0)) + (away << np.maximum(shift - 1, 0))
            y >>= shift
        y.clip(self.low - self.zero_point, self.high - self.zero_point, out=y)
        y += self.zero_point
        return y.astype(self.dtype)

    def decompose(self, b: Builder, x: Tensor, multiplier: Tensor, shift: Tensor) -> Tensor:
        wide = np.float64 if self.rounding == "float64" else np.int64
        y, shift = b.mul(b.cast(x, wide), b.cast(multiplier, wide)), b.cast(shift, wide)
        if self.rounding == "float64":
            y = b.elementwise("round_away", b.div(y, b.elementwise("pow", 2, shift)))
        else:
            up = b.minimum(shift, _bits_rounded_up(self.rounding))
            if self.rounding != "half_away":
                y = _shift_half_up(b, y, up)
            if self.rounding != "half_up":
                y = b.mul(b.elementwise("sign", y), _shift_half_up(b, b.elementwise("abs", y), b.sub(shift, up)))
        return b.cast(b.clip(b.add(y, self.zero_point), self.low, self.high), self.dtype)

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return 2 * outputs[0].size


def _bits_rounded_up(rounding: Rounding) -> int:
    return {"half_up": 63, "twice": 31, "half_away": 0}[rounding]


def _shift_half_up(b: Builder, x: Tensor, shift: Tensor) -> Tensor:
    half = b.elementwise("shift_left", b.minimum(shift, 1), b.maximum(b.sub(shift, 1), 0))
    return b.elementwise("shift_right", b.add(x, half), shift)
