"""One model from each differential drawer, with the answers that LiteRT gave. To record them anew:

python -m tests.differential tflite --python LITERT_PYTHON --count 71 --folder cases
tar -C cases -cJf tests/tflite/recorded.tar.xz .
"""

import tarfile
from pathlib import Path

import numpy as np
import pytest

import converter
from tests.differential.compare import check_case

ARCHIVE = Path(__file__).with_name("recorded.tar.xz")
DIGITS = Path(__file__).parents[2] / "models" / "tflite"

with tarfile.open(ARCHIVE) as archive:
    NAMES = sorted(Path(name).parent.name for name in archive.getnames() if name.endswith("case.json"))


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize("name", NAMES)
def test_drawn_model(cases, name):
    check_case(cases / name, "numpy")


def test_sample_model(tmp_path):
    converter.convert(DIGITS, tmp_path / "digits")
    outputs = converter.load(tmp_path / "digits").run(dict(np.load(DIGITS / "input.npz")))
    np.testing.assert_allclose(outputs["Identity"], np.load(DIGITS / "expected.npz")["Identity"], atol=1e-5)
