"""Convolutions and matrix products."""

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Array, Builder, Tensor
from converter.ir.layers import Conv, ConvTranspose, FullyConnected, IntegerOperator, IntegerProduct, MatMul
from converter.quantization.encodings import INT32, INT64, Encoding
from converter.quantization.scaling import ratio, rescale, rescale_in_floats
from converter.quantization.table import exact_form


@exact_form(Conv, ConvTranspose, FullyConnected, MatMul, clamps=True)
def scaled_sums(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor, weights: Tensor, *bias: Tensor) -> Tensor:
    """The sums have 64 bits for an int16 input, unless the rounding is `twice`, which takes 32."""
    assert isinstance(op.layer, Conv | ConvTranspose | FullyConnected | MatMul)
    dtype = INT64.dtype if x.dtype == np.int16 and op.rounding != "twice" else INT32.dtype
    if not all(np.can_cast(tensor.dtype, dtype) for tensor in bias):
        raise InvalidModelError(f"its bias does not fit sums of type {dtype}")
    scales, zero_point = _weights_encoding(weights, op.layer.output_channel_axis)
    summed = IntegerProduct(op.layer, (Encoding.of(x).zero_point, zero_point), dtype)
    sums, factors = b.apply(summed, x, weights, *(b.cast(tensor, dtype) for tensor in bias)), ratio(x, out, scales)
    if factors.ndim and op.layer.image_channel_axis == 1:
        factors = factors.reshape(-1, *[1] * (sums.rank - 2))
    return (rescale_in_floats if op.rounding == "float64" else rescale)(b, sums, factors, out)


def _weights_encoding(weights: Tensor, channel_axis: int) -> tuple[Array, int]:
    """The scale of each output channel, or of all, and the zero point."""
    quantization = weights.quantization
    if quantization is None or quantization.axis not in (None, channel_axis % weights.rank):
        raise UnsupportedError("its weights must have one scale, or one for each output channel")
    if not all(scale >= 0 for scale in quantization.scales):
        raise InvalidModelError("its weights have a scale that is negative or not a number")
    if len(set(quantization.zero_points)) > 1:
        raise UnsupportedError("its weights must have the same zero point in every channel")
    return np.squeeze(quantization.scales), quantization.zero_points[0]
