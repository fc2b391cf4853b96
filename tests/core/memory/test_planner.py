from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from converter import ConverterError
from converter.ir import Builder, layers, validate
from converter.memory import Buffer, Target, check_plan, plan_memory
from tests.support import random_layers as steps
from tests.support.graphs import assert_same_answers, cases


def elementwise_inputs(node):
    return node.inputs if isinstance(node.layer, layers.Elementwise | layers.Cast) else ()


PLAIN = Target(alignment=4, overwrites=elementwise_inputs)
STRIDED = replace(PLAIN, reads_strided=lambda *_: True, writes_strided=lambda *_: True)
CHOOSY = Target(
    alignment=16,
    element_bytes=lambda dtype: 4,
    reads_strided=lambda node, tensor, view: len(node.inputs) > 1,
    writes_strided=lambda node, view: len(node.inputs) == 1,
    overwrites=elementwise_inputs,
    scratch_bytes=lambda node: 3 * node.inputs[0].size if node.inputs and len(node.inputs) != 2 else 0,
)
ALIASING_STEPS = (steps.reshape, steps.transpose, steps.slice_, steps.replicate, steps.concat, steps.combine)


@settings(max_examples=150)
@given(cases(16) | cases(16, ALIASING_STEPS), st.sampled_from([PLAIN, STRIDED, CHOOSY]))
def test_plans_are_sound_at_every_size(case, target):
    plan = plan_memory(case.graph, target)
    validate(plan.graph)
    assert_same_answers(case, plan.graph, tolerance=0)
    for sizes in case.sizes:
        check_plan(plan, target, sizes)
        layout = plan.layout(sizes)
        assert layout.lower_bound_bytes <= layout.arena_bytes <= sum(layout.nbytes.values())
        assert all(offset % target.alignment == 0 for offset in layout.offsets.values())


def plan_of(function, target=PLAIN, shape=(4, 6)):
    """The checked plan of `function(b, x)`, and the alias reasons in running order."""
    b = Builder()
    plan = plan_memory(b.finish({"y": function(b, b.input("x", np.float32, shape))}), target)
    check_plan(plan, target)
    return plan, [plan.aliases[y].reason for node in plan.graph.nodes for y in node.outputs if y in plan.aliases]


def softmax(b, x):
    return b.apply(layers.Softmax(0), x)


def join(b, x, axis=0):
    return b.concat([softmax(b, x), b.apply(layers.CumSum(0), x)], axis)


@pytest.mark.parametrize(
    ("function", "plain", "strided"),
    [
        (lambda b, x: b.reshape(x, [-1]), ["reshape"], ["reshape"]),
        (lambda b, x: softmax(b, b.slice(x, 0, 1)), ["slice"], ["slice"]),
        (lambda b, x: softmax(b, b.slice(x, 1, 1)), [], ["slice"]),
        (lambda b, x: softmax(b, b.transpose(x, [1, 0])), [], ["transpose"]),
        (lambda b, x: softmax(b, b.broadcast(x, [3, 4, 6])), ["reshape"], ["reshape", "broadcast"]),
        (lambda b, x: b.add(b.mul(x, x), 1), ["in place"] * 2, ["in place"] * 2),
        (lambda b, x: b.add(x, b.slice(x, 0, 0, 1)), ["slice"], ["slice"]),
        (lambda b, x: b.add(b.mul(x, 2), x), ["in place"], ["in place"]),
        (join, ["concat"] * 2, ["concat"] * 2),
        (lambda b, x: join(b, x, 1), [], ["concat"] * 2),
    ],
)
def test_aliases(function, plain, strided):
    assert plan_of(function, PLAIN)[1] == plain
    assert plan_of(function, STRIDED)[1] == strided


def test_a_broadcast_has_zero_strides():
    plan, _ = plan_of(lambda b, x: b.broadcast(x, [3, 4, 6]), STRIDED)
    assert plan.views[plan.graph.outputs["y"]].strides == (0, 6, 1)


def test_weights_and_states_are_never_overwritten():
    def function(b, x):
        state = b.read_state("s", np.zeros((4, 6), np.float32))
        return b.add(b.elementwise("neg", state), b.reshape(b.constant(np.ones(24, np.float32)), x.shape))

    plan, reasons = plan_of(function)
    assert reasons == ["in place"]
    assert all(isinstance(plan.views[node.outputs[0]].storage, Buffer) for node in plan.graph.nodes)


def swell(b, x):
    """Needs ten times the memory of x for a moment."""
    return b.reduce("sum", softmax(b, b.tile(x, [5, 1])), [0], keep=True)


def test_only_the_concat_that_would_raise_the_peak_copies():
    def function(b, x):
        first = softmax(b, x)
        crowded = b.concat([first, b.tile(swell(b, first), [8, 1])], 0)
        return join(b, b.reduce("max", crowded, [0], keep=True))

    plan, _ = plan_of(function)
    assert [node in plan.free for node in plan.graph.nodes if isinstance(node.layer, layers.Concat)] == [False, True]


def test_branches_run_one_after_another():
    def function(b, x):
        wide = [b.tile(x, [count, 1]) for count in (8, 9, 10)]
        return b.concat([b.reduce("sum", each, [0]) for each in wide], 0)

    assert plan_of(function)[0].layout().arena_bytes < 12 * 96


def test_sizes_that_depend_on_data_stay_outside():
    plan, _ = plan_of(lambda b, x: b.nonzero(x))
    assert list(plan.views) == list(plan.graph.inputs)


def test_an_arena_past_the_limit_is_refused():
    with pytest.raises(ConverterError, match="needs 192 bytes at once"):
        plan_of(softmax, replace(PLAIN, max_arena_bytes=191))


def test_a_chain_is_packed_to_its_lower_bound_where_largest_first_is_not():
    def function(b, x):
        for width in (4, 3, 5):  # the two ends would both lie at 0, and the two in the middle on top of each other
            x = b.matmul(x, b.constant(np.ones((x.shape[1], width), np.float32)))
        return x

    layout = plan_of(function, shape=(1, 5))[0].layout()
    assert layout.arena_bytes == layout.lower_bound_bytes == 4 * (5 + 4)
