"""The answers of LiteRT, or of the TensorFlow Lite that came before it, for `converter verify`."""

from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

_PACKAGES = {  # package: (its title, its interpreter's module)
    "ai_edge_litert": ("LiteRT", "ai_edge_litert.interpreter"),
    "tflite_runtime": ("TensorFlow Lite", "tflite_runtime.interpreter"),
    "tensorflow": ("TensorFlow", "tensorflow.lite.python.interpreter"),
}
_INSTALLED = next(filter(find_spec, _PACKAGES), "")
_FLOAT16 = 1
_WEIGHT_BITS = {3: 8, 9: 8, 17: 4, 19: 2}  # by the numbers of UINT8, INT8, INT4 and INT2; all count as signed


def framework() -> "str | None":
    return f"{_PACKAGES[_INSTALLED][0]} {import_module(_INSTALLED).__version__}" if _INSTALLED else None


def answer(
    inputs: "dict[str, Any]",
    names: "list[str]",
    model: str,
    signature: "str | None",
    is_integer: bool,
    is_cut: bool,
    in_floats: "list[list[int]]",
) -> "dict[str, Any]":
    """`signature` is None for the file's first graph. `in_floats` lists operators, as (subgraph, place)."""
    lite = import_module(_PACKAGES[_INSTALLED][1])
    # The fast integer kernels round otherwise than the reference ones, and otherwise on each processor.
    kernels = lite.OpResolverType.BUILTIN_REF if is_integer else lite.OpResolverType.AUTO
    source = {"model_content": _with_float_weights(model, in_floats)} if in_floats else {"model_path": model}
    interpreter = lite.Interpreter(
        **source, experimental_op_resolver_type=kernels, experimental_preserve_all_tensors=is_cut
    )
    if signature is not None:
        return _ask_signature(interpreter.get_signature_runner(signature), inputs)

    ends = interpreter.get_input_details() + interpreter.get_output_details()
    indices = _indices(ends + interpreter.get_tensor_details())
    for name in [*inputs, *names]:  # LiteRT ends a name at its first NUL.
        if name.split("\0")[0] in indices:
            indices.setdefault(name, indices[name.split("\0")[0]])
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


def _with_float_weights(model: str, operators: "list[list[int]]") -> bytes:
    """A copy in which `operators` take floats for their integer weights, so that LiteRT rounds no activation."""
    if _INSTALLED == "tflite_runtime":
        raise SystemExit(
            "tflite_runtime cannot widen this model's weights; use ai-edge-litert, or --dynamic-range int8"
        )
    import flatbuffers

    schema = import_module(_PACKAGES[_INSTALLED][1].replace("interpreter", "schema_py_generated"))
    data = Path(model).read_bytes()
    root = schema.ModelT.InitFromObj(schema.Model.GetRootAs(data))
    for buffer in root.buffers:
        if buffer.offset > 1:  # its data lies after the flatbuffer
            buffer.data, buffer.offset, buffer.size = np.frombuffer(data, np.uint8, buffer.size, buffer.offset), 0, 0
    for subgraph_index, place in operators:
        tensors, operator = root.subgraphs[subgraph_index].tensors, root.subgraphs[subgraph_index].operators[place]
        operator.inputs = list(operator.inputs)
        for position, index in enumerate(operator.inputs):
            weights = _real_values(tensors[index], tensors, root.buffers) if index >= 0 else None
            if weights is not None:
                tensor, buffer = schema.TensorT(), schema.BufferT()
                tensor.shape, tensor.buffer, buffer.data = (
                    weights.shape,
                    len(root.buffers),
                    weights.ravel().view(np.uint8),
                )
                operator.inputs[position] = len(tensors)
                tensors.append(tensor)
                root.buffers.append(buffer)
    builder = flatbuffers.Builder(len(data))
    builder.Finish(root.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _real_values(tensor: Any, tensors: "list[Any]", buffers: "list[Any]") -> Any:
    """Of dense, constant, quantized weights; None for any other tensor."""
    stored, bits = buffers[tensor.buffer].data, _WEIGHT_BITS.get(tensor.type)
    if stored is None or bits is None or tensor.sparsity or not tensor.quantization:
        return None
    fields = np.stack([(stored << (8 - bits - shift)).view(np.int8) >> (8 - bits) for shift in range(0, 8, bits)], 1)
    steps = fields.ravel()[: np.prod(tensor.shape)].reshape(tensor.shape).astype(np.float32)
    blocks = tensor.quantization.details
    if blocks:
        scales = tensors[blocks.scales]
        values = buffers[scales.buffer].data.view(np.float16 if scales.type == _FLOAT16 else np.float32)
        return steps * np.repeat(values, blocks.blockSize).reshape(steps.shape).astype(np.float32)
    axis = tensor.quantization.quantizedDimension if len(tensor.quantization.scale) > 1 else 0
    return steps * np.reshape(tensor.quantization.scale, [-1] + [1] * (steps.ndim - 1 - axis))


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
