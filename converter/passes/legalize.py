"""Leaves only the layers that a backend handles."""

from collections.abc import Callable, Sequence

from converter.errors import UnsupportedError
from converter.ir import Builder, Graph, Layer, Nested, Node, Rule, Tensor, TensorType, format_layer, rewrite
from converter.ir.layers import Quantized

_MAX_ROUNDS = 16


def legalize(graph: Graph, handles: Callable[[Layer, Sequence[TensorType]], bool], lower: Rule | None = None) -> Graph:
    """Decomposes each layer for which `handles(layer, input types)` is false; a Quantized one gives its exact form.

    A backend's own decompositions go in `lower`, which is asked first.

    Given:  Scale(x, factor, bias), for a backend of elementwise functions
    Result: add(mul(x, factor), bias)
    """

    def is_legal(layer: Layer, inputs: Sequence[Tensor]) -> bool:
        return handles(layer, [tensor.type for tensor in inputs])

    def decompose(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | tuple[Tensor, ...] | None:
        if is_legal(node.layer, inputs):
            return None
        if lower and (results := lower(b, node, inputs)) is not None:
            return results
        if (results := node.layer.decompose(b, *inputs)) is None:
            types = ", ".join(str(tensor.type) for tensor in inputs)
            raise UnsupportedError(
                f"the target cannot compute {format_layer(node.layer)} on {types}", hint="try --to numpy"
            )
        return results

    def exact_form(layer: Nested) -> Graph | None:
        return layer.exact if isinstance(layer, Quantized) and not is_legal(layer, layer.exact.inputs) else None

    for _ in range(_MAX_ROUNDS):
        if all(is_legal(node.layer, node.inputs) for node in graph.walk()):
            return graph
        graph = rewrite(graph, decompose, exact_form)
    raise UnsupportedError("some layers decompose into each other, and the target computes none of them")
