"""Integer models: one operator for each, every bit kept, and files that TFLite Micro and Vela take."""

import subprocess
import sys

import numpy as np
import pytest

import converter
from converter.ir import Builder, Interpreter, Quantization, Tensor, TensorType, layers
from converter.quantization.encodings import Encoding
from converter.quantization.operators import integer_operator
from tests.backends.tflite.support import Exported, LiteRt, check, check_layer, need, numbers, operators_of
from tests.support.samples import MODELS, sample_inputs

WINDOW = (3, 3), (2, 2), (1, 1)
SAME, WIDE = ((1, 1), (1, 1)), ((2, 2), (2, 2))


def encoding(dtype, scale, zero_point):
    return Encoding.of(Tensor(TensorType(dtype, (), Quantization((scale,), (zero_point,)))))


def export(dtype, function):
    """`function(b, x, out)` must keep every bit in LiteRT's reference kernels, and when it is read back."""
    b, middle = Builder(), {"int8": -3, "uint8": 120, "int16": 0}[dtype]
    step = 2.0**-12 if dtype == "int16" else 2.0**-4
    x = b.input("x", dtype, [2, 7, 7, 4], encoding(dtype, 0.7 * step, middle).quantization)
    graph = b.finish({"y": function(b, x, encoding(dtype, 1.9 * step, middle))})
    exported, inputs = Exported(graph), {"x": numbers(dtype, 2, 7, 7, 4)}
    expected = Interpreter(graph).run(inputs)["y"]
    assert len(np.unique(expected)) > 2
    again = exported.read_back()
    assert again.outputs["y"].quantization == graph.outputs["y"].quantization
    np.testing.assert_array_equal(Interpreter(again).run(inputs)["y"], expected, strict=True)
    np.testing.assert_array_equal(LiteRt(exported.data, "BUILTIN_REF").run(inputs)["y"], expected, strict=True)
    return exported.operators


def product(layer, shape, outputs, rounding=None, clamp=(0, 6)):
    def function(b, x, out):
        count, axis = shape[layer.output_channel_axis], layer.output_channel_axis
        if x.dtype == np.uint8:
            weights = b.constant(numbers("uint8", *shape), "weights", Quantization((2.0**-9,), (131,)))
        else:
            scales = tuple(2.0**-11 * (2 + index) for index in range(count))
            weights = b.constant(numbers("int8", *shape), "weights", Quantization(scales, (0,) * count, axis))
        bias = b.constant(numbers("int8", outputs).astype(np.int32))
        chosen = rounding or ("half_up" if x.dtype == np.int16 else "twice")
        return integer_operator(b, layer, x, weights, bias, out=out, clamp=clamp, rounding=chosen)

    return function


PRODUCTS = [
    (product(layers.Conv((2, 2), (1, 1), SAME, 1, -1), (5, 4, 3, 3), 5), ["CONV_2D"]),
    (product(layers.Conv((1, 1), (1, 1), WIDE, 4, -1), (8, 1, 3, 3), 8), ["PAD", "DEPTHWISE_CONV_2D"]),
    (product(layers.ConvTranspose((2, 2), (1, 1), ((0, 1), (0, 1)), 1, -1), (4, 3, 3, 3), 3), ["TRANSPOSE_CONV"]),
    (product(layers.ConvTranspose((1, 1), (2, 2), SAME, 1, -1), (4, 3, 3, 3), 3), ["PAD", "CONV_2D"]),
    (product(layers.FullyConnected(), (5, 4), 5, "float64"), ["FULLY_CONNECTED"]),
    (product(layers.FullyConnected(), (5, 4), 5), ["RESHAPE", "CONV_2D", "RESHAPE"]),
    (product(layers.FullyConnected(), (5, 4), 5, "float64", (-0.5, 2)), ["FULLY_CONNECTED", "MAXIMUM", "MINIMUM"]),
]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize(("function", "expected"), PRODUCTS)
def test_convolutions_and_matrix_products(dtype, function, expected):
    assert export(dtype, function) == expected


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize(
    ("layer", "count", "code"),
    [
        (layers.Elementwise("add"), 2, "ADD"),
        (layers.Elementwise("mul"), 2, "MUL"),
        (layers.Elementwise("gelu"), 1, "GELU"),
        (layers.GlobalAveragePool(-1), 1, "MEAN"),
        (layers.Cast(np.dtype(np.float32)), 1, "QUANTIZE"),
    ],
)
def test_one_operator(dtype, layer, count, code):
    assert export(dtype, lambda b, x, out: integer_operator(b, layer, *[x] * count, out=out)) == [code]


def test_a_softmax_keeps_its_beta():
    def function(b, x, out):
        scale = float(np.float32(0.3)) * x.quantization.scales[0]
        layer = layers.IntegerOperator(
            layers.Softmax(3), (Quantization((scale,), (-3,)),), Quantization((1 / 256,), (-128,)), x.dtype
        )
        return b.apply(layer, x)

    assert export("int8", function) == ["SOFTMAX"]


def test_what_has_no_kernel_is_written_as_its_arithmetic():
    def function(b, x, out):
        x = integer_operator(b, layers.AveragePool(*WINDOW, WIDE, -1), x, out=Encoding.of(x))
        return integer_operator(b, layers.Elementwise("sigmoid"), x, out=encoding("int8", 0.005, 0))

    assert {"AVERAGE_POOL_2D", "LOGISTIC"}.isdisjoint(export("int8", function))


@pytest.mark.parametrize("rounding", ["half_up", "half_away", "twice"])
def test_requantizing(rounding):
    layer = layers.Requantize(rounding, 3, -(2**31), 2**31 - 1, np.dtype(np.int32))
    check_layer(layer, numbers("int32", 64) >> 1, numbers("int32", 64, seed=1), np.arange(64, dtype=np.int32))


@pytest.mark.parametrize(("dtype", "sums"), [("uint8", "int32"), ("int16", "int64")])
def test_sums_past_the_precision_of_floats(dtype, sums):
    x = np.maximum(numbers(dtype, 3, 2000), 200)
    weights, bias = np.maximum(numbers("int8", 2, 2000), 100), np.array([2**30 + 1, -1], sums)
    layer = layers.IntegerProduct(layers.FullyConnected(), (7, -2), np.dtype(sums))
    check(lambda b, x: b.apply(layer, x, b.constant(weights), b.constant(bias)), x)


@pytest.fixture(scope="module", params=["caffe", "paddle"])
def classifier(request, tmp_path_factory):
    """A whole-integer file of a sample model, an input for it, and the float model's class."""
    folder, model = tmp_path_factory.mktemp("classifier"), MODELS / request.param
    ((name, images),) = sample_inputs(request.param).items()
    np.save(folder / "images.npy", images)
    path = converter.convert(
        model,
        folder / "model.tflite",
        input_shapes={name: [1, *images.shape[1:]]},
        quantize="int8",
        calibration=folder / "images.npy",
        integer_only=True,
        integer_io=True,
    )
    (x,) = converter.read(path).inputs
    stored = layers.Quantize(x.quantization, x.dtype).evaluate(images[:1])
    (scores,) = converter.load(model).run({name: images[:1]}).values()
    return path, {name: stored}, scores.argmax()


def test_a_quantized_classifier_is_all_integers(classifier):
    path, inputs, label = classifier
    assert {"QUANTIZE", "DEQUANTIZE", "CAST", "GATHER"}.isdisjoint(operators_of(path.read_bytes()))
    ours = converter.load(path).run(inputs)
    assert [scores.argmax() for scores in ours.values()] == [label]
    np.testing.assert_equal(LiteRt(path.read_bytes(), "BUILTIN_REF").run(inputs), ours)
    assert [scores.argmax() for scores in LiteRt(path.read_bytes()).run(inputs).values()] == [label]


def test_tflite_micro_runs_it(classifier):
    path, inputs, _ = classifier
    engine = need("tflite_micro.python.tflite_micro.runtime").Interpreter.from_file(str(path), arena_size=2**20)
    engine.set_input(*inputs.values(), 0)
    engine.invoke()
    (expected,) = converter.load(path).run(inputs).values()
    np.testing.assert_allclose(engine.get_output(0).astype(int), expected, atol=1)  # its fully connected rounds twice


def test_vela_places_it_wholly_on_the_npu(classifier, tmp_path):
    need("ethosu")
    command = [sys.executable, "-m", "ethosu.vela", classifier[0], "--output-dir", tmp_path]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "CPU operators = 0 " in report
