"""Each tuned kernel against the interpreter, at sizes that need several bands and blocks."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from converter.ir import Builder, Interpreter, layers
from converter_to_numpy.selection import heads
from tests.backends.numpy.emitted import Poisoned

seeds = st.integers(0, 2**32)
ACTIVATIONS = {
    **dict.fromkeys(["relu", "sigmoid", "silu", "hard_swish", "tanh", "erf", "gelu", "gelu_tanh"], ()),
    "clip": (-1, 2),
    "hard_sigmoid": (0.2, 0.5),
    "leaky_relu": (0.1,),
}


class Trial:
    """A graph in the making, with inputs at two sizes."""

    def __init__(self, seed, dtype=np.float32):
        self.b, self.random, self.dtype = Builder(), np.random.default_rng(seed), dtype
        self.runs = [{}, {}]

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def picks(self, count, *choices):
        return tuple(self.pick(*choices) for _ in range(count))

    def pads(self, rank, most=3):
        return self.pick(((0, 0),) * rank, tuple(self.picks(2, *range(most + 1)) for _ in range(rank)))

    def values(self, shape):
        return (self.random.standard_normal(shape) * (1 if np.dtype(self.dtype).kind == "f" else 30)).astype(self.dtype)

    def input(self, *sizes):
        """A range is a size that may be dynamic."""
        name, is_dynamic = f"x{len(self.runs[0])}", self.pick(False, True)
        shapes = [[self.pick(*size) if isinstance(size, range) else size for size in sizes] for _ in self.runs]
        for run, shape in zip(self.runs, shapes):
            run[name] = self.values(shape if is_dynamic else shapes[0])
        declared = [None if is_dynamic and isinstance(size, range) else n for size, n in zip(sizes, shapes[0])]
        return self.b.input(name, self.dtype, declared)

    def image(self, rank, channels):
        return self.input(range(1, 4), *[range(9, 24)] * rank, channels)

    def weights(self, *shape):
        return self.input(*shape) if self.pick(0, 0, 0, 1) else self.b.constant(self.values(shape))

    def finish(self, y):
        """Perhaps an activation, and perhaps a Concat to write into."""
        if self.dtype != np.int8 and (function := self.pick(None, None, *ACTIVATIONS)):
            y = self.b.elementwise(function, y, *ACTIVATIONS[function])
        return self.pick(lambda: y, lambda: self.b.concat([self.b.mul(y, 2), y], self.pick(1, -1, -1)))()

    def check(self, y, kernel=None, tolerance=2e-5):
        graph = self.b.finish({"y": y})
        with mock.patch.object(heads, "_BAND", self.pick(1, 2000, heads._BAND)):
            model = Poisoned(graph)
        for inputs in self.runs:
            expected, actual = Interpreter(graph).run(inputs)["y"], model.run(inputs)["y"]
            atol = tolerance * max(np.abs(expected).max(initial=0), 10) if expected.dtype.kind == "f" else 0
            np.testing.assert_allclose(actual, expected, rtol=0, atol=atol, strict=True)
        assert not kernel or any(kernel in row[1] for row in model.model.profile(inputs))


@settings(max_examples=60)
@given(seeds)
def test_conv(seed):
    t = Trial(seed, [np.float32, np.float64][seed % 2])
    rank, groups, depth, width = t.pick(1, 2, 2), t.pick(1, 1, 3, 130), t.pick(1, 1, 2), t.pick(1, 1, 5)
    kernel, strides, dilations = (t.picks(rank, *range(1, most + 1)) for most in (4, 3, 2))
    if t.pick(0, 0, 1):
        kernel = strides = dilations = (1,) * rank
    operands = [t.weights(groups * width, depth, *kernel), t.weights(groups * width)][: t.pick(1, 2)]
    y = t.b.apply(layers.Conv(strides, dilations, t.pads(rank), groups, -1), t.image(rank, groups * depth), *operands)
    t.check(t.finish(y), "conv")


@settings(max_examples=12)
@given(seeds)
def test_winograd_conv(seed):
    t = Trial(seed)
    channels, outputs = t.picks(2, 16, 19, 48)
    x, weights = t.input(range(1, 3), range(26, 45), range(26, 33), channels), t.values((outputs, channels, 3, 3))
    y = t.b.apply(layers.Conv((1, 1), (1, 1), t.pads(2), 1, -1), x, t.b.constant(weights / 16), t.weights(outputs))
    t.check(t.finish(y), "winograd_conv")


def test_whole_weights_give_exact_sums():
    t = Trial(0)
    x, weights = t.input(1, 30, 30, 16), t.b.constant(np.rint(t.values((16, 16, 3, 3)) * 20))
    y = t.b.apply(layers.Conv((1, 1), (1, 1), ((1, 1), (1, 1)), 1, -1), t.b.elementwise("round", x), weights)
    t.check(y, "conv", tolerance=0)


@settings(max_examples=30)
@given(seeds)
def test_conv_transpose(seed):
    t = Trial(seed)
    rank, groups, depth, width = t.pick(1, 2, 2), t.pick(1, 1, 3), t.pick(1, 4), t.pick(1, 5)
    kernel, strides, dilations = (t.picks(rank, *range(1, most + 1)) for most in (4, 3, 2))
    crops = tuple(t.picks(2, -2, 0, 1, 3) for _ in range(rank))
    if t.pick(0, 0, 1):
        strides, dilations, crops = kernel, (1,) * rank, ((0, 0),) * rank
    operands = [t.weights(groups * depth, width, *kernel), t.weights(groups * width)][: t.pick(1, 2)]
    y = t.b.apply(layers.ConvTranspose(strides, dilations, crops, groups, -1), t.image(rank, groups * depth), *operands)
    t.check(t.finish(y), "conv_transpose")


@settings(max_examples=40)
@given(seeds)
def test_pools(seed):
    t = Trial(seed, np.int8 if seed % 4 == 0 else np.float32)
    rank = t.pick(1, 2, 2)
    kernel = t.picks(rank, 2, 3, 7)
    window = kernel, t.picks(rank, 1, 2, 3), tuple(1 if k > 3 else t.pick(1, 2) for k in kernel), t.pads(rank, 1), -1
    averages = [layers.AveragePool(*window, t.pick(None, t.pads(rank, 1)))] * 2 + [layers.GlobalAveragePool(-1)]
    layer = layers.MaxPool(*window) if seed % 2 == 0 else t.pick(*averages[: rank + 1])
    t.check(t.finish(t.b.apply(layer, t.image(rank, t.pick(1, 3, 40)))), "pool")


@settings(max_examples=20)
@given(seeds)
def test_dense_layer(seed):
    t = Trial(seed)
    depth, width = t.pick(1, 7, 200), t.pick(2, 90, 5000)
    x = t.input(*t.pick([1], [range(1, 500)], [range(1, 4), range(1, 30)]), depth)
    t.check(t.finish(t.b.apply(layers.FullyConnected(), x, t.weights(width, depth), t.weights(width))), "dense", 1e-4)


@settings(max_examples=40)
@given(seeds)
def test_chains_with_any_broadcast(seed):
    t = Trial(seed)
    shape = t.pick((), (70_000,), (3, 4100, 3), (2, 37, 41, 24), (5, 9000))
    y = x = t.input(*shape)
    for _ in range(t.pick(1, 2, 4)):
        sizes = [t.pick(size, 1) for size in shape[t.pick(0, len(shape) - 1) :]]
        operands = t.pick((y, t.weights(*sizes)), (t.weights(*sizes), y), (y, x))
        y = t.b.elementwise(t.pick("add", "sub", "mul", "min", "max", "leaky_relu"), *operands)
    t.check(t.finish(y) if len(shape) > 1 else y, "elementwise")


@pytest.mark.parametrize("function", ACTIVATIONS)
def test_activations_over_all_magnitudes(function):
    b, magnitudes = Builder(), np.concatenate([np.geomspace(1e-20, 1e30, 300), np.linspace(0, 9, 900), [np.inf]])
    x = np.concatenate([magnitudes, -magnitudes, [np.nan]]).astype(np.float32)
    graph = b.finish({"y": b.elementwise(function, b.input("x", x.dtype, x.shape), *ACTIVATIONS[function])})
    expected, actual = (model.run({"x": x})["y"] for model in (Interpreter(graph), Poisoned(graph)))
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-6)


@settings(max_examples=30)
@given(seeds)
def test_resize(seed):
    t = Trial(seed)
    x, axes = t.image(2, t.pick(1, 3, 300)), t.pick((1, 2), (2, 1), (3,))
    sizes = tuple(t.pick(x.shape[axis] * 2, 1, 13) for axis in axes)
    method = t.pick("nearest", "linear", "cubic"), t.pick("asymmetric", "half_pixel", "align_corners")
    ratios, rounding = t.pick(None, t.picks(len(axes), 0.3, 1.7)), t.pick("floor", "ceil", "half_up", "half_down")
    y = t.b.apply(layers.Resize(axes, sizes, *method, ratios, rounding, t.pick(-0.75, -0.5)), x)
    t.check(t.b.mul(y, 2))


@settings(max_examples=30)
@given(seeds)
def test_movement(seed):
    t = Trial(seed, [np.float32, np.int8][seed % 2])
    b, y = t.b, t.input(range(1, 4), range(20, 40), 12, t.pick(1, 3, 70, 300))
    for _ in range(3):
        axis = t.pick(0, 1, 2, 3)
        y = t.pick(
            lambda y, axis: b.transpose(y, t.random.permutation(4).tolist()),
            lambda y, axis: b.slice(y, axis, step=t.pick(-1, 2, -3)),
            lambda y, axis: b.apply(
                layers.Pad(t.pads(4, 2), t.pick("constant", "reflect", "wrap", "edge")), y, b.tensor(7, y.dtype)
            ),
            lambda y, axis: b.concat([y, b.slice(y, axis, 0, 1)], axis),
            lambda y, axis: b.gather(y, b.tensor([0, -1, 0], np.int32), axis),
            lambda y, axis: b.repeat(y, 2, axis),
        )(y, axis)
    t.check(b.mul(b.reshape(y, [-1]), 2))


@settings(max_examples=20)
@given(seeds)
def test_softmax_and_sums(seed):
    t = Trial(seed)
    x = t.input(range(2, 7), t.pick(2, 4, 300), range(2, 7))
    if seed % 2:
        t.check(t.b.mul(t.b.apply(layers.Softmax(t.pick(0, 1, 2)), t.b.mul(x, 50)), 10), "softmax")
    else:
        t.check(t.b.reduce(t.pick("sum", "mean"), x, t.pick([0], [2], [0, 2], [1, 2])), "sum_or_mean")


@settings(max_examples=20)
@given(seeds)
def test_sums_over_the_pixels_of_an_image(seed):
    t = Trial(seed)
    x = t.input(range(1, 3), range(20, 40), range(20, 40), 11)
    t.check(t.b.reduce(t.pick("sum", "mean"), x, t.pick([1, 2], [0, 1, 2], [2])), "sum_or_mean_of_rows")


@settings(max_examples=30)
@given(seeds)
def test_requantize(seed):
    t = Trial(seed, np.int32)
    x, shape = t.b.mul(t.input(range(1, 3000), 24), t.pick(1, 1000)), t.pick((), (24,))
    multiplier = t.random.integers(1 << 30, 1 << 31, shape) if t.pick(0, 1) else np.full(shape, 1 << 30)
    operands = [t.b.tensor(value, np.int32) for value in (multiplier, t.random.integers(29, 42, shape))]
    zero_point = t.pick(-128, 0, 5)
    layer = layers.Requantize(
        t.pick("half_up", "half_away", "twice", "float64"), zero_point, -128, 127, np.dtype(np.int8)
    )
    t.check(t.b.apply(layer, x, *operands), "requantize")
