"""Decides which layers run in integers, and so which tensors are rounded."""

from dataclasses import dataclass

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Graph, Node, Tensor, layers
from converter.quantization.calibration.settings import Settings, name_of
from converter.quantization.qdq.support import clamp_of, encoded_inputs, has_integer_form, keeps_encoding, takes_clamp


@dataclass(frozen=True)
class Plan:
    graph: Graph
    settings: Settings
    integer: frozenset[Node]
    rounded: tuple[Tensor, ...]
    """The activations that have an encoding, in the order in which they are made."""
    stored: frozenset[Tensor]
    """Those of them that exist only as integers. Of the others, float layers read the unrounded values."""

    def has_weights(self, node: Node) -> bool:
        """Whether it is an integer product with constant weights."""
        return node in self.integer and node.layer.sums_products and has_constant_weights(node)


def make_plan(graph: Graph, settings: Settings) -> Plan:
    able = [node for node in graph.nodes if _can_be_integer(node, settings)]
    if settings.integer_only:
        _refuse_float_layers(graph, set(able), settings)
        integer = set(able)
    else:
        integer = _products_and_their_links(graph, able)
    results = set(graph.results)
    fused = {node.inputs[0] for node in integer if _is_fused_clamp(graph, node, integer, results)}
    made = {y for node in integer for y in node.outputs if y.dtype == np.float32}
    rounded = {x for node in integer for x in encoded_inputs(node) if x.value is None} - fused
    if settings.integer_only:
        rounded |= made - fused
    stored = rounded & made if settings.integer_only else (rounded & made) - results
    tensors = [*graph.inputs, *(state.read for state in graph.states), *graph.producers]
    return Plan(graph, settings, frozenset(integer), tuple(x for x in tensors if x in rounded), frozenset(stored))


def has_constant_weights(node: Node) -> bool:
    return not isinstance(node.layer, layers.MatMul) and all(x.value is not None for x in node.inputs[1:])


def _can_be_integer(node: Node, settings: Settings) -> bool:
    if settings.keeps_float(node) or not has_integer_form(node, settings.activations):
        return False
    if any(x.value is not None and not (x.size and np.isfinite(x.value).all()) for x in encoded_inputs(node)):
        return False
    return not node.layer.sums_products or isinstance(node.layer, layers.MatMul) or has_constant_weights(node)


def _products_and_their_links(graph: Graph, able: list[Node]) -> set[Node]:
    """The products, and the simple layers that lead from one to another, so that no floats lie between the two."""
    integer = {node for node in able if node.layer.sums_products}
    factors = {x for node in integer for x in node.inputs[:2]}
    wanted, links = set(factors), []
    for node in reversed(able):
        if _is_simple(node) and node.outputs[0] in wanted and node.outputs[0] not in graph.results:
            wanted.update(encoded_inputs(node))
            links.append(node)
    for node in reversed(links):
        if all(x in factors or graph.producers.get(x) in integer for x in encoded_inputs(node)):
            integer.add(node)
    # A link whose readers all stay in floats would round for nothing.
    for node in links:
        if integer.isdisjoint(graph.readers[node.outputs[0]]):
            integer.discard(node)
    return integer


def _is_simple(node: Node) -> bool:
    match node.layer:
        case layers.Elementwise("add") | layers.GlobalAveragePool() | layers.Reduce("mean"):
            return True
    return keeps_encoding(node.layer) or clamp_of(node) is not None


def _is_fused_clamp(graph: Graph, node: Node, integer: set[Node], results: set[Tensor]) -> bool:
    if clamp_of(node) is None:
        return False
    x = node.inputs[0]
    before = graph.producers.get(x)
    return before in integer and takes_clamp(before.layer) and len(graph.readers[x]) == 1 and x not in results


def _refuse_float_layers(graph: Graph, able: set[Node], settings: Settings) -> None:
    for node in graph.nodes:
        if node in able or settings.keeps_float(node) or _widens_bytes(node):
            continue
        if any(x.dtype.kind in "fc" for x in (*node.inputs, *node.outputs)):
            raise no_integer_form(node)


def _widens_bytes(node: Node) -> bool:
    return node.layer == layers.Cast(np.dtype(np.float32)) and node.inputs[0].dtype in (np.int8, np.uint8)


def no_integer_form(node: Node) -> UnsupportedError:
    return UnsupportedError(
        f"layer {name_of(node)!r} ({node.layer.title(*node.inputs)}) cannot run in integers",
        hint="name it with --keep-float, end the model before it with --output-name, or leave out --integer-only",
    )
