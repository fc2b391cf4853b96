"""QuantizeLinear and DequantizeLinear. For the types that the opset lacks, they decompose into arithmetic."""

import numpy as np

from converter.ir import DType, Quantization, Tensor, TensorType, layers

from ..program import Value
from ..qdq import DequantizeByArithmetic
from ..table import EXPORTERS
from ..writer import Writer


def _is_linear_type(dtype: DType, opset: int) -> bool:
    return dtype.itemsize <= (2 if opset >= 21 else 1)


def _is_quantize_linear(layer: layers.Quantize, opset: int, x: TensorType) -> bool:
    return layer.rounding == "round" and x.dtype == np.float32 and _is_linear_type(layer.dtype, opset)


def _is_dequantize_linear(layer: layers.Dequantize, opset: int, x: TensorType) -> bool:
    is_bias = x.dtype == np.int32 and not any(layer.quantization.zero_points)
    return is_bias or _is_linear_type(x.dtype, opset)


@EXPORTERS.register(layers.Quantize, when=_is_quantize_linear)
def quantize(w: Writer, layer: layers.Quantize, x: Tensor) -> Value:
    parameters = _parameters(w, layer.quantization, layer.dtype)
    return w.op("QuantizeLinear", x, *parameters, gives=layer.dtype, axis=layer.quantization.axis)


@EXPORTERS.register(layers.Dequantize, when=_is_dequantize_linear)
def dequantize(w: Writer, layer: layers.Dequantize, x: Tensor) -> Value:
    parameters = _parameters(w, layer.quantization, x.dtype)
    return w.op("DequantizeLinear", x, *parameters, gives=np.float32, axis=layer.quantization.axis)


@EXPORTERS.register(DequantizeByArithmetic)
def dequantize_by_arithmetic(w: Writer, layer: DequantizeByArithmetic, x: Tensor) -> Value:
    axis = layer.quantization.axis
    shape = () if axis is None else (-1, *[1] * (x.rank - 1 - axis))
    steps = w.cast(x, np.float32)
    if any(layer.quantization.zero_points):
        steps = w.op("Sub", steps, np.array(layer.quantization.zero_points, np.float32).reshape(shape))
    return w.op("Mul", steps, np.array(layer.quantization.scales, np.float32).reshape(shape))


def _parameters(w: Writer, quantization: Quantization, dtype: DType) -> tuple[Value, Value]:
    shape = () if quantization.axis is None else (-1,)
    scales, zero_points = np.array(quantization.scales, np.float32), np.array(quantization.zero_points, dtype)
    return w.constant(scales.reshape(shape), f"{w.name}/scale"), w.constant(zero_points.reshape(shape))
