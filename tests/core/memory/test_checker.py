"""The checker must catch plans that are broken on purpose."""

from dataclasses import replace

import numpy as np
import pytest

from converter import ConverterError
from converter.ir import Builder, layers
from converter.memory import Target, check_plan, plan_memory

TARGET = Target(alignment=4, reads_strided=lambda *_: True, scratch_bytes=lambda node: 8)


def sound_plan():
    b = Builder()
    x = b.input("x", np.float32, [4, 4])
    first = b.apply(layers.Softmax(0), x)
    turned = b.transpose(first, [1, 0])
    left, right = b.add(turned, x), b.mul(first, b.constant(np.ones((4, 4), np.float32)))
    tensors = {"x": x, "first": first, "turned": turned, "left": left, "right": right}
    plan = plan_memory(b.finish({"y": b.concat([left, right], 0)}), TARGET)
    check_plan(plan, TARGET)
    return plan, tensors


def with_view(plan, tensor, view, **changes):
    return replace(plan, views={**plan.views, tensor: replace(view, **changes)})


def an_input_dies_early(plan, x, **_):
    plan.views[x].storage.last = 0
    return replace(plan, buffers=sorted(plan.buffers, key=lambda buffer: buffer.nbytes != 64))


def a_layer_overwrites_its_input(plan, x, first, **_):
    return with_view(plan, first, plan.views[x])


def a_transpose_keeps_its_strides(plan, first, turned, **_):
    return with_view(plan, turned, plan.views[first])


def parts_change_places(plan, left, right, **_):
    return with_view(with_view(plan, left, plan.views[right]), right, plan.views[left])


def parts_overlap(plan, right, **_):
    return with_view(plan, right, plan.views[right], offset=15)


def scratch_covers_an_input(plan, x, **_):
    return replace(plan, scratch={**plan.scratch, plan.graph.nodes[0]: plan.views[x].storage})


def a_weight_is_overwritten(plan, right, **_):
    return with_view(plan, right, plan.views[plan.graph.constants()[0]])


def a_view_leaves_its_buffer(plan, **_):
    plan.views[plan.graph.outputs["y"]].storage.nbytes -= 4
    return plan


@pytest.mark.parametrize(
    "damage",
    [
        an_input_dies_early,
        a_layer_overwrites_its_input,
        a_transpose_keeps_its_strides,
        parts_change_places,
        parts_overlap,
        scratch_covers_an_input,
        a_weight_is_overwritten,
        a_view_leaves_its_buffer,
    ],
)
def test_a_broken_plan_is_caught(damage):
    plan, tensors = sound_plan()
    with pytest.raises(ConverterError, match="unsound"):
        check_plan(damage(plan, **tensors), TARGET)
