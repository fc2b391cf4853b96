"""Cuts, operators from a plugin file, and reading back what the ONNX backend wrote."""

import numpy as np
import onnx
import pytest

import converter
from converter import ConverterError
from converter.ir import Interpreter
from tests.frontends.onnx.oracle import parse

X = np.float32([1, -2])
PLUGIN = """
from converter.plugins import operator

@operator("onnx", "local.Stretch", "Neg")
def stretch(b, op, x):
    return b.mul(x, op.option("factor", 10))
"""


@pytest.fixture
def saved(tmp_path):
    def save(graph, **weights):
        onnx.save(parse(graph, **weights), tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return save


@pytest.fixture
def foreign(saved):
    return saved("""(float[2] x, float[2] z) => (y) {
        a = Abs(x)  s = local.Stretch<factor = 3.0>(a)  n = Neg(s)  y = Add(n, z)
    }""")


@pytest.fixture
def counter(saved):
    graph = (
        '(float[2] x, float[2] sum) => (y, "sum.next") { a = Abs(x) "sum.next" = Add(sum, a) s = Neg(sum) y = Neg(s) }'
    )
    return saved(graph, sum=np.float32([5, 5]))


def answers(graph, *runs):
    model = Interpreter(graph)
    return [{name: array.tolist() for name, array in model.run(inputs).items()} for inputs in runs]


def test_cuts_avoid_an_unknown_operator(foreign):
    with pytest.raises(ConverterError, match="--output-name a"):
        converter.read(foreign)
    assert answers(converter.read(foreign, output_names=["a", "x"]), {"x": X}) == [{"a": [1, 2], "x": [1, -2]}]
    tail = converter.read(foreign, input_names=["s"], input_shapes={"s": [2]})
    assert answers(tail, {"s": X, "z": 3 * X}) == [{"y": [2, -4]}]
    with pytest.raises(ConverterError, match="no tensor 'aa'; try 'a'"):
        converter.read(foreign, output_names=["aa"])


def test_a_cut_keeps_only_the_states_that_it_reads(counter):
    assert not converter.read(counter, output_names=["a"]).states
    middle = converter.read(counter, input_names=["a"], output_names=["s"])
    assert answers(middle, {"a": X}, {"a": X}) == [{"s": [-5, -5]}, {"s": [-6, -3]}]


def test_a_plugin_file_adds_and_overrides_operators(foreign, tmp_path):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    assert answers(converter.read(foreign, plugins=[tmp_path / "plugin.py"]), {"x": X, "z": X}) == [{"y": [31, 58]}]


def test_state_and_metadata_survive_the_onnx_backend(counter, tmp_path):
    model = onnx.load(counter)
    model.metadata_props.add(key="labels", value="cat\ndog")
    onnx.save(model, counter)
    graph = converter.read(converter.convert(counter, tmp_path / "again.onnx", to="onnx"))
    assert answers(graph, {"x": X}, {"x": X}) == [{"y": [5, 5]}, {"y": [6, 7]}]
    assert graph.metadata["labels"] == "cat\ndog"
