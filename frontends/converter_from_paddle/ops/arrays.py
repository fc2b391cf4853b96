"""Tensor arrays, which Python's lists become inside loops.

An array is two tensors, so that branches and loops can carry it: `rows`, its items joined along their first axis, and
`lengths`, a table of each item's `shape[:1]`. So the items may differ in their first size only.
"""

import numpy as np

from converter.ir import Builder, Dim, Tensor
from converter.ir.dims import is_negative, minimum
from converter_from_paddle.table import Call, lowers


@lowers("create_array", "-> Out")
def create_array(b: Builder, op: Call) -> list[Tensor]:
    """The first item to be written settles the type and the rank."""
    op.ignore("dtype")
    return [b.constant(np.zeros(0, np.float32)), b.constant(np.zeros((0, 1), np.int64))]


@lowers("array_length lod_array_length", "X* -> Out")
def array_length(b: Builder, op: Call, array: list[Tensor]) -> Tensor:
    return b.tensor(array[1].shape[:1], np.int64)


@lowers("array_write write_to_array", "Array* X I -> Out")
def array_write(b: Builder, op: Call, array: list[Tensor], item: Tensor, position: Tensor) -> list[Tensor]:
    (rows, lengths), (index,) = array, b.sizes(position)
    new_rows, new_length = b.reshape(item, item.shape or [1]), b.unsqueeze(b.tensor(item.shape[:1], np.int64), [0])
    b.check.at_least(lengths.shape[0], index, "an item is written past the end of the array")
    if lengths.shape[0] == 0:
        return [new_rows, new_length]
    for old, new in zip(rows.shape[1:], new_rows.shape[1:], strict=True):
        b.check.equal(rows.shape[0] * (old - new), 0, "the items of an array may differ in their first size only")
    rows = b.reshape(rows, rows.shape[:1] + new_rows.shape[1:])
    if index == lengths.shape[0]:
        return [b.concat([rows, new_rows], 0), b.concat([lengths, new_length], 0)]
    start, stop = _first_row(b, lengths, index), _first_row(b, lengths, index + 1)
    return [_splice(b, rows, start, stop, new_rows), _splice(b, lengths, index, index + 1, new_length)]


@lowers("array_read read_from_array slice_array_dense", "X* I -> Out")
def array_read(b: Builder, op: Call, array: list[Tensor], position: Tensor) -> Tensor:
    return read_item(b, array, b.sizes(position)[0])


def read_item(b: Builder, array: list[Tensor], index: Dim) -> Tensor:
    rows, lengths = array
    index += is_negative(index) * lengths.shape[0]
    length = b.as_sizes(b.sizes(b.gather(lengths, index, 0)))
    item = b.narrow(rows, 0, _first_row(b, lengths, index), *length or [1])
    return item if length else b.reshape(item, ())


@lowers("array_to_tensor tensor_array_to_tensor", "X* -> Out")
def array_to_tensor(b: Builder, op: Call, array: list[Tensor]) -> Tensor:
    (rows, lengths), axis, stacked = array, op.number("axis", 0), op.attribute("use_stack", False)
    if lengths.shape[1] == 0 or (not stacked and axis % rows.rank == 0):
        return rows
    items = b.reshape(rows, [lengths.shape[0], -1, *rows.shape[1:]])
    if stacked:
        return b.move_axis(items, 0, axis)
    axis %= rows.rank
    items = b.move_axis(items, 0, axis)
    return b.reshape(items, [*items.shape[:axis], items.shape[axis] * items.shape[axis + 1], *items.shape[axis + 2 :]])


def _first_row(b: Builder, lengths: Tensor, index: Dim) -> Dim:
    if lengths.shape[1] == 0 or index == 0:
        return minimum(index, lengths.shape[0])
    return b.sizes(b.reduce("sum", b.slice(lengths, 0, 0, index), [0]))[0]


def _splice(b: Builder, x: Tensor, start: Dim, stop: Dim, replacement: Tensor) -> Tensor:
    return b.concat([b.slice(x, 0, None, start), replacement, b.slice(x, 0, stop)], 0)
