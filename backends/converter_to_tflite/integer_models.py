"""Passes that only models with integer operators need."""

from collections.abc import Sequence
from dataclasses import replace

from converter.ir import Builder, Graph, Nested, Node, Tensor, layers, rewrite


def inline_subgraph_forms(graph: Graph) -> Graph:
    """A `Quantized` layer that gives integers takes its exact form.

    One that gives floats rounds nothing, so its real form has the same answer, and keeps the weights in 8 bits.
    """

    def choose(layer: Nested) -> Graph | None:
        if not isinstance(layer, layers.Quantized):
            return None
        return layer.real if all(y.dtype.kind == "f" for y in layer.real.results) else layer.exact

    return rewrite(graph, inline=choose) if _has(graph, layers.Quantized) else graph


def quantize_by_one_operator(graph: Graph) -> Graph:
    """Where floats enter integer operators, exact halves round as QUANTIZE rounds them, so that NPUs see the edge."""

    def round_away(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        if not isinstance(node.layer, layers.Quantize):
            return None
        return b.apply(replace(node.layer, rounding="round_away"), *inputs)

    return rewrite(graph, round_away) if _has(graph, layers.Quantize) and _has(graph, layers.IntegerOperator) else graph


def _has(graph: Graph, kind: type) -> bool:
    return any(isinstance(node.layer, kind) for node in graph.walk())
