import numpy as np
import pytest

from tests.graphs import assert_same_answers
from tests.products import PRODUCTS, draw_case, reduction


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint8, np.int16])
def test_the_tuned_kernels_give_the_interpreters_answers(dtype, model_of):
    case = draw_case(np.dtype(dtype).num, [*PRODUCTS, reduction], dtype)
    assert_same_answers(case, model_of(case.graph), tolerance=1e-5 if dtype == np.float32 else 0)
