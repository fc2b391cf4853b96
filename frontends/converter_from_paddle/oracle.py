"""The answers of Paddle 2 or 3, for `converter verify`."""

import json
import tempfile
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def framework() -> "str | None":
    return f"Paddle {import_module('paddle').__version__}" if find_spec("paddle") else None


def answer(
    inputs: "dict[str, Any]", names: "list[str]", program: str, weights: str, is_pir: bool, optimized: bool = False
) -> "dict[str, Any]":
    """`weights` is a file, a folder with a file for each, or empty."""
    paddle = import_module("paddle")
    if is_pir and paddle.__version__.startswith("2."):
        raise SystemExit("a model in JSON needs Paddle 3")
    with tempfile.TemporaryDirectory() as folder:
        fetching = _fetch_in_pir if is_pir else _fetch_in_program_desc
        copy = Path(folder, "inference.json" if is_pir else "__model__")
        copy.write_bytes(fetching(Path(program).read_bytes(), names))
        if weights and Path(weights).is_dir():
            for file in Path(weights).iterdir():
                if file.name != copy.name:
                    Path(folder, file.name).symlink_to(file)
            config = paddle.inference.Config(folder)
        else:
            config = paddle.inference.Config(str(copy), weights)
        config.switch_ir_optim(optimized)
        config.disable_glog_info()
        if hasattr(config, "disable_mkldnn") and not optimized:
            config.disable_mkldnn()
        predictor = paddle.inference.create_predictor(config)
    for name in predictor.get_input_names():
        if name in inputs:
            predictor.get_input_handle(name).copy_from_cpu(inputs[name])
        if f"{name}.lengths" in inputs:
            predictor.get_input_handle(name).set_lod([[0, *inputs[f"{name}.lengths"].cumsum().tolist()]])
    predictor.run()
    return {name: predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()}


other_answer = partial(answer, optimized=True)


def _fetch_in_program_desc(content: bytes, names: "list[str]") -> bytes:
    program = import_module("paddle").framework.core.ProgramDesc(content)
    block = program.block(0)
    fetched = [op.input("X")[0] for op in map(block.op, range(block.op_size())) if op.type() == "fetch"]
    added = [name for name in names if name not in fetched and block.has_var(name.encode())]
    for column, name in enumerate(added, len(fetched)):
        fetch = block.append_op()
        fetch.set_type("fetch")
        fetch.set_input("X", [name])
        fetch.set_output("Out", ["fetch"])
        fetch._set_attr("col", column)
    return bytes(program.serialize_to_string())


def _fetch_in_pir(content: bytes, names: "list[str]") -> bytes:
    """The reader names an inner value after its operator and its number, as in conv2d%12."""
    document = json.loads(content)
    block = document["program"]["regions"][0]["blocks"][0]
    fetches = [node for node in block["ops"] if node["#"].endswith(".fetch")]
    nodes = [node for node in block["ops"] if node not in fetches]
    values = {str(value["%"]): value for node in nodes if isinstance(node["O"], list) for value in node["O"]}
    for operand in (operand for node in nodes if node["#"].endswith(".while") for operand in node["I"]):
        values.pop(str(operand["%"]), None)  # Paddle's loops overwrite what they start from
    for fetch in fetches:
        (name,) = (attribute["AT"]["D"] for attribute in fetch["A"] if attribute["N"] == "name")
        values[name] = {**fetch["O"][0], **fetch["I"][0]}
    found = {name: values.get(name) or values.get(name.rpartition("%")[2]) for name in names}
    for column, (name, value) in enumerate((name, value) for name, value in found.items() if value):
        attributes = [
            {"N": "name", "AT": {"#": "0.a_str", "D": name}},
            {"N": "col", "AT": {"#": "0.a_i32", "D": column}},
        ]
        result = {**value, "%": len(content) + column}  # a number that no value can have yet
        nodes.append({**fetches[0], "A": attributes, "I": [{"%": value["%"]}], "O": [result]})
    block["ops"] = nodes
    return json.dumps(document).encode()
