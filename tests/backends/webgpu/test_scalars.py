"""The WGSL arithmetic against NumPy's, on the values where they might part."""

import itertools

import numpy as np
import pytest

from converter.ir import Builder, Interpreter, layers

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
SIZES = [
    1e-20,
    1e-4,
    0.3,
    0.49999997,
    0.5,
    0.74,
    0.76,
    0.9999,
    1,
    1.0001,
    1.5,
    2,
    2.5,
    3,
    np.pi,
    9,
    65,
    88.5,
    1e4,
    1e15,
]


def edge_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        return np.array([np.nan, *(sign * x for x in (0.0, *SIZES, np.inf) for sign in (1, -1))], dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    sizes = [0, 1, 2, 3, 7, 8, 31, 32, 33, 63, 64, 100, 2**24 + 1, 2**32 - 1, 2**32, 2**40 + 2**16 + 1, high // 3]
    return np.array([low, high, *(x for n in sizes for x in (n, -n) if low < x < high)], dtype)


def answers(model_of, b, outputs, inputs):
    """(name, the device's answer, the interpreter's) for each output."""
    graph = b.finish(outputs)
    actual, expected = model_of(graph, optimize=False).run(inputs), Interpreter(graph).run(inputs)
    return [(name, actual[name], expected[name]) for name in outputs]


@pytest.mark.parametrize("dtype", ["float32", "bool", "int8", "uint16", "int32", "uint32", "int64", "uint64"])
def test_each_function_gives_numpys_answers(dtype, model_of):
    x, y = (grid.ravel() for grid in np.meshgrid(edge_values(dtype), edge_values(dtype)))
    inputs, b = {"x": x, "y": y, "z": np.roll(x, 3)}, Builder()
    operands = [b.input(name, dtype, x.shape) for name in inputs]
    outputs = {
        name: b.elementwise(name, *operands[: function.arity])
        for name, function in layers.FUNCTIONS.items()
        if x.dtype.kind in function.kinds and name != "where"
    }
    if x.dtype.kind == "i":  # NumPy refuses the lowest exponent
        outputs["pow"] = b.elementwise("pow", operands[0], b.maximum(operands[1], np.iinfo(dtype).min + 1))
    outputs["where"] = b.where(b.elementwise("equal", *operands[1:]), *operands[:2])
    for name, actual, expected in answers(model_of, b, outputs, inputs):
        if dtype == "float32":
            cancels = name in ("gelu", "gelu_tanh", "hard_swish", "hard_sigmoid")
            np.testing.assert_allclose(
                actual, expected, 2e-5 if name == "pow" else 4e-6, 1e-6 if cancels else 1e-37, err_msg=name
            )
        else:
            np.testing.assert_array_equal(actual, expected, name, strict=True)


def test_casts_wrap_and_round_as_numpys_do(model_of):
    inputs = {dtype: edge_values(dtype) for dtype in ("bool", *INTEGERS)}
    inputs["float32"] = np.array([0, -0.0, 0.9, 1.5, 100.7, 127], np.float32)
    inputs["large"] = np.array([-0.9, -2.5, 2.0**31, -(2.0**40), 3e18, 1e-30], np.float32)
    b = Builder()
    tensors = {name: b.input(name, x.dtype, x.shape) for name, x in inputs.items()}
    pairs = [*itertools.product(["bool", "int8", "uint32", "int64", "uint64", "float32"], repeat=2), ("large", "int64")]
    outputs = {f"{old} to {new}": b.cast(tensors[old], new) for old, new in pairs if old != new}
    for name, actual, expected in answers(model_of, b, outputs, inputs):
        np.testing.assert_array_equal(actual, expected, name, strict=True)


@pytest.mark.parametrize("rounding", ["half_up", "half_away", "twice", "float64"])
def test_requantizing_is_exact_beside_halves(rounding, model_of):
    random, bits = np.random.default_rng(0), 53 if rounding == "float64" else 31
    x = random.integers(1, 2 ** random.integers(1, 30, 20000)) * random.choice([-1, 1], 20000)
    fractions, exponents = np.frexp((random.integers(0, 200, x.shape) + 0.5) / np.abs(x))
    multiplier = (fractions * 2**bits).astype(np.int64) - random.integers(0, 2, x.shape)
    inputs, b = {"x": x.astype(np.int32), "multiplier": multiplier, "shift": bits - exponents}, Builder()
    inputs["x"][:10] = 0
    operands = [b.input(name, value.dtype, x.shape) for name, value in inputs.items()]
    y = b.apply(layers.Requantize(rounding, 3, -128, 127, np.dtype(np.int8)), *operands)
    [(_, actual, expected)] = answers(model_of, b, {"y": y}, inputs)
    np.testing.assert_array_equal(actual, expected, strict=True)
