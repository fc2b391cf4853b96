"""Every function, in every element type, gives the interpreter's answer or is refused."""

import itertools

import numpy as np
import pytest

from converter.errors import UnsupportedError
from converter.ir import layers
from tests.backends.onnx.support import DTYPES, Exported, check, check_layer, named, numbers, trace
from tests.core.ir.support import floats

FLOAT32_ONLY = {"acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cosh", "erf", "gelu", "sinh", "tan"}
DIVISIONS = {"div", "floor_div", "floor_mod", "trunc_mod"}


def operands_for(name, dtype):
    """All combinations of some awkward values."""
    if dtype.kind == "f":
        values = [0, -0.0, 0.5, -0.5, 1, -1, 2.5, -3.25, 1e-3, 9, np.inf, -np.inf, np.nan]
    elif dtype.kind == "b":
        values = [False, True]
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = [0, 1, 2, 3, 7, 8, 31, 63, high, high - 1, high // 3, *([-1, -2, -7, low + 1] if low else [])]
    columns = [values] * layers.FUNCTIONS[name].arity
    if name in DIVISIONS and dtype.kind != "f":
        columns[1] = values[1:]
    if name in ("clip", "leaky_relu", "elu", "hard_sigmoid") and dtype.kind == "f":
        columns[1:] = [values[:10]] * (len(columns) - 1)
    operands = [np.array(column, dtype) for column in zip(*itertools.product(*columns))]
    return [operands[0] > 0, *operands[1:]] if name == "where" else operands


@pytest.mark.parametrize("name", layers.FUNCTIONS)
def test_function(name):
    for dtype in DTYPES:
        if dtype == np.float64 and name in FLOAT32_ONLY:
            with pytest.raises(UnsupportedError, match=r"have no \w+ for float64"):
                check_layer(layers.Elementwise(name), *operands_for(name, dtype))
        elif dtype.kind in layers.FUNCTIONS[name].kinds:
            check_layer(layers.Elementwise(name), *operands_for(name, dtype))


@pytest.mark.parametrize("opset", [11, 20])
def test_float_functions_in_other_opsets(opset):
    names = [name for name, function in layers.FUNCTIONS.items() if "f" in function.kinds and name != "where"]

    def every_function(b, *operands):
        return tuple(b.elementwise(name, *operands[: layers.FUNCTIONS[name].arity]) for name in names)

    check(every_function, *(floats(20, seed=seed) for seed in range(3)), opset=opset)


@pytest.mark.parametrize(
    ("name", "parameters", "operator"),
    [
        ("clip", [0, 6], "Clip"),
        ("leaky_relu", [0.1], "LeakyRelu"),
        ("leaky_relu", [[0.1, -2, 3]], "PRelu"),
        ("elu", [2], "Elu"),
        ("hard_sigmoid", [0.2, 0.4], "HardSigmoid"),
        ("hard_swish", [], "HardSwish"),
    ],
)
def test_activations_are_themselves(name, parameters, operator):
    assert check(lambda b, x: b.elementwise(name, x, *parameters), floats(2, 3) * 5).operators == [operator]


def test_parameters_that_enlarge_the_result():
    check(lambda b, x: (b.clip(x, [[0]], 1), b.elementwise("leaky_relu", x, [[0.5], [2]])), floats(3))


@pytest.mark.parametrize("name", ["expm1", "log1p"])
def test_small_arguments_keep_their_digits(name):
    x = np.float32([1e-12, -1e-7, 3e-5, 0.01])
    y = Exported(trace(lambda b, x: b.elementwise(name, x), x)).run(named([x]))["y0"]
    np.testing.assert_allclose(y, getattr(np, name)(x), rtol=1e-5)


@pytest.mark.parametrize("dtype", DTYPES)
def test_casts(dtype):
    x = np.abs(numbers(dtype, 20) * 30) if dtype.kind == "f" else numbers(dtype, 20)
    check(lambda b, x: tuple(b.cast(x, target) for target in DTYPES), x)
    check(lambda b, x: tuple(b.cast(b.cast(x, target), dtype) for target in DTYPES if target.kind != "f"), x)


@pytest.mark.parametrize(("old", "new"), list(itertools.permutations(["i1", "u2", "i4", "u4", "i8"], 2)))
def test_bitcast_of_integers(old, new):
    old, new = np.dtype(old), np.dtype(new)
    check_layer(layers.Bitcast(new), numbers(old, 5, max(new.itemsize // old.itemsize, 1)))


def test_bitcast_of_floats_needs_a_late_opset():
    with pytest.raises(UnsupportedError, match="--opset 26"):
        check_layer(layers.Bitcast(np.dtype("i4")), floats(3))
    check_layer(layers.Bitcast(np.dtype("u1")), floats(3), opset=26)


def test_complex_numbers_are_refused():
    with pytest.raises(UnsupportedError, match="complex"):
        check_layer(layers.Bitcast(np.dtype("c8")), floats(3, 2))
