"""Reads PIR, the JSON that Paddle 3 writes."""

import json
from pathlib import Path
from typing import Any, NoReturn

from converter.errors import InvalidModelError, UnsupportedError
from converter.lowering import check_count
from converter_from_paddle.ops import SIGNATURES
from converter_from_paddle.program import MAX_NESTING, Operator, Program, array_variables, assignment, declared_shape
from converter_from_paddle.schema import element_type
from converter_from_paddle.table import UNUSED, Signature

_ABSENT = 0
_ADVICE = "download or export it again"
_FLOAT_TYPES = ".a_f32", ".a_f64", "float16", "float32", "float64"
_DIALECTS = "0", "1", "2", "builtin", "pd_op", "cf"
# Operators with a trailing underscore overwrite their first operand, except these.
_OVERWRITTEN_OPERAND = {"assign_out_": 1, "batch_norm_": None, "sync_batch_norm_": None, "rnn_": None}


def read_pir(file: Path) -> Program:
    content = file.read_bytes()
    check_count(content.count(b'"I"'))  # each operator's list of inputs
    try:
        document = json.loads(content, parse_float=_number, object_hook=_Entry)
    except (ValueError, RecursionError) as error:
        raise InvalidModelError(f"{file.name} is cut short or damaged ({error})", hint=_ADVICE) from None
    reader = _Reader()
    try:
        reader.program.operators = reader.block(document["program"]["regions"][0], [], 0)
    except (AttributeError, IndexError, TypeError, ValueError) as error:  # any JSON value can stand in any place
        raise InvalidModelError(
            f"{file.name} is damaged: an entry has the wrong type or length ({error})", hint=_ADVICE
        ) from None
    return reader.program


class _Entry(dict[str, Any]):
    """An object of the JSON document."""

    def __missing__(self, key: object) -> NoReturn:
        raise InvalidModelError(f"the file is damaged: an entry lacks the field {key!r}", hint=_ADVICE)


def _name(value: Any) -> str:
    if not isinstance(value, str):
        raise InvalidModelError(f"the file is damaged: {value!r} stands where a name should", hint=_ADVICE)
    return value


def _number(text: str) -> float:
    """JSON has one kind of number, so a tool may have written a size as 1.0. Attributes say which are floats."""
    value = float(text)
    return int(value) if value.is_integer() and abs(value) <= 2**53 and text != "-0.0" else value


class _Reader:
    def __init__(self) -> None:
        self.program = Program()
        self.variables: dict[int, list[str]] = {_ABSENT: []}
        """Those behind each numbered value: several for a list of tensors or a tensor array."""

    def block(self, region: Any, targets: list[list[str]], depth: int) -> list[Operator]:
        """The operators of a region; what it yields is assigned to `targets`."""
        if depth > MAX_NESTING:
            raise UnsupportedError(
                f"branches and loops are nested more than {MAX_NESTING} deep", hint="flatten the model's control flow"
            )
        operators: list[Operator] = []
        for node in region["blocks"][0]["ops"]:
            dialect, _, name = node["#"].partition(".")
            type = name if dialect in _DIALECTS else node["#"]
            if type == "p":
                self.declare_parameter(node)
            elif type in ("data", "feed"):
                self.declare_input(node)
            elif type == "fetch":
                self.program.outputs[_name(_attributes(node)["name"])] = self.read(node["I"])[0]
            elif type == "combine" or (dialect in ("0", "builtin") and type in ("split", "slice")):
                self.regroup(type, node)
            elif type == "yield":
                operators.append(self.copy(node["I"], targets))
            elif type == "if":
                operators.append(self.branch(node, depth + 1))
            elif type == "while":
                operators += self.loop(node, depth + 1)
            else:
                operators.append(self.operator(type, node))
        return operators

    def declare_parameter(self, node: Any) -> None:
        name, is_stored = _name(node["A"][3]), node.get("OA", [True])[0]
        self.variables[node["O"]["%"]] = [name]
        if is_stored:
            self.program.parameters[name] = node["O"]["TT"]["D"][1]

    def declare_input(self, node: Any) -> None:
        attributes, (value,) = _attributes(node), node["O"]
        name, (element, shape, *_) = _name(attributes["name"]), value["TT"]["D"]
        self.variables[value["%"]] = [name]
        if any(_attributes(node, "OA").get("persistable", [])):
            self.program.parameters[name] = shape
        else:
            short = element["#"].partition(".t_")[2]
            spelled = short.replace("i", "int").replace("f", "float")  # f32, i64, ui8, bf16 or bool
            self.program.inputs[name] = element_type(spelled), declared_shape(shape)

    def regroup(self, type: str, node: Any) -> None:
        """Makes a list of tensors, or takes one apart."""
        variables = self.read(node["I"])
        start = _attributes(node).get("index", 0)
        groups = [variables] if type == "combine" else [[variable] for variable in variables[start:]]
        self.variables.update((value["%"], group) for value, group in zip(node["O"], groups))

    def branch(self, node: Any, depth: int) -> Operator:
        outputs = self.define("if", node["O"])
        blocks = [self.block(region, outputs, depth) if region["blocks"] else [] for region in node["regions"]]
        return Operator("if", node["regions"][0]["#"], {"Condition": self.read(node["I"])}, [], blocks=blocks)

    def loop(self, node: Any, depth: int) -> list[Operator]:
        (region,) = node["regions"]
        arguments = [{"%": argument["#"], "TT": argument["TT"]} for argument in region["blocks"][0]["args"]]
        condition = [f"while%{region['#']}"]
        carried = [condition, *self.define("carried", arguments)]
        return [
            self.copy(node["I"], carried),
            Operator("while", region["#"], {"Condition": condition}, [], blocks=[self.block(region, carried, depth)]),
            self.copy(arguments, self.define("while", node["O"])),
        ]

    def copy(self, values: list[Any], targets: list[list[str]]) -> Operator:
        """An absent value leaves its target as it is."""
        groups = zip(values, targets, strict=True)
        pairs = [pair for value, target in groups for pair in zip(self.read([value]), target)]
        return assignment([source for source, _ in pairs], [target for _, target in pairs])

    def operator(self, spelled: str, node: Any) -> Operator:
        type, attributes = spelled.removesuffix("_"), _attributes(node)
        signature = SIGNATURES.get(type, Signature([], ["Out"] * len(node["O"])))
        slots = signature.operands + [f"operand {i}" for i in range(len(signature.operands), len(node["I"]))]
        operands = {slot: self.read([value]) for slot, value in zip(slots, node["I"]) if slot != UNUSED}
        self.define(type, node["O"])
        if spelled != type and (overwritten := _OVERWRITTEN_OPERAND.get(spelled, 0)) is not None and node["O"]:
            self.variables[node["O"][0]["%"]] = self.read([node["I"][overwritten]])
        outputs = self.read([value for slot, value in zip(signature.outputs, node["O"]) if slot != UNUSED])
        name = attributes.get("struct_name", "") + (f"{type}%{node['O'][0]['%']}" if node["O"] else type)
        return Operator(type, name, operands, outputs, attributes)

    def read(self, values: list[Any]) -> list[str]:
        for value in values:
            if value["%"] not in self.variables:
                raise InvalidModelError(
                    f"value %{value['%']} is read before it is defined", hint="export the model again"
                )
        return [variable for value in values for variable in self.variables[value["%"]]]

    def define(self, type: str, values: list[Any]) -> list[list[str]]:
        for value in values:
            name, kind = f"{type}%{value['%']}", value.get("TT", {}).get("#", "")
            if kind.endswith("t_vec"):
                self.variables[value["%"]] = [f"{name}.{index}" for index in range(len(value["TT"]["D"]))]
            elif value["%"] != _ABSENT:
                self.variables[value["%"]] = array_variables(name) if kind.endswith("tensor_array") else [name]
        return [self.variables[value["%"]] for value in values]


def _attributes(node: Any, key: str = "A") -> dict[str, Any]:
    return _Entry((_name(attribute["N"]), _value(attribute["AT"])) for attribute in node.get(key, []))


def _value(attribute: Any) -> Any:
    if "VD" in attribute:  # INF, -INF or NaN, which JSON lacks
        return float(attribute["VD"])
    if attribute["#"].endswith(".a_array"):
        return [_value(item) for item in attribute["D"]]
    type, value = attribute["D"] if attribute["#"].endswith(".a_scalar") else (attribute["#"], attribute.get("D"))
    return float(value) if str(type).endswith(_FLOAT_TYPES) else value
