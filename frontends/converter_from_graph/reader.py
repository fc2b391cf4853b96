"""From a saved graph to a checked one. Nothing in the file is trusted: the builder writes the graph anew."""

import json
from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np

from converter.errors import ConverterError, InvalidModelError, UnsupportedError, explained, unknown_name
from converter.formats.safetensors import read_safetensors
from converter.ir import (
    Array,
    Checks,
    Graph,
    Guard,
    Node,
    Origin,
    Quantization,
    State,
    Symbol,
    Tensor,
    TensorType,
    rewrite,
    validate,
)
from converter.plugins import note_source
from converter_from_graph.values import ValueReader, check_keys, expect

VERSIONS = (1, 2)
_GRAPH_KEYS = ("inputs", "nodes", "guards")
_TYPE_KEYS = ("dtype", "shape", "quantization")

T = TypeVar("T")
Scope: TypeAlias = MutableMapping[str, Tensor]


def read(file: Path, weights: Path, input_shapes: Mapping[str, Sequence[int | str]]) -> Graph:
    note_source(file)
    try:
        document = json.loads(file.read_bytes())
    except ValueError as error:
        raise InvalidModelError(
            f"{file.name} is not sound JSON ({error})", hint="correct it, or save it again"
        ) from error
    expect(isinstance(document, dict) and document.get("format") == "converter-graph", "a saved graph", document)
    if document.get("version") not in VERSIONS:
        raise UnsupportedError(
            f"the graph has version {document.get('version')}, which is unknown", hint="upgrade the converter"
        )
    graph = _Reader(weights, document.get("fingerprint")).document(document, input_shapes)
    validate(graph)
    return rewrite(graph)


class _Reader:
    def __init__(self, weights: Path, fingerprint: str | None) -> None:
        self.weights, self.fingerprint, self.values = weights, fingerprint, ValueReader(self.subgraph)
        self.constants: Scope = {}

    @cached_property
    def stored(self) -> dict[str, Array]:
        arrays, metadata = read_safetensors(self.weights)
        if self.fingerprint and metadata.get("fingerprint", self.fingerprint) != self.fingerprint:
            raise InvalidModelError(
                f"{self.weights.name} was saved with another graph",
                hint='use this graph\'s own weights, or remove its "fingerprint" if you mean to exchange them',
            )
        return arrays

    def document(self, data: Any, input_shapes: Mapping[str, Sequence[int | str]]) -> Graph:
        check_keys(
            data,
            ["format", "version", "outputs"],
            [*_GRAPH_KEYS, "constants", "states", "aliases", "metadata", "fingerprint"],
        )
        aliases, metadata = (self.texts(data.get(key, {})) for key in ("aliases", "metadata"))
        for entry in data.get("constants", []):
            self.constant(entry)
        declared = {tensor.name: tensor for tensor in (self.declare({}, entry) for entry in data.get("inputs", []))}
        for name, shape in input_shapes.items():
            self.choose_sizes(_look_up(declared, aliases.get(name, name), "input"), shape)
        scope, states = ChainMap({}, self.constants), data.get("states", [])
        for state in states:
            check_keys(state, ["read", "initial", "written"])
            self.declare(scope, state["read"])
        graph = self.graph(data, scope)
        sizes = [dim for tensor in graph.inputs for dim in tensor.shape]
        expect(all(isinstance(dim, int | Symbol) for dim in sizes), "numbers and symbols in the inputs' shapes", sizes)
        symbols = tuple(dict.fromkeys(dim for dim in sizes if isinstance(dim, Symbol)))
        states = tuple(self.state(state, scope) for state in states)
        return replace(graph, symbols=symbols, states=states, aliases=aliases, metadata=metadata)

    def subgraph(self, data: Any) -> Graph:
        check_keys(data, [], [*_GRAPH_KEYS, "outputs", "symbols"])
        symbols = self.values.read(tuple[Symbol, ...], data.get("symbols", []))
        return replace(self.graph(data, ChainMap({}, self.constants)), symbols=symbols)

    def graph(self, data: Any, scope: Scope) -> Graph:
        check, nodes = Checks(), []
        inputs = tuple(self.declare(scope, entry) for entry in data.get("inputs", []))
        for guard in self.values.read(tuple[Guard, ...], data.get("guards", [])):
            check.guard(guard)
        for number, entry in enumerate(data.get("nodes", [])):
            with explained(f"node {number}"):
                nodes.append(self.node(entry, scope, check))
        outputs = {name: _look_up(scope, id) for name, id in self.texts(data.get("outputs", {})).items()}
        return Graph(inputs, outputs, tuple(nodes), guards=tuple(check.guards))

    def node(self, data: Any, scope: Scope, check: Checks) -> Node:
        check_keys(data, ["layer"], ["fields", "inputs", "outputs", "origins"])
        layer = self.values.layer(data)
        inputs = tuple(_look_up(scope, id) for id in self.values.read(tuple[str, ...], data.get("inputs", [])))
        inferred = layer.infer(check, *(tensor.type for tensor in inputs))
        types, entries = inferred if isinstance(inferred, tuple) else (inferred,), data.get("outputs", [])
        expect(isinstance(entries, list) and len(entries) == len(types), f"{len(types)} output(s)", entries)
        outputs = tuple(self.declare(scope, entry, type) for entry, type in zip(entries, types))
        return Node(layer, inputs, outputs, self.values.read(tuple[Origin, ...], data.get("origins", [])))

    def declare(self, scope: Scope, data: Any, known: TensorType | None = None) -> Tensor:
        """A tensor whose type is `known` need not state it, and may be a bare id."""
        data = {"id": data} if isinstance(data, str) else data
        check_keys(data, ["id"], ["name", *_TYPE_KEYS])
        id, name = self.values.read(tuple[str, str], [data["id"], data.get("name", data["id"])])
        with explained(f"tensor {id!r}"):
            if id in scope:
                raise InvalidModelError("two tensors have this id")
            type = known
            if type is None or "dtype" in data or "shape" in data:
                type = self.values.read(TensorType, {key: data[key] for key in _TYPE_KEYS if key in data})
                expect(known in (None, type) or bool(self.values.sizes), str(known), str(type))
            type = known or type
            quantization = self.values.read(Quantization | None, data.get("quantization")) or type.quantization
        scope[id] = Tensor(TensorType(type.dtype, type.shape, quantization), name)
        return scope[id]

    def constant(self, data: Any) -> None:
        check_keys(data, ["id"], ["name", "value", *_TYPE_KEYS])
        declaration = {key: item for key, item in data.items() if key != "value"}
        if "value" not in data:
            array = _look_up(self.stored, data["id"], f"array in {self.weights.name} called")
            self.declare(self.constants, declaration, TensorType(array.dtype, array.shape)).value = array
            return
        tensor = self.declare(self.constants, declaration)
        kind = {"b": bool, "i": int, "u": int}.get(tensor.dtype.kind, float)
        with explained(f"constant {data['id']!r}"):
            expect(
                isinstance(data["value"], list) and len(data["value"]) == tensor.size,
                f"{tensor.size} values",
                data["value"],
            )
            items = [self.values.read(kind, item) for item in data["value"]]
            tensor.value = np.array(items, tensor.dtype).reshape([int(size) for size in tensor.shape])

    def state(self, data: Any, scope: Scope) -> State:
        read, initial = scope[data["read"]["id"]], _look_up(self.constants, data["initial"], "constant")
        expect(initial.type == read.type, f"{read.type} as the first value of {read.name!r}", str(initial.type))
        return State(read.name, np.asarray(initial.value), read, _look_up(scope, data["written"]))

    def texts(self, data: Any) -> dict[str, str]:
        expect(isinstance(data, dict), "an object", data)
        return {key: self.values.read(str, text) for key, text in data.items()}

    def choose_sizes(self, tensor: Tensor, shape: Sequence[int | str]) -> None:
        """Only symbols can change: the layers have the fixed sizes built in, such as in their pads."""
        chosen = tuple(Symbol(size) if isinstance(size, str) else int(size) for size in shape)
        pairs = zip(tensor.shape, chosen)
        allowed = [
            self.values.sizes.setdefault(old.name, new) if isinstance(old, Symbol) else old for old, new in pairs
        ]
        if len(shape) != tensor.rank or tuple(allowed) != chosen:
            raise ConverterError(
                f"input {tensor.name!r} was saved as {tensor.type} and cannot become {list(shape)}",
                hint="save the source model again with this --input-shape",
            )


def _look_up(known: Mapping[str, T], name: str, kind: str = "tensor") -> T:
    if name not in known:
        raise InvalidModelError(unknown_name(kind, name, known))
    return known[name]
