"""Operators on quantized tensors. Most are a float operator between DequantizeLinear and QuantizeLinear."""

from collections.abc import Callable

import numpy as np

from converter.ir import Builder, Tensor, layers, normalize_axis
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators import convolution, recurrent
from converter_from_onnx.operators.operands import scalar
from converter_from_onnx.operators.quantization import dequantize, matmul_integer, qlinear_conv, quantize

OPERATORS.register("com.microsoft.QuantizeLinear")(quantize)
OPERATORS.register("com.microsoft.DequantizeLinear")(dequantize)


def _quantized_like(b: Builder, op: Operator, y: Tensor, scale: Tensor, zero: Tensor | None, like: Tensor) -> Tensor:
    return quantize(b, op, y, scale, zero or b.tensor(0, like.dtype))


@OPERATORS.register("com.microsoft.QLinearAdd", "com.microsoft.QLinearMul")
def binary(
    b: Builder,
    op: Operator,
    left: Tensor,
    left_scale: Tensor,
    left_zero: Tensor | None,
    right: Tensor,
    right_scale: Tensor,
    right_zero: Tensor | None,
    y_scale: Tensor,
    y_zero: Tensor | None = None,
) -> Tensor:
    combine = b.add if op.node.op_type == "QLinearAdd" else b.mul
    y = combine(dequantize(b, op, left, left_scale, left_zero), dequantize(b, op, right, right_scale, right_zero))
    return _quantized_like(b, op, y, y_scale, y_zero, left)


def _softmax(b: Builder, op: Operator, x: Tensor) -> Tensor:
    axis = normalize_axis(op.option("axis", -1), x.rank)
    if op.count("opset") >= 13 or axis == x.rank - 1:
        return b.apply(layers.Softmax(axis), x)
    return b.reshape(b.apply(layers.Softmax(1), b.as_matrix(x, axis)), x.shape)


def _pool(b: Builder, op: Operator, x: Tensor) -> Tensor:
    pool = convolution.average_pool if op.node.op_type == "QLinearAveragePool" else convolution.global_average_pool
    channel_axis = -1 if op.flag("channels_last") else 1
    return b.move_axis(pool(b, op, b.move_axis(x, channel_axis, 1)), 1, channel_axis)


_UNARY: dict[str, Callable[[Builder, Operator, Tensor], Tensor]] = {
    "com.microsoft.QLinearLeakyRelu": lambda b, op, x: b.elementwise("leaky_relu", x, op.option("alpha", 0.01)),
    "com.microsoft.QLinearSigmoid": lambda b, op, x: b.elementwise("sigmoid", x),
    "com.microsoft.QLinearSoftmax": _softmax,
    "com.microsoft.QLinearAveragePool": _pool,
    "com.microsoft.QLinearGlobalAveragePool": _pool,
}


@OPERATORS.register(*_UNARY)
def unary(
    b: Builder,
    op: Operator,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    y_scale: Tensor,
    y_zero: Tensor | None = None,
) -> Tensor:
    return _quantized_like(b, op, _UNARY[op.type](b, op, dequantize(b, op, x, x_scale, x_zero)), y_scale, y_zero, x)


@OPERATORS.register("com.microsoft.QLinearConcat")
def concat(b: Builder, op: Operator, y_scale: Tensor, y_zero: Tensor, *triples: Tensor) -> Tensor:
    b.check.that(len(triples) % 3 == 0, "each part needs a scale and a zero point")
    parts = [dequantize(b, op, *triples[index : index + 3]) for index in range(0, len(triples), 3)]
    return quantize(b, op, b.concat(parts, op.option("axis", 0)), y_scale, y_zero)


@OPERATORS.register("com.microsoft.QLinearWhere")
def where(b: Builder, op: Operator, condition: Tensor, *operands: Tensor) -> Tensor:
    b.check.that(len(operands) == 8, "needs 9 inputs")
    y = b.where(condition, dequantize(b, op, *operands[:3]), dequantize(b, op, *operands[3:6]))
    return quantize(b, op, y, *operands[6:])


@OPERATORS.register("com.microsoft.QLinearConv")
def conv(b: Builder, op: Operator, x: Tensor, *operands: Tensor) -> Tensor:
    b.check.that(len(operands) in (7, 8), "needs 8 or 9 inputs")
    channel_axis = -1 if op.flag("channels_last") else 1
    return b.move_axis(qlinear_conv(b, op, b.move_axis(x, channel_axis, 1), *operands), 1, channel_axis)


@OPERATORS.register("com.microsoft.QGemm")
def gemm(
    b: Builder,
    op: Operator,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    weights: Tensor,
    weight_scale: Tensor,
    weight_zero: Tensor | None = None,
    bias: Tensor | None = None,
    y_scale: Tensor | None = None,
    y_zero: Tensor | None = None,
) -> Tensor:
    x = b.transpose(x, [1, 0]) if op.flag("transA") else x
    weights = b.transpose(weights, [1, 0]) if op.flag("transB") else weights
    sums = matmul_integer(b, op, x, weights, x_zero, weight_zero)
    sums = b.cast(b.add(sums, bias) if bias else sums, np.float32)
    factors = b.mul(b.mul(scalar(b, x_scale), op.option("alpha", 1.0)), weight_scale)
    if not y_scale:
        return b.mul(sums, factors)
    steps = b.mul(sums, b.div(factors, scalar(b, y_scale)))
    return _quantized_like(b, op, steps, b.tensor(1, np.float32), y_zero, x)


@OPERATORS.register("com.microsoft.MatMulIntegerToFloat")
def scaled_product(
    b: Builder,
    op: Operator,
    left: Tensor,
    right: Tensor,
    left_scale: Tensor,
    right_scale: Tensor,
    left_zero: Tensor | None = None,
    right_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    sums = b.cast(matmul_integer(b, op, left, right, left_zero, right_zero), np.float32)
    scales = [b.cast(scalar(b, x) if x.size == 1 else x, np.float32) for x in (left_scale, right_scale)]
    y = b.cast(b.mul(sums, b.mul(*scales)), left_scale.dtype)
    return b.add(y, bias) if bias else y


@OPERATORS.register("com.microsoft.DynamicQuantizeMatMul")
def dynamic_matmul(
    b: Builder,
    op: Operator,
    x: Tensor,
    weights: Tensor,
    weight_scale: Tensor,
    weight_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    steps, scale, zero = _quantized_to_fit(b, x)
    steps, zero = b.cast(steps, np.uint8), b.cast(zero, np.uint8)
    return scaled_product(b, op, steps, weights, scale, weight_scale, zero, weight_zero, bias)


@OPERATORS.register("com.microsoft.DynamicQuantizeLSTM")
def dynamic_lstm(
    b: Builder,
    op: Operator,
    x: Tensor,
    weights: Tensor,
    recurrence: Tensor,
    biases: Tensor | None,
    lengths: Tensor | None,
    first_hidden: Tensor | None,
    first_cell: Tensor | None,
    peepholes: Tensor | None,
    weight_scale: Tensor,
    weight_zero: Tensor,
    recurrence_scale: Tensor,
    recurrence_zero: Tensor,
) -> list[Tensor]:
    """The input, and the hidden state of each step, are rounded to 8 bits before they meet their weights."""

    def real(steps: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
        steps = b.cast(b.transpose(steps, [0, 2, 1]), np.float32)
        return b.mul(b.sub(steps, b.align(b.cast(zero, np.float32), 3, 0)), b.align(scale, 3, 0))

    def rounded(x: Tensor) -> Tensor:
        steps, scale, zero = _quantized_to_fit(b, x)
        return b.mul(b.sub(steps, zero), scale)

    matrices = real(weights, weight_scale, weight_zero), real(recurrence, recurrence_scale, recurrence_zero)
    others = biases, lengths, first_hidden, first_cell, peepholes
    return recurrent.recurrent(b, op, x, *matrices, *others, kind="LSTM", rounding=rounded)


def _quantized_to_fit(b: Builder, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The steps from 0 to 255, the scale and the zero point that span x and 0. All three are floats."""
    low, high = b.minimum(b.reduce("min", x, range(x.rank)), 0), b.maximum(b.reduce("max", x, range(x.rank)), 0)
    scale = b.where(b.elementwise("equal", low, high), 1, b.div(b.sub(high, low), 255))
    zero = b.elementwise("round", b.clip(b.div(b.elementwise("neg", low), scale), 0, 255))
    return b.clip(b.add(b.elementwise("round", b.div(x, scale)), zero), 0, 255), scale, zero
