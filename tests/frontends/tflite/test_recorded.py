"""One model from each differential generator, with the answers that its framework gave. To record them anew:

python -m tests.end_to_end.differential tflite --python LITERT_PYTHON --count 79 --folder cases
python -m tests.end_to_end.differential tflite_flex --python TENSORFLOW_PYTHON --count 17 --folder flex
cp -r flex/* cases && tar -C cases -cJf tests/frontends/tflite/recorded.tar.xz .
"""

from pathlib import Path

import numpy as np

import converter
from tests.end_to_end.differential.compare import check_case
from tests.end_to_end.differential.recorded import recorded_cases

DIGITS = Path(__file__).parents[3] / "models" / "tflite"

case = recorded_cases(Path(__file__).with_name("recorded.tar.xz"))


def test_drawn_model(case):
    check_case(case, "numpy")


def test_sample_model(tmp_path):
    converter.convert(DIGITS, tmp_path / "digits")
    outputs = converter.load(tmp_path / "digits").run(dict(np.load(DIGITS / "input.npz")))
    np.testing.assert_allclose(outputs["Identity"], np.load(DIGITS / "expected.npz")["Identity"], atol=1e-5)
