"""Computes at conversion what need not wait for a run: constants, and arithmetic on sizes."""

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from converter.errors import InvalidModelError
from converter.ir.dims import Dim, is_negative, is_zero, maximum, minimum
from converter.ir.graph import Tensor
from converter.ir.layer import Layer, as_tuple
from converter.ir.layers import Broadcast, Cast, Concat, Elementwise, Gather, Reduce, Reshape, Slice, Tile, Transpose
from converter.ir.types import Array, TensorType

FREE_GROWTH = 1 << 18
"""Elements that a folded result may have beyond twice its inputs'. A larger one is cheaper to compute than to store."""
MAX_GROWN = 1 << 24
"""Elements to which folding may grow a constant, which could otherwise double again and again."""
MAX_SIZES = 64


def fold_constants(layer: Layer, inputs: Sequence[Tensor], types: Sequence[TensorType]) -> tuple[Array, ...] | None:
    values = [tensor.value for tensor in inputs if tensor.value is not None]
    if len(values) < len(inputs) or not layer.folds or not layer.symbols <= set(layer.defines):
        return None
    given = [value.size for value in values]
    if sum(int(t.size) for t in types if t.is_static) > min(2 * sum(given) + FREE_GROWTH, max([MAX_GROWN, *given])):
        return None
    with np.errstate(all="ignore"), _indices_checked():
        return tuple(map(np.asarray, as_tuple(layer.evaluate(*values))))


@contextmanager
def _indices_checked() -> Iterator[None]:
    try:
        yield
    except IndexError as error:
        raise InvalidModelError(f"a stored index does not fit its tensor: {error}") from error


def may_hold_sizes(type: TensorType) -> bool:
    return type.dtype in (np.int64, np.int32, np.bool_) and type.is_static and int(type.size) <= MAX_SIZES


def folds_sizes(layer: Layer, inputs: Sequence[Tensor], result: TensorType) -> bool:
    """Whether `fold_sizes` can evaluate the layer, given each input as an array of dimensions."""
    if not (may_hold_sizes(result) and all(may_hold_sizes(x.type) for x in inputs)) or layer.symbols:
        return False
    match layer:
        case Elementwise("div" | "floor_div" | "floor_mod" | "trunc_mod"):
            return inputs[1].value is not None and bool(np.all(inputs[1].value > 0))
        case Elementwise("not" | "and" | "or"):
            return result.dtype == np.bool_
        case Elementwise(function):
            return function in _FUNCTIONS
        case Reduce(function):
            return function in _REDUCTIONS and inputs[0].size != 0
        case Gather():
            return inputs[1].value is not None
    return isinstance(layer, Broadcast | Cast | Concat | Reshape | Slice | Tile | Transpose)


def fold_sizes(layer: Layer, inputs: Sequence[Array]) -> Array:
    """Evaluates a layer on object arrays of dimensions; booleans are 0 and 1."""
    result: object
    match layer:
        case Elementwise(function):
            result = np.frompyfunc(_FUNCTIONS[function], len(inputs), 1)(*inputs)
        case Cast(dtype):
            result = np.frompyfunc(lambda a: 1 - is_zero(a), 1, 1)(inputs[0]) if dtype == np.bool_ else inputs[0]
        case Reduce(function, axes):
            combine = np.frompyfunc(_REDUCTIONS[function], 2, 1)
            result = functools.reduce(lambda x, axis: combine.reduce(x, axis, keepdims=True), axes, inputs[0])
        case Gather():
            with _indices_checked():
                result = layer.evaluate(inputs[0], inputs[1].astype(np.int64))
        case _:
            result = layer.evaluate(*inputs)
    return np.asarray(result, object)


def _truncating_divide(a: Dim, b: Dim) -> Dim:
    return (a + is_negative(a) * (b - 1)) // b


def _clip(a: Dim, low: Dim, high: Dim) -> Dim:
    return minimum(maximum(a, low), high)


_FUNCTIONS: dict[str, Callable[..., Dim]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "abs": lambda a: maximum(a, -a),
    "div": _truncating_divide,
    "floor_div": operator.floordiv,
    "floor_mod": operator.mod,
    "trunc_mod": lambda a, b: a - _truncating_divide(a, b) * b,
    "min": minimum,
    "max": maximum,
    "clip": _clip,
    "equal": lambda a, b: is_zero(a - b),
    "not_equal": lambda a, b: 1 - is_zero(a - b),
    "less": lambda a, b: is_negative(a - b),
    "less_equal": lambda a, b: 1 - is_negative(b - a),
    "greater": lambda a, b: is_negative(b - a),
    "greater_equal": lambda a, b: 1 - is_negative(a - b),
    "not": lambda a: 1 - a,
    "and": minimum,
    "or": maximum,
    "where": lambda condition, a, b: b + condition * (a - b),
}
_REDUCTIONS: dict[str, Callable[..., Dim]] = {"sum": operator.add, "prod": operator.mul, "min": minimum, "max": maximum}
