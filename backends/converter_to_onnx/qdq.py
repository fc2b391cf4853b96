"""Arranges Quantize and Dequantize so that runtimes find Dequantize -> operator -> Quantize, and fuse the three."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from converter.ir import Builder, Graph, Node, Tensor, layers, rewrite

_REARRANGING = (layers.Reshape, layers.Transpose)
_SELECTING = (*_REARRANGING, layers.Slice, layers.MaxPool)


@dataclass(frozen=True)
class DequantizeByArithmetic(layers.Dequantize):
    """A Dequantize that is written as Cast, Sub and Mul, so that no runtime takes it for a part of a QDQ group."""


def has_quantization(graph: Graph) -> bool:
    return any(isinstance(node.layer, layers.Quantize | layers.Dequantize) for node in graph.walk())


def tighten(graph: Graph) -> Graph:
    """Leaves nothing between a Dequantize or a Quantize and the layer that computes, and no pair that cancels."""
    return rewrite(graph, _tighten)


def _tighten(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
    if isinstance(node.layer, layers.Quantize) and node.layer.quantization.axis is None:
        return _quantize_early(b, node.layer, inputs[0])
    if isinstance(node.layer, _SELECTING) and (before := b.producer(inputs[0])) and _decodes_bytes(before):
        return b.apply(before.layer, b.apply(node.layer, *before.inputs))
    return None


def _decodes_bytes(node: Node) -> bool:
    """Whether it is a Dequantize of bytes that keeps their order, with one scale for all."""
    if not isinstance(node.layer, layers.Dequantize) or node.inputs[0].dtype.itemsize > 1:
        return False
    return node.layer.quantization.axis is None and node.layer.quantization.scales[0] > 0


def _quantize_early(b: Builder, layer: layers.Quantize, x: Tensor) -> Tensor:
    """Quantizes before any rearranging, in place of any implied clipping, and not at all after its own inverse."""
    moves = []
    while before := b.producer(x):
        if isinstance(before.layer, _REARRANGING):
            moves.append(before.layer)
        elif not _is_implied(before, layer):
            break
        x = before.inputs[0]
    y = before.inputs[0] if before and _is_inverse(before, layer) else b.apply(layer, x)
    for move in reversed(moves):
        y = b.apply(move, y)
    return y


def _is_inverse(node: Node, quantize: layers.Quantize) -> bool:
    return node.layer == layers.Dequantize(quantize.quantization) and node.inputs[0].dtype == quantize.dtype


def _is_implied(node: Node, quantize: layers.Quantize) -> bool:
    """Whether the node only clips to bounds at which `quantize` saturates anyway."""
    if node.layer == layers.Elementwise("relu"):
        bounds = [np.zeros(1), np.full(1, np.inf)]
    elif node.layer == layers.Elementwise("clip") and node.inputs[0].shape == node.outputs[0].shape:
        bounds = [bound.value for bound in node.inputs[1:] if bound.value is not None]
    else:
        return False
    limits = np.iinfo(quantize.dtype)
    steps = [quantize.evaluate(bound.astype(np.float32)) for bound in bounds]
    return len(steps) == 2 and bool(np.all(steps[0] == limits.min) and np.all(steps[1] == limits.max))


def spell_out_lone_dequantizes(graph: Graph) -> Graph:
    """Integer weights beside float activations, and the reverse, cannot fuse, and DequantizeLinear would do harm.

    ONNX Runtime would expand such weights anew in every run, or round a product's float operand to integers too.
    """
    nodes = list(graph.walk())
    decoded = {node.outputs[0]: node.inputs[0] for node in nodes if isinstance(node.layer, layers.Dequantize)}
    activations = {real for real, stored in decoded.items() if stored.value is None}
    lone: set[Tensor] = set()
    for node in nodes:
        is_mixed_product = node.layer.sums_products and any(x not in decoded for x in node.inputs[:2])
        if is_mixed_product or activations.isdisjoint(node.inputs):
            lone.update(node.inputs)

    def spell_out(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        if isinstance(node.layer, layers.Dequantize) and node.outputs[0] in lone:
            return b.apply(DequantizeByArithmetic(node.layer.quantization), *inputs)
        return None

    return rewrite(graph, spell_out)
