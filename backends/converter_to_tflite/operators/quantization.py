"""Changes between floats and integers, and the elementwise operators of integer models."""

import numpy as np

from converter.ir import Builder, Quantization, Tensor, layers

from ..builtin import builtin, has_dequantize_kernel
from ..table import Op, exporter
from .common import NARROW, fused_activation
from .elementwise import OPERATORS, Function, options_of, without_batch_axis

_SIGNED, _BYTES = ("int8", "int16"), ("int8", "uint8")
_KERNELS = {
    **dict.fromkeys(["add", "sub", "mul", "div", "gelu", "gelu_tanh", "sigmoid", "tanh"], NARROW),
    **dict.fromkeys(["abs", "exp", "log", "rsqrt", "sqrt"], _SIGNED),
    "hard_swish": _BYTES,
    "squared_difference": ("int8",),
}
"""The element types for which each function's operator has an integer kernel."""
_DEMANDED_OUTPUTS = {
    ("sigmoid", "int8"): Quantization((1 / 256,), (-128,)),
    ("sigmoid", "uint8"): Quantization((1 / 256,), (0,)),
    ("sigmoid", "int16"): Quantization((1 / 32768,), (0,)),
    ("tanh", "int16"): Quantization((1 / 32768,), (0,)),
}
_CHANGES_OF_TYPE = {
    "float32": NARROW,
    "int8": _BYTES,
    "uint8": _BYTES,
    "int16": ("int8", "int16", "int32"),
    "int32": _SIGNED,
}
"""What QUANTIZE can make of each type."""


@exporter(layers.Quantize)
def quantize(b: Builder, op: Op[layers.Quantize], x: Tensor) -> Tensor | None:
    """QUANTIZE rounds halves away from zero. A layer that rounds them to the even neighbour is spelled out."""
    if op.layer.rounding != "round_away" or x.dtype != np.float32 or op.result.dtype.name not in NARROW:
        return None
    return builtin(b, "QUANTIZE", x, gives=op.result, encodings=[None])


@exporter(layers.Dequantize)
def dequantize(b: Builder, op: Op[layers.Dequantize], x: Tensor) -> Tensor | None:
    if not has_dequantize_kernel(op.layer, x):
        return None
    return builtin(b, "DEQUANTIZE", x, gives=op.result, encodings=[op.layer.quantization])


@exporter(layers.Cast, plain=False, integer=True)
def change_scale(b: Builder, op: Op[layers.Cast], x: Tensor) -> Tensor | None:
    activation = fused_activation(op)
    if activation and activation != "NONE":
        return op.builtin(b, activation, x)
    return op.builtin(b, "QUANTIZE", x) if op.result.dtype.name in _CHANGES_OF_TYPE.get(x.dtype.name, ()) else None


@exporter(*_KERNELS, plain=False, integer=True)
def integer_function(b: Builder, op: Function, *operands: Tensor) -> Tensor | None:
    assert op.integer
    function, dtype = op.layer.function, op.result.dtype
    if dtype.name not in _KERNELS[function] or any(x.dtype != dtype for x in operands):
        return None
    if _DEMANDED_OUTPUTS.get((function, dtype.name), op.integer.output) != op.integer.output:
        return None
    options = options_of(function, fused_activation(op))
    if function in ("add", "sub") and dtype == np.int16:
        options["pot_scale_int16"] = op.integer.rounding == "half_away"
    return op.builtin(b, OPERATORS[function][0], *operands, **options)


@exporter("leaky_relu", plain=False, integer=True)
def integer_leaky_relu(b: Builder, op: Function, x: Tensor, slopes: Tensor | None = None) -> Tensor | None:
    assert op.integer
    if x.dtype != op.result.dtype or x.shape != op.result.shape:
        return None
    if slopes is None:
        return op.builtin(b, "LEAKY_RELU", x, alpha=op.integer.parameters[0])
    return op.builtin(b, "PRELU", x, without_batch_axis(b, slopes))


@exporter("elu", plain=False, integer=True)
def integer_elu(b: Builder, op: Function, x: Tensor) -> Tensor | None:
    assert op.integer
    has_kernel = x.dtype == op.result.dtype == np.int8 and op.integer.parameters == (1,)
    return op.builtin(b, "ELU", x) if has_kernel else None
