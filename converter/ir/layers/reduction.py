"""Layers that combine the elements along axes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from converter.ir.checks import Checks
from converter.ir.dims import Dim
from converter.ir.layer import AlongAxis, OverAxes
from converter.ir.types import Array, DType, TensorType, with_dim

if TYPE_CHECKING:
    from converter.ir.graph import Tensor


@dataclass(frozen=True, eq=False, repr=False)
class Reduce(OverAxes):
    """Keeps the reduced axes, with size 1. A mean of integers rounds towards zero; booleans take min and max."""

    function: Literal["sum", "mean", "prod", "min", "max"]
    axes: tuple[int, ...]

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        check.same_dtype(x, kinds="biuf" if self.function in ("min", "max") else "iuf")
        check.axes(self.axes, x.rank)
        return TensorType(x.dtype, (1 if axis in self.axes else size for axis, size in enumerate(x.shape)))

    def evaluate(self, x: Array) -> Array:
        if self.function == "min":
            return np.asarray(x.min(self.axes, keepdims=True, initial=value_range(x.dtype)[1]))
        if self.function == "max":
            return np.asarray(x.max(self.axes, keepdims=True, initial=value_range(x.dtype)[0]))
        if self.function == "prod":
            return np.asarray(x.prod(self.axes, x.dtype, keepdims=True))
        total = x.sum(self.axes, np.float64 if x.dtype.kind == "f" else None, keepdims=True)
        if self.function == "mean":
            total = total / math.prod(x.shape[axis] for axis in self.axes)
        return np.asarray(total).astype(x.dtype)

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return inputs[0].size

    def title(self, *inputs: Tensor) -> str:
        return f"{self.function.capitalize()} over axes {list(self.axes)}"

    def is_identity(self, *inputs: Tensor) -> bool:
        return all(inputs[0].shape[axis] == 1 for axis in self.axes)


@dataclass(frozen=True, eq=False, repr=False)
class ArgReduce(AlongAxis):
    """The position of the extreme along `axis`, which keeps size 1; of equal ones the first, or the `last`."""

    function: Literal["min", "max"]
    axis: int
    last: bool = False

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        check.axes([self.axis], x.rank)
        check.at_least(x.shape[self.axis], 1, "an empty axis has no extreme")
        return TensorType(np.int64, with_dim(x.shape, self.axis, 1))

    def evaluate(self, x: Array) -> Array:
        find = np.argmax if self.function == "max" else np.argmin
        positions = find(np.flip(x, self.axis) if self.last else x, self.axis, keepdims=True)
        return np.asarray(x.shape[self.axis] - 1 - positions if self.last else positions, np.int64)

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return inputs[0].size

    def title(self, *inputs: Tensor) -> str:
        return f"Arg{self.function.capitalize()}"


@dataclass(frozen=True, eq=False, repr=False)
class CumSum(AlongAxis):
    axis: int
    exclusive: bool = False
    reverse: bool = False

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        check.axes([self.axis], x.rank)
        return TensorType(check.same_dtype(x, kinds="iuf"), x.shape)

    def evaluate(self, x: Array) -> Array:
        step = -1 if self.reverse else 1
        rows = np.moveaxis(x, self.axis, 0)[::step]
        if self.exclusive:
            rows = np.concatenate([np.zeros_like(rows[:1]), rows[:-1]])
        return np.moveaxis(rows.cumsum(0, x.dtype)[::step], 0, self.axis)

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return inputs[0].size


def value_range(dtype: DType) -> tuple[Any, Any]:
    """The lowest and the highest value of a type."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (False, True) if dtype.kind == "b" else (-np.inf, np.inf)
