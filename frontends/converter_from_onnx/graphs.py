"""ONNX's nodes and graphs as records that can be lowered."""

from __future__ import annotations

import graphlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike
from onnx import GraphProto, NodeProto, SparseTensorProto, TensorProto, ValueInfoProto, helper

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Array, Builder, Tensor
from converter.lowering import OperatorTable, TrackedOptions, needed_operators
from converter_from_onnx.branches import MalformedError
from converter_from_onnx.decisions import Decisions
from converter_from_onnx.tensors import read_array

T = TypeVar("T")

OPERATORS: OperatorTable[Operator] = OperatorTable()
_WITHOUT_EFFECT = ("consumed_inputs", "output_sequence", "broadcast")  # attributes of the first opsets


@dataclass(frozen=True)
class Context:
    """What the nodes of one model, or of one function's body, have in common."""

    path: Path
    opset: int
    table: OperatorTable[Operator]
    decisions: Decisions
    caller: str = ""
    """In a function's body, the name of the node that calls it."""


def qualified_name(domain: str, name: str, overload: str) -> str:
    domain, name, overload = map(as_text, (domain, name, overload))
    return ("" if domain in ("", "ai.onnx") else f"{domain}.") + name + (f":{overload}" if overload else "")


class Operator:
    """A node. Its inputs end with the names in `captured`, which its subgraphs read from around it."""

    def __init__(self, node: NodeProto, context: Context) -> None:
        _repair_names(node)
        self.node, self.context, self.opset = node, context, context.opset
        self.type = qualified_name(node.domain, node.op_type, node.overload)
        self.name = "/".join(filter(None, [context.caller, node.name or next(filter(None, node.output), "")]))
        self.attributes = {attribute.name: attribute for attribute in node.attribute}
        self.blocks = {name: Block(item.g, context) for name, item in self.attributes.items() if item.HasField("g")}
        self.captured = list(dict.fromkeys(name for block in self.blocks.values() for name in block.captured))
        self.inputs = [name or None for name in (*node.input, *self.captured)]
        while node.domain and self.inputs and self.inputs[-1] is None:  # other domains keep adding optional inputs
            self.inputs.pop()
        self.outputs = [name or None for name in node.output]
        self._options = TrackedOptions(self.attributes, lambda name, _: name in (*self.blocks, *_WITHOUT_EFFECT))

    def required(self, name: str) -> Any:
        """An attribute's value, with strings for bytes and arrays for tensors."""
        attribute = self._options.required(name)
        if attribute.ref_attr_name or not attribute.type:
            raise MalformedError(f"attribute {name!r} has no value", hint="export the model again")
        return self._plain(helper.get_attribute_value(attribute))

    def option(self, name: str, default: T) -> T:
        if name not in self.attributes:
            return default
        value = self.required(name)
        if default is not None and (_kind(value) != _kind(default) or (type(value), type(default)) == (float, int)):
            raise MalformedError(f"attribute {name!r} must be {_kind(default)}", hint="export the model again")
        return cast(T, value)

    def number(self, name: str) -> float | None:
        return self.option(name, 0.0) if name in self.attributes else None

    def count(self, name: str) -> int:
        """A positive integer that must be given."""
        if not isinstance(value := self.required(name), int) or value <= 0:
            raise MalformedError(f"attribute {name!r} must be a positive integer", hint="export the model again")
        return value

    def numbers(self, name: str, dtype: DTypeLike) -> Array:
        """A list or a tensor as a vector, which is empty if the attribute is left out."""
        values = np.ravel(self.required(name) if name in self.attributes else [])
        if values.dtype.kind not in "biuf":
            raise MalformedError(f"attribute {name!r} must hold numbers", hint="export the model again")
        return values.astype(dtype)

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self.option(name, default))

    def choice(self, name: str, default: str, meanings: Mapping[str, T]) -> T:
        """The meaning of an attribute that names one of several."""
        if (value := self.option(name, default)) not in meanings:
            raise UnsupportedError(f"{name} {value!r} is not supported, only {', '.join(meanings)}")
        return meanings[value]

    def input_or_option(self, b: Builder, given: Tensor | None, name: str) -> Tensor | None:
        """Integers that are an attribute in old opsets, and the input `given` in new ones."""
        return b.tensor(self.required(name), "int64") if name in self.attributes else given

    def ignore(self, *names: str) -> None:
        """For attributes that cannot change the answer."""
        self._options.ignore(*names)

    def unread_options(self) -> Iterable[str]:
        return self._options.unread()

    def _plain(self, value: Any) -> Any:
        if isinstance(value, TensorProto | SparseTensorProto):
            return read_array(value, self.context.path)
        if isinstance(value, list):
            return list(map(self._plain, value))
        return value.decode(errors="replace") if isinstance(value, bytes) else value


class Block:
    """A graph, a subgraph or a function's body."""

    def __init__(self, graph: GraphProto, context: Context) -> None:
        self.context = context
        tensors: list[ValueInfoProto | TensorProto] = [*graph.input, *graph.output, *graph.value_info]
        tensors += graph.initializer
        for named in tensors:
            if isinstance(named.name, bytes):
                named.name = as_text(named.name)
        self.weights: dict[str, TensorProto | SparseTensorProto] = {item.name: item for item in graph.initializer}
        self.weights.update((item.values.name, item) for item in graph.sparse_initializer)
        self.parameters = {value.name: value for value in graph.input if value.name not in self.weights}
        operators = [Operator(node, context) for node in graph.node]
        self.all_operators = _in_running_order(operators, {*self.weights, *self.parameters})
        self.cut([value.name for value in graph.output])

    def cut(self, outputs: Sequence[str], given: Collection[str] = ()) -> None:
        """Keeps in `operators` those that `outputs` need, if the tensors `given` come from outside."""
        self.outputs, self.operators = outputs, needed_operators(self.all_operators, outputs, given=given)
        self.read: dict[str, None] = dict.fromkeys([*(x for op in self.operators for x in op.inputs if x), *outputs])
        local = {*self.weights, *self.parameters, *(name for op in self.operators for name in op.outputs)}
        self.captured: list[str] = [name for name in self.read if name not in local]

    def walk(self, into_branches: bool = True) -> Iterator[Operator]:
        """Every operator that is needed, those of subgraphs included."""
        for op in self.operators:
            yield op
            for block in op.blocks.values() if into_branches or op.type != "If" else ():
                yield from block.walk(into_branches)


def as_text(name: str | bytes) -> str:
    """Protobuf gives bytes for a name that is not UTF-8, which old exporters wrote and runtimes accept."""
    return name if isinstance(name, str) else name.decode(errors="backslashreplace")


def _repair_names(node: NodeProto) -> None:
    kinds = [node.op_type, node.domain, node.overload, *(attribute.name for attribute in node.attribute)]
    if any(isinstance(kind, bytes) for kind in kinds):
        raise MalformedError(f"the type or an attribute of node {node.name!r} is garbled", hint="get the model again")
    if any(isinstance(name, bytes) for name in (node.name, *node.input, *node.output)):
        node.name = as_text(node.name)
        node.input[:], node.output[:] = list(map(as_text, node.input)), list(map(as_text, node.output))


def _kind(value: object) -> str:
    if isinstance(value, str):
        return "a string"
    if isinstance(value, int | float):
        return "a number"
    return "a list" if isinstance(value, list | tuple | range) else "a tensor"


def _in_running_order(operators: Sequence[Operator], given: set[str]) -> Sequence[Operator]:
    """ONNX asks for sorted nodes, but runtimes accept any order, and so files that were edited may have any."""
    writers: dict[str | None, int] = {}
    for index, op in enumerate(operators):
        for name in filter(None, op.outputs):
            if name in writers or name in given:
                raise InvalidModelError(f"tensor {name!r} is written twice", hint="export the model again")
            writers[name] = index
    needs = {index: [writers[name] for name in op.inputs if name in writers] for index, op in enumerate(operators)}
    if all(earlier < index for index in needs for earlier in needs[index]):
        return operators
    try:
        return [operators[index] for index in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError as error:
        name = operators[error.args[1][0]].name
        raise InvalidModelError(f"node {name!r} lies on a cycle", hint="export the model again") from None
