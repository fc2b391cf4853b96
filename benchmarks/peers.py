"""Other engines, each opened as a function from inputs to outputs. Those that are not installed are left out."""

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
class Files:
    model: Path
    weights: Path | None
    onnx: Path
    outputs: list[str]


def onnx_runtime(files: Files, threads: int) -> Engine:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(files.onnx, options, providers=["CPUExecutionProvider"])
    return lambda inputs: dict(zip(files.outputs, session.run(files.outputs, inputs)))


def openvino(files: Files, threads: int) -> Engine:
    import openvino

    options = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    request = openvino.Core().compile_model(files.onnx, "CPU", options).create_infer_request()

    def run(inputs: Arrays) -> Arrays:
        results = request.infer(dict(inputs))
        return {name: results[name] for name in files.outputs}

    return run


def litert(files: Files, threads: int) -> Engine | None:
    if files.model.suffix != ".tflite":
        return None
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=_with_valid_biases(files.model), num_threads=threads)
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


def opencv(files: Files, threads: int) -> Engine | None:
    if files.model.suffix != ".prototxt":
        return None
    import cv2

    cv2.setNumThreads(threads)
    net = cv2.dnn.readNetFromCaffe(str(files.model), str(files.weights))

    def run(inputs: Arrays) -> Arrays:
        for name, array in inputs.items():
            net.setInput(array, name)
        return dict(zip(files.outputs, net.forward(files.outputs)))

    return run


PEERS: dict[str, Callable[[Files, int], Engine | None]] = {
    "ONNX Runtime": onnx_runtime,
    "OpenVINO": openvino,
    "LiteRT": litert,
    "OpenCV": opencv,
}
