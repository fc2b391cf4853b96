import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import converter_from_caffe
from converter.tools.verify.comparison import Tolerance, compare, why_inconclusive
from tests.end_to_end.trust.support import WEIGHTS, onnx, save
from tests.frontends.onnx.oracle import onnx_runtime, parse
from tests.frontends.tflite.writer import Graph, Tensor, serialize
from tests.support.samples import MODELS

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


def test_no_framework_is_asked_about_a_cut_input(cli, chain):
    flags = "--input-name", "a"
    assert "own interpreter (ONNX Runtime has nothing like --input-name)" in cli("verify", chain, *flags).stdout
    assert "--input-name" in cli("verify", chain, *flags, "--python", sys.executable, status=1).stderr


@pytest.fixture
def picture_model():
    text = "(float[1, 3, 4, 5] x) => (float[1, 2, 4, 5] y) { c = Conv(x, w) y = Tanh(c) }"
    return save({"m.onnx": onnx(text, w=np.float32([[1, -2, 0.5], [0, 1, 3]]).reshape(2, 3, 1, 1))})[0]


BAKED = [
    "--input-layout",
    "NHWC",
    "--output-layout",
    "NHWC",
    "--input-dtype",
    "uint8",
    "--swap-rb",
    "--mean",
    "100,120,140",
    "--std",
    "200",
]


def test_the_framework_is_asked_when_preprocessing_and_layouts_are_baked_in(cli, picture_model):
    printed = cli("verify", picture_model, *BAKED, "--layers").stdout
    assert "against ONNX Runtime" in printed and "float32[1, 4, 5, 2]" in printed and "none differs" in printed


@pytest.mark.parametrize("to", ["numpy", "c"])
def test_a_package_is_checked_against_its_source_with_the_options_that_it_records(cli, picture_model, to):
    cli("convert", picture_model, "-o", "net", "--to", to, *BAKED)
    assert f"the {to} package net, against ONNX Runtime" in cli("verify", "net", "--source", picture_model).stdout
    (other,) = save({"m.onnx": picture_model.read_bytes().replace(b"Tanh", b"Relu")}, "other")
    assert "was made from another m.onnx" in cli("verify", "net", "--source", other, status=1).stderr
    assert "--source MODEL, or --expect" in cli("verify", "net", status=2).stderr


def test_a_package_finds_its_mean_file_beside_the_source(cli, picture_model):
    np.save("model/mean.npy", np.random.default_rng(1).random((3, 4, 5)))
    cli("convert", picture_model, "-o", "net", "--mean", "model/mean.npy")
    cli("verify", "net", "--source", picture_model)
    Path("model/mean.npy").rename("mean.npy")
    assert "give that flag again" in cli("verify", "net", "--source", picture_model, status=1).stderr
    cli("verify", "net", "--source", picture_model, "--mean", "mean.npy")


@pytest.mark.parametrize(("output", "flags"), [("net", []), ("net.onnx", ["--as-is"])])
def test_what_was_shipped_is_checked_against_stored_answers(cli, output, flags):
    cli("convert", CAFFE, "-o", output)
    arguments = "verify", output, *flags, "--input", CAFFE / "input.npz", "--expect"
    assert "agrees" in cli(*arguments, CAFFE / "expected.npz").stdout
    np.savez("wrong.npz", **{name: y + 1 for name, y in np.load(CAFFE / "expected.npz").items()})
    assert "differs" in cli(*arguments, "wrong.npz", status=1).stdout


def test_an_exported_file_is_checked_against_its_source(cli, chain):
    cli("convert", chain, "-o", "out.onnx")
    assert "out.onnx in ONNX Runtime" in cli("verify", "out.onnx", "--source", chain).stdout
    Path("out.onnx").write_bytes(Path("out.onnx").read_bytes().replace(b"Neg", b"Abs"))
    cli("verify", "out.onnx", "--source", chain, status=1)


@pytest.mark.parametrize("factor", [0, 1e-8, np.nan])
def test_an_answer_that_proves_nothing_is_inconclusive(cli, factor):
    text = "(float[1, 4] x) => (float[1, 4] scores, float[1, 4] mask) { scores = Exp(x) mask = Mul(x, w) }"
    (model,) = save({"m.onnx": onnx(text, w=np.float32(factor))})
    result = cli("verify", model, "--json", status=1)
    findings = json.loads(result.stdout)
    assert (findings["ok"], findings["verdict"]) == (False, "inconclusive") and "--input" in result.stderr
    assert [output["verdict"] for output in findings["outputs"]] == ["agrees", "inconclusive"]
    assert json.loads(cli("verify", model, "--json", "--output-name", "scores").stdout)["ok"]


def test_a_mask_at_its_zero_point_is_inconclusive():
    output = {"quantization": {"zero_points": [-128]}}
    assert why_inconclusive(np.full(9, -128, np.int8), output, Tolerance(0, 0))
    assert not why_inconclusive(np.zeros(9, np.int8), output, Tolerance(0, 0))


def test_a_detectors_rows_are_a_set_in_which_each_box_keeps_its_score(cli):
    text = """(float[5] x, float[5, 4] all) => (float[3] scores, float[3, 4] boxes)
        { scores, ranks = TopK(x, k) boxes = Gather(all, ranks) }"""
    (model,) = save({"m.onnx": onnx(text, k=np.int64([3]))})
    inputs = {"x": np.float32([5, 4, 3, 2, 1]), "all": np.arange(20, dtype=np.float32).reshape(5, 4)}
    np.savez("set.npz", **inputs, scores=inputs["x"][[1, 2, 0]], boxes=inputs["all"][[1, 2, 0]])
    np.savez("torn.npz", **inputs, scores=inputs["x"][:3], boxes=inputs["all"][[1, 2, 0]])
    np.savez("turned.npz", **inputs, scores=inputs["x"][:3], boxes=inputs["all"][:3, ::-1])
    assert "matched as a set" in cli("verify", model, "--expect", "set.npz").stdout
    cli("verify", model, "--expect", "torn.npz", status=1)
    cli("verify", model, "--expect", "turned.npz", status=1)


def test_the_rows_of_any_other_output_keep_their_order(cli):
    (model,) = save({"m.onnx": onnx("(float[4, 3] x) => (float[4, 3] y) { y = Neg(x) }")})
    np.savez("flipped.npz", x=WEIGHTS, y=-WEIGHTS[::-1])
    cli("verify", model, "--expect", "flipped.npz", status=1)


@pytest.mark.parametrize(("spread", "is_said"), [(0.02, True), (0.005, False)])
def test_a_difference_within_the_frameworks_own_is_named(cli, stand_in, spread, is_said):
    load = f"__import__('numpy').load({str(CAFFE / 'expected.npz')!r})[names[0]]"
    other = f"def other_answer(inputs, names, **files): return {{names[0]: {load} + {0.01 + spread}}}"
    stand_in("Mock 1", f"return {{names[0]: {load} + 0.01}}\n{other}")
    result = cli("verify", CAFFE, "--input", CAFFE / "input.npz", status=1)
    assert ("among themselves" in result.stderr) == ("own kernels differ" in result.stdout) == is_said


def test_saturation_in_onnx_runtime_is_not_blamed_on_the_conversion(cli):
    """It saturates only on an x86 processor without VNNI. Elsewhere the answers agree."""
    product = parse("(uint8[1, 8] x) => (int32[1, 4] y) { y = MatMulInteger(x, w) }", w=np.full((8, 4), 127, np.int8))
    (model,) = save({"m.onnx": product.SerializeToString()})
    inputs = {"x": np.full((1, 8), 255, np.uint8)}
    np.savez("x.npz", **inputs)
    saturates = np.any(onnx_runtime(product).run(None, inputs)[0] != 8 * 255 * 127)
    result = cli("verify", model, "--input", "x.npz", status=int(saturates))
    assert ("own kernels differ" if saturates else "agrees") in result.stdout


def test_a_refusal_is_json_too(cli):
    assert "no such file" in json.loads(cli("verify", "missing.onnx", "--json", status=1).stdout)["error"]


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
    assert (difference.error, difference.verdict == "differs") == (error, error != 0)
