"""Operators that take or give indices."""

from typing import Literal

import numpy as np

from converter.ir import Builder, Dim, Tensor, layers, normalize_axis
from converter_from_tflite.operation import Op, register
from converter_from_tflite.ops.common import one_size

SEGMENT_REDUCTIONS: dict[str, Literal["add", "mul", "min", "max"]] = {
    "UNSORTED_SEGMENT_MAX": "max",
    "UNSORTED_SEGMENT_MIN": "min",
    "UNSORTED_SEGMENT_PROD": "mul",
    "UNSORTED_SEGMENT_SUM": "add",
}


@register("GATHER")
def gather(b: Builder, op: Op, x: Tensor, indices: Tensor) -> Tensor:
    return gather_in_batches(b, x, indices, op.options.integer("axis"), op.options.integer("batch_dims"))


def gather_in_batches(b: Builder, x: Tensor, indices: Tensor, axis: int, batch_dims: int) -> Tensor:
    axis = normalize_axis(axis, x.rank)
    if batch_dims < 0:
        batch_dims += indices.rank
    if batch_dims == 0:
        return b.gather(x, indices, axis)
    b.check.that(0 < batch_dims <= min(axis, indices.rank), "batch_dims lies past the axis")
    y = b.apply(layers.GatherND(batch_dims), b.move_axis(x, axis, batch_dims), b.unsqueeze(indices, [-1]))
    rest = indices.rank + axis - batch_dims
    order = [*range(batch_dims), *range(indices.rank, rest), *range(batch_dims, indices.rank), *range(rest, y.rank)]
    return b.transpose(y, order)


@register("GATHER_ND")
def gather_nd(b: Builder, op: Op, x: Tensor, indices: Tensor) -> Tensor:
    return b.apply(layers.GatherND(), x, indices)


@register("EMBEDDING_LOOKUP")
def embedding_lookup(b: Builder, op: Op, indices: Tensor, table: Tensor) -> Tensor:
    """A quantized table stays in integers; only the rows that are asked for become floats."""
    rows, record = b.gather(table, indices, 0), op.record.inputs[1]
    if record and record.blocks:
        scales = b.gather(b.constant(record.block_scales), indices, 0)
        blocks = b.reshape(b.cast(rows, np.float32), [*scales.shape, record.blocks.size])
        return b.cast(b.reshape(b.mul(blocks, b.unsqueeze(scales, [-1])), rows.shape), op.output_dtype())
    if table.quantization is None or op.output_dtype().kind != "f":
        return rows
    b.check.that(table.quantization.axis in (None, 0), "the scales must belong to rows")
    scales = b.tensor(table.quantization.scales, np.float32)
    if table.quantization.axis == 0:
        scales = b.align(b.gather(scales, indices, 0), rows.rank, 0)
    return b.cast(b.mul(b.cast(b.cast(rows, np.int8), np.float32), scales), op.output_dtype())


@register("SCATTER_ND")
def scatter_nd(b: Builder, op: Op, indices: Tensor, updates: Tensor, shape: Tensor) -> Tensor:
    """Updates of one place add up."""
    terms = b.cast(updates, np.int32) if updates.dtype == np.bool_ else updates
    sums = b.apply(layers.ScatterND("add"), b.full(b.sizes(shape), 0, terms.dtype), indices, terms)
    return b.cast(sums, updates.dtype)


@register("SPARSE_TO_DENSE")
def sparse_to_dense(b: Builder, op: Op, indices: Tensor, shape: Tensor, values: Tensor, default: Tensor) -> Tensor:
    op.options.ignore("validate_indices")
    rows = indices if indices.rank == 2 else b.reshape(indices, [-1, 1])
    background = b.broadcast(b.reshape(default, ()), b.sizes(shape))
    return b.apply(layers.ScatterND(), background, rows, b.broadcast(values, rows.shape[:1]))


@register("SEGMENT_SUM")
def segment_sum(b: Builder, op: Op, x: Tensor, ids: Tensor) -> Tensor:
    count = one_size(b, b.maximum(b.reduce("max", ids, [0]), -1)) + 1
    return _reduce_segments(b, "add", x, ids, count)


@register(*SEGMENT_REDUCTIONS)
def unsorted_segments(b: Builder, op: Op, x: Tensor, ids: Tensor, count: Tensor) -> Tensor:
    return _reduce_segments(b, SEGMENT_REDUCTIONS[op.type], x, ids, one_size(b, count))


def _reduce_segments(
    b: Builder, reduction: Literal["add", "mul", "min", "max"], x: Tensor, ids: Tensor, count: Dim
) -> Tensor:
    """Rows with a negative id go to a spare last segment, which is dropped."""
    (count,), limits = b.as_sizes([count]), np.finfo(x.dtype) if x.dtype.kind == "f" else np.iinfo(x.dtype)
    neutral = {"add": 0, "mul": 1, "min": limits.max, "max": limits.min}[reduction]
    empty = b.full([count + 1, *x.shape[ids.rank :]], neutral, x.dtype)
    return b.narrow(b.apply(layers.ScatterND(reduction), empty, b.unsqueeze(b.maximum(ids, -1), [-1]), x), 0, 0, count)


@register("ONE_HOT")
def one_hot(b: Builder, op: Op, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor) -> Tensor:
    (size,) = b.as_sizes([one_size(b, depth)])
    return b.where(b.one_hot(indices, size, op.options.integer("axis")), b.reshape(on, ()), b.reshape(off, ()))


@register("WHERE")
def where(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.nonzero(x)
