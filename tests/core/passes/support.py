import numpy as np

from converter.ir import Builder, Interpreter, layers, validate

RANDOM = np.random.default_rng(0)


def constant(b, *shape):
    return b.constant(RANDOM.uniform(0.5, 1.5, shape).astype(np.float32))


def conv(b, x, outputs=4, pad=0, channel_axis=1, groups=1, kernel=3):
    layer = layers.Conv((1, 1), (1, 1), ((pad, pad),) * 2, groups, channel_axis)
    return b.apply(layer, x, constant(b, outputs, x.shape[channel_axis] // groups, kernel, kernel))


def graph_of(function, shape=(2, 4, 5, 6)):
    """The graph of `function(b, x)`, which gives one output or a list of them."""
    b = Builder()
    results = function(b, b.input("x", np.float32, shape))
    return b.finish({f"y{index}": y for index, y in enumerate(results if isinstance(results, list) else [results])})


def layers_after(run, function, shape=(2, 4, 5, 6), x=None):
    """The names of the layers that the pass leaves, once it is shown to have kept the answers."""
    graph = graph_of(function, shape)
    validate(result := run(graph))
    inputs = {"x": RANDOM.uniform(-1, 1, shape).astype(np.float32) if x is None else np.float32(x)}
    for actual, expected in zip(*(Interpreter(each).run(inputs).values() for each in (result, graph)), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, strict=True)
    return " ".join(name_of(node.layer) for node in result.walk())


def name_of(layer):
    if isinstance(layer, layers.Fused):
        return "+".join([name_of(layer.head), *(step.function for step in layer.epilogue)])
    return layer.function if isinstance(layer, layers.Elementwise) else type(layer).__name__
