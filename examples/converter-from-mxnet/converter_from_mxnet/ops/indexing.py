"""Slices and look-ups. Indices are usually floats, and round towards zero."""

from itertools import pairwise, zip_longest

import numpy as np

from converter.ir import Builder, Dim, Tensor, layers, normalize_axis
from converter_from_mxnet.operator import TABLE, Operator
from converter_from_mxnet.ops.shapes import no_scalar


@TABLE.register("slice", "crop")
def slice_axes(b: Builder, op: Operator, x: Tensor) -> Tensor:
    for axis, (start, stop, step) in enumerate(zip_longest(op.bounds("begin"), op.bounds("end"), op.bounds("step"))):
        x = b.slice(x, axis, start, stop, 1 if step is None else step)
    return x


@TABLE.register("slice_axis")
def slice_axis(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.slice(x, op.integer("axis"), op.integer("begin"), op.integer("end") if op.has("end") else None)


@TABLE.register("slice_like")
def slice_like(b: Builder, op: Operator, x: Tensor, like: Tensor) -> Tensor:
    for axis in op.integers("axes", range(x.rank)):
        x = b.narrow(x, axis, 0, like.shape[normalize_axis(axis, x.rank)])
    return x


@TABLE.register("SliceChannel", "split")
def split(b: Builder, op: Operator, x: Tensor) -> list[Tensor]:
    return _split(b, op, x, op.integer("num_outputs"))


@TABLE.register("_split_v2")
def split_at(b: Builder, op: Operator, x: Tensor) -> list[Tensor]:
    edges: list[Dim] = [*op.integers("indices"), x.shape[op.integer("axis", 1)]]
    return _split(b, op, x, op.integer("sections", 0) or [stop - start for start, stop in pairwise(edges)])


def _split(b: Builder, op: Operator, x: Tensor, parts: int | list[Dim]) -> list[Tensor]:
    axis = op.integer("axis", 1)
    dropped = [axis] if op.flag("squeeze_axis") else []
    return [no_scalar(b, op, b.squeeze(part, dropped)) for part in b.split(x, parts, axis)]


@TABLE.register("reverse", "flip")
def reverse(b: Builder, op: Operator, x: Tensor) -> Tensor:
    for axis in op.integers("axis"):
        x = b.slice(x, axis, step=-1)
    return x


@TABLE.register("Embedding", "_contrib_SparseEmbedding")
def embedding(b: Builder, op: Operator, indices: Tensor, table: Tensor) -> Tensor:
    op.ignore("dtype", "deterministic")
    b.check.same_shape(table.shape, (op.integer("input_dim"), op.integer("output_dim")), "the table")
    return b.gather(table, _within(b, op, indices, table.shape[0]), 0)


@TABLE.register("take")
def take(b: Builder, op: Operator, x: Tensor, indices: Tensor) -> Tensor:
    axis = op.integer("axis", 0)
    return b.gather(x, _within(b, op, indices, x.shape[axis]), axis)


@TABLE.register("pick")
def pick(b: Builder, op: Operator, x: Tensor, indices: Tensor) -> Tensor:
    axis = normalize_axis(op.integer("axis", -1), x.rank)
    indices = b.reshape(_within(b, op, indices, x.shape[axis]), (*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    picked = b.apply(layers.GatherElements(axis), x, indices)
    return picked if op.flag("keepdims") else no_scalar(b, op, b.squeeze(picked, [axis]))


def _within(b: Builder, op: Operator, indices: Tensor, count: Dim) -> Tensor:
    indices, wraps = b.cast(indices, np.int64), op.choice("mode", ["clip", "wrap"], "clip") == "wrap"
    return b.elementwise("floor_mod", indices, count) if wraps else b.clip(indices, 0, count - 1)


@TABLE.register("gather_nd")
def gather_nd(b: Builder, op: Operator, x: Tensor, indices: Tensor) -> Tensor:
    return no_scalar(b, op, b.apply(layers.GatherND(), x, b.move_axis(b.cast(indices, np.int64), 0, -1)))


@TABLE.register("one_hot")
def one_hot(b: Builder, op: Operator, indices: Tensor) -> Tensor:
    on = b.tensor(op.number("on_value", 1), op.text("dtype", "float32"))
    return b.where(b.one_hot(indices, op.integer("depth")), on, op.number("off_value", 0))
