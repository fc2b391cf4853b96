"""Small ONNX models, and their comparison with ONNX Runtime or with ONNX's reference evaluator."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import converter

onnxruntime.set_default_logger_severity(4)
_DOMAIN_VERSIONS = {"TreeEnsemble": 5, "LabelEncoder": 4, "TreeEnsembleRegressor": 3, "TreeEnsembleClassifier": 3}


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def integers(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng([seed, *shape]).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def parse(graph, opset=17, functions="", **weights):
    """A model from ONNX's text form, given from the graph's list of inputs on."""
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>'
    model = onnx.parser.parse_model(f"{header} test {graph} {functions}")
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def one_node(operator, operands, *, opset=17, fed=1, dynamic=(), outputs=1, attributes=None, **options):
    """A model and its inputs. The first `fed` operands are inputs, the others weights, and None is an absent one.

    `dynamic` names the axes of the first operand that the model leaves open. `attributes` are further `options`.
    """
    names = ["" if operand is None else f"x{index}" for index, operand in enumerate(operands)]
    arrays = {name: np.asarray(operand) for name, operand in zip(names, operands) if name}
    inputs = {name: arrays.pop(name) for name in names[:fed] if name}
    domain, _, operator = operator.rpartition(".")
    results = [f"y{index}" for index in range(outputs)] if isinstance(outputs, int) else outputs
    node = helper.make_node(operator, names, results, domain=domain, **options, **attributes or {})
    graph = helper.make_graph(
        [node],
        "test",
        [_declare(name, array, dynamic if name == "x0" else ()) for name, array in inputs.items()],
        [onnx.ValueInfoProto(name=name) for name in node.output if name],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    versions = {"": opset} | ({domain: _DOMAIN_VERSIONS.get(operator, 1)} if domain else {})
    opsets = [helper.make_opsetid(*item) for item in versions.items()]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets), inputs


def case(operator, *operands, **options):
    """The parameters of `assert_node_agrees`."""
    return pytest.param(operator, operands, options, id=f"{operator}-{options.get('opset', 17)}")


def _declare(name, array, dynamic):
    shape = [f"n{axis}" if axis in dynamic else size for axis, size in enumerate(array.shape)]
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def load(model):
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, Path(folder, "model.onnx"))
        return converter.load(Path(folder, "model.onnx"))


def onnx_runtime(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def reference(model):
    return ReferenceEvaluator(model)


def assert_agrees(model, *runs, oracle=onnx_runtime, steps=0):
    """Integers may differ by `steps`."""
    ours, theirs = load(model), oracle(model)
    for inputs in runs:
        for got, want in zip(ours.run(inputs).values(), theirs.run(None, inputs), strict=True):
            if want.dtype.kind == "f":
                np.testing.assert_allclose(got, want, rtol=1e-4, atol=2e-5, strict=True)
            elif steps:
                assert got.dtype == want.dtype
                np.testing.assert_allclose(got.astype(int), want.astype(int), rtol=0, atol=steps, strict=True)
            else:
                np.testing.assert_array_equal(got, want, strict=True)


def assert_node_agrees(operator, operands, *, oracle=onnx_runtime, steps=0, **options):
    assert_agrees(*one_node(operator, operands, **options), oracle=oracle, steps=steps)
