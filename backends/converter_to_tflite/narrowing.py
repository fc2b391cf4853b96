"""`--weights-dtype`: weights are stored narrow behind a DEQUANTIZE, which runtimes compute once."""

from collections.abc import Sequence

import numpy as np

from converter.ir import Array, Builder, Graph, Node, Quantization, Tensor, layers, rewrite

from .builtin import Builtin, builtin

_LEAST_SIZE = 1024
_WEIGHTS = {  # operator: (the position of its weights, their axis that gets a scale for each entry)
    "BATCH_MATMUL": (1, -1),
    "CONV_2D": (1, 0),
    "CONV_3D": (1, -1),
    "DEPTHWISE_CONV_2D": (1, -1),
    "FULLY_CONNECTED": (1, 0),
    "GATHER": (0, 0),
    "TRANSPOSE_CONV": (1, 0),
}


def narrow_weights(graph: Graph, dtype: str) -> Graph:
    stored: dict[Tensor, Tensor] = {}

    def narrow(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        if not (isinstance(node.layer, Builtin) and node.layer.code in _WEIGHTS):
            return None
        position, axis = _WEIGHTS[node.layer.code]
        weights = inputs[position]
        if weights.value is None or not _is_worth_narrowing(weights.value):
            return None
        if weights not in stored:
            stored[weights] = _narrow(b, weights.value, weights.name, dtype, axis)
        if quantization := stored[weights].quantization:
            widened = b.apply(layers.Dequantize(quantization), stored[weights])
        else:
            widened = builtin(b, "DEQUANTIZE", stored[weights], gives=weights.type)
        return b.apply(node.layer, *inputs[:position], widened, *inputs[position + 1 :])

    return rewrite(graph, narrow)


def _is_worth_narrowing(weights: Array) -> bool:
    if weights.dtype != np.float32 or weights.size < _LEAST_SIZE:
        return False
    are_integers = not np.any(weights % 1)  # as in exact integer arithmetic, which must not be rounded
    return not are_integers and bool(np.abs(weights).max() <= np.finfo(np.float16).max)


def _narrow(b: Builder, weights: Array, name: str, dtype: str, axis: int) -> Tensor:
    if dtype == "float16":
        return b.constant(weights.astype(np.float16), name)
    axis %= weights.ndim
    peaks = np.abs(weights).max(tuple(other for other in range(weights.ndim) if other != axis), keepdims=True)
    scales = np.maximum(peaks / 127, np.finfo(np.float32).tiny)
    quantization = Quantization(tuple(scales.ravel().tolist()), (0,) * scales.size, axis)
    return b.constant(np.rint(weights / scales).astype(np.int8), name, quantization)
