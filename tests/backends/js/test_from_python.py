"""The converter's own commands run a JavaScript package in Node.js."""

import numpy as np
import pytest

import converter
from tests.support.needs import need
from tests.support.samples import DIGITS, assert_answers, sample_inputs


def test_load_gives_the_answers_and_the_refusals(tmp_path):
    need("node")
    model = converter.load(converter.convert(DIGITS, tmp_path / "digits", to="js"))
    with pytest.raises(converter.ConverterError, match="expected input"):
        model.run({name: np.zeros(3, np.float32) for name in model.inputs})
    model.reset()
    assert_answers(model.run(sample_inputs("tflite")), "tflite")
