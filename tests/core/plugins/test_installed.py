"""Plugins that cannot be used are reported, and break nothing else."""

import pytest

from tests.support.samples import DIGITS

FRONTEND = """
from converter.plugins import Frontend
FRONTEND = Frontend(interface={}, title="Mine", recognizes=lambda path: {}, read=None, operators=list)
"""


@pytest.fixture(autouse=True)
def unusable_plugins(tmp_path, install):
    (tmp_path / "broken.py").write_text("import something_absent")
    (tmp_path / "newer.py").write_text(FRONTEND.format(2, True))
    (tmp_path / "rash.py").write_text(FRONTEND.format(1, "1 / 0"))
    install("extras", {name: f"{name}:FRONTEND" for name in ["broken", "newer", "rash"]} | {"caffe": "rash:FRONTEND"})


def test_each_is_listed_with_its_distribution_and_its_problem(python):
    lines = [line for line in python("converter", "plugins").splitlines() if "extras" in line and "1.2" in line]
    complaints = ["something_absent", "taken by nn-converter", "wants interface 2", "Mine"]
    assert all(complaint in line for complaint, line in zip(complaints, lines, strict=True))


def test_other_formats_still_convert(python, tmp_path):
    (tmp_path / "nameless").write_bytes(DIGITS.read_bytes())  # so that every frontend is asked
    python("converter", "convert", "nameless", "-o", "digits")
    assert (tmp_path / "digits" / "model.py").exists()


def test_a_file_that_nothing_claims_points_to_them(python, tmp_path):
    (tmp_path / "model.txt").write_text("a model")
    assert "broken failed to import" in python("converter", "convert", "model.txt", status=1)


def test_a_fault_in_an_installed_plugin_shows_its_file_and_line(install, python, tmp_path):
    lines = [
        "from converter.plugins import Frontend",
        "def read(request):",
        "    return request.paht",
        "FRONTEND = Frontend(interface=1, title='Faulty', recognizes=bool, read=read, operators=list)",
    ]
    (tmp_path / "faulty.py").write_text("\n".join(lines))
    install("faulty", {"faulty": "faulty:FRONTEND"})
    assert "faulty.py, line 3" in python("converter", "convert", "faulty.py", "--from", "faulty", status=1)
