"""Operators that read, write or choose elements by position or by value."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from converter.ir import Builder, Tensor, layers, normalize_axis, scatter_elements
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators.generators import diagonal_numbers
from converter_from_onnx.operators.operands import check_rank, put, scalar, size

_Reduction: TypeAlias = Literal["replace", "add", "mul", "min", "max"]
_REDUCTIONS: dict[str, _Reduction] = {"none": "replace", "add": "add", "mul": "mul", "min": "min", "max": "max"}


@OPERATORS.register("Gather")
def gather(b: Builder, op: Operator, x: Tensor, indices: Tensor) -> Tensor:
    return b.gather(x, indices, op.option("axis", 0))


@OPERATORS.register("GatherElements")
def gather_elements(b: Builder, op: Operator, x: Tensor, indices: Tensor) -> Tensor:
    axis = normalize_axis(op.option("axis", 0), x.rank)
    check_rank(b, indices, x.rank, x.rank)
    for other, count in enumerate(indices.shape):
        x = x if other == axis else b.narrow(x, other, 0, count)
    return b.apply(layers.GatherElements(axis), x, indices)


@OPERATORS.register("GatherND")
def gather_nd(b: Builder, op: Operator, x: Tensor, indices: Tensor) -> Tensor:
    return b.apply(layers.GatherND(op.option("batch_dims", 0)), x, indices)


@OPERATORS.register("ScatterElements", "Scatter")
def scatter(b: Builder, op: Operator, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    axis = op.option("axis", 0)
    return _scatter(b, op, x, updates, lambda x, new, how: scatter_elements(b, x, indices, new, axis, how))


@OPERATORS.register("ScatterND")
def scatter_nd(b: Builder, op: Operator, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    return _scatter(b, op, x, updates, lambda x, new, how: b.apply(layers.ScatterND(how), x, indices, new))


def _scatter(
    b: Builder, op: Operator, x: Tensor, updates: Tensor, write: Callable[[Tensor, Tensor, _Reduction], Tensor]
) -> Tensor:
    if op.option("reduction", "none") != "mean":
        return write(x, updates, op.choice("reduction", "none", _REDUCTIONS))
    wide, divide = (np.float64, "div") if x.dtype.kind == "f" else (np.int64, "floor_div")
    sums = write(b.cast(x, wide), b.cast(updates, wide), "add")
    counts = write(b.full(x.shape, 1, wide), b.full(updates.shape, 1, wide), "add")
    return b.cast(b.elementwise(divide, sums, counts), x.dtype)


@OPERATORS.register("TensorScatter")
def tensor_scatter(b: Builder, op: Operator, cache: Tensor, update: Tensor, starts: Tensor | None = None) -> Tensor:
    axis = normalize_axis(op.option("axis", -2), cache.rank)
    check_rank(b, update, cache.rank, cache.rank)
    positions = b.align(b.arange(update.shape[axis]), cache.rank, axis)
    positions = b.add(positions, b.align(starts, cache.rank, 0)) if starts else positions
    if op.choice("mode", "linear", {"linear": False, "circular": True}):
        positions = b.elementwise("floor_mod", positions, cache.shape[axis])
    return scatter_elements(b, cache, b.broadcast(positions, update.shape), update, axis)


@OPERATORS.register("OneHot")
def one_hot(b: Builder, op: Operator, indices: Tensor, depth: Tensor, values: Tensor) -> Tensor:
    (count,), indices = b.as_sizes([size(b, depth)]), b.cast(indices, np.int64)
    indices = b.where(b.elementwise("less", indices, 0), b.add(indices, count), indices)
    off, on = b.unstack(b.reshape(values, [2]), 0)
    return b.where(b.one_hot(indices, count, op.option("axis", -1)), on, off)


@OPERATORS.register("Trilu")
def triangle(b: Builder, op: Operator, x: Tensor, k: Tensor | None = None) -> Tensor:
    check_rank(b, x, 2)
    comparison = "greater_equal" if op.flag("upper", True) else "less_equal"
    return b.where(b.elementwise(comparison, diagonal_numbers(b, x.shape), scalar(b, k) if k else 0), x, 0)


@OPERATORS.register("ReverseSequence")
def reverse_sequence(b: Builder, op: Operator, x: Tensor, lengths: Tensor) -> Tensor:
    time_axis = normalize_axis(op.option("time_axis", 0), x.rank)
    times = b.align(b.arange(x.shape[time_axis]), x.rank, time_axis)
    mirrored = b.sub(b.sub(b.align(lengths, x.rank, op.option("batch_axis", 1)), 1), times)
    sources = b.where(b.elementwise("less", mirrored, 0), times, mirrored)
    return b.apply(layers.GatherElements(time_axis), x, b.broadcast(sources, x.shape))


@OPERATORS.register("NonZero")
def nonzero(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.transpose(b.nonzero(x), [1, 0])


@OPERATORS.register("Compress")
def compress(b: Builder, op: Operator, x: Tensor, condition: Tensor) -> Tensor:
    x, axis = _along_axis_or_flat(b, op, x)
    return b.gather(x, _true_positions(b, condition), axis)


@OPERATORS.register("TopK")
def top_k(b: Builder, op: Operator, x: Tensor, k: Tensor | None = None) -> tuple[Tensor, Tensor]:
    op.ignore("sorted")  # any order will do for an unsorted result
    return b.top_k(x, size(b, k) if k else op.required("k"), op.option("axis", -1), op.flag("largest", True))


@OPERATORS.register("Unique")
def unique(b: Builder, op: Operator, x: Tensor) -> list[Tensor]:
    """Sorts the slices, so that each run of equal ones is one result."""
    x, axis = _along_axis_or_flat(b, op, x)
    rows = b.as_matrix(b.move_axis(b.cast(x, np.uint8) if x.dtype == bool else x, axis, 0), 1)
    order = _lexical_order(b, rows)
    rows, numbers = b.gather(rows, order, 0), b.arange(x.shape[axis])
    differs = b.reduce("max", b.elementwise("not_equal", rows, b.gather(rows, b.sub(numbers, 1), 0)), [1])
    starts_run = b.elementwise("or", differs, b.elementwise("equal", numbers, 0))
    starts, runs = _true_positions(b, starts_run), b.sub(b.apply(layers.CumSum(0), b.cast(starts_run, np.int64)), 1)
    ends = b.narrow(b.pad(starts, [(0, 1)], fill=x.shape[axis]), 0, 1, starts.size)
    firsts, inverse, counts = b.gather(order, starts, 0), put(b, numbers, order, runs), b.sub(ends, starts)
    if not op.flag("sorted", True):
        firsts, appearance = b.top_k(firsts, firsts.size, 0, largest=False)
        places = put(b, appearance, appearance, b.arange(firsts.size))
        inverse, counts = b.gather(places, inverse, 0), b.gather(counts, appearance, 0)
    return [b.gather(x, firsts, axis), firsts, inverse, counts]


def _lexical_order(b: Builder, rows: Tensor) -> Tensor:
    """One stable sort for each column, from the last."""

    def sort_by(order: Tensor, column: Tensor) -> Tensor:
        return b.gather(order, b.top_k(b.gather(column, order, 0), order.size, 0, largest=False)[1], 0)

    first, columns = b.arange(rows.shape[0]), b.transpose(rows, [1, 0])
    return b.scan(lambda order, column: ([sort_by(*order, *column)], []), [first], [columns], reverse=True)[0][0]


def _along_axis_or_flat(b: Builder, op: Operator, x: Tensor) -> tuple[Tensor, int]:
    return (x, op.required("axis")) if "axis" in op.attributes else (b.reshape(x, [-1]), 0)


def _true_positions(b: Builder, flags: Tensor) -> Tensor:
    return b.squeeze(b.nonzero(flags), [1])
