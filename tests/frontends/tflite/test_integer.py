"""Quantized operators against answers that LiteRT 2.4.1's reference kernels gave."""

import json

import numpy as np
import pytest

import converter
from converter.conversion.api import emit
from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Interpreter
from converter.ir.layers import IntegerOperator, Reshape, Transpose
from converter.passes import inline_quantized, set_layout, simplify
from converter.plugins import EmitRequest
from converter_from_tflite.integer import KERNELS
from converter_from_tflite.reader import read_model
from tests.end_to_end.differential.draw_tflite_integer.samples import ANSWERS, GENERATORS, checksum, samples
from tests.frontends.tflite.writer import Graph, Tensor, constant, serialize

RECORDED = json.loads(ANSWERS.read_text())
PLAIN = {"fused_activation_function": "NONE"}
WINDOW = {"padding": "VALID", "stride_h": 1, "stride_w": 1, "filter_height": 1, "filter_width": 2}


@pytest.mark.parametrize("name", GENERATORS)
def test_drawn_models(read, name):
    checksums = []
    for model, runs in samples(name):
        interpreter = Interpreter(read(model))
        checksums.append(checksum(map(interpreter.run, runs)))
    assert checksums == RECORDED[name].split()


@pytest.mark.parametrize("name", [name for name in GENERATORS if name.endswith("-int8")])
def test_emitted_packages(tmp_path, name):
    model, runs = next(samples(name))
    (tmp_path / "model.tflite").write_bytes(model)
    converter.convert(tmp_path / "model.tflite", tmp_path / "emitted")
    assert checksum(map(converter.load(tmp_path / "emitted").run, runs)) == RECORDED[name].split()[0]


def test_the_drawn_models_hold_every_kernel():
    models = [read_model(model) for name in GENERATORS for model, _ in samples(name)]
    assert set(KERNELS) - {op.type for model in models for op in model.subgraphs[0].operators} == set()


@pytest.mark.parametrize("family", ["convolution", "transposed_convolution", "fully_connected", "add_or_subtract"])
def test_the_real_form_is_within_a_step(read, family):
    for model, (inputs, *_) in samples(f"{family}-int8"):
        graph = read(model)
        assert [type(node.layer) for node in graph.nodes if not isinstance(node.layer, Reshape)] == [IntegerOperator]
        real = inline_quantized(graph, "real")
        (expected,), (got,) = (Interpreter(form).run(inputs).values() for form in (graph, real))
        assert np.abs(got.astype(int) - expected).max() <= 1


def one_operator(kind, x, *operands, scale=0.1, out=None, **options):
    graph = Graph()
    return graph.returning(graph.op(kind, graph.input(x.shape, x.dtype, scale=scale), *operands, out=out, **options))


def int16(*values, scale=None):
    return np.int16(values) if scale is None else constant(np.int16(values), scale=scale)


# Each is an operator, its input, its further operands, its output's scale, its options, and the answer.
FINDINGS = {
    "the factor is formed in float64": (
        "MUL",
        int16(-32716, -31479),
        [int16(1, scale=0.7)],
        0.1237,
        PLAIN,
        [-18514, -17814],
    ),
    "a tiny quotient comes out large": (
        "DIV",
        int16(1, -1, 100),
        [int16(100, 100, 90, scale=0.1)],
        0.1,
        PLAIN,
        [32767, -32768, 11],
    ),
    "a product wraps": ("REDUCE_PROD", int16(30_000, 30_000, 20_000), [[0]], 1e-6, {"keep_dims": True}, [-32768]),
    "an average disregards the scales": ("AVERAGE_POOL_2D", int16(-1, -2).reshape(1, 1, 2, 1), [], 7.0, WINDOW, [-2]),
}


@pytest.mark.parametrize("name", FINDINGS)
def test_findings(run, name):
    kind, x, operands, scale, options, expected = FINDINGS[name]
    (y,) = run(one_operator(kind, x, *operands, out=Tensor((), x.dtype, scale), **options), x)
    assert y.ravel().tolist() == expected


@pytest.mark.parametrize(("kind", "expected"), [("LESS", [False, False]), ("EQUAL", [True, False])])
def test_only_equality_of_int16_heeds_the_scales(run, kind, expected):
    x = int16(4, 2)
    (y,) = run(one_operator(kind, x, int16(2, 2, scale=0.5), scale=0.25, out="bool"), x)
    assert y.tolist() == expected


def test_one_package_takes_every_image_size(read):
    def model(shape):
        graph = Graph()
        x = graph.input(shape, "int8", scale=0.1, zero_point=3, name="x")
        pooled = graph.op("AVERAGE_POOL_2D", x, **WINDOW | {"padding": "SAME"})
        resized = graph.op("RESIZE_BILINEAR", x, [3, 7], half_pixel_centers=True)
        return Interpreter(read(graph.returning(pooled, resized, graph.op("MEAN", x, [1, 2], keep_dims=False))))

    dynamic = model([1, -1, -1, 2])
    for shape in [(1, 1, 1, 2), (1, 4, 4, 2), (1, 9, 13, 2)]:
        inputs = {"x": np.random.default_rng(0).integers(-128, 128, shape, np.int8)}
        np.testing.assert_equal(dynamic.run(inputs), model(shape).run(inputs))


IMAGE = np.zeros((1, 2, 2, 2), np.int16)
PACKED = constant(np.int8([1]), shape=(1, 1, 1, 2), dtype="int4", scale=1)
PER_COLUMN = constant(np.ones((2, 2), np.int8), scale=[1, 2], axis=1)


@pytest.mark.parametrize(
    ("graph", "error", "cause"),
    [
        (one_operator("HARD_SWISH", IMAGE), UnsupportedError, "HARD_SWISH.*as int16; export it as int8 or uint8"),
        (one_operator("RELU", IMAGE, out=Tensor((), "int16", -1.0)), InvalidModelError, "has the scale -1"),
        (one_operator("RELU", IMAGE, out=Tensor((), "int16", 0.0)), InvalidModelError, "has the scale 0"),
        (one_operator("RELU6", IMAGE, out=Tensor((), "int16", 1e-20)), UnsupportedError, "no defined answer"),
        (one_operator("ADD", IMAGE, IMAGE, **PLAIN), UnsupportedError, "must have one scale"),
        (one_operator("BATCH_MATMUL", IMAGE, PER_COLUMN, adj_x=False), UnsupportedError, "must have one scale"),
        (one_operator("FULLY_CONNECTED", IMAGE, PER_COLUMN, **PLAIN), UnsupportedError, "each output channel"),
        (one_operator("DEPTHWISE_CONV_2D", IMAGE, PACKED, stride_h=1, stride_w=1), UnsupportedError, "int4 weights"),
        (one_operator("LSTM", IMAGE.astype(np.int8), **PLAIN), UnsupportedError, "16-bit gates"),
        (one_operator("QUANTIZE", IMAGE.astype("f"), scale=None, out=Tensor((), "int4", 1)), UnsupportedError, "int8"),
    ],
)
def test_refusals(read, graph, error, cause):
    with pytest.raises(error, match=cause):
        read(serialize(graph))


@pytest.mark.parametrize("name", [name for name in GENERATORS if name.endswith("int8")])
def test_the_bits_survive_another_layout_and_a_saved_graph(read, tmp_path, name):
    model, runs = next(samples(name))
    emit(set_layout(simplify(read(model)), 1), "graph", EmitRequest(path=(file := tmp_path / "moved.json")))
    assert checksum(map(Interpreter(converter.read(file)).run, runs)) == RECORDED[name].split()[0]


def test_another_layout_leaves_transposes_only_at_the_ends(read):
    graph = Graph()
    x = graph.input([1, 6, 6, 4], "int8", scale=0.1, name="x")
    filters = constant(np.ones((4, 1, 1, 4), np.int8), scale=[0.1, 0.2, 0.3, 0.4], axis=0)
    steps = {"padding": "SAME", "stride_h": 1, "stride_w": 1}
    for _ in range(3):
        y = graph.op("CONV_2D", x, filters, **steps, **PLAIN, dilation_h_factor=1, dilation_w_factor=1)
        x = graph.op("AVERAGE_POOL_2D", graph.op("ADD", graph.op("TANH", y), x, **PLAIN), **WINDOW)
    kinds = [type(node.layer) for node in set_layout(read(graph.returning(x)), 1).nodes]
    assert kinds == [Transpose, *[IntegerOperator] * 12, Transpose]
