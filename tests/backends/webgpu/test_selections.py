import numpy as np
import pytest

from converter.ir import Builder, layers
from tests.support.graphs import assert_same_answers
from tests.support.selections import SELECTIONS


@pytest.mark.parametrize("make_case", SELECTIONS)
def test_layers_of_several_launches_run_on_the_device(make_case, model_of, caplog):
    case = make_case()
    assert_same_answers(case, model_of(case.graph), tolerance=1e-6)
    assert "on the host" not in caplog.text


@pytest.mark.parametrize("reduction", ["replace", "add"])
def test_a_parallel_scatter_refuses_an_index_out_of_range(reduction, model_of):
    b = Builder()
    operands = b.constant(np.zeros(4, "f")), b.input("i", np.int64, [50, 1]), b.constant(np.ones(50, "f"))
    model = model_of(b.finish({"y": b.apply(layers.ScatterND(reduction), *operands)}))
    with pytest.raises(ValueError, match="out of range"):
        model.run({"i": np.arange(50).reshape(50, 1) // 12})


def test_every_float16_survives_widening_and_every_tie_rounds_to_even(model_of):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = np.sort(halves[np.isfinite(halves)].astype(np.float32))
    ties = np.append(finite[1:] / 2 + finite[:-1] / 2, np.float32([65520, 1e9, 1e-9, np.inf, np.nan]))
    floats = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, ties * 2)])
    b = Builder()
    wide, narrow = b.input("halves", np.float16, halves.shape), b.input("floats", np.float32, floats.shape)
    graph = b.finish({"wide": b.cast(wide, np.float32), "narrow": b.cast(narrow, np.float16)})
    answer = model_of(graph).run({"halves": halves, "floats": floats})
    np.testing.assert_array_equal(answer["wide"], halves.astype(np.float32))
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(answer["narrow"], floats.astype(np.float16))
