"""ONNX's nodes and graphs as records that can be lowered."""

from __future__ import annotations

import graphlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from onnx import AttributeProto, GraphProto, NodeProto, SparseTensorProto, TensorProto, defs, helper

from converter.errors import InvalidModelError, UnsupportedError, explained
from converter.ir import Builder, Tensor
from converter.lowering import OperatorTable, TrackedOptions, look_up, needed_operators
from converter_from_onnx.tensors import PLAIN_DTYPES, read_array

T = TypeVar("T")

OPERATORS: OperatorTable[Operator] = OperatorTable()
_WIDENING = ("Cast", "DequantizeLinear", "QuantizeLinear")


@dataclass(frozen=True)
class Context:
    """What the nodes of one model, or of one function's body, have in common."""

    path: Path
    opset: int
    table: OperatorTable[Operator]
    caller: str = ""
    """In a function's body, the name of the node that calls it."""


def qualified_name(domain: str, name: str, overload: str) -> str:
    return ("" if domain in ("", "ai.onnx") else f"{domain}.") + name + (f":{overload}" if overload else "")


class Operator:
    """A node. Its inputs end with the names in `captured`, which its subgraphs read from around it."""

    def __init__(self, node: NodeProto, context: Context) -> None:
        self.node, self.context, self.opset = node, context, context.opset
        self.type = qualified_name(node.domain, node.op_type, node.overload)
        self.name = "/".join(filter(None, [context.caller, node.name or next(filter(None, node.output), "")]))
        self.attributes = {attribute.name: attribute for attribute in node.attribute}
        self.blocks = {name: Block(item.g, context) for name, item in self.attributes.items() if item.HasField("g")}
        self.captured = list(dict.fromkeys(name for block in self.blocks.values() for name in block.captured))
        self.inputs = [name or None for name in (*node.input, *self.captured)]
        self.outputs = [name or None for name in node.output]
        self._options = TrackedOptions(self.attributes, lambda name, _: name in self.blocks)

    def required(self, name: str) -> Any:
        """An attribute's value, with strings for bytes and arrays for tensors."""
        return self._plain(helper.get_attribute_value(self._options.required(name)))

    def option(self, name: str, default: T) -> T:
        return cast(T, self.required(name)) if name in self.attributes else default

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
        return value.decode() if isinstance(value, bytes) else value


class Block:
    """A graph, a subgraph or a function's body."""

    def __init__(self, graph: GraphProto, context: Context) -> None:
        self.context = context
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

    def walk(self) -> Iterator[Operator]:
        """Every operator that is needed, those of subgraphs included."""
        for op in self.operators:
            yield op
            for block in op.blocks.values():
                yield from block.walk()

    def lower(self, b: Builder, given: Mapping[str, Tensor]) -> list[Tensor]:
        """Adds the layers and returns the outputs. `given` holds the parameters and the captured tensors."""
        values, table = dict(given), self.context.table
        for name in self.read:
            if name in self.weights and name not in given:
                with explained(f"weight {name!r}"):
                    values[name] = b.constant(read_array(self.weights[name], self.context.path), name)
        for op in self.operators:
            if op.type in OPERATORS.lowerings and not table.is_custom(op.type):
                with explained(f"{op.type} {op.name!r}"):
                    _check_signature(op)
                    _check_types(op, values)
            table.lower(b, [op], values)
        return [look_up(values, name) for name in self.outputs]


def _check_signature(op: Operator) -> None:
    """Holds a standard operator to its definition in the model's opset."""
    if not defs.has(op.type, op.opset):
        raise InvalidModelError(f"opset {op.opset} has no such operator")
    schema = defs.get_schema(op.type, op.opset)
    if not schema.min_input <= len(op.node.input) <= schema.max_input or len(op.outputs) > schema.max_output:
        raise InvalidModelError(f"has the wrong number of inputs or outputs for opset {op.opset}")
    for name, formal in zip(op.node.input, schema.inputs):
        # Exporters leave out the operands of Resize that opset 11 wants empty.
        if not name and formal.option != formal.option.Optional and op.type != "Resize":
            raise InvalidModelError(f"input {formal.name} is missing")
    for name, attribute in op.attributes.items():
        kind, known = AttributeProto.AttributeType.Name(attribute.type), schema.attributes.get(name)
        if not known or kind != known.type.name:  # type: ignore[attr-defined]
            raise InvalidModelError(f"has no attribute {name!r} of type {kind} in opset {op.opset}")


def _check_types(op: Operator, values: Mapping[str, Tensor]) -> None:
    for name in op.node.input:
        if name in values and values[name].dtype not in PLAIN_DTYPES and op.type not in _WIDENING:
            raise UnsupportedError(f"{name!r} is {values[name].dtype}, which only {', '.join(_WIDENING)} can take")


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
