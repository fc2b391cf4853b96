"""Makes a ReLU an option of the operator before it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from converter.ir import Builder, Graph, Node, Tensor, layers, rewrite

from .builtin import Builtin

CLAMPS = {"RELU": (0, np.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}
"""The activations that operators can fuse."""


def hoist_activations(graph: Graph) -> Graph:
    """
    Given:  relu(Reshape(x)), as a convolution over one axis leaves it
    Result: Reshape(relu(x))
    """
    uses = _count_uses(graph)

    def hoist(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        if node.layer not in (layers.Elementwise("relu"), layers.Elementwise("clip")):
            return None
        x, *limits = inputs
        if uses[node.inputs[0]] > 1 or any(limit.rank for limit in limits):
            return None
        before = b.producer(x)
        if not (before and isinstance(before.layer, layers.Reshape) and before.inputs[0].rank <= 4):
            return None
        return b.apply(before.layer, b.apply(node.layer, *before.inputs, *limits))

    return rewrite(graph, hoist)


def fuse_activations(graph: Graph) -> Graph:
    """
    Given:  RELU6(CONV_2D(x)) in floats, where nothing else reads the convolution
    Result: CONV_2D(x) with the fused activation RELU6
    """
    uses = _count_uses(graph)
    candidates = {
        node.outputs[0]
        for each in _all_graphs(graph)
        for node in each.nodes
        if isinstance(node.layer, Builtin) and node.layer.code in CLAMPS and node.inputs[0] in each.producers
    }

    def fuse(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        if candidates.isdisjoint(node.outputs) or uses[node.inputs[0]] > 1 or inputs[0].dtype != np.float32:
            return None
        before = b.producer(inputs[0])
        if not (before and isinstance(before.layer, Builtin) and isinstance(node.layer, Builtin)):
            return None
        if dict(before.layer.options).get("fused_activation_function") != "NONE":
            return None
        with b.source(*before.origins, *node.origins):
            return b.apply(before.layer.with_options(fused_activation_function=node.layer.code), *before.inputs)

    return rewrite(graph, fuse)


def _all_graphs(graph: Graph) -> list[Graph]:
    return [graph, *(subgraph for node in graph.walk() for subgraph in node.subgraphs)]


def _count_uses(graph: Graph) -> Counter[Tensor]:
    uses = Counter(x for node in graph.walk() for x in node.inputs)
    uses.update(y for each in _all_graphs(graph) for y in each.results)
    return uses
