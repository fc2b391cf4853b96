"""Writes graphs as TFLite files, and runs them in LiteRT or reads them back."""

import importlib.util
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import converter
from converter.formats.tflite import schema
from converter.formats.tflite.reading import Flatbuffer
from converter.ir import Interpreter
from converter.plugins import EmitRequest
from converter_to_tflite import BACKEND
from tests.core.ir import support
from tests.support.needs import require


def need(module):
    package = module.partition(".")[0]
    require(importlib.util.find_spec(package), package)
    return importlib.import_module(module)


class Exported:
    """A graph's file."""

    def __init__(self, graph, **options):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.tflite")
            self.remarks = BACKEND.emit(graph, EmitRequest(path=path, **options))
            self.data = path.read_bytes()
        self.model = Flatbuffer(self.data).root()
        self.main = self.model["subgraphs"][0]
        self.operators = operators_of(self.data)

    def options(self, index):
        return self.main["operators"][index]["builtin_options"]

    def read_back(self):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.tflite")
            path.write_bytes(self.data)
            return converter.read(path)


def operators_of(data):
    """The names of those in the main subgraph."""
    model = Flatbuffer(data).root()
    codes = [schema.OPERATORS[code["builtin_code"]] for code in model["operator_codes"]]
    return [codes[operator["opcode_index"]] for operator in model["subgraphs"][0]["operators"]]


class LiteRt:
    """A file in LiteRT, with the `run` of an emitted model. The kernels are AUTO, for XNNPACK, or BUILTIN_REF."""

    def __init__(self, data, kernels="AUTO"):
        lite = need("ai_edge_litert.interpreter")
        self.engine = lite.Interpreter(model_content=data, experimental_op_resolver_type=lite.OpResolverType[kernels])

    def run(self, inputs):
        engine = self.engine
        places = {x["name"]: x["index"] for x in engine.get_input_details()}
        for name, array in inputs.items():
            engine.resize_tensor_input(places[name], np.shape(array), strict=True)
        engine.allocate_tensors()
        for name, array in inputs.items():
            engine.set_tensor(places[name], np.asarray(array))
        engine.invoke()
        return {
            y["name"]: np.zeros(y["shape"], y["dtype"]) if 0 in y["shape"] else engine.get_tensor(y["index"])
            for y in engine.get_output_details()
        }


def trace(function, *arrays, dynamic=False):
    """Inputs are called 0, 1, ... and outputs y0, y1, ..."""
    graph = support.trace(function, *arrays, dynamic=dynamic)
    return replace(graph, outputs={f"y{name}": tensor for name, tensor in graph.outputs.items()})


def named(arrays):
    return {str(index): array for index, array in enumerate(arrays)}


def check(function, *arrays, dynamic=False, also=(), kernels=("AUTO", "BUILTIN_REF"), atol=1e-5, **options):
    """Exports `function(b, *tensors)`, which must answer as the interpreter does, `also` for other lists of arrays."""
    graph = trace(function, *arrays, dynamic=dynamic)
    exported = Exported(graph, **options)
    for choice in kernels:
        engine, reference = LiteRt(exported.data, choice), Interpreter(graph)
        for inputs in map(named, [arrays, *also]):
            actual = engine.run(inputs)
            for name, expected in reference.run(inputs).items():
                if expected.dtype.kind == "f":
                    np.testing.assert_allclose(actual[name], expected, 1e-5, atol, err_msg=choice, strict=True)
                else:
                    np.testing.assert_array_equal(actual[name], expected, choice, strict=True)
    return exported


def check_layer(layer, *arrays, constants=(), **options):
    return check(lambda b, *tensors: b.apply_all(layer, *tensors, *map(b.constant, constants)), *arrays, **options)


def numbers(dtype, *shape, seed=0):
    """Floats near zero, or integers from the whole of their range."""
    dtype, random = np.dtype(dtype), np.random.default_rng([seed, *shape])
    if dtype.kind in "iu":
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return np.asarray(random.random(shape) < 0.5 if dtype.kind == "b" else random.standard_normal(shape), dtype)
