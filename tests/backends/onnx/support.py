import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from converter.ir import Interpreter
from converter.plugins import EmitRequest
from converter_to_onnx import BACKEND
from tests.core.ir import support

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

DTYPES = [np.dtype(code) for code in ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "f2", "f4", "f8"]]


class Exported:
    """A graph's ONNX file in ONNX Runtime, with the `run` of an emitted model."""

    def __init__(self, graph, **options):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            BACKEND.emit(graph, EmitRequest(path=path, **options))
            self.model = onnx.load(path)
        self.session = open_session(self.model.SerializeToString())
        self.operators = [node.op_type for node in self.model.graph.node]
        self.state = {}

    def run(self, inputs):
        names = [output.name for output in self.session.get_outputs()]
        outputs = dict(zip(names, self.session.run(None, self.state | {k: np.asarray(x) for k, x in inputs.items()})))
        self.state = {name.removesuffix(".next"): outputs.pop(name) for name in names if name.endswith(".next")}
        return outputs


def open_session(model, optimized_path=""):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.optimized_model_filepath = str(optimized_path)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def trace(function, *arrays, dynamic=False):
    """Inputs are called 0, 1, ... and outputs y0, y1, ..."""
    graph = support.trace(function, *arrays, dynamic=dynamic)
    return replace(graph, outputs={f"y{name}": tensor for name, tensor in graph.outputs.items()})


def named(arrays):
    return {str(index): array for index, array in enumerate(arrays)}


def assert_same(actual, expected, name):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
    if expected.dtype.kind == "f":
        tolerance = {2: 1e-2, 4: 1e-5, 8: 1e-12}[expected.itemsize]
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, err_msg=name)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=name)


def check(function, *arrays, dynamic=False, also=(), **options):
    """Exports `function(b, *tensors)`, which must answer as the interpreter does, `also` for other lists of arrays."""
    graph = trace(function, *arrays, dynamic=dynamic)
    exported = Exported(graph, **options)
    for inputs in map(named, [arrays, *also]):
        actual = exported.run(inputs)
        for name, expected in Interpreter(graph).run(inputs).items():
            assert_same(actual[name], expected, name)
    return exported


def check_layer(layer, *arrays, **options):
    return check(lambda b, *tensors: b.apply_all(layer, *tensors), *arrays, **options)


def numbers(dtype, *shape, seed=0):
    """Floats near zero, or integers from the whole of their range."""
    dtype, random = np.dtype(dtype), np.random.default_rng([seed, *shape])
    if dtype.kind in "iu":
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return np.asarray(random.random(shape) < 0.5 if dtype.kind == "b" else random.standard_normal(shape), dtype)
