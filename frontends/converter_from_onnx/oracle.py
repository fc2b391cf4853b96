"""The answers of ONNX Runtime, for `converter verify`."""

import os
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def framework() -> "str | None":
    return f"ONNX Runtime {import_module('onnxruntime').__version__}" if find_spec("onnxruntime") else None


def answer(inputs: "dict[str, Any]", names: "list[str]", model: str, appendix: str) -> "dict[str, Any]":
    """`appendix` is a model of further outputs alone, in hexadecimal: protobuf merges messages that are joined."""
    runtime = import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    os.chdir(Path(model).parent)  # where a model that is given as bytes has its external data
    content = Path(model).read_bytes() + bytes.fromhex(appendix)
    session = runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    return dict(zip(names, session.run(names, inputs)))
