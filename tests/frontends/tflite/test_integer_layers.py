"""The integer layers against Python's own exact arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from converter.ir import Builder, Interpreter
from converter.ir.interpreter import evaluate_decomposition
from converter.ir.layers import Conv, ConvTranspose, FullyConnected, IntegerProduct, MatMul, Requantize

INT32 = np.dtype(np.int32)


def half_up(value):
    return math.floor(value + Fraction(1, 2))


def half_away(value):
    return half_up(value) if value >= 0 else -half_up(-value)


def twice(product, shift):
    first = min(shift, 31)
    return half_away(Fraction(half_up(Fraction(product, 2**first)), 2 ** (shift - first)))


RULES = {
    "half_up": lambda product, shift: half_up(Fraction(product, 2**shift)),
    "half_away": lambda product, shift: half_away(Fraction(product, 2**shift)),
    "twice": twice,
    "float64": lambda product, shift: half_away(Fraction(float(product)) / 2**shift),
}
words = st.integers(-(2**31) + 1, 2**31 - 1) | st.integers(-40, 40) | st.sampled_from([2**29, 2**30, 3 * 2**29])


@pytest.mark.parametrize("rounding", RULES)
@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    operands=st.lists(st.tuples(words, words, st.integers(0, 63) | st.integers(29, 34)), min_size=1, max_size=8),
    zero_point=st.integers(-128, 127),
    low=st.sampled_from([-(2**31), -128, 0, 127]),
)
@example(operands=[(-3, 2**30, 31), (-2, 2**30, 32), (1, 2**30, 32), (2**31 - 1, 2**31 - 1, 63)], zero_point=0, low=-9)
def test_requantize_follows_its_rule(rounding, operands, zero_point, low):
    layer = Requantize(rounding, zero_point, low, 2**31 - 1, INT32)
    expected = [min(max(RULES[rounding](x * m, shift) + zero_point, low), layer.high) for x, m, shift in operands]
    arrays = list(np.array(operands, np.int32).T)
    assert layer.evaluate(*arrays).tolist() == expected
    assert evaluate_decomposition(layer, arrays).tolist() == expected


def run_decomposed(layer, x, *constants):
    """The result, and the type in which the decomposition summed."""
    b = Builder()
    graph = b.finish({"y": layer.decompose(b, b.input("x", x.dtype, x.shape), *map(b.constant, constants))})
    (product,) = [node for node in graph.nodes if node.layer == layer.product]
    return Interpreter(graph).run({"x": x})["y"], product.outputs[0].dtype


WINDOW = {"strides": (2,), "dilations": (1,), "channel_axis": -1}


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
@pytest.mark.parametrize(
    ("product", "shape"),
    [
        (Conv(pads=((1, 2),), **WINDOW), (3, 40, 3)),
        (ConvTranspose(crops=((1, 0),), **WINDOW), (40, 3, 3)),
        (FullyConnected(), (3, 40)),
        (MatMul(), (40, 3)),
    ],
)
def test_products_equal_those_of_wide_integers(product, shape, dtype):
    random = np.random.default_rng(0)
    x = random.integers(0, np.iinfo(dtype).max, (2, 5, 40), dtype)
    weights = random.integers(0, 127, shape, np.int8)
    layer = IntegerProduct(product, (7, -3), INT32)
    expected = product.evaluate(x.astype(np.int64) - 7, weights.astype(np.int64) + 3)
    got, carrier = run_decomposed(layer, x, weights)
    assert np.array_equal(got, expected)
    assert np.array_equal(layer.evaluate(x, weights), expected)
    assert carrier == (np.float32 if dtype == np.uint8 else np.float64)


@pytest.mark.parametrize(
    ("bias", "carrier"),
    [(2**24 - 255 * 127 * 512, np.float32), (2**24 - 255 * 127 * 512 + 1, np.float64), (2**53, np.int64)],
)
def test_the_sum_leaves_a_float_type_before_that_would_round(bias, carrier):
    layer = IntegerProduct(FullyConnected(), (-128, 0), np.dtype(np.int64))
    x, weights = np.full(512, 127, np.int8), np.full((1, 512), 127, np.int8)
    got, used = run_decomposed(layer, x, weights, np.array([bias]))
    assert (got.tolist(), used) == ([255 * 127 * 512 + bias], carrier)
