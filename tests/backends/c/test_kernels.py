"""The tuned kernels give the interpreter's answers on each kind of processor, with each compiler, without warnings."""

import numpy as np
import pytest

import converter
from converter.ir import Interpreter
from tests.backends.c import kernel_graphs
from tests.backends.c.tools import BUILDS, built, emitted
from tests.support.graphs import assert_same_answers

FIXED, DYNAMIC = (2, 11, 13), ("n", "h", "w")


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("family", ["products", "windows", "integers"])
def test_a_build_gives_the_interpreters_answers(family, build, tmp_path):
    case = getattr(kernel_graphs, family)(FIXED)
    assert_same_answers(case, built(case.graph, tmp_path / "package", build), 0 if family == "integers" else 2e-5)


@pytest.mark.parametrize("family", ["products", "windows", "integers"])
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
