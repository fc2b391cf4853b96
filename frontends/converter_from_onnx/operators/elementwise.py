"""Operators that work on each element by itself."""

import functools

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, layers
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators.operands import scalar
from converter_from_onnx.sequences import Value, Values
from converter_from_onnx.tensors import PLAIN_DTYPES, plain_dtype, wide_dtype

_FUNCTIONS = {
    "Abs": "abs",
    "Acos": "acos",
    "Acosh": "acosh",
    "Add": "add",
    "And": "and",
    "Asin": "asin",
    "Asinh": "asinh",
    "Atan": "atan",
    "Atanh": "atanh",
    "BitwiseAnd": "and",
    "BitwiseNot": "not",
    "BitwiseOr": "or",
    "BitwiseXor": "xor",
    "Ceil": "ceil",
    "Cos": "cos",
    "Cosh": "cosh",
    "Div": "div",
    "Equal": "equal",
    "Erf": "erf",
    "Exp": "exp",
    "Expm1": "expm1",
    "Floor": "floor",
    "Greater": "greater",
    "GreaterOrEqual": "greater_equal",
    "HardSwish": "hard_swish",
    "IsNaN": "is_nan",
    "Less": "less",
    "LessOrEqual": "less_equal",
    "Log1p": "log1p",
    "Mish": "mish",
    "Mul": "mul",
    "Neg": "neg",
    "Not": "not",
    "Or": "or",
    "PRelu": "leaky_relu",
    "Relu": "relu",
    "Round": "round",
    "Sigmoid": "sigmoid",
    "Sign": "sign",
    "Sin": "sin",
    "Sinh": "sinh",
    "Softplus": "softplus",
    "Sqrt": "sqrt",
    "Sub": "sub",
    "Tan": "tan",
    "Tanh": "tanh",
    "Where": "where",
    "Xor": "xor",
}


@OPERATORS.register(*_FUNCTIONS)
def function(b: Builder, op: Operator, *operands: Tensor) -> Tensor:
    return b.elementwise(_FUNCTIONS[op.type], *operands)


@OPERATORS.register("Max", "Min", "Sum")
def variadic(b: Builder, op: Operator, *operands: Tensor) -> Tensor:
    return functools.reduce({"Max": b.maximum, "Min": b.minimum, "Sum": b.add}[op.type], operands)


@OPERATORS.register("Mean")
def mean(b: Builder, op: Operator, *operands: Tensor) -> Tensor:
    return b.div(functools.reduce(b.add, operands), len(operands))


@OPERATORS.register("Reciprocal")
def reciprocal(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.div(1, x)


@OPERATORS.register("Pow")
def power(b: Builder, op: Operator, x: Tensor, exponent: Tensor) -> Tensor:
    dtype = np.float64 if x.dtype.kind != "f" and exponent.dtype.kind == "f" else x.dtype
    return b.cast(b.elementwise("pow", b.cast(x, dtype), b.cast(exponent, dtype)), x.dtype)


@OPERATORS.register("Mod")
def modulo(b: Builder, op: Operator, x: Tensor, y: Tensor) -> Tensor:
    return b.elementwise("trunc_mod" if op.flag("fmod") else "floor_mod", x, y)


@OPERATORS.register("BitShift")
def bit_shift(b: Builder, op: Operator, x: Tensor, y: Tensor) -> Tensor:
    return b.elementwise(op.choice("direction", "", {"LEFT": "shift_left", "RIGHT": "shift_right"}), x, y)


@OPERATORS.register("IsInf")
def is_inf(b: Builder, op: Operator, x: Tensor) -> Tensor:
    x = x if op.flag("detect_negative", True) else b.maximum(x, 0)
    return b.elementwise("is_inf", x if op.flag("detect_positive", True) else b.minimum(x, 0))


@OPERATORS.register("Clip")
def clip(b: Builder, op: Operator, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    if op.opset < 11:
        largest = float(np.finfo(np.float32).max)
        return b.clip(x, op.option("min", -largest), op.option("max", largest))
    if low and high:
        return b.clip(x, scalar(b, low), scalar(b, high))
    x = b.maximum(x, scalar(b, low)) if low else x
    return b.minimum(x, scalar(b, high)) if high else x


@OPERATORS.register("LeakyRelu")
def leaky_relu(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.elementwise("leaky_relu", x, op.option("alpha", 0.01))


@OPERATORS.register("Elu")
def elu(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.elementwise("elu", x, op.option("alpha", 1.0))


@OPERATORS.register("Selu")
def selu(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.mul(b.elementwise("elu", x, op.option("alpha", 1.6732632)), op.option("gamma", 1.050701))


@OPERATORS.register("HardSigmoid")
def hard_sigmoid(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.elementwise("hard_sigmoid", x, op.option("alpha", 0.2), op.option("beta", 0.5))


@OPERATORS.register("Gelu")
def gelu(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.elementwise(op.choice("approximate", "none", {"none": "gelu", "tanh": "gelu_tanh"}), x)


@OPERATORS.register("Identity")
def identity(b: Builder, op: Operator, x: Value) -> Values:
    return [x]


@OPERATORS.register("Dropout")
def dropout(
    b: Builder, op: Operator, x: Tensor, ratio: Tensor | None = None, training: Tensor | None = None
) -> list[Tensor]:
    op.ignore("ratio", "seed")
    drops_nothing = any(x and x.value is not None and not x.value.any() for x in (ratio, training))
    if training and not drops_nothing:
        raise UnsupportedError("training mode drops elements at random", hint="export the model for inference")
    return [x, b.full(x.shape, 1, bool if op.opset >= 10 else x.dtype)]


@OPERATORS.register("Cast", "CastLike")
def cast(b: Builder, op: Operator, x: Tensor, like: Tensor | None = None) -> Tensor:
    op.ignore("saturate", "round_mode")  # they bear only on float8 results
    return b.cast(widened(b, x), like.dtype if like else plain_dtype(op.required("to")))


@OPERATORS.register("BitCast")
def bit_cast(b: Builder, op: Operator, x: Tensor) -> Tensor:
    dtype = plain_dtype(op.required("to"))
    b.check.that(dtype.itemsize == x.dtype.itemsize, f"{x.dtype} and {dtype} differ in width")
    return b.apply(layers.Bitcast(dtype), x)


def widened(b: Builder, x: Tensor) -> Tensor:
    """A weight of a type that NumPy lacks, in one that holds each of its values."""
    if x.dtype in PLAIN_DTYPES or x.value is None:
        return x
    return b.constant(x.value.astype(wide_dtype(x.dtype)), x.name)
