"""Stores int8 weights as uint8 where ONNX Runtime would otherwise give wrong sums.

On an x86 processor without VNNI, it adds each two products of uint8 and int8 in 16 bits, which saturate.
Its products of uint8 and uint8 are exact everywhere.
"""

from collections.abc import Sequence

import numpy as np

from converter.ir import Builder, Graph, Node, Tensor, layers, rewrite

from .qdq import DequantizeByArithmetic
from .recoding import as_unsigned

_LARGEST_SAFE_WEIGHT = np.iinfo(np.int16).max // (2 * 255)


def use_unsigned_weights(graph: Graph) -> Graph:
    """The weights stand for the same real numbers as before, since their zero points rise with them."""
    at_risk = {x for node in graph.walk() if not _is_depthwise(node) for x in node.inputs}

    def recode(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        if not isinstance(node.layer, layers.Dequantize) or isinstance(node.layer, DequantizeByArithmetic):
            return None
        weights = inputs[0].value
        if weights is None or weights.dtype != np.int8 or node.outputs[0] not in at_risk:
            return None
        wide = weights.astype(np.int16)
        if np.all(np.abs(wide) <= _LARGEST_SAFE_WEIGHT):
            return None
        quantization = as_unsigned(node.layer.quantization)
        unsigned = b.constant((wide + 128).astype(np.uint8), inputs[0].name, quantization)
        return b.apply(layers.Dequantize(quantization), unsigned)

    return rewrite(graph, recode)


def _is_depthwise(node: Node) -> bool:
    """With one filter for each channel, a convolution runs in a kernel that does not saturate."""
    if not isinstance(node.layer, layers.Conv):
        return False
    return node.layer.groups > 1 and node.inputs[1].shape[:2] == (node.layer.groups, 1)
