"""Elementwise functions and matrix products that have no builtin."""

import re
from collections.abc import Sequence

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, einsum, layers, normalize_axis
from converter_from_tflite.flex.attributes import flex
from converter_from_tflite.operation import Op
from converter_from_tflite.ops.common import fixed_axis, one_size

SAME_NAME = "Acos Acosh Asin Asinh Atan Atanh Cosh Erf Expm1 Log1p Sinh Softplus Tan"
FUNCTIONS = {name: name.lower() for name in SAME_NAME.split()} | {
    "BitwiseAnd": "and",
    "BitwiseOr": "or",
    "ClipByValue": "clip",
    "Invert": "not",
    "IsInf": "is_inf",
    "IsNan": "is_nan",
    "Mod": "trunc_mod",
    "TruncateMod": "trunc_mod",
}
SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
DEFAULT_FORMAT = "NHWC"


@flex(*FUNCTIONS)
def function(b: Builder, op: Op, x: Tensor, *others: Tensor) -> Tensor:
    return b.elementwise(FUNCTIONS[op.type], x, *others)


@flex("Erfc")
def erfc(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.sub(1, b.elementwise("erf", x))


@flex("IsFinite")
def is_finite(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.elementwise("less", b.elementwise("abs", x), np.inf)


@flex("Inv", "Reciprocal")
def reciprocal(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.div(1, x)


@flex("Selu")
def selu(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.mul(b.elementwise("elu", x, SELU_ALPHA), SELU_SCALE)


@flex("Softsign")
def softsign(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.div(x, b.add(b.elementwise("abs", x), 1))


@flex("Softmax")
def softmax(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.apply(layers.Softmax(x.rank - 1), x)


@flex("FloorDiv", "TruncateDiv")
def whole_quotient(b: Builder, op: Op, x: Tensor, y: Tensor) -> Tensor:
    if x.dtype.kind == "f":
        return b.elementwise("floor" if op.type == "FloorDiv" else "trunc", b.div(x, y))
    return b.elementwise("floor_div" if op.type == "FloorDiv" else "div", x, y)


@flex("LeftShift")
def left_shift(b: Builder, op: Op, x: Tensor, bits: Tensor) -> Tensor:
    return b.elementwise("shift_left", x, b.clip(bits, 0, 8 * x.dtype.itemsize - 1))


@flex("DivNoNan", "MulNoNan")
def zero_for_zero_y(b: Builder, op: Op, x: Tensor, y: Tensor) -> Tensor:
    return b.where(b.elementwise("equal", y, 0), 0, b.div(x, y) if op.type == "DivNoNan" else b.mul(x, y))


@flex("Xdivy", "Xlogy", "Xlog1py")
def zero_for_zero_x(b: Builder, op: Op, x: Tensor, y: Tensor) -> Tensor:
    logarithm = {"Xlogy": "log", "Xlog1py": "log1p"}.get(op.type)
    result = b.mul(x, b.elementwise(logarithm, y)) if logarithm else b.div(x, y)
    return b.where(b.elementwise("equal", x, 0), 0, result)


@flex("BiasAdd", data_format=DEFAULT_FORMAT)
def bias_add(b: Builder, op: Op, x: Tensor, bias: Tensor) -> Tensor:
    return b.add(x, _along_channels(b, op, x, bias))


@flex(
    "FusedBatchNorm",
    "FusedBatchNormV2",
    "FusedBatchNormV3",
    data_format=DEFAULT_FORMAT,
    epsilon=1e-4,
    is_training=True,
)
def batch_norm(b: Builder, op: Op, x: Tensor, scale: Tensor, offset: Tensor, mean: Tensor, variance: Tensor) -> Tensor:
    """In training it takes the statistics of the batch itself, which is how some models normalize instances."""
    op.options.ignore("exponential_avg_factor")  # only the further outputs depend on it
    if op.options.flag("is_training"):
        channel_axis = 1 if is_channels_first(op) else x.rank - 1
        axes = [axis for axis in range(x.rank) if axis != channel_axis]
        centred = b.centre(x, axes)
        variance = b.reduce("mean", b.mul(centred, centred), axes)
    else:
        centred = b.sub(x, _along_channels(b, op, x, mean))
    gain = b.mul(scale, b.elementwise("rsqrt", b.add(variance, op.options.number("epsilon"))))
    return b.add(b.mul(centred, _along_channels(b, op, x, gain)), _along_channels(b, op, x, offset))


def is_channels_first(op: Op) -> bool:
    layout = op.options.text("data_format")
    if not re.fullmatch("NCD?HW|ND?HWC", layout):
        raise UnsupportedError(f"the data format {layout!r} is not supported")
    return layout.startswith("NC")


def _along_channels(b: Builder, op: Op, x: Tensor, vector: Tensor) -> Tensor:
    return b.align(vector, x.rank, 1) if is_channels_first(op) else vector


@flex("MatMul", transpose_a=False, transpose_b=False)
@flex("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", adj_x=False, adj_y=False)
def matmul(b: Builder, op: Op, left: Tensor, right: Tensor) -> Tensor:
    op.options.ignore("grad_a", "grad_b", "grad_x", "grad_y")  # notes for a compiler
    flags = ("transpose_a", "transpose_b") if op.type == "MatMul" else ("adj_x", "adj_y")
    matrices = [b.move_axis(x, -1, -2) if op.options.flag(flag) else x for x, flag in zip((left, right), flags)]
    return b.matmul(*(b.cast(x, op.output_dtype()) for x in matrices))


@flex("Einsum")
def einstein_sum(b: Builder, op: Op, first: Tensor, *others: Tensor) -> Tensor:
    op.options.ignore("N")
    return einsum(b, op.options.text("equation"), first, *others)


@flex("Cross")
def cross(b: Builder, op: Op, x: Tensor, y: Tensor) -> Tensor:
    b.check.that(x.shape[-1:] == (3,), "its vectors must have three elements")
    following, preceding = [1, 2, 0], [2, 0, 1]
    plus = b.mul(b.gather(x, following, -1), b.gather(y, preceding, -1))
    return b.sub(plus, b.mul(b.gather(x, preceding, -1), b.gather(y, following, -1)))


@flex("Cumprod", exclusive=False, reverse=False)
def cumulative_product(b: Builder, op: Op, x: Tensor, axis: Tensor) -> Tensor:
    along, is_exclusive = normalize_axis(fixed_axis(b, axis), x.rank), op.options.flag("exclusive")
    factors = b.move_axis(x, along, 0)

    def step(states: Sequence[Tensor], items: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        product = b.mul(states[0], items[0])
        return [product], [states[0] if is_exclusive else product]

    _, (y,) = b.scan(step, [b.full(factors.shape[1:], 1, x.dtype)], [factors], op.options.flag("reverse"))
    return b.move_axis(y, 0, along)


@flex("LinSpace")
def linspace(b: Builder, op: Op, start: Tensor, stop: Tensor, count: Tensor) -> Tensor:
    step = b.div(b.sub(stop, start), b.maximum(b.sub(b.cast(count, start.dtype), 1), 1))
    return b.add(start, b.mul(b.cast(b.arange(one_size(b, count)), start.dtype), step))
