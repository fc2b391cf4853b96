"""The answers of ONNX Runtime, for `converter verify`."""

import base64
import os
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def framework() -> "str | None":
    return f"ONNX Runtime {import_module('onnxruntime').__version__}" if find_spec("onnxruntime") else None


def answer(
    inputs: "dict[str, Any]", names: "list[str]", model: str, changed: str, optimized: bool = False
) -> "dict[str, Any]":
    """`changed` is empty, or holds in base 64 a model that takes the place of the file."""
    runtime = import_module("onnxruntime")
    options = runtime.SessionOptions()
    if optimized:
        # Without VNNI, its usual products of uint8 and int8 saturate. These kernels show when that is the difference.
        options.add_session_config_entry("session.x64quantprecision", "1")
    else:
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    os.chdir(Path(model).parent)  # where a model that is given as bytes has its external data
    content = base64.b64decode(changed) or model
    session = runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    return dict(zip(names, session.run(names, inputs)))


other_answer = partial(answer, optimized=True)
