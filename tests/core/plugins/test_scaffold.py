"""`new-frontend`; `.ci/plugins` also installs its result with pip."""

import tomllib

import pytest

from converter import ConverterError
from converter.tools.scaffold import write_frontend


def test_the_package_passes_its_own_tests(tmp_path, install, python):
    assert python("converter", "new-frontend", "my_toy").strip() == "converter-from-my_toy"
    folder = tmp_path / "converter-from-my_toy"
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    assert not any("converter" in requirement for requirement in project["dependencies"])
    install("toy", project["entry-points"]["converter.frontends"])
    (folder / "converter_from_my_toy").rename(tmp_path / "converter_from_my_toy")
    assert "4 passed" in python("pytest", folder)


@pytest.mark.parametrize("name", ["", "Toy", "my-toy", "toy_", "../toy", "caffe"])
def test_an_unfit_name_writes_nothing(tmp_path, name):
    with pytest.raises(ConverterError, match="name"):
        write_frontend(name, tmp_path / "new")
    assert not list(tmp_path.iterdir())


def test_an_existing_folder_is_left_alone(tmp_path):
    with pytest.raises(ConverterError, match="exists"):
        write_frontend("toy", tmp_path)
    assert not list(tmp_path.iterdir())
