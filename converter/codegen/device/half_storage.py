"""Stores the weights and the results of float32 products as float16. Kernels still compute in float32."""

from dataclasses import replace

import numpy as np

from converter.ir import Array, Graph, Node, Tensor, TensorType, layers

_POOLS = (layers.MaxPool, layers.AveragePool)


def with_half_storage(graph: Graph) -> Graph:
    """The result mixes the types of a layer's operands, as only the GPU's kernels allow, so no pass may follow.

    A tensor is narrowed only if all of its readers are products or pools. So whatever a model computes from the last
    of them, such as scores and the corners of boxes, keeps its digits.
    """
    narrowed: dict[Tensor, Tensor] = {}
    for node in filter(_takes_halves, graph.nodes):
        weights = [x for x in node.inputs[1:2] if x.value is not None and x.size != 1 and _fits(x.value)]
        for x in (*weights, *node.outputs):
            if x.dtype == np.float32 and x not in graph.results and all(map(_takes_halves, graph.readers[x])):
                value = None if x.value is None else x.value.astype(np.float16)
                narrowed.setdefault(x, Tensor(TensorType(np.float16, x.shape), x.name, value))

    def mapped(tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return tuple(narrowed.get(x, x) for x in tensors)

    return replace(
        graph, nodes=tuple(replace(x, inputs=mapped(x.inputs), outputs=mapped(x.outputs)) for x in graph.nodes)
    )


def _takes_halves(node: Node) -> bool:
    layer = node.layer.innermost
    return layer.sums_products or isinstance(layer, _POOLS)


def _fits(weights: Array) -> bool:
    """Whether the largest of them is a normal float16."""
    limits = np.finfo(np.float16)
    return bool(limits.tiny <= np.abs(weights).max(initial=0) <= limits.max)
