"""QDQ, and the operators that compute in integers."""

from dataclasses import replace

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Array, Builder, DType, Quantization, Tensor, layers, normalize_axis
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators.convolution import conv_layer
from converter_from_onnx.operators.elementwise import widened
from converter_from_onnx.operators.operands import scalar
from converter_from_onnx.tensors import plain_dtype, stored_dtype

_INT32 = np.dtype(np.int32)
_NARROW_RANGES = {"int4": (-8, 7), "uint4": (0, 15), "int2": (-2, 1), "uint2": (0, 3)}


@OPERATORS.register("QuantizeLinear")
def quantize(b: Builder, op: Operator, x: Tensor, scale: Tensor, zero: Tensor | None = None) -> Tensor:
    op.ignore("saturate")  # it bears only on float8 results
    code, precision = op.option("output_dtype", 0), op.option("precision", 0)
    dtype = zero.dtype if zero else stored_dtype(code) if code else np.dtype(np.uint8)
    if "int" not in dtype.name:
        raise UnsupportedError(f"quantizing to {dtype} is not supported", hint="export the model with integers")
    scale, zero = widened(b, scale), zero and widened(b, zero)
    x = b.cast(widened(b, x), plain_dtype(precision) if precision else scale.dtype)
    if dtype.name not in _NARROW_RANGES and x.dtype == np.float32 and (fixed := _quantization(op, x, scale, zero)):
        return b.apply(layers.Quantize(fixed, dtype), x)
    steps = b.div(x, b.cast(_broadcastable(b, op, scale, x), x.dtype))
    return _saturated(b, steps, zero and _broadcastable(b, op, zero, x), dtype)


@OPERATORS.register("DequantizeLinear")
def dequantize(b: Builder, op: Operator, x: Tensor, scale: Tensor, zero: Tensor | None = None) -> Tensor:
    code = op.option("output_dtype", 0)
    dtype = plain_dtype(code) if code else scale.dtype
    x, scale, zero = widened(b, x), widened(b, scale), zero and widened(b, zero)
    if x.dtype.kind in "iu" and (fixed := _quantization(op, x, scale, zero)):
        return b.cast(b.apply(layers.Dequantize(fixed), x), dtype)
    steps = b.cast(x, np.float32)
    steps = b.sub(steps, b.cast(_broadcastable(b, op, zero, x), np.float32)) if zero else steps
    return b.cast(b.mul(steps, b.cast(_broadcastable(b, op, scale, x), np.float32)), dtype)


def _quantization(op: Operator, x: Tensor, scale: Tensor, zero: Tensor | None) -> Quantization | None:
    """The parameters as the layers take them, unless they come in blocks or at run time."""
    axis, block = op.option("axis", 1), op.option("block_size", 0)
    zeros = zero.value if zero else np.zeros(1, int)
    if scale.value is None or zeros is None or block:
        return None
    if zeros.size not in (1, scale.value.size):
        raise InvalidModelError(f"it has {scale.value.size} scales, but {zeros.size} zero points")
    zero_points = np.broadcast_to(zeros.ravel(), scale.value.size)
    along = None if scale.size == 1 else normalize_axis(axis, x.rank)
    return Quantization(tuple(scale.value.ravel().tolist()), tuple(zero_points.tolist()), along)


def _broadcastable(b: Builder, op: Operator, parameter: Tensor, x: Tensor) -> Tensor:
    """A scale or zero point, for the tensor, an axis or blocks, made to broadcast against x."""
    axis, block = op.option("axis", 1), op.option("block_size", 0)
    if not block or parameter.size == 1:
        return _along(b, parameter, x.rank, axis)
    axis = normalize_axis(axis, x.rank)
    return b.narrow(b.repeat(parameter, block, axis), axis, 0, x.shape[axis])


def _along(b: Builder, parameter: Tensor, rank: int, axis: int) -> Tensor:
    """One number as a scalar, a vector along `axis`, and others as they are."""
    if parameter.size == 1:
        return scalar(b, parameter)
    return b.align(parameter, rank, normalize_axis(axis, rank)) if parameter.rank == 1 else parameter


def _saturated(b: Builder, steps: Tensor, zero: Tensor | None, dtype: DType) -> Tensor:
    steps = b.cast(b.elementwise("round", steps), np.float32)
    steps = b.add(steps, b.cast(zero, np.float32)) if zero else steps
    if dtype.name in _NARROW_RANGES:
        return b.cast(b.clip(steps, *_NARROW_RANGES[dtype.name]), np.int8)
    return b.cast(b.clip(steps, np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)


@OPERATORS.register("ConvInteger")
def conv_integer(
    b: Builder,
    op: Operator,
    x: Tensor,
    weights: Tensor,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
) -> Tensor:
    layer = conv_layer(b, op, x, weights)
    weights, weight_offset = _centred(b, weights, weight_zero, 0)
    if x_zero and _fixed(x_zero) is None and x_zero.size == 1 and weights.value is not None:
        # Padding stands for the zero point, so it must be there before the product, which does not know that.
        padded = b.apply(layers.Pad(((0, 0), (0, 0), *layer.pads)), x, scalar(b, x_zero))
        unpadded = replace(layer, pads=((0, 0),) * len(layer.pads))
        sums = b.apply(layers.IntegerProduct(unpadded, (0, weight_offset), _INT32), padded, weights)
        totals = b.align(_totals(b, weights.value, weight_offset), x.rank, 1)
        return b.sub(sums, b.mul(b.cast(scalar(b, x_zero), _INT32), totals))
    x, x_offset = _centred(b, x, x_zero, 1)
    return b.apply(layers.IntegerProduct(layer, (x_offset, weight_offset), _INT32), x, weights)


@OPERATORS.register("MatMulInteger")
def matmul_integer(
    b: Builder,
    op: Operator,
    left: Tensor,
    right: Tensor,
    left_zero: Tensor | None = None,
    right_zero: Tensor | None = None,
) -> Tensor:
    if right.value is not None and right.rank == 2:
        return _times_weights(b, left, b.constant(right.value.T, right.name), left_zero, right_zero)
    (left, left_offset), (right, right_offset) = _centred(b, left, left_zero, -2), _centred(b, right, right_zero, -1)
    layer = layers.IntegerProduct(layers.MatMul(), (left_offset, right_offset), _INT32)
    row_axis, column_axis = [-2] if left.rank == 1 else [], [-1] if right.rank == 1 else []
    y = b.apply(layer, b.unsqueeze(left, row_axis), b.unsqueeze(right, column_axis))
    return b.squeeze(y, row_axis + column_axis)


def _times_weights(b: Builder, x: Tensor, weights: Tensor, x_zero: Tensor | None, weight_zero: Tensor | None) -> Tensor:
    """The product is of the stored bytes, which targets have quick kernels for. Varying zero points come after it.

    For each sum, (x - a) . (w - b) = x . w - a * sum(w) - sum(x - a) * b.
    """
    x_offset, weight_offset = _fixed(x_zero) or 0, _fixed(weight_zero) or 0
    sums = b.apply(layers.IntegerProduct(layers.FullyConnected(), (x_offset, weight_offset), _INT32), x, weights)
    zero = b.tensor(x_offset, _INT32)
    if x_zero and _fixed(x_zero) is None:
        zero = b.cast(_along(b, x_zero, x.rank, -2), _INT32)
        sums = b.sub(sums, b.mul(zero, _totals(b, np.asarray(weights.value), weight_offset)))
    if weight_zero and _fixed(weight_zero) is None:
        totals = b.reduce("sum", b.sub(b.cast(x, _INT32), zero), [-1], keep=True)
        sums = b.sub(sums, b.mul(totals, b.cast(b.reshape(weight_zero, [-1]), _INT32)))
    return sums


def _totals(b: Builder, weights: Array, zero_point: int) -> Tensor:
    """The sum of each output's weights."""
    return b.constant((weights.astype(_INT32) - zero_point).sum(tuple(range(1, weights.ndim)), _INT32))


def _fixed(zero: Tensor | None) -> int | None:
    """The zero point, if there is one for all elements and it is known before the model runs."""
    if not zero:
        return 0
    return int(values[0]) if zero.value is not None and len(values := np.unique(zero.value)) == 1 else None


def _centred(b: Builder, x: Tensor, zero: Tensor | None, axis: int) -> tuple[Tensor, int]:
    """x with the one fixed zero point that IntegerProduct takes; any others are subtracted here."""
    if zero and _fixed(zero) is None:
        return b.sub(b.cast(x, np.int16), b.cast(_along(b, zero, x.rank, axis), np.int16)), 0
    return x, _fixed(zero) or 0


@OPERATORS.register("QLinearConv")
def qlinear_conv(b: Builder, op: Operator, *operands: Tensor) -> Tensor:
    x, x_scale, x_zero, weights, weight_scale, weight_zero, y_scale, y_zero, *bias = filter(None, operands)
    sums = conv_integer(b, op, x, weights, x_zero, weight_zero)
    sums = b.apply(layers.Bias(1), sums, *bias) if bias else sums
    return _requantized(b, sums, scalar(b, x_scale), _along(b, weight_scale, x.rank, 1), y_scale, y_zero)


@OPERATORS.register("QLinearMatMul")
def qlinear_matmul(b: Builder, op: Operator, *operands: Tensor) -> Tensor:
    left, left_scale, left_zero, right, right_scale, right_zero, y_scale, y_zero = operands
    sums = matmul_integer(b, op, left, right, left_zero, right_zero)
    return _requantized(b, sums, _along(b, left_scale, 2, 0), _along(b, right_scale, 1, 0), y_scale, y_zero)


def _requantized(b: Builder, sums: Tensor, one: Tensor, other: Tensor, y_scale: Tensor, y_zero: Tensor) -> Tensor:
    """From sums of products of steps of the scales `one` and `other`, in float32 as ONNX Runtime does."""
    one, other, y_scale = (b.cast(scale, np.float32) for scale in (one, other, scalar(b, y_scale)))
    steps = b.mul(b.cast(sums, np.float32), b.div(b.mul(one, other), y_scale))
    return _saturated(b, steps, scalar(b, y_zero), y_zero.dtype)
