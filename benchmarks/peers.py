"""Other engines, each opened as a function from inputs to outputs. One gives None for a format that it lacks."""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import tflite

from converter.ir import Array

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

_QUANTIZED_DIMENSION = 16  # the field's place in its table's index

Arrays = Mapping[str, Array]
Engine = Callable[[Arrays], Arrays]


@dataclass(frozen=True)
class Context:
    """What a peer needs besides the model's file."""

    weights: Path | None
    outputs: list[str]
    input_shapes: Mapping[str, tuple[int, ...]]


def onnx_runtime(model: Path, context: Context, threads: int) -> Engine | None:
    if model.suffix != ".onnx":
        return None
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda inputs: dict(zip(context.outputs, session.run(context.outputs, inputs)))


def openvino(model: Path, context: Context, threads: int) -> Engine | None:
    if model.suffix not in (".onnx", ".tflite", ".pdmodel"):
        return None
    import openvino

    options = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({name: list(shape) for name, shape in context.input_shapes.items()})
    request = core.compile_model(network, "CPU", options).create_infer_request()

    def run(inputs: Arrays) -> Arrays:
        results = request.infer(dict(inputs))
        return {name: results[name] for name in context.outputs}

    return run


def litert(model: Path, context: Context, threads: int) -> Engine | None:
    if model.suffix != ".tflite":
        return None
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=_with_valid_biases(model), num_threads=threads)
    interpreter.allocate_tensors()
    feeds, results = interpreter.get_input_details(), interpreter.get_output_details()

    def run(inputs: Arrays) -> Arrays:
        for tensor in feeds:
            interpreter.set_tensor(tensor["index"], inputs[tensor["name"]])
        interpreter.invoke()
        return {tensor["name"]: interpreter.get_tensor(tensor["index"]) for tensor in results}

    return run


def _with_valid_biases(model: Path) -> bytes:
    """Some published models say that a bias has its scales along axis 3, which LiteRT no longer takes."""
    data = bytearray(model.read_bytes())
    graph = tflite.Model.GetRootAs(data).Subgraphs(0)
    for tensor in map(graph.Tensors, range(graph.TensorsLength())):
        if tensor.ShapeLength() == 1 and (scales := tensor.Quantization()) and scales.QuantizedDimension():
            data[scales._tab.Pos + scales._tab.Offset(_QUANTIZED_DIMENSION)] = 0
    return bytes(data)


def opencv(model: Path, context: Context, threads: int) -> Engine | None:
    if model.suffix != ".prototxt":
        return None
    import cv2

    cv2.setNumThreads(threads)
    net = cv2.dnn.readNetFromCaffe(str(model), str(context.weights))

    def run(inputs: Arrays) -> Arrays:
        for name, array in inputs.items():
            net.setInput(array, name)
        return dict(zip(context.outputs, net.forward(context.outputs)))

    return run


PEERS: dict[str, Callable[[Path, Context, int], Engine | None]] = {
    "ONNX Runtime": onnx_runtime,
    "OpenVINO": openvino,
    "LiteRT": litert,
    "OpenCV": opencv,
}
