"""The answers of LiteRT, or of the TensorFlow Lite that came before it, for `converter verify`."""

from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

_PACKAGES = {  # package: (its title, its interpreter's module)
    "ai_edge_litert": ("LiteRT", "ai_edge_litert.interpreter"),
    "tflite_runtime": ("TensorFlow Lite", "tflite_runtime.interpreter"),
    "tensorflow": ("TensorFlow", "tensorflow.lite.python.interpreter"),
}
_INSTALLED = next(filter(find_spec, _PACKAGES), "")


def framework() -> "str | None":
    return f"{_PACKAGES[_INSTALLED][0]} {import_module(_INSTALLED).__version__}" if _INSTALLED else None


def answer(
    inputs: "dict[str, Any]", names: "list[str]", model: str, signature: "str | None", is_integer: bool, is_cut: bool
) -> "dict[str, Any]":
    """`signature` is None for the file's first graph."""
    lite = import_module(_PACKAGES[_INSTALLED][1])
    # The fast integer kernels round otherwise than the reference ones, and otherwise on each processor.
    kernels = lite.OpResolverType.BUILTIN_REF if is_integer else lite.OpResolverType.AUTO
    interpreter = lite.Interpreter(
        model, experimental_op_resolver_type=kernels, experimental_preserve_all_tensors=is_cut
    )
    if signature is not None:
        return _ask_signature(interpreter.get_signature_runner(signature), inputs)

    ends = interpreter.get_input_details() + interpreter.get_output_details()
    indices = _indices(ends + interpreter.get_tensor_details())
    for name, array in inputs.items():
        interpreter.resize_tensor_input(indices[name], array.shape)
    interpreter.allocate_tensors()
    for name, array in inputs.items():
        interpreter.set_tensor(indices[name], array)
    interpreter.invoke()
    empty = {y["index"]: y for y in interpreter.get_output_details() if 0 in y["shape"]}
    outputs = {}
    for name in filter(indices.__contains__, names):
        y = empty.get(indices[name])
        with suppress(ValueError):  # a tensor that has no memory
            outputs[name] = np.zeros(y["shape"], y["dtype"]) if y else interpreter.get_tensor(indices[name])
    return outputs


def other_answer(inputs: "dict[str, Any]", names: "list[str]", is_integer: bool, **others: Any) -> "dict[str, Any]":
    """With the fast kernels for an integer model, and with the reference ones for any other."""
    return answer(inputs, names, is_integer=not is_integer, **others)


def _ask_signature(runner: Any, inputs: "dict[str, Any]") -> "dict[str, Any]":
    outputs = runner(**{key: inputs[x["name"]] for key, x in runner.get_input_details().items()})
    return {y["name"]: outputs[key] for key, y in runner.get_output_details().items()}


def _indices(tensors: "list[Any]") -> "dict[str, int]":
    """By the names that the reader gives: of tensors that share one, all but the first get their index added."""
    indices: dict[str, int] = {}
    for tensor in tensors:
        name = tensor["name"] or "tensor"
        while indices.setdefault(name, tensor["index"]) != tensor["index"]:
            name += f"_{tensor['index']}"
    return indices
