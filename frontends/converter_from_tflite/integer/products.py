"""Convolutions and matrix products."""

from typing import cast

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Array, Builder, Quantization, Tensor
from converter.ir.layers import ConvTranspose, Dequantize, IntegerProduct
from converter_from_tflite import schema
from converter_from_tflite.integer.scaling import INT32, INT64, Encoding, ratio, rescale, rescale_in_floats
from converter_from_tflite.integer.table import SIGNED, fused, kernel
from converter_from_tflite.operation import Op
from converter_from_tflite.ops.products import PRODUCTS, ProductLayer


@kernel("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
def convolution(b: Builder, op: Op, out: Encoding, *inputs: Tensor | None) -> Tensor:
    layer, x, weights, *bias = PRODUCTS[op.type](b, op, *inputs)
    if op.type == "DEPTHWISE_CONV_2D" and {"INT4", "INT16"} <= {tensor.type for tensor in op.record.inputs if tensor}:
        raise UnsupportedError("LiteRT reads past the end of int4 weights for an int16 input; export them as int8")
    factors = ratio(x, out, _channel_scales(layer, weights))
    zero_point = Encoding.of(weights).zero_point if x.dtype == np.uint8 else 0  # the others take it to be 0
    return rescale(b, _sums(b, op, layer, zero_point, x, weights, *bias), factors, fused(op, out))


@kernel("FULLY_CONNECTED")
def fully_connected(b: Builder, op: Op, out: Encoding, *inputs: Tensor | None) -> Tensor:
    layer, x, weights, *bias = PRODUCTS[op.type](b, op, *inputs)
    factors = ratio(x, out, _channel_scales(layer, weights))
    zero_point = Encoding.of(weights).zero_point if factors.size == 1 else 0
    is_sparse = x.dtype == np.int8 and any(tensor and tensor.sparsity for tensor in op.record.inputs)
    scaled = rescale if is_sparse or weights.dtype == np.int16 else rescale_in_floats
    return scaled(b, _sums(b, op, layer, zero_point, x, weights, *bias), factors, fused(op, out))


@kernel("BATCH_MATMUL", dtypes=SIGNED)
def batch_matmul(b: Builder, op: Op, out: Encoding | None, x: Tensor, y: Tensor) -> Tensor:
    layer, *matrices = PRODUCTS[op.type](b, op, x, y)
    if out is None:  # the sums themselves, of the stored values
        return b.apply(IntegerProduct(layer, (0, 0), INT32.dtype), *matrices)
    right = Encoding.of(y)
    return rescale(b, _sums(b, op, layer, right.zero_point, *matrices), ratio(x, out, right.scale), out)


def _sums(b: Builder, op: Op, layer: ProductLayer, zero_point: int, *operands: Tensor) -> Tensor:
    """Sums of int16 inputs have 64 bits, unless the operator asks for 32 and has a kernel for that."""
    x, weights, *bias = operands
    may_choose = op.type not in ("BATCH_MATMUL", "DEPTHWISE_CONV_2D") and weights.dtype != np.int16
    is_narrow = may_choose and op.options.integer("quantized_bias_type") == schema.generated("TensorType").INT32
    dtype = INT32.dtype if is_narrow or x.dtype != np.int16 else INT64.dtype
    if not all(np.can_cast(tensor.dtype, dtype) for tensor in bias):
        raise InvalidModelError(f"its bias does not fit sums of type {dtype}")
    product = IntegerProduct(layer, (Encoding.of(x).zero_point, zero_point), dtype)
    return b.apply(product, x, weights, *(b.cast(tensor, dtype) for tensor in bias))


def _channel_scales(layer: ProductLayer, weights: Tensor) -> Array:
    quantization, output_axis = weights.quantization, int(isinstance(layer, ConvTranspose))
    if quantization is None or quantization.axis not in (None, output_axis):
        raise UnsupportedError("its weights must have one scale, or one for each output channel")
    if not all(scale >= 0 for scale in quantization.scales):
        raise InvalidModelError("its weights have a scale that is negative or not a number")
    return np.squeeze(quantization.scales)


def real_bias(b: Builder, bias: Tensor, x: Tensor, weights: Tensor) -> Tensor:
    """The kernels take it in steps of the sums that it joins, whatever scale the file gives it."""
    scales = [float(Encoding.of(x).scale * scale) for scale in cast(Quantization, weights.quantization).scales]
    quantization = Quantization(tuple(scales), (0,) * len(scales), 0 if len(scales) > 1 else None)
    return b.apply(Dequantize(quantization), b.reshape(bias, [-1]))
