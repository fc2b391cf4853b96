import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import converter_from_caffe
from converter.verifying.comparison import Tolerance, compare
from tests.samples import MODELS
from tests.tflite.writer import Graph, Tensor, serialize
from tests.trust.support import WEIGHTS, onnx, save

CAFFE = MODELS / "caffe"
CHAIN = "(float[1, 4] x) => (float[1, 3] y) { a = MatMul(x, w) b = local.Twice(a) y = Neg(b) }"
TWICE = '<domain: "local", opset_import: ["" : 17]> Twice(p) => (q) { inner = Abs(p) q = Add(inner, inner) }'
X = np.ones((1, 4), np.float32)


@pytest.fixture
def chain():
    return save({"m.onnx": onnx(CHAIN, functions=TWICE, w=WEIGHTS)})[0]


@pytest.fixture
def stand_in(monkeypatch):
    """Gives Caffe a framework that is the given script."""

    def install(framework, answer="pass"):
        script = Path("oracle.py").resolve()
        script.write_text(f"def framework(): return {framework!r}\ndef answer(inputs, names, **files): {answer}")
        Path("json.py").write_text("raise SystemExit('a neighbour of the script was imported')")
        frontend = converter_from_caffe.FRONTEND
        oracle = replace(frontend.oracle, script=script)
        monkeypatch.setattr(converter_from_caffe, "FRONTEND", replace(frontend, oracle=oracle))

    return install


@pytest.mark.parametrize("to", ["numpy", "onnx"])
def test_onnx_runtime_gives_outputs_and_layers(cli, chain, to):
    printed = cli("verify", chain, "--to", to, "--layers").stdout
    assert "against ONNX Runtime" in printed and "2 of 2 source tensors compared; none differs" in printed


@pytest.mark.parametrize("format", ["caffe", "paddle", "tflite"])
def test_the_samples_give_their_stored_answers(cli, format):
    folder = MODELS / format
    assert (
        "agrees" in cli("verify", folder, "--expect", folder / "expected.npz", "--input", folder / "input.npz").stdout
    )


@pytest.mark.parametrize(("input", "output"), [("x", "y"), ("in:x", "out:y")])
def test_a_stored_file_may_hold_the_inputs(cli, chain, input, output):
    y = -2 * X @ WEIGHTS
    np.savez("right.npz", **{input: X, output: y})
    np.savez("wrong.npz", **{input: X, output: y + np.float32([0, 1, 0])})
    assert "against right.npz" in cli("verify", chain, "--expect", "right.npz").stdout
    assert "1 of 3 differ; [0, 1] is -44.0, not -43.0" in cli("verify", chain, "--expect", "wrong.npz", status=1).stdout
    cli("verify", chain, "--expect", "wrong.npz", "--atol", 1)
    cli("verify", chain, "--expect", "wrong.npz", "--rtol", 0.02)


@pytest.mark.parametrize(
    ("arrays", "message"), [({"y": X}, "input 'x' is missing"), ({"x": X, "why": X}, "no answer for 'y'")]
)
def test_a_stored_file_that_lacks_something_is_refused(cli, chain, arrays, message):
    np.savez("part.npz", **arrays)
    result = cli("verify", chain, "--expect", "part.npz", status=1)
    assert message in result.stderr and not result.stdout


def test_layers_names_the_first_that_differs(cli, chain):
    np.savez("inner.npz", x=X, y=X @ WEIGHTS, a=X @ WEIGHTS + 1)
    printed = cli("verify", chain, "--expect", "inner.npz", "--layers", status=1).stdout
    assert "the first that differs is 'a', from MatMul" in printed


def test_without_a_framework_the_interpreter_stands_in_unless_a_python_is_named(cli, stand_in):
    stand_in(None)
    assert "own interpreter (pycaffe or OpenCV 4 is not installed" in cli("verify", CAFFE).stdout
    assert "is not installed" in cli("verify", CAFFE, "--python", sys.executable, status=1).stderr
    assert "is not a program" in cli("verify", CAFFE, "--python", "missing/python", status=1).stderr


def test_a_caffemodel_alone_needs_no_framework_either(cli, stand_in):
    stand_in(None)
    (model,) = save({"m.caffemodel": (CAFFE / "digits.caffemodel").read_bytes()})
    assert "own interpreter" in cli("verify", model).stdout


@pytest.mark.parametrize("answer", ["import missing_library", "import os; os.abort()", "raise SystemExit(0)"])
def test_a_framework_that_fails_is_an_error(cli, stand_in, answer):
    stand_in("Mock 1", answer)
    result = cli("verify", CAFFE, status=1)
    assert "failed in" in result.stderr and not result.stdout
    cli("verify", CAFFE, "--interpreter")


def test_a_framework_that_disagrees(cli, stand_in):
    stand_in("Mock 1", "return {names[0]: inputs['image']}")
    printed = cli("verify", CAFFE, status=1).stdout
    assert "against Mock 1" in printed and "expected float32[1, 1, 8, 8]" in printed


def test_no_framework_is_asked_about_an_adapted_model(cli, stand_in):
    stand_in("Mock 1", "raise SystemExit(1)")
    assert "own interpreter" in cli("verify", CAFFE, "--mean", 3, "--layers").stdout
    assert "preprocessing" in cli("verify", CAFFE, "--mean", 3, "--python", sys.executable, status=1).stderr


def test_integers_are_exact_except_in_qdq(cli):
    graph = Graph()
    x = graph.input([1, 4], "int8", scale=0.1, name="x")
    (model,) = save(
        {"m.tflite": serialize(graph.returning(graph.op("ADD", x, x, out=Tensor((), "int8", 0.2, name="y"))))}
    )
    np.savez("off.npz", x=np.int8([[1, 2, 3, 4]]), y=np.int8([[1, 2, 3, 5]]))
    cli("verify", model, "--expect", "off.npz", status=1)
    cli("verify", model, "--expect", "off.npz", "--to", "onnx")


@pytest.mark.parametrize(
    ("got", "expected", "error"),
    [
        ([np.nan, np.inf, 1.0], [np.nan, np.inf, 1.0], 0),
        ([np.nan, 1.0], [0.0, 1.0], np.inf),
        ([0.0, 1.0], [np.nan, 1.0], np.inf),
        ([np.inf, 2.0], [np.inf, 1.0], 1),
        ([-np.inf], [np.inf], np.inf),
        ([2**62], [2**62 + 1], 1),
        (np.int8([-128]), np.int8([127]), 255),
        (True, False, 1),
        ([1j], [-1j], 2),
        ([], [], 0),
        ([1.0], [[1.0]], None),
        ([1], [1.0], None),
    ],
)
def test_comparison(got, expected, error):
    difference = compare(np.asarray(got), np.asarray(expected), Tolerance(1e-30, 0))
    assert (difference.error, bool(difference.complaint)) == (error, error != 0)
