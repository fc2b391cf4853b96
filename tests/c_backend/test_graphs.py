import pytest

import converter
from tests.c_backend.tools import STRICT, emitted
from tests.graphs import assert_same_answers, random_case


@pytest.mark.parametrize("seed", range(24))
def test_a_random_graph_gives_the_interpreters_answers(seed, tmp_path, monkeypatch):
    monkeypatch.setenv("CFLAGS", " ".join(["-O1", *STRICT]))
    case = random_case(seed, 14)
    assert_same_answers(case, converter.load(emitted(case.graph, tmp_path / "package", optimize=seed % 3 > 0)))
