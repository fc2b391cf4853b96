"""Layers that combine the elements along axes."""

from collections.abc import Sequence

import numpy as np

from converter.codegen.bodies.table import element
from converter.codegen.dialect import Value
from converter.codegen.program import Operand
from converter.codegen.writer import Writer
from converter.ir import Dim, DType, Shape, layers, with_dim
from converter.ir.dims import ceil_div, is_at_least, minimum, product
from converter.ir.layers.reduction import value_range

_RUN = 256  # floats are summed in runs of this length, since one long sum loses the small terms


@element(layers.Reduce)
def reduce(k: Writer, layer: layers.Reduce, at: Shape, x: Operand) -> Value:
    if layer.function != "mean":
        return _reduce(k, layer.function, x, at, layer.axes, x.dtype)
    wide = x.dtype if x.dtype.kind == "f" else np.dtype(np.int64)
    count = k.from_index(product(x.shape[axis] for axis in layer.axes), wide)
    return k.cast(k.apply("div", _reduce(k, "sum", x, at, layer.axes, wide), count), x.dtype)


@element(layers.ArgReduce)
def arg_reduce(k: Writer, layer: layers.ArgReduce, at: Shape, x: Operand) -> Value:
    size = x.shape[layer.axis]
    first = size - 1 if layer.last else 0
    best, where = k.variable(k.load(x, with_dim(at, layer.axis, first))), k.variable(k.from_index(first, np.int64))
    with k.loops([size]) as (step,):
        position = first - step if layer.last else step
        value = k.load(x, with_dim(at, layer.axis, position))
        wins = k.apply("greater" if layer.function == "max" else "less", value, best)
        if x.dtype.kind == "f":  # the first NaN wins, as in NumPy
            wins = k.apply(
                "or", wins, k.apply("and", k.apply("is_nan", value), k.apply("not", k.apply("is_nan", best)))
            )
        with k.when(wins):
            k.assign(best, value)
            k.assign(where, k.from_index(position, np.int64))
    return where


def cumulative_sum(k: Writer, layer: layers.CumSum, at: Shape, x: Operand, y: Operand) -> None:
    """The whole line through `at`."""
    total, size = k.variable(k.constant(0, x.dtype)), x.shape[layer.axis]
    with k.loops([size]) as (step,):
        place = with_dim(at, layer.axis, size - 1 - step if layer.reverse else step)
        following = k.apply("add", total, k.load(x, place))
        k.store(y, place, total if layer.exclusive else following)
        k.assign(total, following)


def _reduce(k: Writer, function: str, x: Operand, at: Shape, axes: Sequence[int], dtype: DType) -> Value:
    if not axes:
        return k.cast(k.load(x, at), dtype)
    lowest, highest = value_range(dtype)
    neutral = k.constant({"sum": 0, "prod": 1, "min": highest, "max": lowest}[function], dtype)
    names = {"min": "and", "max": "or"} if dtype == np.bool_ else {"sum": "add", "prod": "mul"}
    combine, size, total = names.get(function, function), x.shape[axes[0]], k.variable(neutral)

    def add_run(result: Value, start: Dim, count: Dim) -> None:
        with k.loops([count]) as (step,):
            k.accumulate(combine, result, _reduce(k, function, x, with_dim(at, axes[0], start + step), axes[1:], dtype))

    if function != "sum" or dtype.kind != "f" or is_at_least(_RUN, size):
        add_run(total, 0, size)
        return total
    with k.loops([ceil_div(size, _RUN)]) as (run,):
        add_run(partial := k.variable(neutral), run * _RUN, minimum(size - run * _RUN, _RUN))
        k.accumulate(combine, total, partial)
    return total
