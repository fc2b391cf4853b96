import io
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

import converter
from tests.support.samples import DIGITS, MODELS, assert_answers, sample_inputs

IMAGE = np.random.default_rng(0).integers(0, 256, (1, 4, 5, 3), np.uint8)
NET = """
input: "x" input_shape { dim: 1 dim: 3 dim: 4 dim: 5 }
layer { name: "a" type: "Power" bottom: "x" top: "a" power_param { scale: 2 } }
layer { name: "b" type: "%s" bottom: "a" top: "b" }
layer { name: "c" type: "Pooling" bottom: "b" top: "c" pooling_param { kernel_size: 1 } }
"""


@pytest.fixture
def net():
    Path("net.prototxt").write_text(NET % "AbsVal")
    return "net.prototxt"


@pytest.mark.parametrize("to", ["numpy", "onnx"])
def test_preprocessing_and_layouts_are_baked_in(cli, net, to):
    flags = "--input-layout nhwc --output-layout NHWC --input-dtype uint8 --swap-rb --mean 1,20,300 --std 4"
    written = cli("convert", net, "--to", to, *flags.split()).stdout.strip()
    expected = np.abs((IMAGE[..., ::-1] - np.float32([1, 20, 300])) / 2)
    np.testing.assert_allclose(converter.load(written).run({"x": IMAGE})["c"], expected, rtol=1e-6, strict=True)


def test_the_layout_that_a_model_has_already_changes_nothing():
    model = converter.load(converter.convert(DIGITS, "out", input_layout="NHWC"))
    assert_answers(model.run(sample_inputs("tflite")), "tflite")
    moved = {name: x.transpose(0, 3, 1, 2) for name, x in sample_inputs("tflite").items()}
    assert_answers(converter.load(converter.convert(DIGITS, "moved", input_layout="NCHW")).run(moved), "tflite")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--mean 1,2", "one for each channel"),
        ("--std 0", "deviation of 0"),
        ("--output-name bb", "no tensor 'bb'; try 'b'"),
        ("--member one", "for an archive"),
    ],
)
def test_an_adaptation_that_does_not_fit_is_refused(cli, net, flags, message):
    assert message in cli("convert", net, *flags.split(), status=1).stderr


def test_the_suggested_cut_works_and_so_does_the_other_side(cli):
    Path("net.prototxt").write_text(NET % "Exotic")
    message = cli("convert", "net.prototxt", status=1).stderr
    assert "'Exotic' x 1: 'b'" in message and "--plugin" in message
    cli("convert", "net.prototxt", "-o", "head", *message.rpartition("with: ")[2].split())
    cli("convert", "net.prototxt", "-o", "tail", "--input-name", "b", "--input-shape", "b=1,1,2,2")
    x = np.ones((1, 3, 4, 5), np.float32)
    np.testing.assert_equal(converter.load("head").run({"x": x}), {"a": 2 * x})
    np.testing.assert_equal(converter.load("tail").run({"b": x[:, :1, :2, :2]}), {"c": x[:, :1, :2, :2]})


def test_a_cut_input_takes_the_type_that_the_model_gives_it(net):
    assert [str(x.type) for x in converter.read(net, input_names=["b"]).inputs] == ["float32[1, 3, 4, 5]"]


def test_a_tar_of_a_paddle_folder():
    with tarfile.open("model.tar.gz", "w:gz") as archive:
        archive.add(MODELS / "paddle", "digits_infer")
    assert_answers(converter.load("model.tar.gz").run(sample_inputs("paddle")), "paddle")


def test_a_bundle_of_several_models_lists_them(cli):
    inner = io.BytesIO()
    with zipfile.ZipFile(inner, "w") as archive:
        archive.write(DIGITS, "second.tflite")
    with zipfile.ZipFile("bundle.task", "w") as archive:
        archive.write(DIGITS, "first.tflite")
        archive.writestr("inner.task", inner.getvalue())
    assert "--member: first.tflite, inner.task/second.tflite" in cli("convert", "bundle.task", status=1).stderr
    assert "try 'first.tflite'" in cli("convert", "bundle.task", "--member", "frist.tflite", status=1).stderr
    cli("convert", "bundle.task", "--member", "second.tflite", "-o", "out")
    assert_answers(converter.load("out").run(sample_inputs("tflite")), "tflite")


def test_an_archive_cannot_write_outside_itself_or_swell(cli):
    with zipfile.ZipFile("escape.zip", "w") as archive:
        archive.writestr("../../escaped", "x")
    assert "points outside" in cli("convert", "escape.zip", status=1).stderr
    header = tarfile.TarInfo("huge")
    header.size = 5 << 30
    Path("huge.tar").write_bytes(header.tobuf() + bytes(2048))
    assert "more than 4 GiB" in cli("convert", "huge.tar", status=1).stderr
