"""Operators that combine the elements along axes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from converter.ir import Builder, Tensor, layers
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators.operands import along_axis, at_least_float32, axis_mask, fixed_axes, size
from converter_from_onnx.operators.shapes import drop_axes


@dataclass(frozen=True)
class _Reducer:
    """Reduces over `axes`, which keep size 1."""

    b: Builder
    axes: Tensor

    def __call__(self, function: Literal["sum", "mean", "prod", "min", "max"], x: Tensor) -> Tensor:
        b = self.b
        if (fixed := fixed_axes(self.axes, x.rank)) is not None:
            return b.reduce(function, x, fixed, keep=True)
        if function == "mean":  # in one division, since integers round
            wide = at_least_float32(b, x)
            return b.cast(b.div(self("sum", wide), self("sum", b.full(x.shape, 1, wide.dtype))), x.dtype)

        def reduce_if(chosen: Tensor, x: Tensor, axis: int) -> Tensor:
            return b.branch(chosen, lambda: [b.reduce(function, x, [axis], keep=True)], lambda: [x])[0]

        for axis, chosen in enumerate(b.unstack(b.cast(axis_mask(b, self.axes, x.rank), bool), 0)):
            x = reduce_if(chosen, x, axis)
        return x


def _real(b: Builder, x: Tensor) -> Tensor:
    return x if x.dtype.kind == "f" else b.cast(x, np.float64)


def _log_sum_exp(b: Builder, reduce: _Reducer, x: Tensor) -> Tensor:
    """The largest term is taken out of the sum, so that nothing overflows and the small terms are not lost."""
    peak = reduce("max", x)
    is_peak = b.elementwise("equal", x, peak)
    others = reduce("sum", b.where(is_peak, 0, b.elementwise("exp", b.sub(x, peak))))
    ties = b.sub(reduce("sum", b.cast(is_peak, x.dtype)), 1)
    return b.add(peak, b.elementwise("log1p", b.add(others, ties)))


def log_sum_exp(b: Builder, x: Tensor, axes: Sequence[int]) -> Tensor:
    return b.cast(_log_sum_exp(b, _Reducer(b, b.tensor(axes, np.int64)), at_least_float32(b, x)), x.dtype)


_REDUCTIONS: dict[str, Callable[[Builder, _Reducer, Tensor], Tensor]] = {
    "ReduceSum": lambda b, reduce, x: reduce("sum", x),
    "ReduceMean": lambda b, reduce, x: reduce("mean", x),
    "ReduceProd": lambda b, reduce, x: reduce("prod", x),
    "ReduceMin": lambda b, reduce, x: reduce("min", x),
    "ReduceMax": lambda b, reduce, x: reduce("max", x),
    "ReduceL1": lambda b, reduce, x: reduce("sum", b.elementwise("abs", x)),
    "ReduceL2": lambda b, reduce, x: b.elementwise("sqrt", _real(b, reduce("sum", b.mul(x, x)))),
    "ReduceSumSquare": lambda b, reduce, x: reduce("sum", b.mul(x, x)),
    "ReduceLogSum": lambda b, reduce, x: b.elementwise("log", _real(b, reduce("sum", x))),
    "ReduceLogSumExp": lambda b, reduce, x: _log_sum_exp(b, reduce, _real(b, x)),
}


@OPERATORS.register(*_REDUCTIONS)
def reduction(b: Builder, op: Operator, x: Tensor, axes: Tensor | None = None) -> Tensor:
    axes, none_if_empty = op.input_or_option(b, axes, "axes"), op.flag("noop_with_empty_axes")
    if not axes or axes.size == 0:
        axes = b.arange(0 if none_if_empty else x.rank)
    wide = x if op.type in ("ReduceSum", "ReduceMean", "ReduceMin", "ReduceMax") else at_least_float32(b, x)
    y = b.cast(_REDUCTIONS[op.type](b, _Reducer(b, axes), wide), x.dtype)
    return y if op.flag("keepdims", True) else drop_axes(b, y, axes)


@OPERATORS.register("Log")
def logarithm(b: Builder, op: Operator, x: Tensor) -> Tensor:
    """ONNX writes LogSoftmax out with a Log of a sum of Exp, and expects digits of it that the plain sum loses."""
    total = b.producer(x)
    if total and isinstance(total.layer, layers.Reduce) and total.layer.function == "sum":
        terms = b.producer(total.inputs[0])
        if terms and terms.layer == layers.Elementwise("exp"):
            return log_sum_exp(b, terms.inputs[0], total.layer.axes)
    return b.elementwise("log", x)


@OPERATORS.register("ArgMax", "ArgMin")
def arg_extreme(b: Builder, op: Operator, x: Tensor) -> Tensor:
    keep, last = op.flag("keepdims", True), op.flag("select_last_index")
    return b.arg_reduce("max" if op.type == "ArgMax" else "min", x, op.option("axis", 0), keep, last)


@OPERATORS.register("CumSum")
def cumulative_sum(b: Builder, op: Operator, x: Tensor, axis: Tensor) -> Tensor:
    exclusive, reverse = op.flag("exclusive"), op.flag("reverse")
    return along_axis(b, size(b, axis), x.rank, lambda axis: b.apply(layers.CumSum(axis, exclusive, reverse), x))


@OPERATORS.register("CumProd")
def cumulative_product(b: Builder, op: Operator, x: Tensor, axis: Tensor) -> Tensor:
    exclusive, reverse = op.flag("exclusive"), op.flag("reverse")

    def step(before: Sequence[Tensor], items: Sequence[Tensor]) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
        after = [b.mul(before[0], items[0])]
        return after, before if exclusive else after

    def multiply(axis: int) -> Tensor:
        rows = b.move_axis(x, axis, 0)
        _, (products,) = b.scan(step, [b.full(rows.shape[1:], 1, x.dtype)], [rows], reverse)
        return b.move_axis(products, 0, axis)

    return along_axis(b, size(b, axis), x.rank, multiply)
