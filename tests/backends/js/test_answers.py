"""The WebAssembly gives the interpreter's answers."""

from pathlib import Path

import numpy as np
import pytest

import converter
from converter.ir import Builder, Interpreter, Symbol, layers
from tests.backends.c import kernel_graphs
from tests.backends.c.integer_networks import integer_network
from tests.backends.js.node import answers, assert_answers_in_node, emitted
from tests.support.graphs import Case, random_case

MODELS = Path(__file__).parents[3] / "models"
DTYPES = ["bool", "float16", "float32", "float64", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))]


@pytest.mark.parametrize("sizes", [(2, 11, 13), ("n", "h", "w")], ids=["fixed", "dynamic"])
@pytest.mark.parametrize("family", ["products", "padded_products", "long_filters", "windows", "integers"])
def test_the_tuned_kernels(family, sizes, tmp_path):
    case = getattr(kernel_graphs, family)(sizes)
    assert_answers_in_node(case, tmp_path / "net", 0 if family == "integers" else 2e-5)


def test_functions_of_vectors_are_close_everywhere_and_keep_nan(tmp_path):
    case = kernel_graphs.functions()
    with np.errstate(all="ignore"):
        expected = Interpreter(case.graph).run(case.runs[0])
    (actual,) = answers(emitted(case.graph, tmp_path / "net"), case.runs)
    for (name, values), function in zip(expected.items(), sorted(kernel_graphs.VECTOR_FUNCTIONS)):
        cancels = function in ("gelu", "gelu_tanh", "hard_swish")  # in the reference too
        np.testing.assert_allclose(actual[name], values, 1e-6, 1e-6 if cancels else 1e-37, err_msg=function)


@pytest.mark.parametrize("seed", range(3))
def test_a_random_graph(seed, tmp_path):
    assert_answers_in_node(random_case(seed, 14), tmp_path / "net", optimize=seed > 0)


def test_a_random_integer_network_gives_the_same_bits(tmp_path):
    assert_answers_in_node(integer_network(0), tmp_path / "net", 0)


@pytest.mark.parametrize(("weights_dtype", "tolerance"), [(None, 1e-5), ("float16", 1e-2)])
def test_a_caffe_model_gives_its_frameworks_answer(weights_dtype, tolerance, tmp_path):
    graph = converter.read(MODELS / "caffe/digits.prototxt")
    package = emitted(graph, tmp_path / "net", weights_dtype=weights_dtype)
    (outputs,) = answers(package, [dict(np.load(MODELS / "caffe/input.npz"))])
    for name, expected in np.load(MODELS / "caffe/expected.npz").items():
        np.testing.assert_allclose(outputs[name], expected, atol=tolerance)


def test_every_real_element_type_goes_in_and_comes_out(tmp_path):
    b = Builder()
    graph = b.finish({f"{name}.T": b.transpose(b.input(name, name, ["n", 3]), [1, 0]) for name in DTYPES})
    runs = [{name: (np.arange(3 * n).reshape(n, 3) * 7 % 5).astype(name) for name in DTYPES} for n in (2, 0)]
    for run, outputs in zip(runs, answers(emitted(graph, tmp_path / "net"), runs), strict=True):
        for name, x in run.items():
            np.testing.assert_array_equal(outputs[f"{name}.T"], x.T, strict=True)


def test_a_slice_may_end_past_32_bits(tmp_path):
    b = Builder()
    x, (start, end) = b.input("x", np.float32, [5]), b.sizes(b.input("range", np.int64, [2]))
    graph = b.finish({"y": b.slice(x, 0, start, end, 1)})
    ranges = [(1, 2**63 - 1), (-(2**40), 2**32 + 2), (2**32, 4)]
    runs = [{"x": np.arange(5, dtype=np.float32), "range": np.array(pair)} for pair in ranges]
    results = answers(emitted(graph, tmp_path / "net"), runs)
    assert [outputs["y"].tolist() for outputs in results] == [[1, 2, 3, 4], [0, 1, 2, 3, 4], []]


def test_the_memory_grows_with_the_inputs_and_the_data_and_keeps_the_state(tmp_path):
    b = Builder()
    x, (count,) = b.input("x", np.float32, ["n"]), b.sizes(b.input("count", np.int32, [1]))
    total = b.add(b.read_state("total", np.zeros(1, np.int64)), b.tensor(count, np.int64))
    b.write_state("total", total)
    places = b.apply(layers.NonZero(Symbol("found")), x)
    graph = b.finish({"places": places, "numbers": b.add(b.arange(count), total)})
    runs = [
        {"x": (np.arange(n) % 3).astype(np.float32), "count": np.array([count], np.int32)}
        for n, count in [(4, 2), (200_000, 3), (5, 1_000_000), (0, 0), (7, 1)]
    ]
    assert_answers_in_node(Case(graph, [], runs), tmp_path / "net", 0)
