"""`converter.testing` passes the built-in frontends, and fails those that break the contract."""

from dataclasses import replace

import numpy as np
import pytest

import converter
import converter_from_tflite
from converter.testing import check_answers, check_frontend, runnable_backends
from tests.support.samples import DIGITS, FORMATS, MODELS, sample_inputs

MODEL_FILES = dict.fromkeys(FORMATS, "digits.*") | {"paddle": "inference.*"}


def expected(format):
    return dict(np.load(MODELS / format / "expected.npz"))


@pytest.mark.parametrize("format", FORMATS)
def test_the_samples_meet_the_contract(tmp_path, format):
    for file in (MODELS / format).glob(MODEL_FILES[format]):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    check_frontend(format, tmp_path)


@pytest.mark.parametrize("format", ["graph", "onnx"])
def test_what_we_write_meets_the_contract(tmp_path, format):
    converter.convert(DIGITS, tmp_path / ("model.onnx" if format == "onnx" else "model.json"), to=format)
    check_frontend(format, tmp_path)


def test_a_sample_gives_its_answers_on_every_backend():
    assert {"graph", "numpy", "onnx"} <= set(runnable_backends())
    check_answers(DIGITS, sample_inputs("tflite"), expected("tflite"))


@pytest.mark.parametrize("spoil", [lambda y: y * 1.001, lambda y: y.astype(np.float64), lambda y: y[None]])
def test_another_answer_fails(spoil):
    answers = {name: spoil(answer) for name, answer in expected("tflite").items()}
    with pytest.raises(AssertionError, match="on numpy"):
        check_answers(DIGITS, sample_inputs("tflite"), answers, backends=["numpy"])


def crash_on_damage(request):
    if request.path.read_bytes() != DIGITS.read_bytes():
        raise EOFError
    return ignore_damage(request)


def ignore_damage(request, read=converter_from_tflite.FRONTEND.read):
    return read(replace(request, path=DIGITS))


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ({"recognizes": lambda path: True}, "claims an empty file"),
        ({"recognizes": lambda path: False}, "should be recognized"),
        ({"read": crash_on_damage}, "is no ConverterError"),
        ({"read": ignore_damage}, "without a complaint"),
    ],
)
def test_a_faulty_frontend_fails(monkeypatch, fault, complaint):
    monkeypatch.setattr(converter_from_tflite, "FRONTEND", replace(converter_from_tflite.FRONTEND, **fault))
    with pytest.raises(AssertionError, match=complaint):
        check_frontend("tflite", DIGITS)
