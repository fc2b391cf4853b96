"""The shaders on Dawn, whose compiler is stricter than wgpu's about barriers and constants.

It needs the npm package `webgpu`, and a Vulkan device that Dawn accepts. `.ci/dawn` installs both and runs these tests.
"""

import os
import sys

import numpy as np
import pytest

from tests.backends.webgpu.dawn import Dawn
from tests.support.graphs import assert_same_answers, random_case
from tests.support.products import PRODUCTS, ROWS, byte_products, draw_case
from tests.support.selections import SELECTIONS

pytestmark = pytest.mark.skipif("TEST_DAWN" not in os.environ, reason="run by .ci/dawn")


@pytest.fixture(scope="module")
def adapter():
    """Stands in for the fixture that finds wgpu's."""
    dawn = Dawn()
    assert dawn.enumerate_adapters_sync(), "Dawn finds no device"
    with pytest.MonkeyPatch.context() as patch, dawn.process:
        patch.setitem(sys.modules, "wgpu", dawn)
        yield


@pytest.mark.parametrize("make_case", [*SELECTIONS, byte_products])
def test_layers_of_several_launches_and_packed_types(make_case, model_of):
    case = make_case()
    assert_same_answers(case, model_of(case.graph), tolerance=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_the_tuned_kernels(dtype, model_of):
    case = draw_case(2, [*PRODUCTS, *ROWS] if dtype == np.float32 else PRODUCTS, dtype)
    assert_same_answers(case, model_of(case.graph), tolerance=1e-5 if dtype == np.float32 else 0)


@pytest.mark.parametrize("seed", range(20, 26))
def test_a_random_graph(seed, model_of):
    case = random_case(seed, 14)
    assert_same_answers(case, model_of(case.graph))
