"""Layers that read or write at computed positions."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from converter.ir import Builder, Shape, Tensor, TensorType, layers
from converter.ir.dims import product

from ..builtin import Builtin, builtin
from ..table import Op, exporter, rule
from .common import MAX_RANK, around_axis, wrapped
from .elementwise import wider_type

_SEGMENT_OPERATORS = {"add": "SUM", "mul": "PROD", "min": "MIN", "max": "MAX"}


@rule(layers.Gather)
def gather_in_three_axes(b: Builder, op: Op[layers.Gather], x: Tensor, indices: Tensor) -> Tensor | None:
    if max(x.rank, op.result.rank) <= MAX_RANK:
        return None
    rows = b.gather(around_axis(b, x, op.layer.axis), b.reshape(indices, [indices.size]), 1)
    return b.reshape(rows, op.result.shape)


@exporter(layers.Gather)
def gather(b: Builder, op: Op[layers.Gather], x: Tensor, indices: Tensor) -> Tensor | None:
    if x.dtype.itemsize > 8:
        return None
    return op.builtin(b, "GATHER", x, wrapped(b, indices, x.shape[op.layer.axis]), axis=op.layer.axis)


@rule(layers.GatherElements)
def gather_elements_from_a_vector(b: Builder, op: Op[layers.GatherElements], x: Tensor, indices: Tensor) -> Tensor:
    coordinates = [_counting(b, indices.shape, axis) for axis in range(x.rank)]
    coordinates[op.layer.axis] = indices
    return b.gather(b.reshape(x, [x.size]), _row_numbers(b, coordinates, x.shape), 0)


@rule(layers.GatherND)
def gather_rows_of_a_matrix(b: Builder, op: Op[layers.GatherND], x: Tensor, indices: Tensor) -> Tensor:
    batch = [_counting(b, indices.shape[:-1], axis) for axis in range(op.layer.batch_dims)]
    coordinates = [*batch, *b.unstack(indices, -1)]
    rows = _row_numbers(b, coordinates, x.shape[: len(coordinates)])
    return b.reshape(b.gather(b.as_matrix(x, len(coordinates)), rows, 0), op.result.shape)


def _counting(b: Builder, shape: Shape, axis: int) -> Tensor:
    return b.align(b.arange(shape[axis]), len(shape), axis)


def _row_numbers(b: Builder, coordinates: Sequence[Tensor], sizes: Shape) -> Tensor:
    """Row-major positions. A coordinate that is out of bounds gives one past the end, so that the run fails."""
    count, terms = product(sizes), []
    for axis, (coordinate, size) in enumerate(zip(coordinates, sizes)):
        coordinate = b.cast(wrapped(b, coordinate, size), np.int64)
        is_inside = b.elementwise("equal", coordinate, b.clip(coordinate, 0, size - 1))
        terms.append(b.where(is_inside, b.mul(coordinate, product(sizes[axis + 1 :])), count))
    return reduce(b.add, terms)


@rule(layers.ScatterND)
def scatter_by_segments(
    b: Builder, op: Op[layers.ScatterND], x: Tensor, indices: Tensor, updates: Tensor
) -> Tensor | None:
    """SCATTER_ND only adds to zeros. So the updates join the rows of x, and the rows with one number are reduced."""
    reduction, depth = op.layer.reduction, int(indices.shape[-1])
    if reduction != "replace" and x.dtype.name not in ("float32", "int32"):
        wider = wider_type(x.dtype, ["int32"])
        return (
            None
            if wider is None
            else b.cast(b.apply(op.layer, b.cast(x, wider), indices, b.cast(updates, wider)), x.dtype)
        )
    old = b.as_matrix(x, depth)
    count, width = old.shape
    targets = _row_numbers(b, b.unstack(b.as_matrix(indices, indices.rank - 1), 1), x.shape[:depth])
    numbers = b.cast(b.concat([b.arange(count), targets], 0), np.int32)
    rows = b.concat([old, b.reshape(updates, (targets.size, width))], 0)
    if reduction != "replace":
        return b.reshape(_reduce_segments(b, reduction, rows, numbers, old.type), x.shape)
    order = b.cast(b.arange(numbers.size), np.int32)
    last = _reduce_segments(b, "max", order, numbers, TensorType(np.int32, [count]))
    return b.reshape(b.gather(rows, last, 0), x.shape)


def _reduce_segments(b: Builder, reduction: str, rows: Tensor, numbers: Tensor, result: TensorType) -> Tensor:
    return builtin(b, f"UNSORTED_SEGMENT_{_SEGMENT_OPERATORS[reduction]}", rows, numbers, result.shape[0], gives=result)


@rule(layers.NonZero)
def find_true_elements(b: Builder, op: Op[layers.NonZero], x: Tensor) -> Tensor | None:
    if x.rank == 0:
        return b.narrow(b.nonzero(b.reshape(x, [1])), 1, 0, 0)
    return None if x.dtype.kind == "b" else b.apply(op.layer, b.elementwise("not_equal", x, 0))


@exporter(layers.NonZero)
def where(b: Builder, op: Op[layers.NonZero], x: Tensor) -> Tensor:
    return b.apply(Builtin("WHERE", (), op.results, fresh=op.layer.defines), x)
