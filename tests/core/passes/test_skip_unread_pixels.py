import numpy as np
import pytest

from converter.ir import Builder, layers
from converter.passes import skip_unread_pixels
from tests.support.graphs import Case, assert_same_answers


def residual_stage(last_reader):
    """A residual block on 9x8 pixels, which a 1x1 convolution with stride 2 and `last_reader` read."""
    b, random = Builder(), np.random.default_rng(0)

    def conv(x, taps=1, stride=1, pad=0):
        weights = b.constant(random.standard_normal((4, 4, taps, taps), np.float32))
        return b.apply(layers.Conv((stride, stride), (1, 1), ((pad, pad), (pad, pad)), 1, -1), x, weights)

    x = b.input("x", np.float32, ["n", 9, 8, 4])
    scaled = b.mul(conv(conv(conv(x), taps=3, pad=1)), b.constant(random.standard_normal(4, np.float32)))
    block = b.elementwise("relu", b.add(scaled, x))
    graph = b.finish({"first": conv(block, stride=2), "last": last_reader(conv, block)})
    return Case(graph, [], [{"x": random.standard_normal((2, 9, 8, 4), np.float32)}])


def test_the_stride_moves_up_to_the_first_wide_filter():
    case = residual_stage(lambda conv, x: conv(x, stride=2))
    thinned = skip_unread_pixels(case.graph)
    assert [node.layer.strides[0] for node in thinned.nodes if isinstance(node.layer, layers.Conv)] == [1, 2, 1, 1, 1]
    assert_same_answers(case, thinned, 1e-6)


@pytest.mark.parametrize(
    "last_reader",
    [
        lambda conv, x: x,
        lambda conv, x: conv(x),
        lambda conv, x: conv(x, stride=3),
        lambda conv, x: conv(x, stride=2, pad=1),
        lambda conv, x: conv(x, stride=2, taps=2),
    ],
)
def test_nothing_changes_if_another_reader_needs_other_pixels(last_reader):
    graph = residual_stage(last_reader).graph
    assert skip_unread_pixels(graph) is graph


def test_an_operand_that_varies_along_one_axis_keeps_its_layer_whole():
    b = Builder()
    x = b.input("x", np.float32, [1, 4, 6, 2])
    y = b.add(x, b.constant(np.arange(6, dtype=np.float32)[:, None]))
    pointwise = layers.Conv((2, 2), (1, 1), ((0, 0), (0, 0)), 1, -1)
    graph = b.finish({"y": b.apply(pointwise, y, b.constant(np.ones((1, 2, 1, 1), np.float32)))})
    assert skip_unread_pixels(graph) is graph
