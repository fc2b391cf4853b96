"""Which float layers have an integer form, and what those forms demand of their encodings."""

import math
from collections.abc import Sequence

import numpy as np

from converter.ir import DType, Layer, Node, Tensor, layers
from converter.quantization.encodings import Encoding

MOVING = (
    *(layers.Broadcast, layers.Concat, layers.Gather, layers.Pad, layers.Repeat),
    *(layers.Reshape, layers.Slice, layers.Tile, layers.Transpose),
)
_FUNCTIONS = {"add", "sub", "mul", "abs", "exp", "log", "rsqrt", "sigmoid", "tanh", "leaky_relu", "gelu", "gelu_tanh"}
_FUNCTIONS_OF_BYTES = {"elu", "hard_swish", "squared_difference"}


def clamp_of(node: Node) -> tuple[float, float] | None:
    """The bounds of a layer that only clips its first input, such as a ReLU."""
    if not isinstance(node.layer, layers.Elementwise) or node.inputs[0].shape != node.outputs[0].shape:
        return None
    match node.layer.function, [_number(x) for x in node.inputs[1:]]:
        case "relu", []:
            return 0, math.inf
        case "max", [float(low)]:
            return low, math.inf
        case "min", [float(high)]:
            return -math.inf, high
        case "clip", [float(low), float(high)] if low < high:
            return low, high
    return None


def takes_clamp(layer: Layer) -> bool:
    """Whether a clamp after the layer becomes a part of its integer operator."""
    return layer.sums_products or (isinstance(layer, layers.Elementwise) and layer.function in ("add", "sub", "mul"))


def selects_values(layer: Layer) -> bool:
    """Whether each result is one of the layer's input values, so that it can work on the stored integers."""
    match layer:
        case layers.Resize(mode="nearest") | layers.Reduce("min" | "max") | layers.MaxPool():
            return True
    return isinstance(layer, MOVING)


def keeps_encoding(layer: Layer) -> bool:
    """Whether the integer form must have the same encoding on both sides."""
    return selects_values(layer) or isinstance(layer, layers.AveragePool | layers.Resize)


def parameters_of(node: Node) -> tuple[float, ...]:
    """The last operands, where the integer operator takes them as plain numbers."""
    if isinstance(node.layer, layers.Elementwise) and node.layer.function in ("leaky_relu", "elu"):
        number = _number(node.inputs[1])
        return () if number is None else (number,)
    return ()


def encoded_inputs(node: Node) -> Sequence[Tensor]:
    """The inputs that the integer form takes with an encoding. The others are a bias, indices or plain numbers."""
    if node.layer.sums_products:
        return node.inputs[:2]
    if clamp_of(node) or parameters_of(node) or isinstance(node.layer, layers.Gather | layers.Pad):
        return node.inputs[:1]
    return node.inputs


def has_integer_form(node: Node, dtype: DType) -> bool:
    """Whether the layer can run on activations of this type, as it would in a TFLite model."""
    if not node.inputs or any(x.dtype != np.float32 for x in encoded_inputs(node)):
        return False
    is_byte = dtype.itemsize == 1
    match node.layer:
        case layers.Conv() | layers.ConvTranspose() | layers.FullyConnected() | layers.MatMul():
            return True
        case layers.Elementwise("elu"):
            return is_byte and bool(parameters_of(node))
        case layers.Elementwise(function):
            return function in _FUNCTIONS or (is_byte and function in _FUNCTIONS_OF_BYTES) or bool(clamp_of(node))
        case layers.Pad():
            return node.inputs[1].value is not None
        case layers.AveragePool(counted_pads=None) | layers.GlobalAveragePool() | layers.Reduce("mean" | "sum"):
            return True
        case layers.Resize(mode="linear", ratios=None, axes=(_, _)):
            return True
        case layers.Softmax(log=log):
            return is_byte or not log
        case layers.L2Normalize():
            return is_byte
        case layers.ArgReduce():
            return True
    return selects_values(node.layer)


def fixed_encoding(layer: Layer, dtype: DType) -> Encoding | None:
    """The encoding that TFLite prescribes for the layer's output, if it does."""
    limits = np.iinfo(dtype)
    middle, is_byte = (limits.min + limits.max + 1) // 2, dtype.itemsize == 1
    match layer:
        case layers.Softmax(log=True):
            scale, zero_point = 1 / 16, limits.max
        case layers.Softmax() | layers.Elementwise("sigmoid"):
            scale, zero_point = (1 / 256, limits.min) if is_byte else (2**-15, middle)
        case layers.L2Normalize() | layers.Elementwise("tanh"):
            scale, zero_point = 1 / 128 if is_byte else 2**-15, middle
        case _:
            return None
    return Encoding(dtype, np.float32(scale), zero_point, limits.min, limits.max)


def _number(x: Tensor) -> float | None:
    return float(x.value.item()) if x.value is not None and x.value.size == 1 else None
