"""Reductions and normalizations, with a team of threads for each row: the elements that are combined."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from converter.codegen.device.kernel import DeviceKernel, kernel_name
from converter.codegen.device.teams import Split, Team, team_kernel
from converter.codegen.device.tiled_products import coordinates
from converter.codegen.dialect import Value
from converter.codegen.generic import finish, head_of
from converter.codegen.program import Compute
from converter.ir import Dim, Layer, Shape, layers
from converter.ir.dims import product
from converter.ir.layers.reduction import value_range

NORMALIZATIONS = (layers.Softmax, layers.LayerNorm)
"""The composites that are one kernel on a GPU."""


def row_axes(layer: Layer) -> tuple[int, ...] | None:
    """The axes that the layer combines, if it has a kernel here."""
    match layer:
        case layers.Reduce() | layers.LayerNorm():
            return layer.axes
        case layers.ArgReduce() | layers.Softmax():
            return (layer.axis,)
    return None


def row_kernel(step: Compute, axes: Sequence[int], split: Split) -> DeviceKernel:
    layer, (x, *_) = head_of(step)
    results = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    write = _WRITERS[type(layer)]
    return team_kernel(kernel_name(layer), results, split, lambda team: write(_Row(team, step, axes), layer))


class _Row:
    def __init__(self, team: Team, step: Compute, axes: Sequence[int]) -> None:
        self.team, self.k, self.step, self.axes = team, team.k, step, axes
        self.x, *self.other_inputs = head_of(step)[1]
        self.shape = tuple(self.x.shape[axis] for axis in axes)
        self.length = product(self.shape)

    def place(self, number: Dim) -> Shape:
        within = dict(zip(self.axes, coordinates(number, self.shape)))
        return tuple(within.get(axis, kept) for axis, kept in enumerate(self.team.at))

    def load(self, number: Dim) -> Value:
        return self.k.load(self.x, self.place(number))

    def reduce(self, function: str, neutral: float, term: Callable[[Dim], Value]) -> Value:
        return self.team.reduce(function, self.k.constant(neutral, self.x.dtype), self.length, term)

    def mean(self, term: Callable[[Dim], Value]) -> Value:
        return self.k.apply("div", self.reduce("add", 0, term), self.k.from_index(self.length, self.x.dtype))

    def store_result(self, value: Value) -> None:
        with self.team.leader():
            finish(self.k, self.step, self.team.at, value)


def _reduce(row: _Row, layer: layers.Reduce) -> None:
    if layer.function == "mean":
        row.store_result(row.mean(row.load))
        return
    lowest, highest = value_range(row.x.dtype)
    functions = {"sum": ("add", 0), "prod": ("mul", 1), "min": ("min", highest), "max": ("max", lowest)}
    row.store_result(row.reduce(*functions[layer.function], row.load))


def _arg_reduce(row: _Row, layer: layers.ArgReduce) -> None:
    """Each thread starts with the worst value, at a position that loses every tie."""
    k, (lowest, highest) = row.k, value_range(row.x.dtype)
    best = k.variable(k.constant(lowest if layer.function == "max" else highest, row.x.dtype))
    position = k.variable(k.from_index(-1 if layer.last else row.length, np.int32))
    merge = partial(_keep_better, row, layer)
    with row.team.share(row.length) as number:
        merge([best, position], [row.load(number), k.from_index(number, np.int32)])
    row.team.combine([best, position], merge)
    row.store_result(k.cast(position, np.int64))


def _keep_better(row: _Row, layer: layers.ArgReduce, ours: Sequence[Value], theirs: Sequence[Value]) -> None:
    k, (best, position), (value, other_position) = row.k, ours, theirs
    wins, ties = k.apply("greater" if layer.function == "max" else "less", value, best), k.apply("equal", value, best)
    if value.dtype.kind == "f":  # NaN beats every number, as in NumPy
        is_nan, best_is_nan = k.apply("is_nan", value), k.apply("is_nan", best)
        wins = k.apply("or", wins, k.apply("and", is_nan, k.apply("not", best_is_nan)))
        ties = k.apply("or", ties, k.apply("and", is_nan, best_is_nan))
    comes_first = k.apply("greater" if layer.last else "less", other_position, position)
    with k.when(k.apply("or", wins, k.apply("and", ties, comes_first))):
        k.assign(best, value)
        k.assign(position, other_position)


def _softmax(row: _Row, layer: layers.Softmax) -> None:
    k, peak = row.k, row.reduce("max", -np.inf, row.load)
    total = row.reduce("add", 0, lambda number: k.apply("exp", k.apply("sub", row.load(number), peak)))
    with row.team.share(row.length) as number:
        shifted = k.apply("sub", row.load(number), peak)
        if layer.log:
            result = k.apply("sub", shifted, k.apply("log", total))
        else:
            result = k.apply("div", k.apply("exp", shifted), total)
        finish(k, row.step, row.place(number), result)


def _layer_norm(row: _Row, layer: layers.LayerNorm) -> None:
    """The mean is taken of the distances to the first element, so that a large offset costs no digits."""
    k = row.k

    def distance(number: Dim) -> Value:
        return k.apply("sub", row.load(number), row.load(0))

    mean = row.mean(distance)

    def square(number: Dim) -> Value:
        centred = k.apply("sub", distance(number), mean)
        return k.apply("mul", centred, centred)

    deviation = k.apply("sqrt", k.apply("add", row.mean(square), k.constant(layer.epsilon, row.x.dtype)))
    with row.team.share(row.length) as number:
        result = k.apply("div", k.apply("sub", distance(number), mean), deviation)
        for function, operand in zip(("mul", "add"), row.other_inputs):
            result = k.apply(function, result, k.load(operand, row.place(number)))
        finish(k, row.step, row.place(number), result)


_WRITERS: dict[type[Layer], Callable[..., None]] = {
    layers.Reduce: _reduce,
    layers.ArgReduce: _arg_reduce,
    layers.Softmax: _softmax,
    layers.LayerNorm: _layer_norm,
}
