"""The sample models, with their frameworks' answers."""

from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
MODELS = ROOT / "models"
FORMATS = ["caffe", "darknet", "keras", "paddle", "tflite"]
DIGITS = MODELS / "tflite" / "digits.tflite"


def sample_inputs(format):
    return dict(np.load(MODELS / format / "input.npz"))


def assert_answers(outputs, format):
    expected = dict(np.load(MODELS / format / "expected.npz"))
    assert list(outputs) == list(expected)
    for name, wanted in expected.items():
        np.testing.assert_allclose(outputs[name], wanted, rtol=1e-4, atol=1e-6, strict=True)
