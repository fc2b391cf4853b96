import numpy as np
import pytest

from converter_to_webgpu.target import webgpu_target
from tests.support.graphs import assert_same_answers
from tests.support.products import PRODUCTS, ROWS, byte_products, draw_case, reduction, tiling_case


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint8, np.int16])
def test_the_tuned_kernels_give_the_interpreters_answers(dtype, model_of):
    case = draw_case(np.dtype(dtype).num, [*PRODUCTS, reduction], dtype)
    assert_same_answers(case, model_of(case.graph), tolerance=1e-5 if dtype == np.float32 else 0)


@pytest.mark.parametrize("kind", ROWS)
def test_reductions_and_normalizations(kind, model_of):
    case = draw_case(0, [kind] * 8)
    assert_same_answers(case, model_of(case.graph), tolerance=1e-5)


def test_products_of_bytes_take_four_at_a_time(model_of, tmp_path):
    case = byte_products()
    assert_same_answers(case, model_of(case.graph), tolerance=0)
    assert sum("dot4I8Packed" in file.read_text() for file in tmp_path.glob("*/shaders/*")) == 6


def test_tilings_that_only_other_sizes_would_choose(model_of, monkeypatch):
    case = tiling_case(webgpu_target().gpu, monkeypatch, each=2)
    assert_same_answers(case, model_of(case.graph), tolerance=0)
