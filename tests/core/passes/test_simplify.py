import numpy as np
import pytest

from converter.ir import Origin, Quantization, layers
from converter.passes import simplify
from tests.core.passes.support import constant, conv, graph_of, layers_after


def batch_norm(b, x):
    return b.apply(layers.BatchNorm(1, 1e-5), x, *(constant(b, x.shape[1]) for _ in range(4)))


def deconv(b, x):
    return b.apply(layers.ConvTranspose((2, 2), (1, 1), ((0, 0),) * 2, groups=2), x, constant(b, 4, 3, 2, 2))


def integer_weights(b, *shape):
    scales = Quantization(tuple(np.linspace(0.1, 0.2, shape[0])), (0,) * shape[0], 0)
    return b.apply(layers.Dequantize(scales), b.constant(np.arange(np.prod(shape), dtype=np.int8).reshape(shape)))


def spelled(function):
    return lambda b, x: layers.Elementwise(function).decompose(b, x)


def twice(b, x):
    return b.sub(*(b.elementwise("tanh", b.mul(x, 2)) for _ in range(2)))


def layer_norm(b, x):
    """As exporters spell it out."""
    centred = b.sub(x, b.reduce("mean", x, [3], keep=True))
    variance = b.reduce("mean", b.mul(centred, centred), [3], keep=True)
    normalized = b.div(centred, b.elementwise("sqrt", b.add(variance, 1e-5)))
    return b.add(b.mul(normalized, constant(b, 6)), constant(b, 6))


SPATIAL_PADS = [(0, 0), (0, 0), (1, 2), (0, 1)]
SIMPLIFIED = {
    "no-ops": (lambda b, x: b.apply(layers.Cast(x.dtype), b.add(0, b.mul(x, 1))), ""),
    "identity resize": (lambda b, x: b.apply(layers.Resize((2, 3), (5, 6), "linear", "half_pixel"), x), ""),
    "duplicates": (twice, "mul tanh sub"),
    "constants": (lambda b, x: b.add(x, b.elementwise("exp", constant(b, 6))), "add"),
    "batch norm": (lambda b, x: b.sub(1, b.div(batch_norm(b, conv(b, x)), constant(b, 4, 1, 1))), "Conv"),
    "transposed": (lambda b, x: batch_norm(b, deconv(b, x)), "ConvTranspose"),
    "matrix": (lambda b, x: b.add(b.matmul(x, constant(b, 6, 3)), constant(b, 3)), "FullyConnected"),
    "affine chain": (lambda b, x: b.mul(batch_norm(b, batch_norm(b, x)), 2), "Scale"),
    "affine before": (lambda b, x: conv(b, batch_norm(b, x), groups=2), "Conv"),
    "factor before padding": (lambda b, x: conv(b, b.mul(x, 3), pad=1), "Conv"),
    "pad": (lambda b, x: conv(b, b.pad(x, SPATIAL_PADS), pad=1), "Conv"),
    "reshapes": (lambda b, x: b.reshape(b.reshape(x, [-1]), [8, 30]), "Reshape"),
    "transposes": (lambda b, x: b.move_axis(b.move_axis(x, 1, 3), 3, 1), ""),
    "transposed ones": (lambda b, x: b.move_axis(b.unsqueeze(x, [0]), 0, 2), "Reshape"),
    "slices": (lambda b, x: b.slice(b.slice(b.slice(x, 3, step=-1), 3, 1, step=2), 2, 1), "Slice"),
    "integer weights": (lambda b, x: b.matmul(x, b.transpose(integer_weights(b, 3, 6), [1, 0])), "Dequantize MatMul"),
    "hard swish": (lambda b, x: b.div(b.mul(x, b.clip(b.add(x, 3), 0, 6)), 6), "hard_swish"),
    **{name: (spelled(name), name) for name in ("relu", "silu", "mish", "hard_swish", "gelu", "gelu_tanh")},
    "layer norm": (layer_norm, "LayerNorm"),
}
KEPT = {
    "one that broadcasts": (lambda b, x: b.mul(x, np.ones((3, 1, 1, 1, 1))), "mul"),
    "zero minus": (lambda b, x: b.sub(0, x), "sub"),
    "another reader": (lambda b, x: b.add(y := conv(b, x), batch_norm(b, y)), "Conv BatchNorm add"),
    "an output": (lambda b, x: [y := conv(b, x), batch_norm(b, y)], "Conv BatchNorm"),
    "another axis": (lambda b, x: b.mul(conv(b, x), constant(b, 4)), "Conv mul"),
    "shift before padding": (lambda b, x: conv(b, b.add(x, 3), pad=1), "add Conv"),
    "infinite factor": (lambda b, x: b.mul(conv(b, x), np.inf), "Conv mul"),
    "division by zero": (lambda b, x: b.div(conv(b, x), 0), "Conv div"),
    "rounding by addition": (lambda b, x: b.sub(b.add(x, 1.5 * 2**23), 1.5 * 2**23), "add sub"),
    "rounded later": (lambda b, x: b.elementwise("floor", b.div(b.mul(x, 5), 3)), "mul div floor"),
    "pad of ones": (lambda b, x: conv(b, b.pad(x, SPATIAL_PADS, fill=1)), "Pad Conv"),
    "pad of channels": (lambda b, x: conv(b, b.pad(x, [(0, 0), (1, 0), (0, 0), (0, 0)])), "Pad Conv"),
    "almost hard swish": (lambda b, x: b.div(b.mul(x, b.clip(b.add(x, 3), 0, 6)), 6.01), "add clip mul div"),
}


@pytest.mark.parametrize("name", SIMPLIFIED | KEPT)
def test_the_layers_that_remain(name):
    function, expected = (SIMPLIFIED | KEPT)[name]
    assert layers_after(simplify, function) == expected


def test_nan_and_infinities_pass_as_before():
    def function(b, x):
        return [b.mul(b.add(b.mul(x, -2), 1), 0), b.maximum(x, 0), b.clip(x, -np.inf, np.inf), b.sub(x, x)]

    assert layers_after(simplify, function, [4], [np.nan, np.inf, -np.inf, 1]) == "Scale relu sub"


def test_an_empty_batch():
    assert layers_after(simplify, lambda b, x: batch_norm(b, conv(b, x)), (0, 4, 5, 6)) == "Conv"


def test_branches_are_simplified_but_share_nothing_and_take_in_nothing():
    def function(b, x):
        outside = conv(b, x)

        def block():
            return [batch_norm(b, outside), b.mul(b.elementwise("tanh", x), 1)]

        return list(b.branch(b.elementwise("less", b.reduce("sum", x, range(4)), 0), block, block))

    assert layers_after(simplify, function) == "Conv Reduce Reshape less If BatchNorm tanh BatchNorm tanh"


def chain(functions):
    def function(b, x):
        for index, layer in enumerate(functions):
            with b.source(Origin("Operator", f"layer{index}")):
                x = layer(b, x)
            x.name = f"tensor{index}"
        return x

    return graph_of(function)


def test_a_merged_layer_keeps_the_sources_names():
    (node,) = simplify(chain([lambda b, x: b.pad(x, SPATIAL_PADS), conv, batch_norm])).nodes
    assert [origin.name for origin in node.origins] == ["layer1", "layer2", "layer0"]
    assert node.outputs[0].name == "tensor2"


def test_a_long_chain_loses_no_name_and_grows_no_long_list():
    nodes = simplify(chain([lambda b, x: b.add(x, 0.5)] * 1500)).nodes
    assert sum(len(node.origins) for node in nodes) == 1500
    assert len(nodes) < 100 and max(len(node.origins) for node in nodes) < 100


def test_a_graph_with_nothing_to_do_is_not_written_anew():
    graph = chain([conv, lambda b, x: b.elementwise("relu", x)])
    assert simplify(graph) is graph
