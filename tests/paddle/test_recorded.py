"""Models from every differential recipe, with the answers that Paddle 3.3 and 2.6 gave. To record them anew:

python -m tests.differential paddle --python PADDLE_3_PYTHON --count 60 --folder cases/pir
python -m tests.differential paddle --python PADDLE_2_PYTHON --count 60 --folder cases/program_desc
tar -C cases -cJf tests/paddle/recorded.tar.xz pir program_desc
"""

import tarfile
from pathlib import Path

import pytest

from tests.differential.compare import check_case

ARCHIVE = Path(__file__).with_name("recorded.tar.xz")

with tarfile.open(ARCHIVE) as archive:
    NAMES = sorted(name.removesuffix("/case.json") for name in archive.getnames() if name.endswith("case.json"))


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize("name", NAMES)
def test_drawn_model(cases, name):
    check_case(cases / name, "numpy")
