"""Layers that rearrange elements without looking at them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from converter.ir.checks import Checks
from converter.ir.dims import Shape, is_at_least, minimum, product
from converter.ir.layer import FixedAxes, Layer, Order, by_inner_axis
from converter.ir.types import Array, TensorType, with_dim
from converter.ir.windows import (
    Pads,
)

if TYPE_CHECKING:
    from converter.ir.builder import Builder
    from converter.ir.graph import Tensor


@dataclass(frozen=True, eq=False, repr=False)
class Reshape(FixedAxes):
    """The same elements in the same order. `Builder.reshape` turns a -1 into an expression of the input's sizes."""

    shape: Shape

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        check.equal(x.size, product(self.shape), f"cannot reshape {list(x.shape)} to {list(self.shape)}")
        return x.with_shape(self.shape)

    def evaluate(self, x: Array) -> Array:
        return x.reshape(self.shape)


@dataclass(frozen=True, eq=False, repr=False)
class Transpose(FixedAxes):
    """Axis i of the output is axis `order[i]` of the input."""

    order: tuple[int, ...]

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        check.that(sorted(self.order) == list(range(x.rank)), f"{list(self.order)} is no order of the axes of {x}")
        return x.with_shape(x.shape[axis] for axis in self.order)

    def evaluate(self, x: Array) -> Array:
        return x.transpose(self.order)


@dataclass(frozen=True, eq=False, repr=False)
class Broadcast(Layer):
    """Stretches axes of size 1 to `shape`, which has the input's rank. A dynamic size may be 1 or already match."""

    shape: Shape

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        reason = f"cannot broadcast {list(x.shape)} to {list(self.shape)}"
        check.that(x.rank == len(self.shape), reason)
        for old, new in zip(x.shape, self.shape):
            check.equal((old - 1) * (old - new), 0, reason)
        return x.with_shape(self.shape)

    def evaluate(self, x: Array) -> Array:
        return np.broadcast_to(x, tuple(map(int, self.shape)))

    def is_identity(self, *inputs: Tensor) -> bool:
        return self.shape == inputs[0].shape

    def permuted(self, order: Order, *inputs: Tensor) -> Self:
        return replace(self, shape=by_inner_axis(self.shape, order))


@dataclass(frozen=True, eq=False, repr=False)
class Slice(Layer):
    """Along each axis, `shape[i]` elements from `starts[i]`, `steps[i]` apart. Steps may be negative.

    The ranges lie inside the input at every size; `Builder.slice` and `Builder.narrow` see to that.
    """

    starts: Shape
    shape: Shape
    steps: tuple[int, ...]

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        check.that(
            len(self.starts) == len(self.shape) == len(self.steps) == x.rank, f"needs a range for each axis of {x}"
        )
        for size, start, count, step in zip(x.shape, self.starts, self.shape, self.steps):
            check.that(step != 0, "a step is zero")
            ends = (start, start + (count - 1) * step)
            outside = is_at_least(count, 1) and any(is_at_least(-1, end) or is_at_least(end, size) for end in ends)
            check.that(not outside, f"the slice reaches outside {list(x.shape)}")
        return x.with_shape(self.shape)

    def evaluate(self, x: Array) -> Array:
        from_starts = x[tuple(slice(start, None, step) for start, step in zip(self.starts, self.steps))]
        return from_starts[tuple(map(slice, self.shape))]

    def permuted(self, order: Order, *inputs: Tensor) -> Self:
        starts, shape = by_inner_axis(self.starts, order), by_inner_axis(self.shape, order)
        return replace(self, starts=starts, shape=shape, steps=by_inner_axis(self.steps, order))


@dataclass(frozen=True, eq=False, repr=False)
class Concat(Layer):
    """Joins all of its inputs along `axis`."""

    axis: int

    def infer(self, check: Checks, *parts: TensorType) -> TensorType:
        check.same_dtype(*parts)
        check.axes([self.axis], min(part.rank for part in parts))
        shape = parts[0].shape
        for part in parts[1:]:
            shape = check.same_shape(part.shape, with_dim(shape, self.axis, part.shape[self.axis]), "a part")
        return parts[0].with_shape(with_dim(shape, self.axis, sum(part.shape[self.axis] for part in parts)))

    def evaluate(self, *parts: Array) -> Array:
        return np.concatenate(parts, self.axis)

    def permuted(self, order: Order, *inputs: Tensor) -> Self:
        return replace(self, axis=order[self.axis])

    def permuted_inputs(self, *inputs: Tensor) -> Sequence[int]:
        return range(len(inputs))


@dataclass(frozen=True, eq=False, repr=False)
class Pad(Layer):
    """Extends each axis, in the modes of `numpy.pad`. The second input is the scalar that "constant" fills with."""

    pads: Pads
    mode: Literal["constant", "edge", "reflect", "symmetric", "wrap"] = "constant"

    def infer(self, check: Checks, x: TensorType, fill: TensorType) -> TensorType:
        check.same_dtype(x, fill)
        check.that(len(self.pads) == x.rank and fill.rank == 0, f"needs a scalar, and pads for each axis of {x}")
        for before, after in self.pads:
            check.at_least(minimum(before, after), 0, "pads must not be negative")
        return x.with_shape(before + size + after for size, (before, after) in zip(x.shape, self.pads))

    def evaluate(self, x: Array, fill: Array) -> Array:
        pads = [(int(before), int(after)) for before, after in self.pads]
        return np.pad(x, pads, constant_values=fill) if self.mode == "constant" else np.pad(x, pads, self.mode)

    def is_identity(self, *inputs: Tensor) -> bool:
        return set(self.pads) <= {(0, 0)}

    def permuted(self, order: Order, *inputs: Tensor) -> Self:
        return replace(self, pads=by_inner_axis(self.pads, order))


@dataclass(frozen=True, eq=False, repr=False)
class _Replicate(Layer):
    counts: Shape

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        check.that(len(self.counts) == x.rank, f"needs a count for each axis of {x}")
        return x.with_shape(size * count for size, count in zip(x.shape, self.counts))

    def replicate(self, b: Builder, x: Tensor, *, whole: bool) -> Tensor:
        for axis, (size, count) in enumerate(zip(x.shape, self.counts)):
            if count != 1:
                spread = with_dim(x.shape, axis, *((count, size) if whole else (size, count)))
                copies = b.broadcast(x, spread, added_axes=[axis if whole else axis + 1])
                x = b.reshape(copies, with_dim(x.shape, axis, size * count))
        return x

    def is_identity(self, *inputs: Tensor) -> bool:
        return set(self.counts) <= {1}

    def permuted(self, order: Order, *inputs: Tensor) -> Self:
        return replace(self, counts=by_inner_axis(self.counts, order))


class Tile(_Replicate):
    """Repeats each axis as a whole: a b a b."""

    def evaluate(self, x: Array) -> Array:
        return np.tile(x, tuple(map(int, self.counts)))

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        return self.replicate(b, x, whole=True)


class Repeat(_Replicate):
    """Repeats each element along each axis: a a b b."""

    def evaluate(self, x: Array) -> Array:
        for axis, count in enumerate(self.counts):
            x = x.repeat(int(count), axis)
        return x

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        return self.replicate(b, x, whole=False)
