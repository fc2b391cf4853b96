"""Functions of single elements."""

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor
from converter_from_tflite.operation import Op, register
from converter_from_tflite.ops.types import cast

FUNCTIONS = {
    "STABLEHLO_ABS": "abs",
    "STABLEHLO_ADD": "add",
    "STABLEHLO_AND": "and",
    "STABLEHLO_COSINE": "cos",
    "STABLEHLO_DIVIDE": "div",
    "STABLEHLO_EXPONENTIAL": "exp",
    "STABLEHLO_FLOOR": "floor",
    "STABLEHLO_LOG": "log",
    "STABLEHLO_LOGISTIC": "sigmoid",
    "STABLEHLO_MAXIMUM": "max",
    "STABLEHLO_MINIMUM": "min",
    "STABLEHLO_MULTIPLY": "mul",
    "STABLEHLO_NEGATE": "neg",
    "STABLEHLO_OR": "or",
    "STABLEHLO_POWER": "pow",
    "STABLEHLO_REMAINDER": "trunc_mod",
    "STABLEHLO_RSQRT": "rsqrt",
    "STABLEHLO_SELECT": "where",
    "STABLEHLO_SUBTRACT": "sub",
    "STABLEHLO_TANH": "tanh",
}
ON_BOOLEANS = {"add": "or", "max": "or", "min": "and", "mul": "and"}
COMPARISONS = {
    "EQ": "equal",
    "NE": "not_equal",
    "GE": "greater_equal",
    "GT": "greater",
    "LE": "less_equal",
    "LT": "less",
}


@register(*FUNCTIONS)
def function(b: Builder, op: Op, first: Tensor, *others: Tensor) -> Tensor:
    return apply_function(b, FUNCTIONS[op.type], first, *others)


def apply_function(b: Builder, name: str, first: Tensor, *others: Tensor) -> Tensor:
    return b.elementwise(ON_BOOLEANS.get(name, name) if first.dtype.kind == "b" else name, first, *others)


@register("STABLEHLO_CLAMP")
def clamp(b: Builder, op: Op, low: Tensor, x: Tensor, high: Tensor) -> Tensor:
    return b.clip(x, low, high)


@register("STABLEHLO_CBRT")
def cube_root(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.mul(b.elementwise("sign", x), b.elementwise("pow", b.elementwise("abs", x), 1 / 3))


@register("STABLEHLO_SHIFT_LEFT")
def shift_left(b: Builder, op: Op, x: Tensor, bits: Tensor) -> Tensor:
    """A shift by the type's width or more leaves nothing."""
    within = b.clip(bits, 0, 8 * x.dtype.itemsize - 1)
    return b.where(b.elementwise("equal", bits, within), b.elementwise("shift_left", x, within), 0)


@register("STABLEHLO_COMPARE")
def compare(b: Builder, op: Op, x: Tensor, y: Tensor) -> Tensor:
    if op.options.choice("compare_type") == "FLOAT_TOTAL_ORDER":
        raise UnsupportedError("comparing floats in their total order is not supported")
    return b.elementwise(COMPARISONS[op.options.choice("comparison_direction")], x, y)


@register("STABLEHLO_CONVERT")
def convert(b: Builder, op: Op, x: Tensor) -> Tensor:
    return cast(b, op, x)
