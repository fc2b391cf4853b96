"""Signatures, names, subgraphs, variables and refusals."""

import contextlib
import io
import struct
import zipfile

import numpy as np
import pytest
from flatbuffers import flexbuffers
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from converter import ConverterError
from converter.ir import Interpreter, layers
from tests.frontends.tflite.writer import Graph, Tensor, serialize

X = np.array([1, -2], np.float32)


def unary(kind, **options):
    graph = Graph()
    return graph.returning(graph.op(kind, graph.input([2], name="x"), out=Tensor(name="y"), **options))


def signatures(*keys):
    graphs = dict(zip(keys, [unary("NEG"), unary("ABS")]))
    return graphs[keys[0]], {key: (graph, ["given"], ["result"]) for key, graph in graphs.items()}


def test_a_signature_chooses_the_graph_and_lends_its_input_names(read):
    model = Interpreter(read(*signatures("negate", "size"), signature="size"))
    assert model.run({"given": X})["y"].tolist() == model.run({"x": X})["y"].tolist() == [1, 2]


def test_several_signatures_need_a_choice_unless_one_is_the_default(read):
    with pytest.raises(ConverterError, match="choose one of 'negate', 'size' with --signature"):
        read(*signatures("negate", "size"))
    with pytest.raises(ConverterError, match="no signature 'sise'; try 'size'"):
        read(*signatures("negate", "size"), signature="sise")
    assert Interpreter(read(*signatures("negate", "serving_default"))).run({"x": X})["y"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("members", "metadata"), [(["vocab.txt", "labelmap.txt"], {"labels": "cat\ndog"}), (["labels", "labels_fr"], {})]
)
def test_labels_come_from_the_appended_archive(read, members, metadata):
    file = io.BytesIO(serialize(unary("NEG")))
    with zipfile.ZipFile(file, "a") as archive:
        for member in members:
            archive.writestr(member, "cat\r\ndog\r\n")
    assert read(file.getvalue()).metadata == metadata


def test_tensors_may_share_a_name(read):
    graph = Graph()
    negated = graph.op("NEG", graph.input([2], name="x"), out=Tensor(name="y"))
    doubled = graph.op("ADD", negated, negated, out=Tensor(name="x"))
    graph.returning(graph.op("SUB", doubled, graph.inputs[0], out=Tensor(name="y")))
    assert Interpreter(read(graph)).run({"x": X})["y"].tolist() == [-3, 6]


def test_unsupported_operators_come_in_one_message_unless_nothing_needs_them(read):
    body, graph = unary("FlexLgamma"), Graph()
    x = graph.op("SKIP_GRAM", graph.op("SKIP_GRAM", graph.input([2])))
    graph.op("LSH_PROJECTION", x)
    graph.returning(graph.op("STABLEHLO_COMPOSITE", x, decomposition_subgraph_index=body))
    with pytest.raises(ConverterError, match=r"(?s)'FlexLgamma' x 1: 'y'.*'SKIP_GRAM' x 2") as refusal:
        read(graph)
    assert "LSH" not in str(refusal.value)


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (unary("L2_NORMALIZATION", fused_activation_function="RELU"), "not supported: fused_activation_function"),
        (unary("GELU", slot_1=1), "number 1 of GeluOptions"),
        (unary("FAKE_QUANT", min=-1, max=1, num_bits=8, narrow_range=True), "narrow_range"),
        (unary("STABLEHLO_COMPOSITE", decomposition_subgraph_index=5), "a subgraph that the file lacks"),
        (unary("STABLEHLO_COMPOSITE", decomposition_subgraph_index=0), "calls itself"),
        (unary("WHERE"), "declared as float32, but comes out as int64"),
    ],
)
def test_refusals_name_their_cause(read, graph, cause):
    with pytest.raises(ConverterError, match=f"model.tflite.*{cause}"):
        read(graph)


def counting_loop():
    """Adds `step`, which the loop only hands on, to a variable, n times."""

    def handle(graph):
        return graph.op("VAR_HANDLE", shared_name="total", out="resource")

    graph, start, test, body = (Graph() for _ in range(4))
    start.op("ASSIGN_VARIABLE", handle(start), start.op("FILL", [2], 10.0, out="float32"), out=[])
    for subgraph in (test, body):
        subgraph.input([], "int32"), subgraph.input([], "resource"), subgraph.input([2])
    test.returning(test.op("GREATER", test.inputs[0], 0, out="bool"))
    count, variable, step = body.inputs
    body.op(
        "ASSIGN_VARIABLE", variable, body.op("ADD", body.op("READ_VARIABLE", variable, out="float32"), step), out=[]
    )
    body.returning(body.op("SUB", count, 1), variable, step)
    graph.op("CALL_ONCE", init_subgraph_index=start, out=[])
    inputs = graph.input([], "int32", name="n"), handle(graph), X
    graph.op("WHILE", *inputs, cond_subgraph_index=test, body_subgraph_index=body, out=["int32", "resource", "float32"])
    return graph.returning(graph.op("READ_VARIABLE", handle(graph), out=Tensor(name="y")))


def test_a_loop_writes_a_variable(read):
    graph = read(counting_loop())
    assert [node.layer.carried for node in graph.nodes if isinstance(node.layer, layers.While)] == [2]
    model = Interpreter(graph)
    assert [model.run({"n": np.int32(n)})["y"].tolist() for n in (2, 0, 1)] == [[12, 6], [12, 6], [13, 4]]


def test_a_variable_that_nothing_assigns_is_a_weight(read):
    graph, start = Graph(), Graph()
    start.op("ASSIGN_VARIABLE", start.op("VAR_HANDLE", shared_name="w", out="resource"), X, out=[])
    graph.op("CALL_ONCE", init_subgraph_index=start, out=[])
    weights = graph.op("READ_VARIABLE", graph.op("VAR_HANDLE", shared_name="w", out="resource"), out="float32")
    converted = read(graph.returning(graph.op("MUL", graph.input([2], name="x"), weights, out=Tensor(name="y"))))
    assert not converted.states
    assert Interpreter(converted).run({"x": X})["y"].tolist() == [1, 4]


def test_a_cut_comes_before_unsupported_operators_are_judged(read):
    graph = Graph()
    start = graph.op("FlexLgamma", graph.input([2], name="x"), out=Tensor((-1,), name="start"))
    end = graph.op("NEG", start, out=Tensor(name="end"))
    graph.returning(graph.op("ADD", graph.op("FlexLgamma", end), graph.input([2])))
    converted = read(graph, input_names=["start"], output_names=["end", "start"])
    assert [x.name for x in converted.inputs] == ["start"]
    assert [y.tolist() for y in Interpreter(converted).run({"start": X}).values()] == [[-1, 2], [1, -2]]
    with pytest.raises(ConverterError, match="no tensor 'ent'; try 'end'"):
        read(graph, output_names=["ent"])
    with pytest.raises(ConverterError, match="--input-name start"):
        read(graph, output_names=["end"])


def test_a_cut_keeps_only_the_variables_that_it_uses(read):
    graph, start = Graph(), Graph()
    graph.op("CALL_ONCE", init_subgraph_index=start, out=[])
    x = graph.input([2], name="x")
    for name in ("first", "second"):
        start.op("ASSIGN_VARIABLE", start.op("VAR_HANDLE", shared_name=name, out="resource"), X, out=[])
        handle = graph.op("VAR_HANDLE", shared_name=name, out="resource")
        delayed = graph.op("READ_VARIABLE", handle, out=Tensor(name=f"{name}_delay"))
        graph.op("ASSIGN_VARIABLE", handle, x, out=[])
        x = delayed
    converted = read(graph.returning(x), output_names=["first_delay"])
    assert [state.name for state in converted.states] == ["first"]
    model = Interpreter(converted)
    assert [model.run({"x": X * 2})["first_delay"].tolist() for _ in range(2)] == [[1, -2], [2, -4]]


PLUGIN = """
from converter.plugins import operator

@operator("tflite", "Times")
def times(b, op, x):
    return b.mul(x, op.option("by.factors", None) or op.option("bytes"))

@operator("tflite", "LEAKY_RELU")
def shift(b, op, x):
    return b.add(x, op.option("alpha"))
"""


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (unary("Times", custom=bytes(flexbuffers.Dumps({"by": {"factors": [2, 3]}}))), [2, -6]),
        (unary("Times", custom=bytes([4, 5])), [4, -10]),
        (unary("LEAKY_RELU", alpha=0.5), [1.5, -1.5]),
    ],
)
def test_a_plugin_file_adds_or_overrides_an_operator(read, tmp_path, graph, expected):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    assert Interpreter(read(graph, plugins=[tmp_path / "plugin.py"])).run({"x": X})["y"].tolist() == expected


@settings(
    max_examples=300, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.data())
def test_damage_ends_in_a_graph_or_a_refusal(read, data):
    model = bytearray(serialize(counting_loop()))
    position = 4 * data.draw(st.integers(2, len(model) // 4 - 1))
    struct.pack_into("<i", model, position, data.draw(st.integers(-2, 40) | st.integers(-(2**31), 2**31 - 1)))
    with contextlib.suppress(ConverterError):
        assert read(bytes(model)).outputs


def test_an_input_that_is_marked_as_a_variable_takes_the_callers_value(run):
    graph = Graph()
    graph.returning(graph.op("SUB", graph.input([2]), graph.input([2], is_variable=True)))
    assert run(graph, np.float32([5, 7]), np.float32([1, 2]))[0].tolist() == [4, 5]
