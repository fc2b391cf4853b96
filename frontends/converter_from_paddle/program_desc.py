"""Reads ProgramDesc, the protobuf in the `.pdmodel` and `__model__` files of Paddle 1 and 2."""

from pathlib import Path
from typing import Any

from converter.errors import InvalidModelError, UnsupportedError, explained
from converter.lowering import check_count
from converter_from_paddle.branches import join_branches
from converter_from_paddle.ops import SIGNATURES
from converter_from_paddle.program import (
    MAX_NESTING,
    Operator,
    Program,
    array_variables,
    declared_shape,
)
from converter_from_paddle.schema import element_type, parse
from converter_from_paddle.table import UNUSED

_ADVICE = "download or export it again"
_DENSE_TENSOR, _TENSOR_ARRAY = 7, 13
_FIRST_WITH_SCALARS = 2_005_000
# Operators whose names PIR has given to others.
_RENAMED = {"sum": "add_n", "flatten": "flatten2"} | {
    type: f"{type}_v1"
    for type in (
        "expand",
        "expand_as",
        "one_hot",
        "generate_proposals",
        "nearest_interp",
        "linear_interp",
        "bilinear_interp",
        "trilinear_interp",
        "bicubic_interp",
    )
}
_TRAINING_SLOTS = "InAccum", "InState", "Iter", "Seed", "MomentumTensor"


def read_program_desc(file: Path) -> Program:
    with explained(file.name):
        message = parse("Program", file.read_bytes())
    check_count(sum(len(block.operators) for block in message.blocks))
    _check_names(message)
    reader = _Reader(message)
    program = Program(reader.block(0, 0))
    for variable in reader.message.blocks[0].variables:
        if variable.persistable and variable.type.kind == _DENSE_TENSOR:
            program.parameters[variable.name] = list(variable.type.dense.tensor.shape)
    for name in reader.ends("feed"):
        if name not in reader.types:
            raise InvalidModelError(f"the input {name!r} is not declared", hint=_ADVICE)
        declared = reader.types[name].dense.tensor
        program.inputs[name] = element_type(declared.dtype), declared_shape(declared.shape)
        if reader.types[name].dense.lod_level == 1:
            program.sequence_inputs.append(name)
    program.outputs = {name: name for name in reader.ends("fetch")}
    if not program.outputs:
        raise InvalidModelError(
            "the program has no outputs, as one saved for training", hint="export it with paddle.jit.save"
        )
    return program


def _check_names(message: Any) -> None:
    """Protobuf gives bytes for a string that is not UTF-8."""
    for block in message.blocks:
        names = [variable.name for variable in block.variables]
        for node in block.operators:
            names += [node.type, *(attribute.name for attribute in node.attributes)]
            names += [name for slot in (*node.inputs, *node.outputs) for name in (slot.name, *slot.variables)]
        if damaged := [name for name in names if isinstance(name, bytes)]:
            raise InvalidModelError(f"the file is damaged: the name {damaged[0][:80]!r} is not UTF-8", hint=_ADVICE)


class _Reader:
    def __init__(self, message: Any) -> None:
        self.message = message
        self.types = {variable.name: variable.type for block in message.blocks for variable in block.variables}
        self.visited: set[int] = set()

    def ends(self, type: str) -> list[str]:
        """The variables that are fed or fetched, in order."""
        nodes = [node for node in self.message.blocks[0].operators if node.type == type]
        ends = []
        for node in nodes:
            column, slots = _attributes(node).get("col"), node.outputs if type == "feed" else node.inputs
            if not isinstance(column, int) or not slots or not slots[0].variables:
                raise InvalidModelError(f"the file is damaged: a {type} lacks its number or its variable", hint=_ADVICE)
            ends.append((column, slots[0].variables[0]))
        return [name for _, name in sorted(ends, key=lambda end: end[0])]

    def block(self, index: int, depth: int) -> list[Operator]:
        if index in self.visited:
            raise InvalidModelError(f"block {index} is used twice", hint="export the model again")
        if depth > MAX_NESTING:
            raise UnsupportedError(
                f"branches and loops are nested more than {MAX_NESTING} deep", hint="flatten the model's control flow"
            )
        self.visited.add(index)
        block = self.message.blocks[index]
        arrays = [variable.name for variable in block.variables if variable.type.kind == _TENSOR_ARRAY]
        operators = [Operator("create_array", name, {}, array_variables(name)) for name in arrays]
        operators += [self.operator(node, depth) for node in block.operators if node.type not in ("feed", "fetch")]
        return join_branches(operators)

    def operator(self, node: Any, depth: int) -> Operator:
        type, attributes = _RENAMED.get(node.type, node.type), _attributes(node)
        operands, results = self.slots(node.inputs), self.slots(node.outputs)
        if type in ("while", "conditional_block", "conditional_block_infer"):
            return self.control(type, operands, attributes, depth + 1)
        for attribute in node.attributes:
            if attribute.variable or attribute.variables:
                operands[attribute.name] = list(attribute.variables or [attribute.variable])
        if type == "write_to_array":
            operands["Array"] = results["Out"]
        slots = SIGNATURES[type].outputs if type in SIGNATURES else list(results)
        absent: list[str | None] = [None]
        outputs = [variable for slot in slots if slot != UNUSED for variable in results.get(slot) or absent]
        name = next(filter(None, outputs), type)
        version = self.message.version.number
        is_vector = name in self.types and self.types[name].dense.tensor.shape == [1]
        return Operator(
            type, name, operands, outputs, attributes, [], version, is_vector and version < _FIRST_WITH_SCALARS
        )

    def control(self, type: str, operands: dict[str, list[str]], attributes: dict[str, Any], depth: int) -> Operator:
        slot = "Condition" if type == "while" else "Cond"
        if attributes.get("sub_block") not in range(len(self.message.blocks)) or slot not in operands:
            raise InvalidModelError(f"the file is damaged: a {type} lacks its block or its condition", hint=_ADVICE)
        body, name = self.block(attributes["sub_block"], depth), f"block {attributes['sub_block']}"
        if type == "while":
            return Operator("while", name, {"Condition": operands["Condition"]}, [], blocks=[body])
        options = {} if attributes.get("is_scalar_condition") else {"a condition that is not a scalar": True}
        return Operator("if", name, {"Condition": operands["Cond"]}, [], options, [body, []])

    def slots(self, slots: Any) -> dict[str, list[str]]:
        def variables(name: str) -> list[str]:
            return array_variables(name) if name in self.types and self.types[name].kind == _TENSOR_ARRAY else [name]

        used = sorted((slot for slot in slots if slot.name not in _TRAINING_SLOTS), key=lambda slot: slot.name)
        return {slot.name: [part for name in slot.variables for part in variables(name)] for slot in used}


def _attributes(node: Any) -> dict[str, Any]:
    return {attribute.name: _value(attribute) for attribute in node.attributes}


def _value(message: Any) -> Any:
    """The one field that an attribute or a scalar sets; an empty list sets none."""
    for field, value in message.ListFields():
        if field.name == "scalar":
            return _value(value)
        if field.name == "scalars":
            return [_value(item) for item in value]
        if field.name != "name":
            return value if isinstance(value, int | float | str | bytes) else list(value)
    return []
