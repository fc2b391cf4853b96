"""Reductions, normalizations and pools as folds over their terms, which teams of threads can share."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from converter.codegen.device.kernel import kernel_name
from converter.codegen.device.teams import Fold, Reduction, Values, fold_with
from converter.codegen.device.tiled_products import coordinates
from converter.codegen.device.writer import DeviceWriter
from converter.codegen.dialect import Value
from converter.codegen.generic import finish, head_of
from converter.codegen.program import Compute
from converter.ir import Dim, Layer, Shape, layers
from converter.ir.dims import product
from converter.ir.layers.reduction import value_range

NORMALIZATIONS = (layers.Softmax, layers.LayerNorm)
"""The composites that are one kernel on a GPU."""

_INT32 = np.dtype(np.int32)


def row_axes(layer: Layer) -> tuple[int, ...] | None:
    """The axes that the layer combines, if it is a reduction or a normalization."""
    match layer:
        case layers.Reduce() | layers.LayerNorm():
            return layer.axes
        case layers.ArgReduce() | layers.Softmax():
            return (layer.axis,)
    return None


def row_reduction(step: Compute, axes: Sequence[int]) -> Reduction:
    layer = head_of(step)[0]
    return _BY_LAYER[type(layer)](_Rows(step, axes), layer)


def pool_reduction(step: Compute, layer: layers.MaxPool | layers.AveragePool) -> Reduction:
    """For channels last. The terms are the taps of a window."""
    x, lowest = step.inputs[0], value_range(step.inputs[0].dtype)[0]
    sizes = x.shape[1:-1]

    def cell(at: Shape, tap: Dim) -> list[Dim]:
        axes = zip(at[1:], layer.strides, coordinates(tap, layer.kernel), layer.dilations, layer.pads)
        return [position * stride + t * dilation - pads[0] for position, stride, t, dilation, pads in axes]

    def load(padding: float, k: DeviceWriter, at: Shape, tap: Dim, _: Values) -> Value:
        value = k.variable(k.constant(padding, x.dtype), "padded")
        with k.within(cell(at, tap), sizes):
            k.assign(value, k.load(x, (at[0], *cell(at, tap), at[-1])))
        return value

    def is_counted(k: DeviceWriter, at: Shape, tap: Dim, _: Values) -> Value:
        pads = getattr(layer, "counted_pads", None) or ((0, 0),) * len(sizes)
        count = k.variable(k.constant(0, _INT32), "count")
        with k.within([i + p[0] for i, p in zip(cell(at, tap), pads)], [n + sum(p) for n, p in zip(sizes, pads)]):
            k.assign(count, k.constant(1, _INT32))
        return count

    def store(k: DeviceWriter, at: Shape, _: Dim, found: Values) -> None:
        finish(k, step, at, found[0] if len(found) == 1 else k.apply("div", found[0], k.cast(found[1], x.dtype)))

    if isinstance(layer, layers.MaxPool):
        folds = [fold_with("max", lowest, x.dtype, partial(load, lowest))]
    else:
        folds = [fold_with("add", 0, x.dtype, partial(load, 0)), fold_with("add", 0, _INT32, is_counted)]
    return Reduction(kernel_name(layer), step.outputs[0].shape, product(layer.kernel), folds, store)


class _Rows:
    """A row holds the elements that are combined."""

    def __init__(self, step: Compute, axes: Sequence[int]) -> None:
        self.step, self.axes = step, axes
        self.x, *self.other_inputs = head_of(step)[1]
        self.shape = tuple(self.x.shape[axis] for axis in axes)
        self.length = product(self.shape)

    def place(self, at: Shape, number: Dim) -> Shape:
        within = dict(zip(self.axes, coordinates(number, self.shape)))
        return tuple(within.get(axis, kept) for axis, kept in enumerate(at))

    def load(self, k: DeviceWriter, at: Shape, number: Dim, _: Values = ()) -> Value:
        return k.load(self.x, self.place(at, number))

    def mean(self, k: DeviceWriter, total: Value) -> Value:
        return k.apply("div", total, k.from_index(self.length, total.dtype))

    def reduction(self, folds: Sequence[Fold], result: Callable[..., Value], *, each_term: bool = False) -> Reduction:
        def store(k: DeviceWriter, at: Shape, number: Dim, found: Values) -> None:
            finish(k, self.step, self.place(at, number) if each_term else at, result(k, at, number, found))

        results = tuple(1 if axis in self.axes else size for axis, size in enumerate(self.x.shape))
        return Reduction(kernel_name(head_of(self.step)[0]), results, self.length, folds, store, each_term)


def _reduce(rows: _Rows, layer: layers.Reduce) -> Reduction:
    dtype, is_mean = rows.x.dtype, layer.function == "mean"
    lowest, highest = value_range(dtype)
    smaller, larger = ("and", "or") if dtype.kind == "b" else ("min", "max")
    functions = {"prod": ("mul", 1), "min": (smaller, highest), "max": (larger, lowest)}
    wide = np.dtype(np.int64) if is_mean and dtype.kind != "f" else dtype

    def term(k: DeviceWriter, at: Shape, number: Dim, _: Values) -> Value:
        return k.cast(rows.load(k, at, number), wide)

    def result(k: DeviceWriter, at: Shape, _: Dim, found: Values) -> Value:
        return k.cast(rows.mean(k, found[0]), dtype) if is_mean else found[0]

    return rows.reduction([fold_with(*functions.get(layer.function, ("add", 0)), wide, term)], result)


def _arg_reduce(rows: _Rows, layer: layers.ArgReduce) -> Reduction:
    """Each thread starts with the worst value, at a position that loses every tie."""
    dtype = np.dtype(np.uint8) if rows.x.dtype.kind == "b" else rows.x.dtype
    lowest, highest = value_range(dtype)
    neutral = (lowest if layer.function == "max" else highest, dtype), (-1 if layer.last else 2**31 - 1, _INT32)

    def term(k: DeviceWriter, at: Shape, number: Dim, _: Values) -> Values:
        return k.cast(rows.load(k, at, number), dtype), k.from_index(number, _INT32)

    fold = Fold(neutral, term, partial(_keep_better, layer))
    return rows.reduction([fold], lambda k, at, number, found: k.cast(found[1], np.int64))


def _keep_better(layer: layers.ArgReduce, k: DeviceWriter, ours: Values, theirs: Values) -> None:
    (best, position), (value, other_position) = ours, theirs
    wins, ties = k.apply("greater" if layer.function == "max" else "less", value, best), k.apply("equal", value, best)
    if value.dtype.kind == "f":  # NaN beats every number, as in NumPy
        is_nan, best_is_nan = k.apply("is_nan", value), k.apply("is_nan", best)
        wins = k.apply("or", wins, k.apply("and", is_nan, k.apply("not", best_is_nan)))
        ties = k.apply("or", ties, k.apply("and", is_nan, best_is_nan))
    comes_first = k.apply("greater" if layer.last else "less", other_position, position)
    with k.when(k.apply("or", wins, k.apply("and", ties, comes_first))):
        k.assign(best, value)
        k.assign(position, other_position)


def _softmax(rows: _Rows, layer: layers.Softmax) -> Reduction:
    """The folds find the peak, and the sum of the exponentials."""

    def shifted(k: DeviceWriter, at: Shape, number: Dim, found: Values) -> Value:
        return k.apply("sub", rows.load(k, at, number), found[0])

    def exponential(k: DeviceWriter, at: Shape, number: Dim, found: Values) -> Value:
        return k.apply("exp", shifted(k, at, number, found))

    def result(k: DeviceWriter, at: Shape, number: Dim, found: Values) -> Value:
        if layer.log:
            return k.apply("sub", shifted(k, at, number, found), k.apply("log", found[1]))
        return k.apply("div", exponential(k, at, number, found), found[1])

    folds = [fold_with("max", -np.inf, rows.x.dtype, rows.load), fold_with("add", 0, rows.x.dtype, exponential)]
    return rows.reduction(folds, result, each_term=True)


def _layer_norm(rows: _Rows, layer: layers.LayerNorm) -> Reduction:
    """The folds sum the distances to the first element, so that a large offset costs no digits, and the squares."""

    def distance(k: DeviceWriter, at: Shape, number: Dim, _: Values) -> Value:
        return k.apply("sub", rows.load(k, at, number), rows.load(k, at, 0))

    def centred(k: DeviceWriter, at: Shape, number: Dim, found: Values) -> Value:
        return k.apply("sub", distance(k, at, number, found), rows.mean(k, found[0]))

    def square(k: DeviceWriter, at: Shape, number: Dim, found: Values) -> Value:
        value = centred(k, at, number, found)
        return k.apply("mul", value, value)

    def result(k: DeviceWriter, at: Shape, number: Dim, found: Values) -> Value:
        variance = k.apply("add", rows.mean(k, found[1]), k.constant(layer.epsilon, rows.x.dtype))
        value = k.apply("div", centred(k, at, number, found), k.apply("sqrt", variance))
        for function, operand in zip(("mul", "add"), rows.other_inputs):
            value = k.apply(function, value, k.load(operand, rows.place(at, number)))
        return value

    folds = [fold_with("add", 0, rows.x.dtype, term) for term in (distance, square)]
    return rows.reduction(folds, result, each_term=True)


_BY_LAYER: dict[type[Layer], Callable[..., Reduction]] = {
    layers.Reduce: _reduce,
    layers.ArgReduce: _arg_reduce,
    layers.Softmax: _softmax,
    layers.LayerNorm: _layer_norm,
}
