"""Arranges Quantize and Dequantize so that runtimes find Dequantize -> operator -> Quantize, and fuse the three."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from converter.ir import Builder, Graph, Node, Tensor, layers, rewrite

_REARRANGING = (layers.Reshape, layers.Transpose)


@dataclass(frozen=True)
class ExpandWeights(layers.Dequantize):
    """A Dequantize of weights for a layer that computes in floats. It is written as arithmetic, which runtimes do
    once as they load the file; a DequantizeLinear they would keep, and repeat in every run."""


def has_quantization(graph: Graph) -> bool:
    return any(isinstance(node.layer, layers.Quantize | layers.Dequantize) for node in graph.walk())


def tighten(graph: Graph) -> Graph:
    """Leaves nothing between a Dequantize or a Quantize and the layer that computes, and no pair that cancels."""
    return rewrite(graph, _tighten)


def _tighten(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
    if isinstance(node.layer, layers.Quantize) and node.layer.quantization.axis is None:
        return _quantize_early(b, node.layer, inputs[0])
    if isinstance(node.layer, _REARRANGING) and (before := b.producer(inputs[0])):
        is_late = isinstance(before.layer, layers.Dequantize) and before.layer.quantization.axis is None
        return b.apply(before.layer, b.apply(node.layer, *before.inputs)) if is_late else None
    return None


def _quantize_early(b: Builder, layer: layers.Quantize, x: Tensor) -> Tensor:
    moves = []
    while (before := b.producer(x)) and (isinstance(before.layer, _REARRANGING) or _is_implied(b, before, layer)):
        moves += [before.layer] if isinstance(before.layer, _REARRANGING) else []
        x = before.inputs[0]
    undoes = before and before.layer == layers.Dequantize(layer.quantization) and before.inputs[0].dtype == layer.dtype
    y = before.inputs[0] if before and undoes and layer.dtype.itemsize <= 2 else b.apply(layer, x)
    for move in reversed(moves):
        y = b.apply(move, y)
    return y


def _is_implied(b: Builder, node: Node, quantize: layers.Quantize) -> bool:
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


def expand_lone_weights(graph: Graph) -> Graph:
    """Marks the integer weights of layers whose activations are floats."""
    nodes = list(graph.walk())
    decoded = [node for node in nodes if isinstance(node.layer, layers.Dequantize)]
    activations = {node.outputs[0] for node in decoded if node.inputs[0].value is None}
    fusable = {x for node in nodes if not activations.isdisjoint(node.inputs) for x in node.inputs}

    def mark(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        if not isinstance(node.layer, layers.Dequantize) or inputs[0].value is None or node.outputs[0] in fusable:
            return None
        return b.apply(ExpandWeights(node.layer.quantization), *inputs)

    return rewrite(graph, mark)
