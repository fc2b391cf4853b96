import pytest

from tests.support.graphs import assert_same_answers, random_case


@pytest.mark.parametrize("seed", range(10, 20))
def test_a_random_graph_gives_the_interpreters_answers(seed, model_of):
    case = random_case(seed, 14)
    assert_same_answers(case, model_of(case.graph, optimize=seed % 3 > 0))
