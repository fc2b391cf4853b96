"""A plugin's dataclass of options gives its flags and checks its keywords."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import pytest
from click.testing import CliRunner

import converter
import converter_to_graph
from converter.cli import main
from converter.plugins import option
from tests.support.samples import DIGITS


@dataclass(frozen=True)
class Options:
    count: int = option(1, "How many.")
    share: float | None = None
    tidy: bool = True
    level: Literal[1, 2] = 1
    tables: Mapping[str, Path] = option({}, "More files.")


@pytest.fixture
def received(monkeypatch, tmp_path):
    def emit(graph, request):
        received.append(request.options_as(Options))
        request.path.touch()

    received = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        converter_to_graph, "BACKEND", replace(converter_to_graph.BACKEND, emit=emit, options_class=Options)
    )
    return received


def test_each_kind_of_field_has_a_flag(received):
    for flags in "", "--count=3 --share 0.5 --no-tidy --level 2 --tables a=b.npy --tables c=d.npy":
        CliRunner().invoke(main, ["convert", str(DIGITS), "--to", "graph", "--force", *flags.split()])
    assert received == [Options(), Options(3, 0.5, False, 2, {"a": Path("b.npy"), "c": Path("d.npy")})]


@pytest.mark.parametrize(
    ("keywords", "message"), [({"count": "3"}, "of the type int"), ({"level": 3}, "choose 1 or 2")]
)
def test_a_keyword_of_the_wrong_type_is_refused(received, keywords, message):
    with pytest.raises(converter.ConverterError, match=message):
        converter.convert(DIGITS, to="graph", **keywords)


def test_a_misspelt_keyword_is_a_type_error(received):
    with pytest.raises(TypeError, match="no option 'wieghts'; try 'weights'"):
        converter.convert(DIGITS, wieghts="w.bin")
