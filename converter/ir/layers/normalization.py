"""Layers that rescale a tensor by statistics."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from converter.ir import broadcasting
from converter.ir.checks import Checks
from converter.ir.dims import Dim, product
from converter.ir.layer import AlongAxis, Layer, OverAxes
from converter.ir.layers.elementwise import Scale, from_axis
from converter.ir.layers.pooling import AveragePool
from converter.ir.types import Array, TensorType

if TYPE_CHECKING:
    from converter.ir.builder import Builder
    from converter.ir.graph import Tensor

MAX_DEFERRED_SHIFT = 256.0
"""A larger shift may cancel most of its operand, and must come before a multiplication that would round that."""


class _Normalization(Layer):
    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return 4 * outputs[0].size


@dataclass(frozen=True, eq=False, repr=False)
class Softmax(_Normalization, AlongAxis):
    """exp(x) over its sum along `axis`, or the logarithm of that."""

    prefers_own_axes = True
    axis: int
    log: bool = False

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        return _same_floats(check, x, (self.axis,))

    def evaluate(self, x: Array) -> Array:
        shifted = x - x.max(self.axis, keepdims=True, initial=-np.inf)
        powers = np.exp(shifted)
        total = powers.sum(self.axis, keepdims=True)
        return np.asarray(shifted - np.log(total) if self.log else powers / total)

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        shifted = b.sub(x, b.reduce("max", x, [self.axis], keep=True))
        powers = b.elementwise("exp", shifted)
        total = b.reduce("sum", powers, [self.axis], keep=True)
        return b.sub(shifted, b.elementwise("log", total)) if self.log else b.div(powers, total)

    def title(self, *inputs: Tensor) -> str:
        return "Log softmax" if self.log else "Softmax"


@dataclass(frozen=True, eq=False, repr=False)
class BatchNorm(_Normalization, AlongAxis):
    """(x - mean) / sqrt(variance + epsilon) * scale + bias, with the four as vectors along `axis`."""

    axis: int
    epsilon: float

    def infer(self, check: Checks, x: TensorType, *vectors: TensorType) -> TensorType:
        result = _same_floats(check, x, (self.axis,), *vectors)
        for name, vector in zip(["scale", "bias", "mean", "variance"], vectors, strict=True):
            check.same_shape(vector.shape, (x.shape[self.axis],), f"the {name}")
        return result

    def evaluate(self, x: Array, *vectors: Array) -> Array:
        scale, bias, mean, variance = (from_axis(vector, x, self.axis) for vector in vectors)
        return np.asarray((x - mean) / np.sqrt(variance + self.epsilon) * scale + bias)

    def decompose(self, b: Builder, x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
        factor = b.div(scale, b.elementwise("sqrt", b.add(variance, self.epsilon)))
        shift = b.mul(mean, factor)
        if shift.value is not None and (np.abs(shift.value) <= MAX_DEFERRED_SHIFT).all():
            return b.apply(Scale(self.axis), x, factor, b.sub(bias, shift))
        return b.apply(Scale(self.axis), b.sub(x, b.align(mean, x.rank, self.axis)), factor, bias)


@dataclass(frozen=True, eq=False, repr=False)
class LayerNorm(_Normalization, OverAxes):
    """(x - mean) / sqrt(variance + epsilon) over `axes`; then perhaps a scale, and a bias, broadcast from the right.

    Instance and group normalization are this over other axes.
    """

    prefers_own_axes = True
    axes: tuple[int, ...]
    epsilon: float

    def infer(self, check: Checks, x: TensorType, *affine: TensorType) -> TensorType:
        shape = broadcasting.combine(check, [x.shape, *(operand.shape for operand in affine)])
        check.same_shape(shape, x.shape, "the scaled result")
        return _same_floats(check, x, self.axes, *affine)

    def evaluate(self, x: Array, scale: Array | None = None, bias: Array | None = None) -> Array:
        centred = x - x.mean(self.axes, np.float64, keepdims=True)
        y: Array = (centred / np.sqrt(np.square(centred).mean(self.axes, keepdims=True) + self.epsilon)).astype(x.dtype)
        y = y if scale is None else y * scale
        return y if bias is None else y + bias

    def decompose(self, b: Builder, x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
        centred = b.centre(x, self.axes)
        variance = b.reduce("mean", b.mul(centred, centred), self.axes, keep=True)
        y = b.div(centred, b.elementwise("sqrt", b.add(variance, self.epsilon)))
        y = y if scale is None else b.mul(y, scale)
        return y if bias is None else b.add(y, bias)

    def permuted_inputs(self, *inputs: Tensor) -> Sequence[int]:
        return [position for position, x in enumerate(inputs) if x.rank]


@dataclass(frozen=True, eq=False, repr=False)
class L2Normalize(_Normalization, OverAxes):
    """x / max(sqrt(sum of squares + epsilon), min_norm), over `axes`."""

    axes: tuple[int, ...]
    epsilon: float = 0.0
    min_norm: float = 0.0

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        return _same_floats(check, x, self.axes)

    def evaluate(self, x: Array) -> Array:
        norm = np.sqrt(np.square(x).sum(self.axes, keepdims=True) + self.epsilon)
        return np.asarray(x / np.maximum(norm, self.min_norm))

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        squares = b.reduce("sum", b.mul(x, x), self.axes, keep=True)
        norm = b.elementwise("sqrt", b.add(squares, self.epsilon) if self.epsilon else squares)
        return b.div(x, b.maximum(norm, self.min_norm) if self.min_norm else norm)


@dataclass(frozen=True, eq=False, repr=False)
class LocalResponseNorm(_Normalization, AlongAxis):
    """x / (bias + alpha * sum of squares) ** beta, summed from `before` cells back to `after` ahead along `axis`."""

    axis: int
    before: int
    after: int
    alpha: float
    beta: float
    bias: float

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        check.that(min(self.before, self.after) >= 0, "the window must hold a cell")
        return _same_floats(check, x, (self.axis,))

    def evaluate(self, x: Array) -> Array:
        squares = np.moveaxis(np.square(x), self.axis, 0)
        padded = np.pad(squares, [(self.before, self.after)] + [(0, 0)] * (x.ndim - 1))
        sums = np.sum([padded[shift : shift + len(squares)] for shift in range(self.before + self.after + 1)], 0)
        return np.asarray(x * (self.bias + self.alpha * np.moveaxis(sums, 0, self.axis)) ** -self.beta)

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        width, pads = self.before + self.after + 1, ((self.before, self.after),)
        lines = (product(x.shape[: self.axis]), x.shape[self.axis], product(x.shape[self.axis + 1 :]))
        means = b.apply(AveragePool((width,), (1,), (1,), pads, -1, pads), b.reshape(b.mul(x, x), lines))
        base = b.add(b.mul(b.reshape(means, x.shape), self.alpha * width), self.bias)
        return b.mul(x, b.elementwise("pow", base, -self.beta))


def _same_floats(check: Checks, x: TensorType, axes: tuple[int, ...], *others: TensorType) -> TensorType:
    check.axes(axes, x.rank)
    return TensorType(check.same_dtype(x, *others, kinds="f"), x.shape)
