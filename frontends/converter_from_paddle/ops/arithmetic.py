"""Elementwise mathematics, comparisons and logic."""

import functools
import math

import numpy as np

from converter.ir import Builder, Tensor
from converter.ir.dims import minimum
from converter_from_paddle.program import PADDLE_3
from converter_from_paddle.table import Call, lowers

_BINARY = {
    "add": "add elementwise_add",
    "sub": "subtract elementwise_sub",
    "mul": "multiply elementwise_mul",
    "div": "divide elementwise_div",
    "max": "maximum elementwise_max",
    "min": "minimum elementwise_min",
    "floor_mod": "remainder elementwise_mod",
    "pow": "elementwise_pow",
    "equal": "equal",
    "not_equal": "not_equal",
    "less": "less_than",
    "less_equal": "less_equal",
    "greater": "greater_than",
    "greater_equal": "greater_equal",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
}
_FUNCTION_OF = {type: function for function, types in _BINARY.items() for type in types.split()}
_ON_BOOLEANS = {"add": "or", "mul": "and", "max": "or", "min": "and"}


@lowers("abs sign relu bitwise_not")
def exact_function(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.elementwise(op.type.removeprefix("bitwise_"), x)


@lowers("exp expm1 log log1p sqrt rsqrt erf sigmoid silu sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh")
def real_function(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.elementwise(op.type, _as_float(b, x))


@lowers("floor ceil trunc")
def whole_part(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.elementwise(op.type, x) if x.dtype.kind == "f" else x


@lowers("round")
def round_(b: Builder, op: Call, x: Tensor) -> Tensor:
    function, factor = "round" if op.version >= PADDLE_3 else "round_away", 10.0 ** op.number("decimals", 0)
    if factor == 1:
        return b.elementwise(function, x) if x.dtype.kind == "f" else x
    return b.div(b.elementwise(function, b.mul(x, factor)), factor)


@lowers("log2 log10")
def logarithm(b: Builder, op: Call, x: Tensor) -> Tensor:
    wide = b.cast(x, np.float64)  # so that powers of the base give whole numbers
    return b.cast(b.div(b.elementwise("log", wide), math.log(int(op.type.removeprefix("log")))), _as_float(b, x).dtype)


@lowers("logit")
def logit(b: Builder, op: Call, x: Tensor) -> Tensor:
    if epsilon := op.number("eps", 1e-6):
        x = b.clip(x, epsilon, 1 - epsilon)
    return b.elementwise("log", b.div(x, b.sub(1, x)))


@lowers("square")
def square(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.mul(x, x)


@lowers("reciprocal")
def reciprocal(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.div(1, _as_float(b, x))


@lowers("pow")
def power(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.elementwise("pow", x, op.scalar("FactorTensor factor y", x.dtype, 1))


@lowers("isnan isnan_v2")
def isnan(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.elementwise("is_nan", _as_float(b, x))


@lowers("isinf isinf_v2")
def isinf(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.elementwise("is_inf", _as_float(b, x))


@lowers("isfinite isfinite_v2")
def isfinite(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.elementwise("less", b.elementwise("abs", _as_float(b, x)), math.inf)


@lowers("cast")
def cast(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.cast(x, op.dtype("out_dtype dtype"))


@lowers("scale", "X | scale -> Out")
def scale(b: Builder, op: Call, x: Tensor) -> Tensor:
    factor, bias = op.scalar("ScaleTensor scale", x.dtype, 1), op.scalar("bias", x.dtype, 0)
    steps = [("mul", factor, 1), ("add", bias, 0)]
    for function, operand, neutral in steps if op.attribute("bias_after_scale", True) else steps[::-1]:
        if operand.value != neutral:
            x = b.elementwise(function, x, operand)
    return x


@lowers("increment")
def increment(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.add(x, op.scalar("step value", x.dtype, 1))


@lowers("clip", "X | min max -> Out")
def clip(b: Builder, op: Call, x: Tensor) -> Tensor:
    low, high = op.scalar("Min min", np.float64), op.scalar("Max max", np.float64)
    if x.dtype.kind == "i":  # an open end is stored as a float, which the type may not hold
        reach = min(np.iinfo(x.dtype).max, 2**62)
        low, high = b.clip(low, -reach - 1, reach), b.clip(high, -reach - 1, reach)
    return b.clip(x, b.cast(low, x.dtype), b.cast(high, x.dtype))


@lowers(" ".join(_FUNCTION_OF), "X Y -> Out")
def binary(b: Builder, op: Call, x: Tensor, y: Tensor) -> Tensor:
    x, y = _operands(b, op, x, y)
    function = _FUNCTION_OF[op.type]
    return b.elementwise(_ON_BOOLEANS.get(function, function) if x.dtype == bool else function, x, y)


@lowers("floor_divide elementwise_floordiv", "X Y -> Out")
def floor_divide(b: Builder, op: Call, x: Tensor, y: Tensor) -> Tensor:
    x, y = _operands(b, op, x, y)
    return b.elementwise("floor", b.div(x, y)) if x.dtype.kind == "f" else b.elementwise("floor_div", x, y)


@lowers("fmax fmin elementwise_fmax elementwise_fmin", "X Y -> Out")
def extreme_of_numbers(b: Builder, op: Call, x: Tensor, y: Tensor) -> Tensor:
    x, y = (b.where(b.elementwise("equal", one, one), one, other) for one, other in ((x, y), (y, x)))
    return b.elementwise(op.type[-3:], x, y)


@lowers("isclose allclose", "Input Other | rtol atol -> Out")
def isclose(b: Builder, op: Call, x: Tensor, y: Tensor) -> Tensor:
    relative, absolute = float(op.number("Rtol rtol")), float(op.number("Atol atol"))
    allowed = b.add(b.mul(b.elementwise("abs", y), relative), absolute)
    near = b.elementwise("less_equal", b.elementwise("abs", b.sub(x, y)), allowed)
    close = b.elementwise("or", b.elementwise("equal", x, y), b.elementwise("and", near, isfinite(b, op, y)))
    if op.attribute("equal_nan", False):
        close = b.elementwise("or", close, b.elementwise("and", isnan(b, op, x), isnan(b, op, y)))
    return close if op.type == "isclose" else b.reduce("min", close, range(close.rank))


@lowers("equal_all", "X Y -> Out")
def equal_all(b: Builder, op: Call, x: Tensor, y: Tensor) -> Tensor:
    if x.rank != y.rank:
        return b.tensor(False, bool)
    common = minimum(x.size, y.size)
    elements = b.elementwise("equal", *(b.narrow(b.reshape(t, [t.size]), 0, 0, common) for t in (x, y)))
    return b.reduce("min", b.concat([b.elementwise("equal", b.shape_of(x), b.shape_of(y)), elements], 0), [0])


@lowers("atan2", "X1 X2 -> Out")
def atan2(b: Builder, op: Call, x: Tensor, y: Tensor) -> Tensor:
    return b.elementwise("atan2", x, y)


@lowers("logical_and logical_or logical_xor", "X Y -> Out")
def logical(b: Builder, op: Call, x: Tensor, y: Tensor) -> Tensor:
    return b.elementwise(op.type.removeprefix("logical_"), b.cast(x, bool), b.cast(y, bool))


@lowers("logical_not")
def logical_not(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.elementwise("not", b.cast(x, bool))


@lowers("where", "Condition X Y -> Out")
def where(b: Builder, op: Call, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return b.where(condition, x, y)


@lowers("masked_fill", "X Mask Value -> Out")
def masked_fill(b: Builder, op: Call, x: Tensor, mask: Tensor, value: Tensor) -> Tensor:
    return b.where(mask, b.cast(value, x.dtype), x)


@lowers("lerp", "X Y Weight -> Out")
def lerp(b: Builder, op: Call, x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    return b.add(x, b.mul(weight, b.sub(y, x)))


@lowers("add_n", "X* -> Out")
def add_n(b: Builder, op: Call, terms: list[Tensor]) -> Tensor:
    return functools.reduce(b.add, terms)


def _as_float(b: Builder, x: Tensor) -> Tensor:
    return x if x.dtype.kind == "f" else b.cast(x, np.float32)


def _operands(b: Builder, op: Call, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Both in one element type, and the one of lower rank lined up at `axis`."""
    dtype = np.result_type(*([t.dtype for t in (x, y) if t.dtype.kind == "f"] or [x.dtype, y.dtype]))
    axis, rank = op.number("axis", -1), max(x.rank, y.rank)

    def line_up(operand: Tensor) -> Tensor:
        if axis == -1 or operand.rank == rank:
            return operand
        return b.align(b.squeeze(operand, range(rank - axis, operand.rank)), rank, axis)

    return line_up(b.cast(x, dtype)), line_up(b.cast(y, dtype))
