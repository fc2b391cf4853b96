"""Other engines, each opened as a function from inputs to outputs. Those that are not installed are left out."""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from converter.ir import Array

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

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

    interpreter = Interpreter(str(files.model), num_threads=threads)
    interpreter.allocate_tensors()
    feeds, results = interpreter.get_input_details(), interpreter.get_output_details()

    def run(inputs: Arrays) -> Arrays:
        for tensor in feeds:
            interpreter.set_tensor(tensor["index"], inputs[tensor["name"]])
        interpreter.invoke()
        return {tensor["name"]: interpreter.get_tensor(tensor["index"]) for tensor in results}

    return run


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
