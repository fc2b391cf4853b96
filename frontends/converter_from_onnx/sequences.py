"""ONNX's sequences and optionals, which live only while a model is lowered: the layer graph has tensors alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias, TypeVar

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Dim, DType, Shape, Tensor, dims, with_dim

T = TypeVar("T")
CommonShape: TypeAlias = tuple[Dim | None, ...]
"""The sizes that all items share, with None where they may differ."""


@dataclass(eq=False)
class Absent:
    """An optional that holds nothing. One that holds a value is that value."""

    name: str = ""


@dataclass(eq=False)
class Unavailable:
    """An output that no tensor can stand for. The model is refused only if something reads it."""

    reason: str
    hint: str = "choose other outputs with --output-name"
    name: str = ""

    def refuse(self) -> NoReturn:
        raise UnsupportedError(f"{self.name!r} cannot be computed, since {self.reason}", hint=self.hint)


@dataclass(eq=False)
class Listed:
    """A sequence whose length is known at conversion."""

    items: Sequence[Tensor]
    dtype: DType
    name: str = ""

    @property
    def length(self) -> int:
        return len(self.items)

    @property
    def shape(self) -> CommonShape | None:
        shape = None
        for item in self.items:
            shape = _common(shape, item.shape)
        return shape

    def packed(self, b: Builder, shape: CommonShape | None = None) -> Packed:
        """`shape` tells an empty sequence what it will hold."""
        shape = _common(self.shape, shape) or ()
        elements = [b.reshape(item, [item.size]) for item in self.items] or [b.tensor([], self.dtype)]
        rows = b.tensor([size for item in self.items for size in (item.size, *item.shape)], np.int64)
        return Packed(b.concat(elements, 0), b.reshape(rows, [self.length, 1 + len(shape)]), shape)


@dataclass(eq=False)
class Packed:
    """A sequence of any length, as two tensors."""

    elements: Tensor
    """Those of all items, in one vector."""
    table: Tensor
    """A row for each item: its number of elements, then its shape."""
    shape: CommonShape
    name: str = ""

    @classmethod
    def of_rows(cls, b: Builder, x: Tensor) -> Packed:
        """The slices along the first axis of x."""
        row = b.tensor([dims.product(x.shape[1:]), *x.shape[1:]], np.int64)
        return cls(b.reshape(x, [x.size]), b.broadcast(row, [x.shape[0], x.rank]), x.shape[1:])

    @property
    def dtype(self) -> DType:
        return self.elements.dtype

    @property
    def length(self) -> Dim:
        return self.table.shape[0]

    def packed(self, b: Builder, shape: CommonShape | None = None) -> Packed:
        return self

    def item(self, b: Builder, index: Dim) -> Tensor:
        row = b.narrow(self.table, 0, index, 1)
        own = b.sizes(row)[1:] if None in self.shape else ()
        shape = b.as_sizes(own[axis] if size is None else size for axis, size in enumerate(self.shape))
        return b.reshape(b.narrow(self.elements, 0, self._offset(b, index), dims.product(shape)), shape)

    def part(self, b: Builder, start: Dim, stop: Dim) -> Packed:
        first, end = self._offset(b, start), self._offset(b, stop)
        elements, table = b.narrow(self.elements, 0, first, end - first), b.narrow(self.table, 0, start, stop - start)
        return Packed(elements, table, self.shape)

    def followed_by(self, b: Builder, other: Packed) -> Packed:
        shape = _common(self.shape, other.shape) or ()
        return Packed(b.concat([self.elements, other.elements], 0), b.concat([self.table, other.table], 0), shape)

    def stacked(self, b: Builder) -> Tensor:
        """The items, which must have one shape, along a new first axis."""
        return b.reshape(self.elements, [self.length, *(self._size(b, axis) for axis in range(len(self.shape)))])

    def joined(self, b: Builder, axis: int) -> Tensor:
        if (size := self.shape[axis]) is not None:
            x = self.stacked(b)
            return b.reshape(b.move_axis(x, 0, axis), with_dim(x.shape[1:], axis, self.length * size))
        empty: Shape = tuple(0 if index == axis else self._size(b, index) for index in range(len(self.shape)))
        if set(empty[:axis]) <= {1}:  # the elements already lie in the result's order
            (total,) = b.as_sizes(b.sizes(b.reduce("sum", b.gather(self.table, 1 + axis, 1), [0])))
            return b.reshape(self.elements, with_dim(empty, axis, total))
        alike = Packed(self.elements, self.table, (*empty[:axis], None, *empty[axis + 1 :]))

        def append(joined: Sequence[Tensor], index: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
            return [b.concat([joined[0], alike.item(b, b.sizes(index[0])[0])], axis)], []

        return b.scan(append, [b.full(empty, 0, self.dtype)], [b.arange(self.length)])[0][0]

    def _offset(self, b: Builder, index: Dim) -> Dim:
        """The number of elements before an item."""
        known = [size for size in self.shape if size is not None]
        if len(known) == len(self.shape) or index == 0:
            return index * dims.product(known)
        return b.sizes(b.reduce("sum", b.gather(b.narrow(self.table, 0, 0, index), 0, 1), [0]))[0]

    def _size(self, b: Builder, axis: int) -> Dim:
        """The size that all items must have along `axis`."""
        if (size := self.shape[axis]) is not None:
            return size
        sizes = b.gather(self.table, 1 + axis, 1)
        (total,) = b.sizes(b.reduce("sum", sizes, [0]))
        (largest,) = b.as_sizes(b.sizes(b.reduce("max", b.pad(sizes, [(0, 1)]), [0])))
        b.check.equal(total, largest * self.length, f"the tensors of a sequence differ in size along axis {axis}")
        return largest


TensorSequence: TypeAlias = Listed | Packed
Value: TypeAlias = Tensor | TensorSequence | Absent | Unavailable
Values: TypeAlias = Sequence[Any]
"""A `Value` for each output of a lowering. The operator table knows only tensors, and passes others on as they are."""


class _ShapeChanged(Exception):  # noqa: N818 - it asks for another trace, and is no error
    pass


class Border:
    """Takes values into and out of a branch or a loop, where a sequence travels as two tensors.

    What a sequence's items have in common shows only once the subgraph has been traced, so `settle` repeats that.
    """

    def __init__(self) -> None:
        self._shapes: dict[int, CommonShape | None] = {}

    def settle(self, trace: Callable[[], T]) -> T:
        while True:
            try:
                return trace()
            except _ShapeChanged:
                continue

    def to_tensors(self, b: Builder, values: Sequence[Value]) -> list[Tensor]:
        tensors = []
        for index, value in enumerate(values):
            if isinstance(value, Unavailable):
                value.refuse()
            if isinstance(value, Absent):
                raise UnsupportedError("an empty optional passes a branch or a loop", hint="export it as a tensor")
            if isinstance(value, Tensor):
                b.check.that(index not in self._shapes, "a value is a sequence on one path and a tensor on another")
                tensors.append(value)
                continue
            shape = _common(self._shapes.get(index), value.shape)
            if index not in self._shapes or shape != self._shapes[index]:
                self._shapes[index] = shape
                raise _ShapeChanged
            packed = value.packed(b, shape)
            tensors += [packed.elements, packed.table]
        return tensors

    def to_values(self, tensors: Sequence[Tensor]) -> list[Value]:
        values: list[Value] = []
        waiting = iter(tensors)
        for index, tensor in enumerate(waiting):
            if index not in self._shapes:
                values.append(tensor)
                continue
            table, shape = next(waiting), self._shapes[index]
            values.append(Listed([], tensor.dtype) if shape is None else Packed(tensor, table, shape))
        return values


def _common(one: CommonShape | None, other: CommonShape | None) -> CommonShape | None:
    """None stands for a sequence without items."""
    if one is None or other is None:
        return other if one is None else one
    if len(one) != len(other):
        raise UnsupportedError(
            "a sequence whose length or index comes at run time holds tensors of different ranks",
            hint="export the model with one rank in each sequence",
        )
    return tuple(size if size == partner else None for size, partner in zip(one, other))
