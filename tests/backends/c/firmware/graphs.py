"""Graphs for the firmware's kernels."""

import numpy as np

from converter.conversion.feeding.probing import random_array
from converter.ir import Builder, Quantization, layers
from converter.quantization.encodings import Encoding
from converter.quantization.fixed_point import logistic, tanh
from converter.quantization.operators import integer_operator
from converter.quantization.recurrent import curve_table
from tests.support.graphs import Case


def _case(b, outputs, random, runs=1):
    graph = b.finish({f"y{number}": y for number, y in enumerate(outputs)})
    return Case(
        graph, [], [{x.name: random_array(random, x.dtype, x.shape) for x in graph.inputs} for _ in range(runs)]
    )


def residual_network(seed, dtype, height=21):
    """Channels come first at both ends. It has strides, dilations, a pad, a concatenation, pools and a mean."""
    b, random = Builder(), np.random.default_rng(seed)
    is_float, low = dtype == np.float32, -128 if dtype == np.int8 else 0
    encoding = None if is_float else Quantization((0.0625,), (low + 120,))
    x = b.transpose(b.input("x", dtype, (1, 3, height, 14), encoding), [0, 2, 3, 1])

    def apply(layer, *inputs, clamp=(-np.inf, np.inf), **options):
        if is_float:
            return b.clip(b.apply(layer, *inputs), *clamp) if np.isfinite(clamp[0]) else b.apply(layer, *inputs)
        out = Encoding(np.dtype(dtype), np.float32(0.0625), low + 120, low, low + 255)
        return integer_operator(b, layer, *inputs, out=out, clamp=clamp, **options)

    def weights(*shape):
        spread = 2 / np.sqrt(np.prod(shape[1:]))
        if is_float:
            return [b.constant(random.uniform(-spread, spread, size).astype(dtype)) for size in (shape, shape[:1])]
        quantization = Quantization((float(spread) / 128,), (0 if low else 131,))
        bias = b.constant(random.integers(-999, 999, shape[0], np.int32))
        return [b.constant(random_array(random, np.dtype(dtype), shape), "", quantization), bias]

    def conv(x, outputs, taps, stride=1, dilation=1, groups=1, pads=True, **options):
        reach = (taps - 1) * dilation if pads else 0
        layer = layers.Conv((stride,) * 2, (dilation,) * 2, ((reach // 2, reach - reach // 2),) * 2, groups, -1)
        return apply(layer, x, *weights(outputs, x.shape[3] // groups, taps, taps), **options)

    def encoded(x):
        x.type = type(x.type)(x.dtype, x.shape, encoding)
        return x

    wide, taps = int(random.choice([16, 18, 23])), int(random.choice([2, 3, 5]))
    stem = conv(encoded(x), wide, 3, clamp=(0, 6))
    branch = conv(conv(stem, wide, taps, dilation=2, groups=wide), wide, 1)
    joined = apply(layers.Elementwise("tanh"), apply(layers.Elementwise("add"), stem, branch))
    fill = b.tensor(0 if is_float else low + 120, dtype)
    padded = encoded(b.apply(layers.Pad(((0, 0), (0, 1), (1, 1), (0, 0))), joined, fill))
    pooled = apply(layers.MaxPool((2, 3), (2, 2), (1, 1), ((0, 1), (1, 1)), -1), joined)
    small = conv(conv(padded, 7, 3, pads=False), 5, 1, stride=2)
    both = encoded(b.concat([pooled, conv(joined, 6, taps, stride=2)], 3))
    mean = apply(
        layers.Reduce("mean", (1, 2)), apply(layers.AveragePool((3, 3), (1, 1), (1, 1), ((1, 1),) * 2, -1), both)
    )
    scores = apply(layers.FullyConnected(), mean, *weights(5, mean.shape[3]), rounding="float64")
    return _case(b, [scores, b.transpose(small, [0, 3, 1, 2])], random)


def curves():
    """Every argument of the recurrent layers' activations, in parts that fit the boards' memory."""
    b = Builder()
    x = b.input("x", np.int16, [2**14])
    tables = [curve_table(logistic, 3), *(curve_table(tanh, bits) for bits in range(7))]
    graph = b.finish({f"y{number}": b.gather(table, x, 0) for number, table in enumerate(tables)})
    return graph, [{"x": part} for part in np.split(np.arange(2**16).astype(np.int16), 4)]


def lstm(cell_exponent=-11, cell_clip=1.5):
    b, random, (steps, batch, inputs, units) = Builder(), np.random.default_rng(0), (5, 2, 7, 19)
    shapes = [*[(units, inputs)] * 4, *[(units, units)] * 4]
    parts = [b.constant(random.integers(-127, 128, shape, np.int8)) for shape in shapes]
    parts += [b.constant(random.integers(-999, 999, units, np.int32)) for _ in range(4)]
    states = b.input("hidden", np.int8, (batch, units)), b.input("cell", np.int16, (batch, units))
    hidden, cell = Quantization((1 / 140,), (-3,)), Quantization((2.0**cell_exponent,), (0,))
    scales = tuple(float(np.float32(0.003 * number)) for number in range(1, 9))
    layer = layers.IntegerLstm(scales, Quantization((0.03125,), (5,)), hidden, cell, hidden, cell_clip)
    return _case(b, b.apply_all(layer, b.input("x", np.int8, (steps, batch, inputs)), *states, *parts), random, 2)


def near_halves():
    """Sums whose products with a float64 factor lie at or beside a half, where its 53 bits decide."""
    b, random = Builder(), np.random.default_rng(0)
    sums = random.integers(2, 2**20, 64)
    halves = random.integers(0, 120, 64) + 0.5
    fractions, exponents = np.frexp(halves / sums)
    mantissas = np.minimum((fractions * 2**53).astype(np.int64) + random.integers(-1, 2, 64), 2**53 - 1)
    scaling = b.constant(mantissas), b.constant(53 - exponents)
    requantize, signed = (
        layers.Requantize("float64", 1, -128, 127, np.dtype(np.int8)),
        sums * random.choice([-1, 1], 64),
    )
    product = layers.IntegerProduct(layers.FullyConnected(), (0, 0), np.dtype(np.int32))
    total = b.apply(
        product,
        b.input("x", np.int8, (2, 1)),
        b.constant(np.ones((64, 1), np.int8)),
        b.constant(signed.astype(np.int32)),
    )
    outputs = {
        "fused": b.apply(requantize, total, *scaling),
        "alone": b.apply(requantize, b.input("sums", np.int64, [64]), *scaling),
    }
    return Case(b.finish(outputs), [], [{"x": np.array([[0], [1]], np.int8), "sums": signed}])
