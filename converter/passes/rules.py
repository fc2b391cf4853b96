"""What the passes share: a rule looks back from one layer, and may replace its output."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from converter.ir import Builder, Graph, Node, Tensor, rewrite

_MAX_ORIGINS = 32  # a merged layer lists all that it came from, which would take quadratic time on an endless chain


@dataclass(frozen=True)
class Site:
    """A node of the old graph, with its inputs in the new one."""

    b: Builder
    node: Node
    inputs: Sequence[Tensor]
    _find_producer: Callable[[Tensor], Node | None]
    _uses: Counter[Tensor]

    def producer(self, tensor: Tensor) -> Node | None:
        node = self._find_producer(tensor)
        return node if node and len(node.origins) < _MAX_ORIGINS else None

    def private_producer(self, position: int) -> Node | None:
        """The producer of an input that nothing else uses: merging with that one computes nothing twice."""
        return self.producer(self.inputs[position]) if self._uses[self.node.inputs[position]] == 1 else None

    def merging(self, *nodes: Node) -> AbstractContextManager[None]:
        """Layers added in this block come from all that `nodes` came from, and are named after the first."""
        return self.b.source(*(origin for node in nodes for origin in node.origins))


def apply_rule(graph: Graph, rule: Callable[[Site], Tensor | None], *layer_types: type) -> Graph:
    """Applies `rule` to the layers of these types. Where a trial finds nothing to do, the graph is not written anew."""
    if not (candidates := [node for node in graph.walk() if isinstance(node.layer, layer_types)]):
        return graph
    graphs = all_graphs(graph)
    producers = {tensor: node for each in graphs for tensor, node in each.producers.items()}
    uses = Counter(tensor for node in graph.walk() for tensor in set(node.inputs))
    uses.update(tensor for each in graphs for tensor in each.results)
    trial = Builder()
    if not any(rule(Site(trial, node, node.inputs, producers.get, uses)) for node in candidates):
        return graph

    def replace(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        return rule(Site(b, node, inputs, b.producer, uses)) if isinstance(node.layer, layer_types) else None

    return rewrite(graph, replace)


def all_graphs(graph: Graph) -> list[Graph]:
    return [graph, *(subgraph for node in graph.walk() for subgraph in node.subgraphs)]
