"""Random models with the answers of Keras 3.16 and tf-keras 2.22, from tests/end_to_end/differential/draw_keras."""

from pathlib import Path

import numpy as np

from converter.testing import check_answers, check_frontend
from tests.end_to_end.differential.compare import check_case
from tests.end_to_end.differential.recorded import recorded_cases
from tests.frontends.keras.files import dense, sequential, write_h5
from tests.support.samples import MODELS, sample_inputs

case = recorded_cases(Path(__file__).with_name("recorded.tar.xz"))


def test_recorded(case):
    check_case(case, "numpy")


def test_sample():
    expected = dict(np.load(MODELS / "keras" / "expected.npz"))
    check_answers(MODELS / "keras", sample_inputs("keras"), expected, backends=["numpy", "onnx"])


def test_contract(tmp_path):
    check_frontend("keras", MODELS / "keras" / "digits.keras")
    check_frontend("keras", write_h5(tmp_path / "model.h5", sequential(dense())))
