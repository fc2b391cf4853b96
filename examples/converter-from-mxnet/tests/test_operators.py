"""Each operator against MXNet's own answer."""

from pathlib import Path

import numpy as np
import pytest
from cases import CASES, make_inputs, make_symbol

import converter
from converter.ir import Interpreter

ANSWERS = dict(np.load(Path(__file__).parent / "data" / "answers.npz"))


def read(folder, type, options, inputs, output_count=1):
    (folder / "one-symbol.json").write_text(make_symbol(type, options, len(inputs), output_count))
    return converter.read(folder, input_shapes={name: array.shape for name, array in inputs.items()})


@pytest.mark.parametrize("number", range(len(CASES)), ids=[case[0] for case in CASES])
def test_an_operator_gives_the_answer_of_mxnet(tmp_path, number):
    type, options, *given = CASES[number]
    expected = {key.partition(":")[2]: array for key, array in ANSWERS.items() if key.startswith(f"{number}:")}
    inputs = make_inputs(given[:1] if type.endswith("Output") else given)  # a label is no input
    outputs = Interpreter(read(tmp_path, type, options, inputs, len(expected))).run(inputs)
    assert list(outputs) == list(expected)
    for name, answer in expected.items():
        np.testing.assert_allclose(outputs[name], answer, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("type", "options", "complaint"),
    [
        ("Custom", {}, "--plugin"),
        ("relu", {"ceiling": 6}, "ceiling"),
        ("Dropout", {"mode": "always"}, "mode=always"),
        ("clip", {"a_min": 0}, "a_max is missing"),
    ],
)
def test_what_could_change_the_answer_is_refused(tmp_path, type, options, complaint):
    with pytest.raises(converter.ConverterError, match=complaint):
        read(tmp_path, type, options, make_inputs([(2,)]))
