"""Gives layers to the tuned kernels, by the rules in a processor's tables. All else stays with the generic ones."""

from collections import Counter
from collections.abc import Sequence

from converter.ir import Builder, Graph, Node, Rule, Tensor, rewrite
from converter_to_c.processor import KernelTable, Processor, Site


def composite_rule(processor: Processor) -> Rule:
    """For `legalize`, which asks it before it decomposes a layer."""
    return lambda b, node, inputs: _apply(processor.composite_kernels, Site(b), node, inputs)


def select_kernels(graph: Graph, processor: Processor, allows_winograd: bool) -> Graph:
    """The graph must have its channels last."""
    uses = Counter(tensor for node in graph.walk() for tensor in node.inputs)
    uses.update(graph.results)
    uses.update(tensor for node in graph.walk() for inner in node.subgraphs for tensor in inner.results)

    def select(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | tuple[Tensor, ...] | None:
        producer = b.producer(inputs[0]) if inputs and uses[node.inputs[0]] == 1 else None
        return _apply(processor.kernels, Site(b, producer, allows_winograd, processor.max_lanes), node, inputs)

    return rewrite(graph, select) if processor.kernels else graph


def _apply(table: KernelTable, site: Site, node: Node, inputs: Sequence[Tensor]) -> Tensor | tuple[Tensor, ...] | None:
    rule = table.get(type(node.layer))
    if rule is None or any(0 in tensor.shape for tensor in inputs):
        return None
    return rule(site, node.layer, *inputs)
