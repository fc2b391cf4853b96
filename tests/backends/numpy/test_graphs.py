"""Whole random graphs against the interpreter."""

import numpy as np
import pytest
from hypothesis import given, settings

from converter.ir import Builder
from tests.backends.numpy.emitted import Poisoned, model_of
from tests.support.graphs import Case, assert_same_answers, cases


@settings(max_examples=80)
@given(cases())
def test_optimized(case):
    assert_same_answers(case, Poisoned(case.graph))


@settings(max_examples=30)
@given(cases())
def test_unoptimized(case):
    assert_same_answers(case, Poisoned(case.graph, optimize=False))


@pytest.mark.parametrize("grows", [False, True])
def test_a_loop_of_any_length_whose_values_change_places(grows):
    b = Builder()
    x, limit = b.input("x", np.float32, [3]), b.input("limit", np.int64, [])

    def body(count, one, other, tail):
        count = b.add(count, 1)
        tail = b.concat([tail, one], 0) if grows else tail
        return [b.elementwise("less", count, limit), count, other, one, tail, one, b.add(one, other)]

    results = b.loop(b.elementwise("greater", limit, 0), [b.tensor(0, np.int64), x, b.mul(x, 5), x], body)
    graph = b.finish({str(index): result for index, result in enumerate(results)})
    runs = [{"x": np.arange(3, dtype=np.float32) + rounds, "limit": np.array(rounds)} for rounds in (3, 0, 9, 2)]
    assert_same_answers(Case(graph, [], runs), Poisoned(graph), tolerance=0)


def test_only_the_branch_that_is_taken_can_refuse():
    b = Builder()
    x, is_long = b.input("x", np.float32, ["n"]), b.input("is_long", bool, [])

    def first_four():
        b.check.at_least(x.shape[0], 4, "too short")
        return [b.narrow(x, 0, 0, 4)]

    (y,) = b.branch(is_long, first_four, lambda: [b.tensor([1, 2, 3, 4], np.float32)])
    model, short = model_of(b.finish({"y": y})), np.zeros(2, np.float32)
    for _ in range(2):
        assert model.run({"x": short, "is_long": np.array(False)})["y"].tolist() == [1, 2, 3, 4]
        with pytest.raises(ValueError, match=r"too short.*n is 2"):
            model.run({"x": short, "is_long": np.array(True)})
