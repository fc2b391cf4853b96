import pytest

import converter
from converter.api import emit
from converter.plugins import EmitRequest
from tests.graphs import assert_same_answers, random_case


@pytest.mark.parametrize("seed", range(30))
def test_a_random_graph_gives_the_interpreters_answers(seed, tmp_path, monkeypatch):
    monkeypatch.setenv("CONVERTER_CACHE", str(tmp_path / "cache"))
    case = random_case(seed, 14)
    emit(case.graph, "c", EmitRequest(path=tmp_path / "package", optimize=seed % 3 > 0))
    assert_same_answers(case, converter.load(tmp_path / "package"))
