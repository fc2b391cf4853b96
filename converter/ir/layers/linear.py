"""Matrix products and the Fourier transform."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from converter.ir import broadcasting
from converter.ir.checks import Checks
from converter.ir.dims import Dim, product
from converter.ir.layer import FixedAxes
from converter.ir.types import Array, TensorType

if TYPE_CHECKING:
    from converter.ir.builder import Builder
    from converter.ir.graph import Tensor


class MatMul(FixedAxes):
    """[..., m, k] times [..., k, n]; the leading axes broadcast."""

    sums_products = True
    output_channel_axis = -1

    def infer(self, check: Checks, left: TensorType, right: TensorType) -> TensorType:
        reason = f"cannot multiply {left} by {right}"
        check.that(min(left.rank, right.rank) >= 2, reason)
        check.equal(left.shape[-1], right.shape[-2], reason)
        batch = broadcasting.combine(check, [left.shape[:-2], right.shape[:-2]])
        return TensorType(check.same_dtype(left, right, kinds="iuf"), (*batch, left.shape[-2], right.shape[-1]))

    def evaluate(self, left: Array, right: Array) -> Array:
        return np.asarray(left @ right)

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return 2 * outputs[0].size * inputs[0].shape[-1]


class FullyConnected(FixedAxes):
    """[..., in] to [..., out], with weights [out, in] and perhaps a bias [out]."""

    sums_products = True
    output_channel_axis = 0

    def infer(self, check: Checks, x: TensorType, weights: TensorType, *bias: TensorType) -> TensorType:
        reason = f"weights {list(weights.shape)} do not fit the input {list(x.shape)}"
        check.that(x.rank >= 1 and weights.rank == 2, reason)
        check.equal(x.shape[-1], weights.shape[1], reason)
        if bias:
            check.same_shape(bias[0].shape, weights.shape[:1], "the bias")
        return TensorType(check.same_dtype(x, weights, *bias, kinds="iuf"), (*x.shape[:-1], weights.shape[0]))

    def evaluate(self, x: Array, weights: Array, bias: Array | None = None) -> Array:
        y: Array = x @ weights.T
        return y if bias is None else y + bias

    def decompose(self, b: Builder, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
        y = b.matmul(x, b.transpose(weights, [1, 0]))
        return y if bias is None else b.add(y, bias)

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return 2 * outputs[0].size * inputs[1].shape[1]

    def title(self, *inputs: Tensor) -> str:
        return "Fully connected"


@dataclass(frozen=True, eq=False, repr=False)
class TensorDot(FixedAxes):
    """Sums products over pairs of axes. The other axes of the left operand come first, then those of the right."""

    left_axes: tuple[int, ...]
    right_axes: tuple[int, ...]

    def infer(self, check: Checks, left: TensorType, right: TensorType) -> TensorType:
        check.axes(self.left_axes, left.rank)
        check.axes(self.right_axes, right.rank)
        summed = tuple(left.shape[axis] for axis in self.left_axes)
        check.same_shape(tuple(right.shape[axis] for axis in self.right_axes), summed, "the summed part")
        shape = [left.shape[axis] for axis in _other_axes(self.left_axes, left.rank)]
        shape += [right.shape[axis] for axis in _other_axes(self.right_axes, right.rank)]
        return TensorType(check.same_dtype(left, right, kinds="iuf"), shape)

    def evaluate(self, left: Array, right: Array) -> Array:
        return np.tensordot(left, right, (self.left_axes, self.right_axes))

    def decompose(self, b: Builder, left: Tensor, right: Tensor) -> Tensor:
        count = len(self.left_axes)
        left = b.transpose(left, [*_other_axes(self.left_axes, left.rank), *self.left_axes])
        right = b.transpose(right, [*self.right_axes, *_other_axes(self.right_axes, right.rank)])
        matrix = b.matmul(b.as_matrix(left, left.rank - count), b.as_matrix(right, count))
        return b.reshape(matrix, left.shape[: left.rank - count] + right.shape[count:])

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return 2 * outputs[0].size * product(inputs[0].shape[axis] for axis in self.left_axes)


@dataclass(frozen=True, eq=False, repr=False)
class FFT(FixedAxes):
    """The discrete Fourier transform along `axis`, of (real, imaginary) pairs in the last axis.

    The inverse divides by the length.
    """

    axis: int
    inverse: bool = False

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        check.axes([self.axis], x.rank - 1)
        check.equal(x.shape[-1], 2, "the last axis must hold (real, imaginary) pairs")
        check.at_least(x.shape[self.axis], 1, "an empty signal has no transform")
        return TensorType(check.same_dtype(x, kinds="f"), x.shape)

    def evaluate(self, x: Array) -> Array:
        pairs = np.ascontiguousarray(x, np.promote_types(x.dtype, np.float32))
        signal = pairs.view(np.promote_types(pairs.dtype, np.complex64))
        spectrum = np.fft.ifft(signal, axis=self.axis) if self.inverse else np.fft.fft(signal, axis=self.axis)
        return np.concatenate([spectrum.real, spectrum.imag], -1).astype(x.dtype)

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        length = x.shape[self.axis]
        positions = b.arange(length)
        turns = b.elementwise("floor_mod", b.mul(b.unsqueeze(positions, [1]), positions), length)
        angles = b.mul(b.div(b.cast(turns, x.dtype), length), 2 * math.pi if self.inverse else -2 * math.pi)
        cos, sin = b.elementwise("cos", angles), b.elementwise("sin", angles)
        rotations = b.stack([b.stack([cos, sin], -1), b.stack([b.elementwise("neg", sin), cos], -1)], 1)
        spectrum = b.move_axis(b.tensordot(x, rotations, ([self.axis, -1], [0, 1])), -2, self.axis)
        return b.div(spectrum, length) if self.inverse else spectrum


def _other_axes(axes: tuple[int, ...], rank: int) -> list[int]:
    return [axis for axis in range(rank) if axis not in axes]
