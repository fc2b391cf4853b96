"""Branches that differ in rank or cannot be taken, and Squeeze without axes."""

import numpy as np
import pytest

from converter import ConverterError
from tests.frontends.onnx.oracle import assert_agrees, floats, load, parse


def squeezed(source, axis, result="s"):
    """`result = source.squeeze(axis)`, as PyTorch writes it."""
    return f"""
        {result}_shape = Shape({source})
        {result}_axis = Constant<value_ints = [{axis}]>()
        {result}_size = Gather({result}_shape, {result}_axis)
        {result}_one = Constant<value_ints = [1]>()
        {result}_is_one = Equal({result}_size, {result}_one)
        {result} = If({result}_is_one) <
            then_branch = drop () => ({result}_less) {{ {result}_less = Squeeze({source}, {result}_axis) }},
            else_branch = keep () => ({result}_same) {{ {result}_same = Identity({source}) }}
        >"""


def feeds(*shapes):
    return [{"x": floats(*shape)} for shape in shapes]


def test_later_layers_choose_the_branch_and_a_guard_names_the_size():
    model = parse(f"(float[n, 3, h] x) => (y) {{ {squeezed('x', 2)} y = Transpose<perm = [1, 0]>(s) }}")
    assert_agrees(model, *feeds([2, 3, 1], [1, 3, 1]))
    with pytest.raises(Exception, match=r"with 3 axes, and the converted model has 2.*\(needs h == 1\), but h is 4"):
        load(model).run(*feeds([2, 3, 4]))


def test_later_layers_may_need_the_axis():
    far = " ".join(f"r{index + 1} = Neg(r{index})" for index in range(40))
    graph = f"(float[n, 3, h] x) => (y) {{ {squeezed('x', 2, 'r0')} {far} y = Transpose<perm = [2, 1, 0]>(r40) }}"
    assert_agrees(parse(graph), *feeds([2, 3, 4]))


def test_both_branches_stay_where_their_ranks_meet_again():
    graph = f"(float[n, 3] x) => (y) {{ {squeezed('x', 0)} t = Softmax<axis = 0>(s) y = Reshape(t, rows) }}"
    assert_agrees(parse(graph, rows=np.array([-1, 3])), *feeds([1, 3], [4, 3]))


def test_many_choices_are_found_in_turn():
    steps = [f"{squeezed(f'r{i}', 1, f's{i}')} r{i + 1} = Transpose<perm = [0, 1]>(s{i})" for i in range(30)]
    assert_agrees(parse(f"(float[n, m] r0) => (r30) {{ {' '.join(steps)} }}"), {"r0": floats(2, 3)})


@pytest.mark.parametrize(("declared", "good", "bad"), [("[3]", 1, 2), ("[n, 3]", 2, 1)])
def test_squeeze_without_axes_follows_the_declared_rank(declared, good, bad):
    model = parse(f"(float[n, 1, 3] x) => (float{declared} y) {{ y = Squeeze(x) }}")
    assert_agrees(model, *feeds([good, 1, 3]))
    with pytest.raises(Exception, match=rf"--input-shape \(needs n [=!]= 1\), but n is {bad}"):
        load(model).run(*feeds([bad, 1, 3]))


def test_squeeze_without_axes_drops_a_batch_and_keeps_other_sizes():
    assert_agrees(parse("(float[n, 1, t] x) => (y) { y = Squeeze(x) }"), *feeds([1, 1, 3]))


def test_squeeze_without_axes_takes_any_batch_if_a_reshape_follows():
    model = parse("(float[n, 3, 1] x) => (y) { s = Squeeze(x) y = Reshape(s, rows) }", rows=np.array([-1, 3]))
    assert_agrees(model, *feeds([1, 3, 1], [2, 3, 1]))


def branching(condition, then, otherwise):
    return f"""(bool c, float[2, 3] x) => (y) {{ y = If({condition}) <
        then_branch = one () => (a) {{ a = {then} }}, else_branch = other () => (b) {{ b = {otherwise} }} > }}"""


def test_a_branch_that_is_never_taken_may_hold_anything():
    model = parse(branching("no", "local.Unknown(x)", "Neg(x)"), no=np.array(False))
    np.testing.assert_array_equal(load(model).run({"c": np.array(True), "x": floats(2, 3)})["y"], -floats(2, 3))
    with pytest.raises(ConverterError, match=r"'local.Unknown' x 1"):
        load(parse(branching("c", "local.Unknown(x)", "Neg(x)")))


def test_a_branch_that_cannot_run_fails_only_when_it_is_taken():
    ours = load(parse(branching("c", "MatMul(x, x)", "Neg(x)")))
    np.testing.assert_array_equal(ours.run({"c": np.array(False), "x": floats(2, 3)})["y"], -floats(2, 3))
    with pytest.raises(Exception, match="a branch that cannot run, since MatMul 'a'"):
        ours.run({"c": np.array(True), "x": floats(2, 3)})


def test_a_malformed_branch_is_refused():
    with pytest.raises(ConverterError, match="wrong number of inputs"):
        load(parse(branching("c", "Neg(x, x)", "Neg(x)")))


def test_a_rank_that_data_decides_is_refused():
    with pytest.raises(ConverterError, match="differ in rank, and data decides"):
        load(parse(branching("c", "ReduceSum<keepdims = 0>(x)", "Neg(x)")))


def test_later_layers_decide_a_condition_that_is_data_of_shape_one():
    graph = branching("c", "ReduceSum<keepdims = 0>(x)", "Neg(x)").replace("bool c", "bool[1] c")
    graph = graph.replace("y = If", "s = If").removesuffix("}") + "y = Transpose<perm = [1, 0]>(s) }"
    assert_agrees(parse(graph), {"c": np.array([False]), "x": floats(2, 3)})
