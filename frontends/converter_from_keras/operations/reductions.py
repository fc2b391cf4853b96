"""Operations that combine or order the elements along axes."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, layers
from converter_from_keras.architecture import element_type
from converter_from_keras.operations.calling import as_axes, as_axis, as_dims, as_tensor, operation


def _reduction(function: Literal["sum", "mean", "prod", "min", "max"], dtype: Any = None) -> Callable[..., Tensor]:
    def reduce(b: Builder, x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
        x = as_tensor(b, x, floats=dtype is float)
        if dtype is bool:
            x = b.cast(x, bool)
        elif function in ("sum", "prod") and x.dtype.kind == "b":
            x = b.cast(x, np.int32)
        return b.reduce(function, x, as_axes(axis, x), keep=bool(keepdims))

    return reduce


operation("Sum", "math.reduce_sum", "Sum", keep_dims="keepdims")(_reduction("sum"))
operation("Prod", "math.reduce_prod", "Prod", keep_dims="keepdims")(_reduction("prod"))
operation("Max Amax", "math.reduce_max", "Max", keep_dims="keepdims")(_reduction("max"))
operation("Min Amin", "math.reduce_min", "Min", keep_dims="keepdims")(_reduction("min"))
operation("Mean Average")(_reduction("mean", float))
operation("", "math.reduce_mean", "Mean", keep_dims="keepdims")(_reduction("mean"))
operation("Any", "math.reduce_any")(_reduction("max", bool))
operation("All", "math.reduce_all")(_reduction("min", bool))


@operation("Var", "math.reduce_variance")
def _variance(b: Builder, x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
    x = as_tensor(b, x, floats=True)
    centred = b.centre(x, axes := as_axes(axis, x))
    return b.reduce("mean", b.mul(centred, centred), axes, keep=bool(keepdims))


@operation("Std", "math.reduce_std")
def _deviation(b: Builder, x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
    return b.elementwise("sqrt", _variance(b, x, axis, keepdims))


@operation("Moments", "nn.moments")
def _moments(b: Builder, x: Any, axes: Any, keepdims: bool = False, synchronized: bool = False) -> list[Tensor]:
    return [_reduction("mean", float)(b, x, axes, keepdims), _variance(b, x, axes, keepdims)]


@operation("Logsumexp", "math.reduce_logsumexp")
def _log_sum_exp(b: Builder, x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
    x = as_tensor(b, x, floats=True)
    largest = b.reduce("max", x, axes := as_axes(axis, x), keep=True)
    largest = b.where(b.elementwise("is_inf", largest), 0, largest)
    total = b.reduce("sum", b.elementwise("exp", b.sub(x, largest)), axes, keep=True)
    y = b.add(b.elementwise("log", total), largest)
    return y if keepdims else b.squeeze(y, axes)


@operation("Norm", "norm compat.v1.norm")
def _norm(b: Builder, x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Tensor:
    x = as_tensor(b, x, floats=True)
    axes = as_axes(axis, x)
    if ord in (None, "euclidean", "fro") or (ord == 2 and len(axes) == 1):
        return b.elementwise("sqrt", b.reduce("sum", b.mul(x, x), axes, keep=bool(keepdims)))
    if ord == 1 and len(axes) == 1:
        return b.reduce("sum", b.elementwise("abs", x), axes, keep=bool(keepdims))
    raise UnsupportedError(f"a norm of order {ord!r:.20} over {len(axes)} axes is not supported")


def _l2_normalize(b: Builder, x: Any, axis: Any, smallest_norm: float) -> Tensor:
    x = as_tensor(b, x, floats=True)
    return b.apply(layers.L2Normalize(tuple(sorted(as_axes(axis, x))), min_norm=smallest_norm), x)


@operation("Normalize")
def _normalize(b: Builder, x: Any, axis: Any = -1, order: int = 2, epsilon: float | None = None) -> Tensor:
    smallest = 1e-7 if epsilon is None else epsilon
    if order == 2:
        return _l2_normalize(b, x, axis, smallest)
    return b.div(as_tensor(b, x, floats=True), b.maximum(_norm(b, x, order, axis, keepdims=True), smallest))


@operation(tf="math.l2_normalize")
def _normalize_in_tensorflow(b: Builder, x: Any, axis: Any = None, epsilon: float = 1e-12) -> Tensor:
    return _l2_normalize(b, x, axis, epsilon**0.5)


def _position_of(function: Literal["min", "max"]) -> Callable[..., Tensor]:
    def in_keras(b: Builder, x: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
        x = as_tensor(b, x)
        if axis is None:
            y = b.reshape(b.arg_reduce(function, b.reshape(x, [-1]), 0), [1] * x.rank if keepdims else [])
        else:
            y = b.arg_reduce(function, x, as_axis(axis, x.rank), keep=bool(keepdims))
        return b.cast(y, np.int32)

    return in_keras


def _position_in_tensorflow(function: Literal["min", "max"]) -> Callable[..., Tensor]:
    def position(b: Builder, x: Any, axis: Any = None, output_type: Any = "int64") -> Tensor:
        x = as_tensor(b, x)
        return b.cast(b.arg_reduce(function, x, as_axis(axis or 0, x.rank)), element_type(output_type))

    return position


operation("Argmax")(_position_of("max"))
operation("Argmin")(_position_of("min"))
operation("", "math.argmax", "ArgMax")(_position_in_tensorflow("max"))
operation("", "math.argmin", "ArgMin")(_position_in_tensorflow("min"))


@operation("Cumsum")
def _cumulative_sum(b: Builder, x: Any, axis: Any = None, dtype: Any = None) -> Tensor:
    x = as_tensor(b, x)
    x = b.cast(x, element_type(dtype) if dtype else np.int32 if x.dtype.kind == "b" else x.dtype)
    return _running_sum(b, b.reshape(x, [-1])) if axis is None else _running_sum(b, x, axis)


@operation(tf="math.cumsum")
def _running_sum(b: Builder, x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False) -> Tensor:
    x = as_tensor(b, x)
    return b.apply(layers.CumSum(as_axis(axis, x.rank), bool(exclusive), bool(reverse)), x)


@operation("TopK", "math.top_k", index_type="dtype")
def _top_k(
    b: Builder, x: Any, k: Any = 1, sorted: bool = True, is_stable: bool = True, dtype: Any = "int32"
) -> list[Tensor]:
    values, positions = b.top_k(as_tensor(b, x), as_dims(b, k)[0], -1)
    return [values, b.cast(positions, element_type(dtype))]


def _sorted(b: Builder, x: Any, axis: Any, direction: str) -> tuple[Tensor, Tensor]:
    x = as_tensor(b, x)
    x, axis = (b.reshape(x, [-1]), 0) if axis is None else (x, as_axis(axis, x.rank))
    return b.top_k(x, x.shape[axis], axis, largest=direction == "DESCENDING")


@operation("Sort", "sort", values="x")
def _sort(b: Builder, x: Any, axis: Any = -1, direction: str = "ASCENDING") -> Tensor:
    return _sorted(b, x, axis, direction)[0]


@operation("Argsort", "argsort", values="x")
def _argsort(b: Builder, x: Any, axis: Any = -1, direction: str = "ASCENDING", stable: bool = False) -> Tensor:
    return b.cast(_sorted(b, x, axis, direction)[1], np.int32)
