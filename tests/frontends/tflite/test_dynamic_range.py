"""Models with integer weights and float activations. To record LiteRT's answers anew:

export PYTHONPATH=tests/end_to_end/differential
LITERT_PYTHON -m draw_tflite_dynamic_range --count 20 cases
tar -C cases -cJf tests/frontends/tflite/dynamic_range/recorded.tar.xz .
"""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

import converter
from converter.errors import UnsupportedError
from converter.ir import Interpreter, layers
from converter.plugins import ReadRequest
from converter_from_tflite import FRONTEND
from tests.end_to_end.differential.compare import check_case
from tests.end_to_end.differential.recorded import recorded_cases
from tests.frontends.tflite.writer import Graph, constant, in_blocks, serialize

case = recorded_cases(Path(__file__).with_name("dynamic_range") / "recorded.tar.xz")


def dense_model():
    graph = Graph()
    x = graph.input([1, 2], name="x")
    return graph.returning(graph.op("FULLY_CONNECTED", x, constant(np.int8([[0, 100]]), scale=0.5), None))


def test_rounding_gives_the_answer_of_litert(case, monkeypatch):
    monkeypatch.setattr(converter, "convert", partial(converter.convert, dynamic_range="int8"))
    check_case(case, "numpy")


@pytest.mark.parametrize(("mode", "other", "expected"), [("float", "int8", 70), ("int8", "float", 50)])
def test_reading_says_which_answer_it_gives(read, caplog, mode, other, expected):
    graph = read(dense_model(), dynamic_range=mode)
    assert f"--dynamic-range {other} gives" in caplog.text
    assert any(isinstance(node.layer, layers.IntegerProduct) for node in graph.nodes) == (mode == "int8")
    assert Interpreter(graph).run({"x": np.float32([[127, 1.4]])})["t2"].item() == pytest.approx(expected)


@pytest.mark.parametrize(("mode", "widened", "is_integer"), [("float", [(0, 0)], False), ("int8", [], True)])
def test_litert_is_asked_for_the_same_answer(tmp_path, mode, widened, is_integer):
    (tmp_path / "m.tflite").write_bytes(serialize(dense_model()))
    arguments = FRONTEND.oracle.arguments(ReadRequest(path=tmp_path / "m.tflite", options={"dynamic_range": mode}))
    assert (arguments["in_floats"], arguments["is_integer"]) == (widened, is_integer)


def test_rounding_is_refused_for_weights_in_blocks(read):
    graph = Graph()
    weights = in_blocks(graph, np.uint8([1]), (1, 2), np.float16([[1]]), 2)
    with pytest.raises(UnsupportedError, match="--dynamic-range float"):
        read(graph.returning(graph.op("FULLY_CONNECTED", graph.input([1, 2]), weights, None)), dynamic_range="int8")
