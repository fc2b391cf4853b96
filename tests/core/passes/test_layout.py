from functools import partial

import numpy as np
import pytest

from converter.ir import Quantization, layers
from converter.passes import set_layout
from tests.core.passes.support import constant, conv, graph_of, layers_after

SHAPE = (2, 5, 6, 4)
SCALE = Quantization((0.5,), (0,))
to_channels_first = partial(set_layout, channel_axis=1)
conv = partial(conv, channel_axis=-1, kernel=1)


def squeeze_and_excite(b, x):
    means = b.reduce("mean", x, [1, 2])
    return b.mul(x, b.unsqueeze(b.apply(layers.FullyConnected(), means, constant(b, 4, 4)), [1, 2]))


def through_integers(b, x):
    q = b.apply(layers.Quantize(SCALE, np.dtype(np.int8)), b.elementwise("sign", b.elementwise("abs", x)))
    looked_up = b.gather(b.constant(np.arange(4, dtype=np.int8)), q, 0)
    return b.apply(layers.Dequantize(SCALE), looked_up)


BETWEEN = {
    "operand": lambda b, x: b.elementwise("leaky_relu", x, constant(b, 4)),
    "residual": lambda b, x: b.add(x, conv(b, x)),
    "concat": lambda b, x: b.concat([x, conv(b, x), constant(b, 2, 5, 6, 1)], 3),
    "pad": lambda b, x: b.pad(x, [(0, 0), (1, 0), (0, 2), (0, 3)]),
    "slice": lambda b, x: b.slice(x, 3, 1),
    "resize": lambda b, x: b.apply(layers.Resize((1, 2), (7, 9), "linear", "half_pixel"), x),
    "softmax": lambda b, x: b.apply(layers.Softmax(3), x),
    "excite": squeeze_and_excite,
    "integers": through_integers,
    "rows": lambda b, x: b.reshape(b.elementwise("tanh", b.reshape(x, [2, 30, 4])), [2, 3, 10, 4]),
}


@pytest.mark.parametrize("name", BETWEEN)
def test_transposes_remain_only_where_the_image_enters_and_leaves(name):
    names = layers_after(to_channels_first, lambda b, x: conv(b, BETWEEN[name](b, conv(b, x))), SHAPE).split()
    assert [index for index, each in enumerate(names) if each == "Transpose"] == [0, len(names) - 1]


def shuffle(b, x):
    return b.reshape(b.move_axis(b.reshape(x, [2, 5, 6, 2, 2]), 3, 4), SHAPE)


def dense(b, x):
    return b.apply(layers.FullyConnected(), b.as_matrix(x, 1), constant(b, 3, 120))


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda b, x: dense(b, conv(b, x)), "Transpose Conv Reshape FullyConnected"),
        (lambda b, x: b.as_matrix(conv(b, x), 1), "Transpose Conv Transpose Reshape"),
        (lambda b, x: conv(b, x, outputs=1), "Transpose Conv Reshape"),
        (lambda b, x: b.move_axis(conv(b, x), 3, 1), "Transpose Conv"),
        (lambda b, x: conv(b, b.add(conv(b, x), x)), "Transpose Conv add Conv Transpose"),
        (lambda b, x: conv(b, shuffle(b, conv(b, x))), "Transpose Conv Reshape Transpose Reshape Conv Transpose"),
    ],
)
def test_the_layers_that_remain(function, expected):
    assert layers_after(to_channels_first, function, SHAPE) == expected


def test_a_dequantize_stays_next_to_its_reader():
    names = layers_after(to_channels_first, lambda b, x: conv(b, through_integers(b, x)), SHAPE)
    assert names.endswith("Transpose Dequantize Conv Transpose")


def test_moved_tensors_keep_their_names():
    def function(b, x):
        y = conv(b, x)
        y.name = "features"
        return conv(b, y)

    assert to_channels_first(graph_of(function, SHAPE)).nodes[1].outputs[0].name == "features"
