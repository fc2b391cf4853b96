"""Reading and writing at positions that a tensor gives."""

from typing import Literal

import numpy as np

from converter.ir import Builder, Tensor, layers, scatter_elements
from converter_from_paddle.ops.shapes import broadcast_together
from converter_from_paddle.table import Call, lowers

_REDUCTIONS = {"assign": "replace", "add": "add", "mul": "mul", "multiply": "mul", "amin": "min", "amax": "max"}


@lowers("gather index_select", "X Index | axis -> Out")
def gather(b: Builder, op: Call, x: Tensor, index: Tensor) -> Tensor:
    op.ignore("overwrite")  # it serves the gradient
    return b.gather(x, b.squeeze(index, [1]) if index.rank == 2 else index, op.number("Axis dim axis", 0))


@lowers("gather_nd", "X Index -> Out")
def gather_nd(b: Builder, op: Call, x: Tensor, index: Tensor) -> Tensor:
    if index.shape[-1] == 0:
        return b.broadcast(x, index.shape[:-1] + x.shape)
    return b.apply(layers.GatherND(), x, index)


@lowers("index_sample", "X Index -> Out")
def index_sample(b: Builder, op: Call, x: Tensor, index: Tensor) -> Tensor:
    return b.apply(layers.GatherElements(1), x, index)


@lowers("take_along_axis", "Input Index -> Result")
def take_along_axis(b: Builder, op: Call, x: Tensor, index: Tensor) -> Tensor:
    axis = op.axis("Axis axis", x.rank)
    for other, size in enumerate(index.shape):
        x = x if other == axis else b.narrow(x, other, 0, size)
    return b.apply(layers.GatherElements(axis), x, index)


@lowers("embedding lookup_table lookup_table_v2", "Ids W -> Out")
def embedding(b: Builder, op: Call, ids: Tensor, table: Tensor) -> Tensor:
    if op.type == "lookup_table":
        ids = b.squeeze(ids, [-1])
    if (padding := op.number("padding_idx", -1)) != -1:
        table = b.where(b.unsqueeze(b.elementwise("equal", b.arange(table.shape[0]), padding), [1]), 0, table)
    return b.gather(table, ids, 0)


@lowers("nonzero where_index", "Condition -> Out")
def nonzero(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.nonzero(x)


@lowers("masked_select", "X Mask -> Y")
def masked_select(b: Builder, op: Call, x: Tensor, mask: Tensor) -> Tensor:
    x, mask = broadcast_together(b, [x, mask])
    return b.apply(layers.GatherND(), x, b.nonzero(mask))


@lowers("scatter", "X Ids Updates -> Out")
def scatter(b: Builder, op: Call, x: Tensor, rows: Tensor, updates: Tensor) -> Tensor:
    rows = b.reshape(rows, [rows.size, 1])
    updates = b.narrow(b.reshape(updates, [-1, *x.shape[1:]]), 0, 0, rows.shape[0])
    if op.attribute("overwrite", True):
        return b.apply(layers.ScatterND(), x, rows, updates)
    cleared = b.apply(layers.ScatterND(), x, rows, b.full(updates.shape, 0, x.dtype))
    return b.apply(layers.ScatterND("add"), cleared, rows, updates)


@lowers("scatter_nd_add", "X Index Updates -> Out")
def scatter_nd_add(b: Builder, op: Call, x: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    return b.apply(layers.ScatterND("add"), x, index, updates)


@lowers("index_add", "X Index AddValue -> Out")
def index_add(b: Builder, op: Call, x: Tensor, index: Tensor, values: Tensor) -> Tensor:
    return scatter_along(b, x, index, values, op.number("axis", 0), "add")


def scatter_along(
    b: Builder, x: Tensor, positions: Tensor, parts: Tensor, axis: int, reduction: Literal["replace", "add"]
) -> Tensor:
    """The inverse of gathering `positions` along `axis`."""
    rows, parts = b.move_axis(x, axis, 0), b.move_axis(parts, axis, 0)
    return b.move_axis(b.apply(layers.ScatterND(reduction), rows, b.unsqueeze(positions, [1]), parts), 0, axis)


@lowers("put_along_axis", "Input Index Value -> Result")
def put_along_axis(b: Builder, op: Call, x: Tensor, index: Tensor, values: Tensor) -> Tensor:
    op.choice("Include_self include_self", {True: None}, True)
    for axis, size in enumerate(index.shape):
        values = b.narrow(values, axis, 0, size)
    reduction = op.choice("Reduce reduce", _REDUCTIONS, "assign")
    return scatter_elements(b, x, index, values, op.number("Axis axis"), reduction)


@lowers("index_put", "x indices* value -> out")
def index_put(b: Builder, op: Call, x: Tensor, indices: list[Tensor], value: Tensor) -> Tensor:
    coordinates = []
    for index in indices:
        coordinates += b.unstack(b.nonzero(index), 1) if index.dtype == bool else [b.cast(index, np.int64)]
    cells = b.stack(broadcast_together(b, coordinates), -1)
    updates = b.broadcast(value, cells.shape[:-1] + x.shape[len(coordinates) :])
    return b.apply(layers.ScatterND("add" if op.attribute("accumulate", False) else "replace"), x, cells, updates)
