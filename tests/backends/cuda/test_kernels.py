"""The emitted CUDA source, run on the host, against the interpreter."""

import numpy as np
import pytest

from converter.codegen.device import tiled
from converter.ir import Interpreter, layers
from converter_to_cuda.dialect import CudaDialect
from converter_to_cuda.target import cuda_target
from tests.support.graphs import assert_same_answers, random_case
from tests.support.products import (
    PRODUCTS,
    ROWS,
    Layers,
    byte_products,
    convolution,
    depthwise,
    draw_case,
    fully_connected,
    reduction,
    tiling_case,
)
from tests.support.selections import SELECTIONS


@pytest.mark.parametrize("seed", range(10))
def test_a_random_graph(seed, on_host):
    case = random_case(seed, 14)
    assert_same_answers(case, on_host(case.graph, optimize=seed % 3 > 0))


@pytest.mark.parametrize("kind", [*PRODUCTS, *ROWS])
def test_float_layers(kind, on_host):
    case = draw_case(0, [kind] * 10)
    assert_same_answers(case, on_host(case.graph), tolerance=1e-5)


@pytest.mark.parametrize("make_case", SELECTIONS)
def test_layers_of_several_launches(make_case, on_host):
    case = make_case()
    assert_same_answers(case, on_host(case.graph), tolerance=1e-6)


def test_the_forms_for_layers_that_fill_the_device(on_host, monkeypatch):
    monkeypatch.setattr(tiled, "_BUSY", 1)
    case = draw_case(1, [depthwise, fully_connected] * 6)
    assert_same_answers(case, on_host(case.graph), tolerance=1e-5)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16])
def test_integer_layers_are_exact_at_any_precision(dtype, on_host):
    case = draw_case(np.dtype(dtype).num, [*PRODUCTS, reduction], dtype)
    assert_same_answers(case, on_host(case.graph, precision="fp16"), tolerance=0)


@pytest.mark.parametrize("precision", [None, "tf32", "fp16"])
def test_tilings_that_only_other_sizes_would_choose(precision, on_host, monkeypatch):
    case = tiling_case(cuda_target(precision).gpu, monkeypatch)
    assert_same_answers(case, on_host(case.graph, precision=precision), tolerance=0)


@pytest.mark.parametrize("precision", ["tf32", "fp16"])
def test_tensor_cores_round_the_factors_alone(precision, on_host):
    d = Layers(0)
    d.product(layers.MatMul(), d.input(40, 100), d.input(100, 24))
    case = d.case()
    inputs = case.runs[0]
    rounded = {name: x.astype(np.float16).astype(np.float32) for name, x in inputs.items()}  # tf32 has the same digits
    answer, reference = on_host(case.graph, precision=precision).run(inputs)["y0"], Interpreter(case.graph)
    np.testing.assert_allclose(answer, reference.run(rounded)["y0"], atol=2e-5)
    assert np.abs(answer - reference.run(inputs)["y0"]).max() > 1e-3


def test_products_of_bytes_take_four_at_a_time(on_host, tmp_path):
    case = byte_products()
    assert_same_answers(case, on_host(case.graph), tolerance=0)
    assert "= dot_of_bytes(" in (tmp_path / "package0/kernels.cu").read_text()


@pytest.mark.parametrize("precision", [None, "fp16"])
def test_half_storage_rounds_the_weights_and_what_passes_between_products(precision, on_host):
    def rounded(values):
        return values.astype(np.float16).astype(np.float32)

    d = Layers(0)
    x, first, second = d.input(20, 32), d.weights(24, 32), d.weights(16, 24)
    hidden = d.b.elementwise("relu", d.b.apply(layers.FullyConnected(), x, first))
    graph = d.b.finish({"y": d.b.apply(layers.FullyConnected(), hidden, second)})
    inputs = np.round(d.runs[0]["x0"] * 8) / 8
    answer = on_host(graph, precision=precision, options={"half_storage": True}).run({"x0": inputs})["y"]
    expected = rounded(np.maximum(inputs.astype(float) @ rounded(first.value).T, 0)) @ rounded(second.value).T
    np.testing.assert_allclose(answer, expected, atol=1e-4, strict=True)


def test_the_shim_shows_a_missing_barrier(on_host, monkeypatch):
    monkeypatch.setattr(CudaDialect, "barrier", "")
    case = draw_case(0, [convolution])
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        assert_same_answers(case, on_host(case.graph))
