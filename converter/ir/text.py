"""The readable text form of a graph."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import fields

import numpy as np

from converter.ir.graph import Graph, Node, Tensor
from converter.ir.layer import Layer
from converter.ir.types import Quantization


class Labels:
    """Gives each tensor a label of its own: the source's name or else its layer's, with a number where that repeats."""

    def __init__(self, graph: Graph) -> None:
        self._labels: dict[Tensor, str] = {}
        self._taken: set[str] = set()
        self._repeats: Counter[str] = Counter()
        for tensor in graph.inputs:
            self._assign(tensor, tensor.name)
        for name, tensor in graph.outputs.items():
            self._assign(tensor, name)
        for node in graph.walk():
            for tensor in node.outputs:
                self._assign(tensor, tensor.name or node.name)

    def __getitem__(self, tensor: Tensor) -> str:
        self._assign(tensor, tensor.name)
        return self._labels[tensor]

    def _assign(self, tensor: Tensor, name: str) -> None:
        if tensor not in self._labels:
            label = name = name or "value"
            while label in self._taken:
                self._repeats[name] += 1
                label = f"{name}~{self._repeats[name]}"
            self._taken.add(label)
            self._labels[tensor] = label


def format_graph(graph: Graph) -> str:
    return "\n".join(_lines(graph, Labels(graph)))


def format_layer(layer: Layer) -> str:
    """The layer's type, with the fields that are not at their defaults."""
    values = {field.name: value for field in fields(layer) if (value := getattr(layer, field.name)) != field.default}
    shown = [f"{name}={_format_field(value)}" for name, value in values.items() if not isinstance(value, Graph)]
    return f"{type(layer).__name__}({', '.join(shown)})"


def _format_field(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_format_field, value[:8]))}{', ...' * (len(value) > 8)}]"
    if isinstance(value, Quantization):
        return f"({_format_field(value.scales)}, {_format_field(value.zero_points)})"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _lines(graph: Graph, labels: Labels) -> Iterator[str]:
    for tensor in graph.inputs:
        yield f"input {_reference(tensor, labels)}: {tensor.type}"
    for state in graph.states:
        yield f"state {_reference(state.read, labels)}: {state.read.type}"
    yield from (f"guard {guard}" for guard in graph.guards_after[None])
    for node in graph.nodes:
        yield _format_node(node, labels)
        for subgraph in node.subgraphs:
            yield from ("{", *(f"    {line}" for line in _lines(subgraph, labels)), "}")
        yield from (f"guard {guard}" for guard in graph.guards_after[node])
    for state in graph.states:
        yield f"next {_reference(state.read, labels)} = {_reference(state.written, labels)}"
    for name, tensor in graph.outputs.items():
        yield f"output {name!r} = {_reference(tensor, labels)}"


def _format_node(node: Node, labels: Labels) -> str:
    outputs = ", ".join(f"{_reference(tensor, labels)}: {tensor.type}" for tensor in node.outputs) or "()"
    call = " ".join([format_layer(node.layer), *(_reference(tensor, labels) for tensor in node.inputs)])
    return f"{outputs} = {call}" + (f"  # {', '.join(map(str, node.origins))}" if node.origins else "")


def _reference(tensor: Tensor, labels: Labels) -> str:
    if tensor.value is not None:
        return np.array2string(tensor.value) if tensor.rank == 0 else f"<{tensor.type}>"
    label = labels[tensor]
    return f"%{label}" if label.isprintable() and " " not in label else f"%{label!r}"
