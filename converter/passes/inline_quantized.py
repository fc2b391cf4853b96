"""Chooses one of the two forms of each quantized operator."""

from typing import Literal

from converter.ir import Graph, Nested, rewrite
from converter.ir.layers import Quantized


def inline_quantized(graph: Graph, form: Literal["exact", "real"]) -> Graph:
    """Only the exact form keeps every bit of the answers.

    Given:  Quantized(exact, real)
    Result: the layers of `exact`, or those of `real`
    """

    def choose(layer: Nested) -> Graph | None:
        if not isinstance(layer, Quantized):
            return None
        return layer.exact if form == "exact" else layer.real

    return rewrite(graph, inline=choose) if any(isinstance(node.layer, Quantized) for node in graph.walk()) else graph
