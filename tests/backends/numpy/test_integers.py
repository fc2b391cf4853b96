"""Each integer operator is one call, and gives the interpreter's answer bit for bit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from converter.ir import Builder, Interpreter, Quantization, layers
from converter.quantization.encodings import Encoding
from converter.quantization.operators import NO_CLAMP, integer_operator
from tests.backends.numpy.emitted import Poisoned

seeds = st.integers(0, 2**32)


class Trial:
    def __init__(self, seed, dtypes=(np.int8, np.uint8)):
        self.b, self.random, self.inputs = Builder(), np.random.default_rng(seed), {}
        self.dtype = np.dtype(self.pick(*dtypes))
        self.batch = self.pick(1, 2)
        self.declared_batch = self.pick(self.batch, "n")

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def values(self, shape, dtype):
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def encoding(self, scale):
        """Powers of two make halves, on which the roundings differ."""
        scale = self.pick(2.0 ** round(np.log2(scale)), scale * self.random.uniform(0.5, 2))
        zero_point = self.pick(np.iinfo(self.dtype).min, self.values((), self.dtype)) if self.dtype.itemsize == 1 else 0
        return Quantization((float(np.float32(scale)),), (int(zero_point),))

    def input(self, *shape):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = self.values((self.batch, *shape), self.dtype)
        return self.b.input(
            name, self.dtype, (self.declared_batch, *shape), self.encoding(12 / 256**self.dtype.itemsize)
        )

    def weights(self, *shape):
        """With a bias. Some channels have scales so small that float64 would not be exact."""
        if self.dtype == np.uint8:
            values, encoding = self.values(shape, np.uint8), self.encoding(0.01)
        else:
            scales = self.random.choice(self.pick([2**-7], [2**-7, 0.011, 0.003], [0.01, 1e-8]), shape[0])
            values, encoding = self.values(shape, np.int8), Quantization(tuple(scales.tolist()), (0,) * shape[0], 0)
        bias = self.random.integers(-9000, 9000, shape[0]).astype(np.int32) * self.pick(1, 1, 50_000)
        return [self.b.constant(values, "", encoding), self.b.constant(bias)][: self.pick(1, 2, 2)]

    def check(self, kernel, layer, *inputs, out, **options):
        y = integer_operator(
            self.b, layer, *inputs, out=Encoding.of(self.b.constant(self.dtype.type(0), "", out)), **options
        )
        graph = self.b.finish({"y": y})
        model = Poisoned(graph, optimize=self.pick(True, True, False))
        np.testing.assert_array_equal(
            model.run(self.inputs)["y"], Interpreter(graph).run(self.inputs)["y"], strict=True
        )
        (used,) = [row[1] for row in model.model.profile(self.inputs) if row[1] != "transpose"]
        assert kernel in used

    def clamp(self):
        return self.pick(NO_CLAMP, NO_CLAMP, (0, 6), (-1, 1))

    def output_of_sums(self, terms):
        return self.encoding(np.sqrt(terms) * 12 / 256**self.dtype.itemsize)


@settings(max_examples=60)
@given(seeds)
def test_convolutions(seed):
    t = Trial(seed, (np.int8, np.int8, np.uint8, np.int16))
    groups, depth, width = t.pick((1, 3, 8), (1, 40, 70), (9, 1, 1), (4, 1, 2), (2, 3, 2))
    rank = t.pick(1, 2, 2, 2)
    kernel, strides, dilations = (tuple(t.pick(*range(1, most + 1)) for _ in range(rank)) for most in (3, 2, 2))
    if t.pick(0, 0, 1):
        kernel = strides = dilations = (1,) * rank
    pads = t.pick(((0, 0),) * rank, tuple((t.pick(0, 1, 2), t.pick(0, 1)) for _ in range(rank)))
    x = t.input(*[t.pick(7, 25)] * rank, groups * depth)
    operands, out = t.weights(groups * width, depth, *kernel), t.output_of_sums(depth * np.prod(kernel))
    layer = layers.Conv(strides, dilations, pads, groups, -1)
    t.check("conv", layer, x, *operands, out=out, clamp=t.clamp(), rounding=t.pick("twice", "twice", "half_up"))


@settings(max_examples=30)
@given(seeds)
def test_fully_connected(seed):
    t = Trial(seed, (np.int8, np.uint8, np.int16))
    depth = t.pick(3, 100, 5000) if t.dtype.itemsize == 1 else 40  # 5,000 terms outgrow float32
    x, operands = t.input(*t.pick([], [50]), depth), t.weights(30, depth)
    options = {"out": t.output_of_sums(depth), "clamp": t.clamp(), "rounding": t.pick("twice", "float64")}
    t.check("integer_dense_layer", layers.FullyConnected(), x, *operands, **options)


@settings(max_examples=20)
@given(seeds, st.sampled_from(["add", "sub", "mul"]))
def test_arithmetic(seed, function):
    t = Trial(seed)
    x = t.input(70, 90, 8)
    constant = t.b.constant(t.values(8, t.dtype), "", t.encoding(0.03))
    y = t.pick(lambda: t.input(70, 90, 8), lambda: t.input(1, 1, 8), lambda: constant)()
    t.check(
        "integer_pairs", layers.Elementwise(function), *t.pick((x, y), (y, x)), out=t.encoding(0.1), clamp=t.clamp()
    )


@settings(max_examples=25)
@given(seeds)
def test_pools_and_means(seed):
    t = Trial(seed, (np.int8, np.uint8, np.int16))
    x = t.input(8, 8, 5)
    window = t.pick((2, 2), (3, 2), (8, 8)), (2, 1), (1, 1), t.pick(((0, 0), (0, 0)), ((0, 1), (1, 1))), -1
    kernel, layer, out = t.pick(
        ("max_pool", layers.MaxPool(*window), x.quantization),
        ("integer_average_pool", layers.AveragePool(*window), x.quantization),
        ("integer_sum", layers.GlobalAveragePool(-1), t.encoding(x.quantization.scales[0] / 4)),
        ("integer_sum", layers.Reduce("sum", (1, 3)), t.encoding(x.quantization.scales[0] * 9)),
    )
    t.check(kernel, layer, x, out=out, clamp=t.clamp())


@settings(max_examples=20)
@given(seeds)
def test_softmax(seed):
    t = Trial(seed)
    shape = t.pick((2,), (1000,), (300, 3), (40, 9, 20))
    out = Quantization((1 / 256,), (int(np.iinfo(t.dtype).min),))
    t.check("integer_softmax", layers.Softmax(t.pick(1, len(shape))), t.input(*shape), out=out)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16])
def test_tables(dtype):
    t = Trial(0, [dtype])
    t.check("look_up", layers.Elementwise("exp"), t.input(50_000), out=t.encoding(9 / 256**t.dtype.itemsize))


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_operator_is_one_function(seed):
    t = Trial(seed, [np.int8])
    t.check("Subgraph", layers.MatMul(), t.input(5, 7), t.input(7, 3), out=t.output_of_sums(70))
