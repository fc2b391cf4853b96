"""`--to graph` and `--from graph`."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings

import converter
from converter.conversion.api import emit
from converter.ir import Builder, Interpreter, Origin, Quantization, format_graph, layers, rewrite
from converter.plugins import EmitRequest
from converter.quantization.encodings import Encoding
from converter.quantization.operators import integer_operator
from converter_from_graph.values import LAYERS
from tests.support.graphs import cases
from tests.support.samples import DIGITS, ROOT, assert_answers, sample_inputs

VERSION_1 = Path(__file__).parent / "version1.json"
VERSION_2 = VERSION_1.with_name("version2.json")
EXAMPLE = re.search(r"```json\n(.*?)```", (ROOT / "docs" / "graph-format.md").read_text("utf-8"), re.DOTALL)[1]


def everything():
    """The graph in version1.json: it has each kind of thing that the format holds."""
    b, steps = Builder(), Quantization((0.5,), (3,))
    b.metadata["labels"] = "cat\nchien é"
    x = b.input("x", np.float32, ["n", "w"], aliases=["rows"])
    stored = b.input("stored", np.int8, [2], steps)
    with b.source(Origin("Halves", "left half", ("left",))):
        left, _ = b.split(x, 2, 1)
    left = b.clip(b.reshape(left, [-1]), -np.inf, 0.1)
    found = b.nonzero(b.elementwise("greater", left, 0))
    total = b.add(b.read_state("total", np.arange(9, dtype=np.float32)), b.reduce("sum", x, [0, 1]))
    b.write_state("total", total)
    is_large = b.elementwise("greater", b.reduce("max", total, [0]), 20)
    (chosen,) = b.branch(is_large, lambda: [left], lambda: [b.concat([left, total], 0)])
    (product,), _ = b.scan(lambda last, row: ([b.mul(last[0], row[0])], []), [b.full(x.shape[1:], 1, x.dtype)], [x])

    def real():
        return [b.apply(layers.Quantize(steps, stored.dtype), b.maximum(b.apply(layers.Dequantize(steps), stored), 0))]

    (rectified,) = b.quantized(lambda: [b.maximum(stored, 3)], real)
    ramp = b.arange(b.sizes(b.cast(b.narrow(rectified, 0, 0, 1), np.int64))[0])
    return b.finish({"found": found, "chosen": chosen, "product": product, "rectified": rectified, "ramp": ramp})


def integer_layers():
    """The graph in version2.json: it has the layers that this version added."""
    b, steps, cell = Builder(), Quantization((0.0625,), (3,)), Quantization((2.0**-11,), (0,))
    x = b.input("x", np.int8, [3, 1, 2], steps)
    y = integer_operator(
        b, layers.Elementwise("squared_difference"), x, b.slice(x, 0, 2), out=Encoding.of(x), clamp=(0, 6)
    )
    weights = [b.constant(np.int8([[9, -7], [5, 11]]) * sign) for sign in (1, -1, 2, 1, -2, 1, 3, -1)]
    states, biases = [b.full([1, 2], 3, dtype) for dtype in (np.int8, np.int16)], [b.full([2], 5, np.int32)] * 4
    lstm = layers.IntegerLstm((0.03125,) * 8, steps, steps, cell, steps)
    return b.finish({"y": y, "sequence": b.apply_all(lstm, y, *states, *weights, *biases)[0]})


def saved(graph, folder):
    emit(graph, "graph", EmitRequest(path=folder / "saved.json"))
    return folder / "saved.json"


def described(graph):
    def tensors(items):
        return [(x.name, x.type, x.quantization, None if x.value is None else x.value.tobytes()) for x in items]

    nodes = [(node.origins, tensors(node.inputs), tensors(node.outputs)) for node in graph.walk()]
    states = [(state.name, state.initial.tobytes()) for state in graph.states]
    flat_layers = [node.layer for node in graph.walk() if not node.subgraphs]
    reasons = [guard.reason for guard in graph.guards]
    return (
        format_graph(graph),
        nodes,
        flat_layers,
        states,
        reasons,
        tensors(graph.inputs),
        graph.aliases,
        graph.metadata,
    )


@settings(max_examples=60)
@given(cases())
def test_a_random_graph_reads_back_equal(tmp_path_factory, case):
    graph = rewrite(case.graph)
    assert described(converter.read(saved(graph, tmp_path_factory.mktemp("graph")))) == described(graph)


def test_every_kind_of_thing_reads_back_equal(tmp_path):
    assert described(converter.read(saved(everything(), tmp_path))) == described(everything())


def test_a_file_of_version_1_keeps_its_answers():
    model, reference = converter.load(VERSION_1), Interpreter(everything())
    for x in np.float32([[1, -2, 3, 4]]), np.float32([[5, 6], [-1, 2]]):
        inputs = {"rows": x, "stored": np.int8([5, -7])}
        np.testing.assert_equal(model.run(inputs), reference.run(inputs))


def test_a_file_of_version_2_keeps_its_answers():
    inputs = {"x": np.int8([[[40, -9]], [[3, 25]], [[10, 1]]])}
    np.testing.assert_equal(converter.load(VERSION_2).run(inputs), Interpreter(integer_layers()).run(inputs))


@pytest.mark.parametrize("name", LAYERS)
def test_the_fields_of_every_layer_can_be_looked_up(tmp_path, name):
    (file := tmp_path / "example.json").write_text(
        EXAMPLE.replace('"Reshape", "fields": {"', f'"{name}", "fields": {{"?')
    )
    with pytest.raises(converter.ConverterError, match="there is no key"):
        converter.read(file)


def test_the_commands_take_a_saved_graph(tmp_path, python):
    assert python("converter", "convert", DIGITS, "--to", "graph").strip() == "digits.graph.json"
    assert "Conv" in python("converter", "inspect", "digits.graph.safetensors")
    python("converter", "run", "digits.graph.json", "--input", DIGITS.with_name("input.npz"), "-o", "outputs.npz")
    assert_answers(dict(np.load(tmp_path / "outputs.npz")), "tflite")
    assert_answers(converter.load(tmp_path / "digits.graph.json").run(sample_inputs("tflite")), "tflite")


def test_the_example_of_the_manual(tmp_path):
    (file := tmp_path / "example.json").write_text(EXAMPLE)
    assert converter.load(file).run({"x": np.float32([[1, 2], [4, 3]])})["y"].tolist() == [1, 2, 0, 4, 3, 1]
    assert converter.read(file, input_shapes={"x": [5, 2]}).outputs["y"].shape == (15,)
    with pytest.raises(converter.ConverterError, match="cannot become"):
        converter.read(file, input_shapes={"x": [5, 3]})


@pytest.mark.parametrize(
    ("sound", "damaged", "complaint"),
    [
        ('"version": 2', '"version": 99', "upgrade"),
        ('"Reshape"', '"os.system"', "there is no layer"),
        ('"function"', '"funktion"', "try 'function'"),
        ('"relu"', "7", "expected a value of type str"),
        ('["*", 3, "n"]', '["**", 3, "n"]', "expected a dimension"),
        ('["*", 3, "n"]', '"m"', "nothing binds"),
        ('"inputs": ["sums"]', '"inputs": ["flat"]', "there is no tensor 'flat'"),
        ('["rows"]}', '["sums"]}', "two tensors have this id"),
        ('["rows"]}', '[{"id": "rows", "dtype": "int8", "shape": ["n", 3]}]}', "expected float32"),
        ("1, -1]", "1]", "expected 6 values"),
        (', "value": [1, 0, 0, 1, 1, -1]', "", "the weights are missing"),
        ('"float32", "shape": ["n"', '"object", "shape": ["n"', "expected an element type"),
    ],
)
def test_damage_is_named(tmp_path, sound, damaged, complaint):
    (file := tmp_path / "example.json").write_text(EXAMPLE.replace(sound, damaged))
    with pytest.raises(converter.ConverterError, match=complaint):
        converter.read(file)


def test_the_weights_follow_the_safetensors_layout(tmp_path):
    content = saved(everything(), tmp_path).with_suffix(".safetensors").read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    assert list(header.pop("__metadata__")) == ["fingerprint"]
    assert header == {"total.initial": {"dtype": "F32", "shape": [9], "data_offsets": [0, 36]}}
    assert content[start:] == np.arange(9, dtype="<f4").tobytes()
