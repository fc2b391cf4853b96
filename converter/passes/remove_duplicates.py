"""Computes once what the graph computes several times."""

from collections.abc import Hashable, Iterable, Sequence

from converter.ir import Builder, Graph, Node, Tensor, rewrite
from converter.passes.rules import all_graphs

_MAX_COMPARED_ELEMENTS = 64  # larger constants are equal only to themselves, so that no weights are read


def remove_duplicates(graph: Graph) -> Graph:
    """
    Given:  a = f(x), b = f(x), g(a, b)
    Result: a = f(x), g(a, a)
    """
    # Keyed by outputs, since `rewrite` may hand a node over as a copy with renamed sizes.
    groups = {node.outputs: group for each in all_graphs(graph) for group in _twins(each) for node in group}
    made: dict[Node, tuple[Tensor, ...]] = {}

    def reuse(b: Builder, node: Node, inputs: Sequence[Tensor]) -> tuple[Tensor, ...] | None:
        if (group := groups.get(node.outputs)) is None:
            return None
        if node.outputs == group[0].outputs:
            with b.source(*(origin for twin in group for origin in twin.origins)):
                made[group[0]] = b.apply_all(node.layer, *inputs)
        return made[group[0]]

    return rewrite(graph, reuse) if groups else graph


def _twins(graph: Graph) -> Iterable[list[Node]]:
    """The groups of nodes that compute the same."""
    groups: dict[Hashable, list[Node]] = {}
    originals: dict[Tensor, Tensor] = {}
    for node in graph.nodes:
        if node.subgraphs or node.layer.defines:
            continue
        inputs = tuple(_identity(originals.get(tensor, tensor)) for tensor in node.inputs)
        group = groups.setdefault((node.layer, inputs, tuple(y.quantization for y in node.outputs)), [])
        group.append(node)
        originals.update(zip(node.outputs, group[0].outputs))
    return (group for group in groups.values() if len(group) > 1)


def _identity(tensor: Tensor) -> Hashable:
    if tensor.value is None or tensor.value.size > _MAX_COMPARED_ELEMENTS:
        return tensor
    return tensor.type, tensor.value.tobytes()
