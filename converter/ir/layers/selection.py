"""Layers that choose and order elements by their values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from converter.ir.checks import Checks
from converter.ir.dims import Dim, Symbol
from converter.ir.layer import FixedAxes
from converter.ir.types import Array, TensorType, with_dim

if TYPE_CHECKING:
    pass


@dataclass(frozen=True, eq=False, repr=False)
class TopK(FixedAxes):
    """The `k` largest or smallest along `axis`, in order, and their positions. Of equal ones the first comes first."""

    k: Dim
    axis: int
    largest: bool = True

    def infer(self, check: Checks, x: TensorType) -> tuple[TensorType, TensorType]:
        check.same_dtype(x, kinds="iuf")
        check.axes([self.axis], x.rank)
        check.at_least(x.shape[self.axis], self.k, "k is larger than the axis")
        shape = with_dim(x.shape, self.axis, self.k)
        return x.with_shape(shape), TensorType(np.int64, shape)

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        if self.largest:  # by flipping, since negation overflows and would put NaN last
            order = x.shape[self.axis] - 1 - np.flip(np.flip(x, self.axis).argsort(self.axis, "stable"), self.axis)
        else:
            order = x.argsort(self.axis, "stable")
        positions = order.take(np.arange(int(self.k)), self.axis).astype(np.int64)
        return np.take_along_axis(x, positions, self.axis), positions


@dataclass(frozen=True, eq=False, repr=False)
class NonZero(FixedAxes):
    """[count, rank]: the coordinates of the elements that are not zero, in row-major order."""

    count: Symbol

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        return TensorType(np.int64, [self.count, x.rank])

    def evaluate(self, x: Array) -> Array:
        return np.argwhere(x).astype(np.int64)

    @property
    def defines(self) -> tuple[Symbol, ...]:
        return (self.count,)


@dataclass(frozen=True, eq=False, repr=False)
class NonMaxSuppression(FixedAxes):
    """[count, 3]: rows of (image, class, box), by image, class and falling score; of equal scores the first box wins.

    Boxes are [images, boxes, 4], as two opposite corners; scores are [images, classes, boxes]; the thresholds are
    scalars. A box needs a score above the one, and goes if it overlaps a kept box by more than the other.
    """

    count: Symbol
    max_per_class: Dim

    def infer(
        self, check: Checks, boxes: TensorType, scores: TensorType, max_overlap: TensorType, min_score: TensorType
    ) -> TensorType:
        check.same_dtype(boxes, scores, max_overlap, min_score, kinds="f")
        check.that((scores.rank, max_overlap.rank, min_score.rank) == (3, 0, 0), "needs 3-D scores and two scalars")
        check.same_shape(boxes.shape, (scores.shape[0], scores.shape[2], 4), "the box tensor")
        return TensorType(np.int64, [self.count, 3])

    def evaluate(self, boxes: Array, scores: Array, max_overlap: Array, min_score: Array) -> Array:
        low, high = np.minimum(boxes[..., :2], boxes[..., 2:]), np.maximum(boxes[..., :2], boxes[..., 2:])
        areas = (high - low).prod(-1)
        rows = []
        for image, label in np.ndindex(scores.shape[:2]):
            waiting = np.flatnonzero(scores[image, label] > min_score)
            waiting = waiting[np.argsort(-scores[image, label, waiting], kind="stable")]
            for _ in range(self.max_per_class):
                if not waiting.size:
                    break
                best, waiting = waiting[0], waiting[1:]
                rows.append((image, label, best))
                sides = np.minimum(high[image, best], high[image, waiting])
                sides -= np.maximum(low[image, best], low[image, waiting])
                shared = np.maximum(sides, 0).prod(-1)
                overlap = shared / (areas[image, best] + areas[image, waiting] - shared)
                waiting = waiting[~(overlap > max_overlap)]  # two empty boxes give NaN, and both stay
        return np.array(rows, np.int64).reshape(-1, 3)

    @property
    def defines(self) -> tuple[Symbol, ...]:
        return (self.count,)
