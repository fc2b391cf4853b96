"""What the file looks like: names, versions, bytes and size."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import converter
from converter.errors import ConverterError, UnsupportedError
from converter.ir import Builder, Origin, layers
from converter_to_onnx import saving
from tests.backends.onnx.support import Exported, check, named, numbers, open_session, trace
from tests.core.ir.support import floats

MODELS = Path(__file__).parents[3] / "models"
DIGITS = MODELS / "tflite" / "digits.tflite"


def assert_classifies_digits(path, folder):
    with np.load(folder / "input.npz") as inputs, np.load(folder / "expected.npz") as expected:
        for name, y in zip(expected, open_session(path).run(list(expected), dict(inputs))):
            np.testing.assert_allclose(y, expected[name], atol=1e-4)


@pytest.mark.parametrize("model", ["caffe/digits.prototxt", "tflite/digits.tflite", "paddle/inference.json"])
def test_sample_models(model, tmp_path):
    path = converter.convert(MODELS / model, tmp_path / "digits.onnx", to="onnx")
    assert_classifies_digits(path, (MODELS / model).parent)
    written = onnx.load(path)
    assert (written.ir_version, [(opset.domain, opset.version) for opset in written.opset_import]) == (8, [("", 18)])
    assert "BatchNormalization" not in {node.op_type for node in written.graph.node}


def test_the_same_bytes_from_every_process(tmp_path):
    script = "import converter, sys; converter.convert(*sys.argv[1:], to='onnx')"
    for seed in "12":
        command = [sys.executable, "-c", script, DIGITS, tmp_path / seed]
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": seed}, check=True)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def test_large_weights_go_beside_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "MAX_EMBEDDED_BYTES", 1000)
    for _ in range(2):
        path = converter.convert(DIGITS, tmp_path / "a model.onnx", to="onnx", force=True)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a model.onnx", "a model.onnx.data"]
    assert_classifies_digits(path, DIGITS.parent)


@pytest.mark.parametrize("opset", [0, 10, 27])
def test_opsets_out_of_range(opset, tmp_path):
    with pytest.raises(ConverterError, match="from 11 to"):
        converter.convert(DIGITS, tmp_path / "digits.onnx", to="onnx", opset=opset)
    assert not list(tmp_path.iterdir())


def test_a_refusal_names_an_opset_that_serves_the_whole_model():
    def function(b, x):
        return b.elementwise("not", b.arg_reduce("max", x, 0, last=True))

    with pytest.raises(UnsupportedError, match="BitwiseNot needs opset 18; add --opset 18"):
        check(function, floats(3), opset=11)


def test_names_are_kept_where_they_repeat_or_collide():
    b = Builder()
    x = y = b.input("x", np.float32, ["batch size", 2])
    for name in ["y", "y", "x", "y_1", "\udcff\n"]:
        with b.source(Origin("Sin", name)):
            y = b.elementwise("sin", b.add(y, b.constant(floats(2, seed=len(name)), "y")))
            y.name = name
    b.metadata["character"] = "一\n二"
    outputs = {"y": y, "again": y, "x": x, "copy": x, "fixed": b.tensor([1, 2], np.int8)}
    exported = Exported(b.finish(outputs))
    answers = exported.run({"x": floats(3, 2)})
    assert list(answers) == list(outputs)
    np.testing.assert_equal([answers["again"], answers["copy"], answers["fixed"]], [answers["y"], floats(3, 2), [1, 2]])
    assert exported.session.get_outputs()[0].shape == ["batch size", 2]
    assert exported.session.get_modelmeta().custom_metadata_map == {"character": "一\n二"}


@pytest.mark.parametrize(("name", "complaint"), [("x", "an input and another output"), ("", "empty name")])
def test_output_names_that_onnx_cannot_have(name, complaint):
    b = Builder()
    with pytest.raises(UnsupportedError, match=complaint):
        Exported(b.finish({name: b.elementwise("relu", b.input("x", np.float32, [2]))}))


@pytest.mark.parametrize(("weights_dtype", "shrinks_to", "tolerance"), [("float16", 0.6, 2e-3), ("int8", 0.35, 0.05)])
def test_narrow_weights(weights_dtype, shrinks_to, tolerance):
    def function(b, words):
        weights = b.constant(floats(64, 64) / 8)
        embedded = b.gather(b.constant(floats(100, 64)), words, 0)
        return b.apply(layers.FullyConnected(), b.apply(layers.FullyConnected(), embedded, weights), weights)

    words = np.int64([3, 99, 0])
    whole, narrow = check(function, words), Exported(trace(function, words), weights_dtype=weights_dtype)
    assert narrow.model.ByteSize() < shrinks_to * whole.model.ByteSize()
    np.testing.assert_allclose(narrow.run(named([words]))["y0"], whole.run(named([words]))["y0"], atol=tolerance)


def test_narrow_weights_leave_integer_products_exact():
    def function(b, x):
        layer = layers.IntegerProduct(layers.FullyConnected(), (0, 0), np.dtype(np.int32))
        return b.apply(layer, x, b.constant(numbers(np.int8, 64, 64) // 3))

    check(function, numbers(np.int8, 2, 64), weights_dtype="int8")
