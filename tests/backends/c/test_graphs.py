import pytest

import converter
from tests.backends.c.integer_networks import integer_network
from tests.backends.c.tools import STRICT, emitted
from tests.support.graphs import assert_same_answers, random_case


@pytest.mark.parametrize("seed", range(24))
def test_a_random_graph_gives_the_interpreters_answers(seed, tmp_path, monkeypatch):
    monkeypatch.setenv("CFLAGS", " ".join(["-O1", *STRICT]))
    case = random_case(seed, 14)
    assert_same_answers(case, converter.load(emitted(case.graph, tmp_path / "package", optimize=seed % 3 > 0)))


@pytest.mark.parametrize("seed", range(8))
def test_a_random_integer_network_gives_the_interpreters_bits(seed, tmp_path):
    case = integer_network(seed)
    assert_same_answers(case, converter.load(emitted(case.graph, tmp_path / "package")), 0)
