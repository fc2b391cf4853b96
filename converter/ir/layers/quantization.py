"""Between real numbers and the integers that stand for them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from converter.ir.checks import Checks
from converter.ir.dims import Dim
from converter.ir.layer import Layer, Nested, Order
from converter.ir.types import Array, DType, Quantization, TensorType

if TYPE_CHECKING:
    from converter.ir.builder import Builder
    from converter.ir.graph import Graph, Tensor


@dataclass(frozen=True, eq=False, repr=False)
class _Conversion(Layer):
    quantization: Quantization

    def permuted(self, order: Order, *inputs: Tensor) -> Self:
        axis = self.quantization.axis
        return self if axis is None else replace(self, quantization=replace(self.quantization, axis=order[axis]))


@dataclass(frozen=True, eq=False, repr=False)
class Quantize(_Conversion):
    """round(x / scale) + zero point, saturated to `dtype`. Halves go to the even neighbour, or away from zero."""

    dtype: DType
    rounding: Literal["round", "round_away"] = "round"

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        check.same_dtype(x, kinds="f")
        check_quantization(check, x, self.quantization)
        return TensorType(self.dtype, x.shape, self.quantization)

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        scales, zero_points = _operands(b, x, self.quantization, x.dtype)
        steps = b.add(b.elementwise(self.rounding, b.div(x, scales)), zero_points)
        limits = np.iinfo(self.dtype)
        exact = np.promote_types(x.dtype, self.dtype)  # a type that holds the limits
        return b.cast(b.clip(b.cast(steps, exact), limits.min, limits.max), self.dtype)


@dataclass(frozen=True, eq=False, repr=False)
class Dequantize(_Conversion):
    """(x - zero point) * scale, as float32."""

    folds = False  # so that a backend can keep integer weights

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        check.same_dtype(x, kinds="iu")
        check_quantization(check, x, self.quantization)
        return TensorType(np.float32, x.shape)

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        real = np.dtype(np.float32)
        scales, zero_points = _operands(b, x, self.quantization, real)
        steps = b.cast(x, real)
        return b.mul(b.sub(steps, zero_points) if any(self.quantization.zero_points) else steps, scales)


@dataclass(frozen=True, eq=False, repr=False)
class Quantized(Nested):
    """One operator of an integer model that is no `IntegerOperator`, twice over; `Builder.quantized` makes it.

    `exact` is the source's own integer arithmetic, and is what the layer means. `real` is what that approximates:
    Dequantize, float layers, Quantize. It serves targets that describe integer models in this way.
    """

    exact: Graph
    real: Graph

    def infer(self, check: Checks, *inputs: TensorType) -> tuple[TensorType, ...]:
        types = []
        for exact, real in zip(self.exact.results, self.real.results, strict=True):
            shape = check.same_shape(exact.shape, real.shape, "the integer result")
            types.append(TensorType(check.same_dtype(exact.type, real.type), shape, real.quantization))
        return tuple(types)

    def evaluate(self, run: Callable[..., tuple[Array, ...]], *inputs: Array) -> tuple[Array, ...]:
        return run(self.exact, *inputs)

    @property
    def subgraphs(self) -> tuple[Graph, ...]:
        return self.exact, self.real

    def rebuild(self, b: Builder, replay: Callable[..., tuple[Tensor, ...]], *inputs: Tensor) -> tuple[Tensor, ...]:
        return b.quantized(lambda: replay(self.exact, *inputs), lambda: replay(self.real, *inputs))

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return sum(node.flops for node in self.real.nodes)

    def title(self, *inputs: Tensor) -> str:
        nodes = [node for node in self.real.nodes if not isinstance(node.layer, _Conversion)] or self.real.nodes
        return " + ".join(node.layer.title(*node.inputs) for node in nodes) + f", {self.real.results[0].dtype}"


def check_quantization(check: Checks, x: TensorType, quantization: Quantization) -> None:
    count: Dim = 1
    if quantization.axis is not None:
        check.axes([quantization.axis], x.rank)
        count = x.shape[quantization.axis]
    for values in (quantization.scales, quantization.zero_points):
        check.equal(len(values), count, f"the number of scales or zero points does not fit {x}")


def _operands(b: Builder, x: Tensor, quantization: Quantization, dtype: DType) -> tuple[Tensor, Tensor]:
    shape = () if quantization.axis is None else (-1,) + (1,) * (x.rank - 1 - quantization.axis)
    return b.tensor(np.reshape(quantization.scales, shape), dtype), b.tensor(
        np.reshape(quantization.zero_points, shape), dtype
    )
