"""Chooses one of the two forms of each quantized operator."""

from collections.abc import Sequence
from typing import Literal

from converter.ir import Builder, Graph, Nested, Node, Tensor, rewrite
from converter.ir.layers import IntegerLstm, IntegerOperator, Quantized


def inline_quantized(graph: Graph, form: Literal["exact", "real"]) -> Graph:
    """Only the exact form keeps every bit of the answers.

    Given:  an IntegerOperator, or Quantized(exact, real)
    Result: the layers of its integer arithmetic, or Quantize(float layers(Dequantize(inputs)))
    """

    def expand(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | tuple[Tensor, ...] | None:
        if isinstance(node.layer, IntegerLstm):  # It has no form in floats.
            return node.layer.decompose(b, *inputs)
        if not isinstance(node.layer, IntegerOperator):
            return None
        return node.layer.decompose(b, *inputs) if form == "exact" else node.layer.in_floats(b, *inputs)

    def choose(layer: Nested) -> Graph | None:
        if not isinstance(layer, Quantized):
            return None
        return layer.exact if form == "exact" else layer.real

    return rewrite(graph, expand, choose) if has_integer_operators(graph) else graph


def has_integer_operators(graph: Graph) -> bool:
    return any(isinstance(node.layer, IntegerOperator | IntegerLstm | Quantized) for node in graph.walk())
