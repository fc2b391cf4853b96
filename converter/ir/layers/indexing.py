"""Layers that read or write at computed positions. A negative index counts from the end."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from converter.ir.checks import Checks
from converter.ir.dims import Shape
from converter.ir.layer import AlongAxis, FixedAxes, Order
from converter.ir.types import Array, TensorType, with_dim

if TYPE_CHECKING:
    from converter.ir.graph import Tensor


@dataclass(frozen=True, eq=False, repr=False)
class Gather(AlongAxis):
    """Replaces `axis` by the axes of the indices, as `numpy.take` does."""

    axis: int

    def infer(self, check: Checks, x: TensorType, indices: TensorType) -> TensorType:
        check.same_dtype(indices, kinds="iu")
        check.axes([self.axis], x.rank)
        return x.with_shape(with_dim(x.shape, self.axis, *indices.shape))

    def evaluate(self, x: Array, indices: Array) -> Array:
        return np.take(x, indices, self.axis)

    def permuted(self, order: Order, *inputs: Tensor) -> Self | None:
        """A table of an elementwise function, as integer models have, follows its indices."""
        return self if inputs[0].rank == 1 else super().permuted(order, *inputs)

    def permuted_inputs(self, *inputs: Tensor) -> Sequence[int]:
        return [1] if inputs[0].rank == 1 else [0]


@dataclass(frozen=True, eq=False, repr=False)
class GatherElements(FixedAxes):
    """One element for each index, along `axis`; the other axes of the two inputs match."""

    axis: int

    def infer(self, check: Checks, x: TensorType, indices: TensorType) -> TensorType:
        check.same_dtype(indices, kinds="iu")
        check.axes([self.axis], min(x.rank, indices.rank))
        expected = with_dim(x.shape, self.axis, indices.shape[self.axis])
        return x.with_shape(check.same_shape(indices.shape, expected, "the index tensor"))

    def evaluate(self, x: Array, indices: Array) -> Array:
        return np.take_along_axis(x, indices, self.axis)


@dataclass(frozen=True, eq=False, repr=False)
class GatherND(FixedAxes):
    """The last axis of the indices holds coordinates in x, after `batch_dims` axes that the two share."""

    batch_dims: int = 0

    def infer(self, check: Checks, x: TensorType, indices: TensorType) -> TensorType:
        check.same_shape(indices.shape[: self.batch_dims], x.shape[: self.batch_dims], "the batch of the indices")
        return x.with_shape(_addressed_shape(check, x, indices, self.batch_dims))

    def evaluate(self, x: Array, indices: Array) -> Array:
        batch = np.indices(indices.shape[:-1], sparse=True)[: self.batch_dims]
        return x[(*batch, *np.moveaxis(indices, -1, 0), ...)]


@dataclass(frozen=True, eq=False, repr=False)
class ScatterND(FixedAxes):
    """A copy of x with updates at the coordinates in the last axis of the indices. Of duplicates, the last replaces."""

    reduction: Literal["replace", "add", "mul", "min", "max"] = "replace"

    def infer(self, check: Checks, x: TensorType, indices: TensorType, updates: TensorType) -> TensorType:
        check.same_dtype(x, updates)
        check.same_shape(updates.shape, _addressed_shape(check, x, indices, 0), "the update tensor")
        return x

    def evaluate(self, x: Array, indices: Array, updates: Array) -> Array:
        result, where = x.copy(), tuple(np.moveaxis(indices, -1, 0))
        if self.reduction == "replace":
            result[where] = updates
        else:
            combine: dict[str, np.ufunc] = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}
            combine[self.reduction].at(result, where, updates)
        return result


def _addressed_shape(check: Checks, x: TensorType, indices: TensorType, batch_dims: int) -> Shape:
    check.same_dtype(indices, kinds="iu")
    fits = 0 <= batch_dims < indices.rank and 0 < int(indices.shape[-1]) <= x.rank - batch_dims
    check.that(fits, f"{indices} holds no coordinates in {x}")
    return indices.shape[:-1] + x.shape[batch_dims + int(indices.shape[-1]) :]
