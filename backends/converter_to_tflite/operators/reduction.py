"""Layers that combine or order the elements along axes."""

from dataclasses import replace

import numpy as np

from converter.ir import Builder, Tensor, TensorType, layers, with_dim
from converter.ir.dims import product

from ..builtin import Builtin, builtin
from ..table import Op, Results, exporter, rule
from .common import MAX_RANK, MOVABLE, NUMBERS, around_axis
from .elementwise import wider_type

_OPERATORS = {"sum": "SUM", "mean": "MEAN", "prod": "REDUCE_PROD", "min": "REDUCE_MIN", "max": "REDUCE_MAX"}
_ON_BOOLEANS = {"min": "REDUCE_ALL", "max": "REDUCE_ANY"}


@rule(layers.Reduce)
def reduce_nothing(b: Builder, op: Op[layers.Reduce], x: Tensor) -> Tensor | None:
    if op.layer.is_identity(x):
        return x
    if 0 not in x.shape:
        return None
    with np.errstate(all="ignore"):
        neutral = replace(op.layer, axes=(0,)).evaluate(np.zeros(0, x.dtype))
    return b.full(op.result.shape, neutral[0], x.dtype)


@rule(layers.Reduce)
def average_integers(b: Builder, op: Op[layers.Reduce], x: Tensor) -> Tensor | None:
    if op.layer.function != "mean" or x.dtype.kind == "f":
        return None
    total = b.reduce("sum", b.cast(x, np.int64), op.layer.axes, keep=True)
    return b.cast(b.div(total, product(x.shape[axis] for axis in op.layer.axes)), x.dtype)


@rule(layers.Reduce, layers.CumSum)
def reduce_in_a_wider_type(b: Builder, op: Op[layers.Reduce | layers.CumSum], x: Tensor) -> Tensor | None:
    only_chooses = isinstance(op.layer, layers.Reduce) and op.layer.function in ("min", "max")
    wider = wider_type(x.dtype, (*MOVABLE, "bool") if only_chooses else NUMBERS)
    return None if wider is None else b.cast(b.apply(op.layer, b.cast(x, wider)), x.dtype)


@rule(layers.Reduce)
def reduce_in_three_axes(b: Builder, op: Op[layers.Reduce], x: Tensor) -> Tensor | None:
    if x.rank <= MAX_RANK:
        return None
    axes = sorted(op.layer.axes)
    while axes:
        end = first = axes.pop()
        while axes and axes[-1] == first - 1:
            first = axes.pop()
        before, after = x.shape[:first], x.shape[end + 1 :]
        view = b.reshape(x, (product(before), product(x.shape[first : end + 1]), product(after)))
        x = b.reshape(b.apply(replace(op.layer, axes=(1,)), view), (*before, *[1] * (end + 1 - first), *after))
    return x


@exporter(layers.Reduce, integer=True)
def reduce(b: Builder, op: Op[layers.Reduce], x: Tensor) -> Tensor | None:
    codes = _ON_BOOLEANS if x.dtype.kind == "b" else _OPERATORS
    if x.dtype.name not in (*MOVABLE, "bool") or x.dtype != op.result.dtype:
        return None
    return op.builtin(b, codes[op.layer.function], x, op.layer.axes, keep_dims=True)


@rule(layers.ArgReduce, layers.CumSum)
def scan_in_three_axes(b: Builder, op: Op[layers.ArgReduce | layers.CumSum], x: Tensor) -> Tensor | None:
    if x.rank <= MAX_RANK:
        return None
    return b.reshape(b.apply(replace(op.layer, axis=1), around_axis(b, x, op.layer.axis)), op.result.shape)


@exporter(layers.CumSum)
def cumulative_sum(b: Builder, op: Op[layers.CumSum], x: Tensor) -> Tensor | None:
    if x.dtype.name not in NUMBERS:
        return None
    return op.builtin(b, "CUMSUM", x, op.layer.axis, exclusive=op.layer.exclusive, reverse=op.layer.reverse)


@rule(layers.ArgReduce)
def find_last_extreme_backwards(b: Builder, op: Op[layers.ArgReduce], x: Tensor) -> Tensor | None:
    if not op.layer.last:
        return None
    axis = op.layer.axis
    return b.sub(x.shape[axis] - 1, b.apply(replace(op.layer, last=False), b.slice(x, axis, step=-1)))


@rule(layers.ArgReduce)
def find_extreme_by_comparing(b: Builder, op: Op[layers.ArgReduce], x: Tensor) -> Tensor | None:
    if x.dtype.name in ("float32", "int32", "int8", "uint8"):
        return None
    is_extreme = b.elementwise("equal", x, b.reduce(op.layer.function, x, [op.layer.axis], keep=True))
    return b.apply(replace(op.layer, function="max"), b.cast(is_extreme, np.int32))


@exporter(layers.ArgReduce)
def find_extreme(b: Builder, op: Op[layers.ArgReduce], x: Tensor) -> Tensor:
    code, axis = f"ARG_{op.layer.function.upper()}", op.layer.axis
    positions = builtin(b, code, x, axis, gives=TensorType(np.int64, with_dim(x.shape, axis)), output_type="INT64")
    return b.reshape(positions, op.result.shape)


@rule(layers.TopK)
def take_largest_along_last_axis(b: Builder, op: Op[layers.TopK], x: Tensor) -> Results | None:
    layer, last = op.layer, x.rank - 1
    if (wider := wider_type(x.dtype, MOVABLE)) is not None:
        values, positions = b.apply_all(layer, b.cast(x, wider))
        return b.cast(values, x.dtype), positions
    if not layer.largest:
        mirror = "neg" if x.dtype.kind == "f" else "not"  # either reverses the order, and neither overflows
        values, positions = b.apply_all(replace(layer, largest=True), b.elementwise(mirror, x))
        return b.elementwise(mirror, values), positions
    if layer.axis != last:
        results = b.apply_all(replace(layer, axis=last), b.move_axis(x, layer.axis, last))
        return tuple(b.move_axis(y, last, layer.axis) for y in results)
    return None


@exporter(layers.TopK)
def top_k(b: Builder, op: Op[layers.TopK], x: Tensor) -> Results | None:
    if x.dtype.name not in MOVABLE:
        return None
    layer = Builtin("TOPK_V2", (), (op.result, TensorType(np.int32, op.result.shape)))
    values, positions = b.apply_all(layer, x, b.tensor(op.layer.k, np.int32))
    return values, b.cast(positions, np.int64)
