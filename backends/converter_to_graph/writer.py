"""From a graph to plain data. Layers are written by their dataclass fields, so none has code of its own here."""

import json
import math
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from converter.errors import ConverterError, UnsupportedError
from converter.formats.safetensors import fingerprint_of, write_safetensors
from converter.ir import Array, Expr, Graph, Labels, Layer, Node, State, Symbol, Tensor, dims, layers, rewrite
from converter.passes import legalize

VERSION = 2
_MAX_INLINE_ELEMENTS = 8
_LINE_LENGTH = 500


def save(graph: Graph, file: Path) -> None:
    if (weights := file.with_suffix(".safetensors")) == file:
        raise ConverterError(
            "the graph is JSON, and its weights go beside it", hint="choose an output that ends in .json"
        )
    graph = rewrite(legalize(graph, lambda layer, _: layers.is_built_in(layer)))
    writer = _Writer(graph)
    document = writer.document(graph)
    if writer.stored:
        document["fingerprint"] = fingerprint_of(writer.stored)
        write_safetensors(weights, writer.stored, {"fingerprint": document["fingerprint"]})
    file.write_text(_format(document) + "\n", "utf-8")


class _Writer:
    def __init__(self, graph: Graph) -> None:
        self.ids = Labels(graph)
        self.stored: dict[str, Array] = {}

    def document(self, graph: Graph) -> dict[str, Any]:
        initial = [Tensor(state.read.type, f"{state.name}.initial", state.initial) for state in graph.states]
        body = self.graph(graph) | {
            "symbols": None,  # the inputs tell them
            "states": list(map(self.state, graph.states, initial)),
            "constants": list(map(self.constant, [*graph.constants(), *initial])),
            "aliases": dict(graph.aliases),
            "metadata": dict(graph.metadata),
        }
        return _without_empty({"format": "converter-graph", "version": VERSION} | body)

    def graph(self, graph: Graph) -> dict[str, Any]:
        return {
            "inputs": list(map(self.tensor, graph.inputs)),
            "outputs": {name: self.ids[tensor] for name, tensor in graph.outputs.items()},
            "symbols": self.value(graph.symbols),
            "guards": self.value(graph.guards),
            "nodes": list(map(self.node, graph.nodes)),
        }

    def node(self, node: Node) -> dict[str, Any]:
        inputs, outputs = [self.ids[tensor] for tensor in node.inputs], list(map(self.tensor, node.outputs))
        wiring = {"inputs": inputs, "outputs": outputs, "origins": self.value(node.origins)}
        return _without_empty(self.value(node.layer) | wiring)

    def state(self, state: State, initial: Tensor) -> dict[str, Any]:
        return {"read": self.tensor(state.read), "initial": self.ids[initial], "written": self.ids[state.written]}

    def tensor(self, tensor: Tensor) -> dict[str, Any]:
        name = {} if tensor.name == self.ids[tensor] else {"name": tensor.name}
        return {"id": self.ids[tensor], **name, **self.value(tensor.type)}

    def constant(self, tensor: Tensor) -> dict[str, Any]:
        assert tensor.value is not None
        if tensor.value.size <= _MAX_INLINE_ELEMENTS and tensor.dtype.kind != "c":
            return self.tensor(tensor) | {"value": self.value(tensor.value.ravel().tolist())}
        self.stored[self.ids[tensor]] = tensor.value
        return self.tensor(tensor)

    def value(self, value: object) -> Any:
        match value:
            case np.generic():
                return self.value(value.item())
            case float() if not math.isfinite(value):
                return str(value)
            case None | int() | float() | str():
                return value
            case tuple() | list():
                return list(map(self.value, value))
            case np.dtype():
                return value.name
            case Expr():
                return _dimension(value)
            case Graph():
                return _without_empty(self.graph(value))
            case Layer():
                return {"layer": type(value).__name__, "fields": self.fields(value)}
        return self.fields(value)

    def fields(self, value: object) -> dict[str, Any]:
        if not is_dataclass(value):
            raise UnsupportedError(f"a layer holds a {type(value).__name__}, which cannot be saved")
        held = {field.name: getattr(value, field.name) for field in fields(value)}
        return {name: self.value(item) for name, item in held.items() if item is not None}


def _dimension(dim: dims.Dim) -> Any:
    if isinstance(dim, Symbol):
        return ["signed", dim.name] if dim.signed else dim.name
    if isinstance(dim, dims.Call):
        return [dim.function, _dimension(dim.left), _dimension(dim.right)]
    if isinstance(dim, dims.Sum):
        return _joined("+", [_term(factor, atoms) for atoms, factor in dim.terms.items()])
    return int(dim)


def _term(factor: int, atoms: Iterable[dims.Dim]) -> Any:
    operands = list(map(_dimension, atoms))
    return _joined("*", operands if operands and factor == 1 else [factor, *operands])


def _joined(function: str, operands: list[Any]) -> Any:
    return [function, *operands] if len(operands) > 1 else operands[0]


def _without_empty(entries: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if value}


def _format(value: Any, indent: str = "") -> str:
    """JSON in which a node usually has one line."""
    text, inner = json.dumps(value), indent + "  "
    if isinstance(value, dict) and (len(text) > _LINE_LENGTH or not indent):
        lines = [f"{inner}{json.dumps(key)}: {_format(item, inner)}" for key, item in value.items()]
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        lines = [inner + _format(item, inner) for item in value]
    else:
        return text
    return f"{text[0]}\n" + ",\n".join(lines) + f"\n{indent}{text[-1]}"
