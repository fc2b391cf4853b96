"""Whole random graphs against the interpreter."""

from hypothesis import given, settings

from tests.graphs import assert_same_answers, cases
from tests.numpy_backend.emitted import Poisoned


@settings(max_examples=80)
@given(cases())
def test_optimized(case):
    assert_same_answers(case, Poisoned(case.graph))


@settings(max_examples=30)
@given(cases())
def test_unoptimized(case):
    assert_same_answers(case, Poisoned(case.graph, optimize=False))
