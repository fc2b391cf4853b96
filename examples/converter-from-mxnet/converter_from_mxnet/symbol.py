"""Reads a `-symbol.json` of any generation, and gives its tensors the names that MXNet lists."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from converter.errors import InvalidModelError
from converter.plugins import note_source
from converter_from_mxnet.operator import Operator, parse

_VARIABLE = "null"
_TAKE_LABELS = {"SoftmaxOutput", "Softmax", "SVMOutput"}
_TAKE_LABELS |= {"LinearRegressionOutput", "LogisticRegressionOutput", "MAERegressionOutput"}
_NUMBER_OUTPUTS = {"SliceChannel", "_split_v2", "sort", "_contrib_box_nms"}
_OUTPUT_NAMES = {"RNN": ("output", "state_output", "statecell_output")}


@dataclass
class Symbol:
    variables: dict[str, Operator]
    """Inputs and parameters alike."""
    operators: list[Operator]
    outputs: list[str]
    unknown_size: int
    """What stands for one in a declared shape."""


def read_symbol(file: Path) -> Symbol:
    note_source(file)
    try:
        document = json.loads(file.read_bytes())
    except ValueError as error:
        raise InvalidModelError(f"{file.name} is cut short or damaged ({error})", hint="download it again") from error
    attributes = {name: value for name, (_, value) in document.get("attrs", {}).items()}
    nodes = [_read_node(node) for node in document["nodes"]]
    names = _name_tensors(nodes, document)
    for index, (node, saved) in enumerate(zip(nodes, document["nodes"])):
        if not all(0 <= source < index for source, *_ in saved["inputs"]):
            raise InvalidModelError(f"{node.type} {node.name!r} reads a node that does not come before it")
        node.inputs = [names[source][position] for source, position, *_ in saved["inputs"]]
        node.outputs = list(names[index])
    variables = {node.name: node for node in nodes if node.type == _VARIABLE}
    operators = [node for node in nodes if node.type != _VARIABLE]
    for operator in operators:
        _upgrade(operator, attributes.get("mxnet_version", 800), variables)
        if operator.type in _TAKE_LABELS:
            del operator.inputs[1:]
    outputs = [names[source][position] for source, position, *_ in document["heads"]]
    return Symbol(variables, operators, outputs, -1 if attributes.get("is_np_shape") else 0)


def _read_node(node: dict[str, Any]) -> Operator:
    options = node.get("param", {}) | node.get("attr", {}) | node.get("attrs", {})
    return Operator(str(node["op"]), str(node["name"]), [], [], {name: parse(text) for name, text in options.items()})


def _name_tensors(nodes: list[Operator], document: dict[str, Any]) -> dict[int, list[str]]:
    """The outputs of each node. Gluon repeats names: the model's outputs keep theirs, and others get a number."""
    counts: dict[int, int] = defaultdict(lambda: 1)
    for source, position, *_ in [*document["heads"], *(x for node in document["nodes"] for x in node["inputs"])]:
        if source not in range(len(nodes)) or position not in range(1 << 16):
            raise InvalidModelError(f"there is no output {position} of node {source}", hint="download the file again")
        counts[source] = max(counts[source], position + 1)
    names = {index: [node.name] for index, node in enumerate(nodes) if node.type == _VARIABLE}
    taken = {name for (name,) in names.values()}
    for index in [*(source for source, *_ in document["heads"]), *range(len(nodes))]:
        if index not in names:
            wanted = [f"{nodes[index].name}_{suffix}" for suffix in _output_suffixes(nodes[index], counts[index])]
            names[index] = [f"{name}~{index}" if name in taken else name for name in wanted]
            taken.update(names[index])
    return names


def _output_suffixes(node: Operator, used: int) -> list[str]:
    if node.type in _OUTPUT_NAMES:
        return list(_OUTPUT_NAMES[node.type])
    if used > 1 and node.type in ("BatchNorm", "LayerNorm", "GroupNorm"):
        return ["output", "mean", "var" if node.type == "BatchNorm" else "std"]
    is_numbered = used > 1 or node.type in _NUMBER_OUTPUTS or node.options.get("ret_typ") == "both"
    return [f"output{position}" for position in range(used)] if is_numbered else ["output"]


def _upgrade(operator: Operator, version: int, variables: dict[str, Operator]) -> None:
    """What MXNet itself does to an old file."""
    if operator.type in ("BatchNorm", "CuDNNBatchNorm") and len(operator.inputs) == 3:
        for name in (f"{operator.name}_moving_mean", f"{operator.name}_moving_var"):
            variables[name] = Operator(_VARIABLE, name, [], [name], {})
            operator.inputs.append(name)
    if version < 905 and operator.type in ("argmax", "argmin") and operator.options.get("axis") == -1:
        del operator.options["axis"]
