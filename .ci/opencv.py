"""The corpus's published Caffe models, exported at a fixed size, give Caffe's answers in OpenCV 5."""

import importlib
import sys
import tempfile
from pathlib import Path

import cv2

import converter

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "shared"))
cases = importlib.import_module("cases").find_cases(pattern="caffe/real_*")

failures = 0
for case in cases:
    inputs, expected = next(case.runs())
    with tempfile.TemporaryDirectory() as folder:
        shapes = {name: array.shape for name, array in inputs.items()}
        file = converter.convert(
            case.model, Path(folder, "net.onnx"), to="onnx", weights=case.weights(), input_shapes=shapes
        )
        net = cv2.dnn.readNetFromONNX(str(file))
    for name, array in inputs.items():
        net.setInput(array, name)
    reason = case.mismatch(dict(zip(expected, net.forward(list(expected)))), expected)
    print(f"OpenCV {cv2.__version__}, {case.name}: {reason or 'right'}")
    failures += reason is not None
sys.exit(bool(failures or not cases))
