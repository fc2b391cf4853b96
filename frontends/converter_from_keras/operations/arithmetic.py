"""Elementwise operations and matrix multiplications."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from converter.ir import Builder, Tensor, einsum
from converter_from_keras.architecture import element_type, expect
from converter_from_keras.calls import leaves
from converter_from_keras.operations.calling import as_integers, as_tensor, as_tensors, operation

# Each row: the function of the layer graph, and its names in `keras.ops`, in TensorFlow and among the raw kernels.
_OF_FLOATS = [
    *((name, name.title(), f"math.{name}", name.title()) for name in ("exp", "expm1", "log", "sqrt", "rsqrt", "erf")),
    *((name, name.title(), f"math.{name}", name.title()) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")),
    *((f"a{name}", f"Arc{name}", f"math.a{name}", "") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")),
    ("log1p", "Log1p", "math.log1p", "Log1p"),
    ("floor", "Floor", "math.floor", "Floor"),
    ("ceil", "Ceil", "math.ceil", "Ceil"),
    ("trunc", "Trunc", "", ""),
    ("is_nan", "Isnan", "math.is_nan", ""),
    ("is_inf", "Isinf", "math.is_inf", ""),
]
_OF_NUMBERS = [
    ("abs", "Abs Absolute Fabs", "math.abs", "Abs"),
    ("neg", "Negative", "math.negative", "Neg"),
    ("sign", "Sign", "math.sign", "Sign"),
    ("not", "BitwiseInvert BitwiseNot", "bitwise.invert", ""),
]
_OF_TWO = [
    ("add", "Add", "math.add __operators__.add", "Add AddV2"),
    ("sub", "Subtract", "math.subtract", "Sub"),
    ("mul", "Multiply", "math.multiply", "Mul"),
    ("pow", "Power", "math.pow", "Pow"),
    ("max", "Maximum", "math.maximum", "Maximum"),
    ("min", "Minimum", "math.minimum", "Minimum"),
    ("atan2", "Arctan2", "", ""),
    ("floor_mod", "Mod", "math.floormod math.mod", "FloorMod"),
    ("trunc_mod", "Fmod", "", ""),
    ("squared_difference", "", "math.squared_difference", "SquaredDifference"),
    ("equal", "Equal", "math.equal", ""),
    ("not_equal", "NotEqual", "math.not_equal", ""),
    ("less", "Less", "math.less", "Less"),
    ("less_equal", "LessEqual", "math.less_equal", "LessEqual"),
    ("greater", "Greater", "math.greater", "Greater"),
    ("greater_equal", "GreaterEqual", "math.greater_equal", "GreaterEqual"),
    *((name, f"Bitwise{name.title()}", f"bitwise.bitwise_{name}", "") for name in ("and", "or", "xor")),
    *((f"shift_{side}", f"{side.title()}Shift Bitwise{side.title()}Shift", "", "") for side in ("left", "right")),
]
_FORMULAS: list[tuple[Callable[[Builder, Tensor], Tensor], str, str, str]] = [
    (lambda b, x: b.div(1, x), "Reciprocal", "math.reciprocal", "Reciprocal"),
    (lambda b, x: b.div(b.elementwise("log", x), math.log(2)), "Log2", "", ""),
    (lambda b, x: b.div(b.elementwise("log", x), math.log(10)), "Log10", "", ""),
    (lambda b, x: b.elementwise("pow", 2, x), "Exp2", "", ""),
    (lambda b, x: b.mul(x, math.pi / 180), "Deg2rad", "", ""),
    (lambda b, x: b.mul(x, 180 / math.pi), "Rad2deg", "", ""),
    (lambda b, x: b.elementwise("less", b.elementwise("abs", x), math.inf), "Isfinite", "math.is_finite", ""),
]


def _register() -> None:
    def unary(function: Callable[[Builder, Tensor], Tensor], *, floats: bool) -> Callable[..., Tensor]:
        return lambda b, x: function(b, as_tensor(b, x, floats=floats))

    def plain(function: str) -> Callable[[Builder, Tensor], Tensor]:
        return lambda b, x: b.elementwise(function, x)

    def binary(function: str) -> Callable[..., Tensor]:
        return lambda b, x, y: b.elementwise(function, *as_tensors(b, x, y))

    def logical(function: str) -> Callable[..., Tensor]:
        return lambda b, x, y: b.elementwise(function, *(b.cast(as_tensor(b, value), bool) for value in (x, y)))

    for rows, floats in ((_OF_FLOATS, True), (_OF_NUMBERS, False)):
        for function, keras, tf, raw in rows:
            operation(keras, tf, raw)(unary(plain(function), floats=floats))
    for formula, keras, tf, raw in _FORMULAS:
        operation(keras, tf, raw)(unary(formula, floats=True))
    for function, keras, tf, raw in _OF_TWO:
        operation(keras, tf, raw)(binary(function))
    for function, tf in (("equal", "__operators__.eq"), ("not_equal", "__operators__.ne")):
        operation(tf=tf, self="x", other="y")(binary(function))
    for function in ("and", "or", "xor"):
        operation(f"Logical{function.title()}", f"math.logical_{function}")(logical(function))


_register()


@operation("LogicalNot", "math.logical_not")
def _logical_not(b: Builder, x: Any) -> Tensor:
    return b.elementwise("not", b.cast(as_tensor(b, x), bool))


@operation("Square", "math.square", "Square")
def _square(b: Builder, x: Any) -> Tensor:
    return b.mul(*as_tensors(b, x, x))


@operation("Divide TrueDivide")
def _divide(b: Builder, x: Any, y: Any) -> Tensor:
    return b.div(*as_tensors(b, x, y, floats=True))


@operation(tf="math.truediv math.divide realdiv", raw="RealDiv")
def _divide_in_tensorflow(b: Builder, x: Any, y: Any) -> Tensor:
    """Integers of 32 bits or more are divided as float64."""
    operands = as_tensors(b, x, y)
    return b.div(*(b.cast(v, np.result_type(v.dtype, np.float32)) if v.dtype.kind != "f" else v for v in operands))


@operation("DivideNoNan", "math.divide_no_nan", "DivNoNan")
def _divide_no_nan(b: Builder, x: Any, y: Any) -> Tensor:
    x, y = as_tensors(b, x, y, floats=True)
    return b.where(b.elementwise("equal", y, 0), 0, b.div(x, y))


@operation("FloorDivide", "math.floordiv compat.v1.floor_div", "FloorDiv")
def _floor_divide(b: Builder, x: Any, y: Any) -> Tensor:
    x, y = as_tensors(b, x, y)
    return b.elementwise("floor", b.div(x, y)) if x.dtype.kind == "f" else b.elementwise("floor_div", x, y)


@operation("Logaddexp")
def _log_add_exp(b: Builder, x: Any, y: Any) -> Tensor:
    x, y = as_tensors(b, x, y, floats=True)
    gap = b.elementwise("neg", b.elementwise("abs", b.sub(x, y)))
    return b.add(b.maximum(x, y), b.elementwise("log1p", b.elementwise("exp", gap)))


@operation("Round", "math.round math.rint", "Round")
def _round(b: Builder, x: Any, decimals: int = 0) -> Tensor:
    y = as_tensor(b, x, floats=decimals != 0)
    if y.dtype.kind != "f":
        return y
    b.check.that(0 <= expect(decimals, int, "decimals") < 30, "only 0 to 29 decimals are supported")
    return b.div(b.elementwise("round", b.mul(y, 10.0**decimals)), 10.0**decimals)


@operation("Clip", "clip_by_value", x_min="low", x_max="high", clip_value_min="low", clip_value_max="high")
def _clip(b: Builder, x: Any, low: Any, high: Any) -> Tensor:
    x, low, high = as_tensors(b, x, low, high)
    return b.clip(x, low, high)


@operation("NanToNum")
def _nan_to_num(b: Builder, x: Any, nan: float = 0, posinf: float | None = None, neginf: float | None = None) -> Tensor:
    y = x = as_tensor(b, x, floats=True)
    largest = float(np.finfo(x.dtype).max)
    for infinity, given, default in ((math.inf, posinf, largest), (-math.inf, neginf, -largest)):
        y = b.where(b.elementwise("equal", x, infinity), default if given is None else given, y)
    return b.where(b.elementwise("is_nan", x), nan, y)


@operation("Where", "where where_v2", "SelectV2")
def _where(b: Builder, condition: Any, x: Any, y: Any) -> Tensor:
    return b.where(b.cast(as_tensor(b, condition), bool), *as_tensors(b, x, y))


@operation("Cast", "cast dtypes.cast", "Cast", DstT="dtype")
def _cast(b: Builder, x: Any, dtype: Any) -> Tensor:
    return b.cast(as_tensor(b, x), element_type(dtype))


@operation(
    "ConvertToTensor Array Copy StopGradient",
    "identity stop_gradient convert_to_tensor",
    "Identity StopGradient",
    variable="x",
)
def _identity(b: Builder, x: Any, dtype: Any = None, sparse: bool = False, ragged: bool = False) -> Tensor:
    return as_tensor(b, x) if dtype is None else _cast(b, x, dtype)


@operation(tf="math.add_n")
def _add_all(b: Builder, x: Any) -> Tensor:
    return reduce(partial(b.elementwise, "add"), as_tensors(b, *leaves(x)))


@operation(tf="nn.bias_add", value="x")
def _bias_add(b: Builder, x: Any, bias: Any) -> Tensor:
    return b.add(*as_tensors(b, x, bias))


@operation("Matmul", "linalg.matmul", "MatMul BatchMatMulV2", adj_x="adjoint_a", adj_y="adjoint_b")
def _matmul(
    b: Builder,
    x: Any,
    y: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    grad_a: bool = False,
    grad_b: bool = False,
) -> Tensor:
    flips = transpose_a or adjoint_a, transpose_b or adjoint_b
    return b.matmul(*(b.move_axis(v, -1, -2) if flip else v for v, flip in zip(as_tensors(b, x, y), flips)))


@operation("Dot")
def _dot(b: Builder, x: Any, y: Any) -> Tensor:
    x, y = as_tensors(b, x, y)
    return b.tensordot(x, y, ([-1], [max(y.rank - 2, 0)])) if x.rank and y.rank else b.mul(x, y)


@operation("Tensordot", "tensordot")
def _tensordot(b: Builder, x: Any, y: Any, axes: Any = 2) -> Tensor:
    x, y = as_tensors(b, x, y)
    if isinstance(axes, int):
        return b.tensordot(x, y, axes)
    b.check.that(isinstance(axes, list) and len(axes) == 2, "it needs axes for each of its two operands")
    return b.tensordot(x, y, (as_integers(axes[0]), as_integers(axes[1])))


@operation("Einsum", "einsum", equation="subscripts")
def _einsum(b: Builder, *operands: Any, subscripts: Any = None) -> Tensor:
    if subscripts is None and operands:
        subscripts, operands = operands[0], operands[1:]
    return einsum(b, expect(subscripts, str, "its equation"), *as_tensors(b, *operands))
