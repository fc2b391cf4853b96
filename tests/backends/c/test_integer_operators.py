"""Each integer operator is one call in model.c, and gives the interpreter's bits."""

import numpy as np
import pytest

from converter.conversion.feeding.probing import random_array
from converter.ir import Builder, Origin, Quantization, layers
from converter.quantization.encodings import Encoding
from converter.quantization.operators import integer_operator
from tests.backends.c.tools import built
from tests.support.graphs import Case, assert_same_answers

SHAPE = (2, 7, 9, 19)


def operators(dtype):
    b, random, low = Builder(), np.random.default_rng(0), int(np.iinfo(dtype).min)
    x = b.input("x", dtype, SHAPE, Quantization((0.05,), (low + 121,)))
    outputs = {}

    def encoding(scale, zero_point):
        return Encoding(np.dtype(dtype), np.float32(scale), low + zero_point, low, low + 255)

    def constant(shape, scale, zero_point):
        return b.constant(random_array(random, np.dtype(dtype), shape), "", Quantization((scale,), (low + zero_point,)))

    def add(layer, *inputs, out=None, **options):
        name = f"operator_{len(outputs)}"
        with b.source(Origin("Operator", name)):
            outputs[name] = integer_operator(b, layer, *inputs, out=out or Encoding.of(x), **options)
        return outputs[name]

    pads, bias = ((1, 1), (0, 2)), b.constant(random.integers(-999, 999, 19, np.int32))
    convolution, depthwise = (layers.Conv((1, 1), (1, 1), pads, groups, -1) for groups in (1, 19))
    y = add(convolution, x, constant((19, 19, 3, 3), 0.002, 140), bias, out=encoding(0.11, 90))
    add(depthwise, x, constant((19, 1, 3, 3), 0.004, 128), bias, clamp=(0, 6))
    add(depthwise, x, constant((19, 1, 3, 3), 0.7, 128), bias)
    add(layers.FullyConnected(), x, constant((19, 19), 0.003, 128), bias, rounding="float64")
    for function in ("add", "sub", "mul", "squared_difference"):
        add(layers.Elementwise(function), x, y, out=encoding(0.3, 100), clamp=(-20, 30))
        add(layers.Elementwise(function), constant((7, 1, 1), 0.025, 3), x, out=encoding(0.2, 128))
    add(layers.Elementwise("tanh"), x, out=encoding(1 / 128, 128))
    add(layers.MaxPool((3, 2), (2, 1), (1, 1), pads[:1] * 2, -1), x, clamp=(-1, 5))
    add(layers.AveragePool((3, 4), (1, 2), (1, 1), pads, -1), x)
    add(layers.Reduce("mean", (1, 2)), x, out=encoding(0.01, 130))
    add(layers.Softmax(3), x, out=encoding(1 / 256, 0))
    add(layers.L2Normalize((3,), 1e-6), x, out=encoding(1 / 128, 128))
    return Case(b.finish(outputs), [], [{"x": random_array(random, np.dtype(dtype), SHAPE)}])


@pytest.mark.parametrize(("dtype", "build"), [(np.int8, "gcc"), (np.uint8, "sanitized"), (np.int8, "neon_dot")])
def test_an_operator_is_one_exact_call(dtype, build, tmp_path):
    case, folder = operators(dtype), tmp_path / "package"
    assert_same_answers(case, built(case.graph, folder, build), 0)
    assert (folder / "model.c").read_text().count(" LAYER(") == len(case.graph.outputs)
