"""Each pass leaves the answers of random graphs unchanged, and the graphs valid."""

from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from converter.ir import layers, validate
from converter.passes import fuse, inline_quantized, legalize, set_layout, simplify, simplifying_passes
from tests.support import random_layers as steps
from tests.support.graphs import assert_same_answers, cases


def fuse_all(graph):
    return fuse(graph, lambda layer, types: True)


def unfuse(graph):
    return legalize(graph, lambda layer, types: not isinstance(layer, layers.Fused))


def checked(case, run, graph):
    result = run(graph)
    if result is not graph:
        validate(result)
        assert [(x.name, x.type) for x in result.inputs] == [(x.name, x.type) for x in graph.inputs]
        assert_same_answers(case, result)
    return result


@settings(max_examples=80)
@given(cases(), st.sampled_from([1, -1]), st.sampled_from(["exact", "real"]))
def test_each_pass_in_a_backends_order(case, channel_axis, form):
    graph = case.graph
    for run in (
        partial(inline_quantized, form=form),
        *(run for _, run in simplifying_passes()),
        partial(set_layout, channel_axis=channel_axis),
    ):
        graph = checked(case, run, graph)
    assert all(getattr(node.layer, "channel_axis", channel_axis) == channel_axis for node in graph.walk())
    checked(case, unfuse, checked(case, fuse_all, graph))


@pytest.mark.parametrize(
    "chosen",
    [
        (steps.conv, steps.conv_transpose, steps.product, steps.affine, steps.affine, steps.pad),
        (steps.reshape, steps.transpose, steps.slice_, steps.shuffle, steps.do_nothing),
        (steps.spell_out, steps.normalize, steps.affine, steps.branch, steps.loop, steps.select),
    ],
    ids=["linear", "movement", "formulas"],
)
@settings(max_examples=50)
@given(data=st.data())
def test_simplify_where_it_has_much_to_do(chosen, data):
    case = data.draw(cases(6, chosen))
    checked(case, simplify, case.graph)


@settings(max_examples=80)
@given(cases(10, (*[steps.conv] * 6, *steps.EXACT_STEPS, steps.combine, steps.concat, steps.reduce, steps.product)))
def test_the_layout_changes_there_and_back(case):
    graph = case.graph
    for channel_axis in (1, -1, 1):
        graph = checked(case, partial(set_layout, channel_axis=channel_axis), graph)
