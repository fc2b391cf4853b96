"""Convolutions and matrix products."""

import numpy as np
import tflite

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Array, Builder, Layer, Tensor
from converter.ir.layers import ConvTranspose, IntegerProduct
from converter_from_tflite.integer.scaling import INT32, INT64, Encoding, rescale, rescale_in_floats, rescale_wide
from converter_from_tflite.integer.table import SIGNED, fused, kernel
from converter_from_tflite.operation import Op
from converter_from_tflite.ops.products import PRODUCTS


@kernel("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
def convolution(b: Builder, op: Op, out: Encoding, *inputs: Tensor | None) -> Tensor:
    layer, x, weights, *bias = PRODUCTS[op.type](b, op, *inputs)
    is_legacy = x.dtype == np.uint8
    total = _accumulate(b, op, layer, x, weights, bias, is_symmetric=not is_legacy)
    factor = _rounded_factor(x, weights, out) if is_legacy else _factors(layer, x, weights, out)
    return (rescale_wide if total.dtype == np.int64 else rescale)(b, total, factor, fused(op, out))


@kernel("FULLY_CONNECTED")
def fully_connected(b: Builder, op: Op, out: Encoding, *inputs: Tensor | None) -> Tensor:
    layer, x, weights, *bias = PRODUCTS[op.type](b, op, *inputs)
    factors, out = _factors(layer, x, weights, out), fused(op, out)
    total = _accumulate(b, op, layer, x, weights, bias, is_symmetric=factors.size > 1)
    is_sparse = x.dtype == np.int8 and any(tensor and tensor.sparsity for tensor in op.record.inputs)
    if not (is_sparse or weights.dtype == np.int16):
        return rescale_in_floats(b, total, factors, out)
    factor = factors if factors.size > 1 else _rounded_factor(x, weights, out)
    return (rescale if is_sparse else rescale_wide)(b, total, factor, out)


@kernel("BATCH_MATMUL", dtypes=SIGNED)
def batch_matmul(b: Builder, op: Op, out: Encoding | None, x: Tensor, y: Tensor) -> Tensor:
    layer, *matrices = PRODUCTS[op.type](b, op, x, y)
    if out is None:  # the sums themselves, of the stored values
        return b.apply(IntegerProduct(layer, (0, 0), INT32.dtype), *matrices)
    zero_points, is_wide = (Encoding.of(x).zero_point, Encoding.of(y).zero_point), x.dtype == np.int16
    total = b.apply(IntegerProduct(layer, zero_points, (INT64 if is_wide else INT32).dtype), *matrices)
    return (rescale_wide if is_wide else rescale)(b, total, _rounded_factor(x, y, out), out)


def _accumulate(
    b: Builder, op: Op, layer: Layer, x: Tensor, weights: Tensor, bias: list[Tensor], is_symmetric: bool
) -> Tensor:
    """A kernel for symmetric weights disregards their zero points."""
    zero_points = Encoding.of(x).zero_point, 0 if is_symmetric else Encoding.of(weights).zero_point
    if weights.dtype == np.int16:
        return b.apply(
            IntegerProduct(layer, zero_points, INT64.dtype), x, weights, *(b.cast(v, INT64.dtype) for v in bias)
        )
    dtype = INT64.dtype if x.dtype == np.int16 and not _asks_for_narrow_sums(op) else INT32.dtype
    return b.apply(IntegerProduct(layer, zero_points, dtype), x, weights, *bias)


def _asks_for_narrow_sums(op: Op) -> bool:
    return op.type != "DEPTHWISE_CONV_2D" and op.options.integer("quantized_bias_type") == int(tflite.TensorType.INT32)


def weight_scales(weights: Tensor, channel_axis: int | None = None) -> Array:
    """One scale, or one for each position along `channel_axis`."""
    quantization = weights.quantization
    if quantization is None or (channel_axis is not None and quantization.axis not in (None, channel_axis)):
        raise UnsupportedError("its weights must have one scale, or one for each output channel")
    if not all(scale >= 0 for scale in quantization.scales):
        raise InvalidModelError("its weights have a negative scale")
    return np.array(quantization.scales, np.float32)


def _factors(layer: Layer, x: Tensor, weights: Tensor, out: Encoding) -> Array:
    """From the sums' scale to the output's: one factor, or one for each channel."""
    scales = weight_scales(weights, int(isinstance(layer, ConvTranspose))).astype(np.float64).squeeze()
    return np.asarray(float(Encoding.of(x).scale) * scales / float(out.scale))


def _rounded_factor(x: Tensor, weights: Tensor, out: Encoding) -> float:
    """The same for the kernels that take one scale, and round the sums' scale to float32."""
    return float(Encoding.of(x).scale) * float(Encoding.of(weights).scale) / float(out.scale)
