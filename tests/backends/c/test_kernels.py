"""The tuned kernels give the interpreter's answers on each kind of processor, with each compiler, without warnings."""

import numpy as np
import pytest

import converter
from converter.ir import Builder, Interpreter, layers
from tests.backends.c import kernel_graphs
from tests.backends.c.tools import BUILDS, built, emitted
from tests.support.graphs import assert_same_answers

FIXED, DYNAMIC = (2, 11, 13), ("n", "h", "w")
FAMILIES = ["products", "sparse_products", "padded_products", "long_filters", "windows", "integers"]


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("family", FAMILIES)
def test_a_build_gives_the_interpreters_answers(family, build, tmp_path):
    case = getattr(kernel_graphs, family)(FIXED)
    assert_same_answers(case, built(case.graph, tmp_path / "package", build), 0 if family == "integers" else 2e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_dynamic_sizes_on_three_threads(family, tmp_path):
    case = getattr(kernel_graphs, family)(DYNAMIC)
    case.runs.append({"x": np.tile(case.runs[0]["x"], (1, 3, 3, 1))})  # long enough to be shared
    model = converter.load(emitted(case.graph, tmp_path / "package"), threads=3)
    assert_same_answers(case, model, 0 if family == "integers" else 2e-5)


@pytest.mark.parametrize("build", ["gcc", "plain", "neon"])
def test_functions_of_vectors_are_close_everywhere_and_keep_nan(build, tmp_path):
    case = kernel_graphs.functions()
    with np.errstate(all="ignore"):
        expected = Interpreter(case.graph).run(case.runs[0])
    actual = built(case.graph, tmp_path / "package", build).run(case.runs[0])
    for (name, values), function in zip(expected.items(), sorted(kernel_graphs.VECTOR_FUNCTIONS)):
        cancels = function in ("gelu", "gelu_tanh", "hard_swish")  # in the reference too
        np.testing.assert_allclose(actual[name], values, 1e-6, 1e-6 if cancels else 1e-37, err_msg=function)


@pytest.mark.parametrize(
    ("family", "call", "count"),
    [
        ("sparse_products", "MULTIPLY_SPARSE(", 4),
        ("padded_products", "MULTIPLY_LINE(", 4),
        ("long_filters", "transform_input_segment(", 6),
    ],
)
def test_a_family_reaches_its_kernel(family, call, count, tmp_path):
    folder = emitted(getattr(kernel_graphs, family)(FIXED).graph, tmp_path / "package")
    assert (folder / "kernels.h").read_text().count(call) == count


def _product_of_zeros(weights, *, after_relu):
    b = Builder()
    x = b.input("x", np.float32, [100, weights.shape[1]])
    x = b.elementwise("relu", x) if after_relu else x
    return b.finish({"y": b.apply(layers.FullyConnected(), x, b.constant(weights))})


@pytest.mark.parametrize("build", ["gcc", "avx2"])
def test_skipping_zeros_changes_no_bit_and_keeps_nan(build, tmp_path):
    random = np.random.default_rng(0)
    weights, x = random.standard_normal((64, 150), np.float32), random.standard_normal((100, 150), np.float32).clip(0)
    x[7], x[8, 149], x[9, 0] = 0, np.nan, np.inf
    skipping, plain = (
        built(_product_of_zeros(weights, after_relu=after_relu), tmp_path / str(after_relu), build).run({"x": x})["y"]
        for after_relu in (True, False)
    )
    assert np.isnan(skipping[8]).all()
    np.testing.assert_array_equal(skipping, plain)


def test_zero_times_an_infinite_weight_is_nan(tmp_path):
    weights = np.ones((64, 64), np.float32)
    weights[3, 5] = np.inf
    model = converter.load(emitted(_product_of_zeros(weights, after_relu=True), tmp_path / "package"))
    y = model.run({"x": np.zeros((100, 64), np.float32)})["y"]
    assert np.isnan(y).nonzero()[1].tolist() == [3] * 100
