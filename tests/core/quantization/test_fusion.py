"""Models that others have quantized, with ONNX Runtime's answers as the measure."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization

import converter
from converter.ir import Builder, Interpreter, Quantization, layers
from converter.quantization.qdq.fusion import fuse_model
from converter_from_paddle.ops import quantization as paddle_quantization
from tests.core.quantization.networks import draw, float_layers


def answers(file, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(file, options).run(None, inputs)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("activations", ["QInt8", "QUInt8"])
def test_onnx_runtimes_qdq_file_runs_in_integers(cli, graph, activations, per_channel):
    samples = iter(draw(graph, 8))

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(samples, None)

    kind = quantization.QuantType[activations]
    quantization.quantize_static("net.onnx", "qdq.onnx", Reader(), per_channel=per_channel, activation_type=kind)
    fused = fuse_model(converter.read("qdq.onnx"))
    assert sum(isinstance(n.layer, layers.IntegerOperator) and n.layer.layer.sums_products for n in fused.nodes) == 6
    (sample,) = draw(graph, 1)
    got = converter.load(converter.convert("qdq.onnx", "fused", fuse_qdq=True)).run(sample)
    for mine, theirs in zip(got.values(), answers("qdq.onnx", sample)):
        assert np.abs(mine - theirs).max() < 0.02 * np.ptp(theirs)
    cli("verify", "qdq.onnx", "--fuse-qdq")


def through(b, x, scale, zero_point=0):
    encoding = Quantization((scale,), (zero_point,))
    return b.apply(layers.Dequantize(encoding), b.apply(layers.Quantize(encoding, np.dtype(np.int8)), x))


@pytest.mark.parametrize(("scale", "zero_point", "floats"), [(1 / 256, -128, 0), (1 / 100, 0, 0), (1 / 2000, -128, 1)])
def test_a_softmax_keeps_the_encoding_that_the_model_gives_it(scale, zero_point, floats):
    b = Builder()
    logits = through(b, b.input("x", np.float32, (4, 50)), 1 / 32)
    graph = b.finish({"y": through(b, b.apply(layers.Softmax(1), logits), scale, zero_point)})
    fused, (sample,) = fuse_model(graph), draw(graph, 1)
    assert len(float_layers(fused)) == floats
    assert np.abs(Interpreter(fused).run(sample)["y"] - Interpreter(graph).run(sample)["y"]).max() < 1.01 * scale


def test_a_matmul_takes_in_its_bias():
    b, random = Builder(), np.random.default_rng(0)
    weights = through(b, b.constant(random.normal(size=(6, 5)).astype(np.float32)), 1 / 40)
    sums = b.matmul(through(b, b.input("x", np.float32, (2, 3, 6)), 1 / 32, 7), weights)
    graph = b.finish({"y": through(b, b.add(sums, np.arange(5)), 0.1)})
    fused, (sample,) = fuse_model(graph), draw(graph, 1)
    assert not float_layers(fused)
    assert np.abs(Interpreter(fused).run(sample)["y"] - Interpreter(graph).run(sample)["y"]).max() < 0.101


@pytest.mark.parametrize(
    ("operator", "x_shape", "weights_shape", "zeros", "options"),
    [
        ("MatMulInteger", (2, 3, 9), (9, 4), 0, {}),
        ("MatMulInteger", (9,), (9, 4), 120, {}),
        ("MatMulInteger", (3, 9), (9, 4), [1, 200, 3, 128], {}),
        ("ConvInteger", (1, 4, 5, 5), (6, 2, 3, 3), 120, {"pads": [1, 0, 2, 1], "group": 2}),
    ],
)
def test_a_product_with_a_zero_point_from_run_time_is_of_bytes(operator, x_shape, weights_shape, zeros, options):
    random = np.random.default_rng(0)
    constants = {"w": random.integers(0, 256, weights_shape, np.uint8), "w_zero": np.array(zeros, np.uint8)}
    graph = helper.make_graph(
        [
            helper.make_node("DynamicQuantizeLinear", ["x"], ["q", "scale", "zero"]),
            helper.make_node(operator, ["q", "w", "zero", "w_zero"], ["y"], **options),
        ],
        "dynamic",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, x_shape)],
        [helper.make_tensor_value_info("y", TensorProto.INT32, None)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), "dynamic.onnx")
    read, inputs = converter.read("dynamic.onnx"), {"x": random.normal(size=x_shape).astype(np.float32)}
    (product,) = [node for node in read.nodes if node.layer.sums_products]
    assert [x.dtype for x in product.inputs] == [np.uint8, np.uint8]
    assert np.array_equal(converter.load("dynamic.onnx").run(inputs)["y"], answers("dynamic.onnx", inputs)[0])


def test_bytes_that_are_widened_to_integers_stay_integers():
    b = Builder()
    graph = b.finish({"y": b.transpose(b.cast(b.input("x", np.uint8, (2, 3)), np.int32), [1, 0])})
    assert fuse_model(graph).outputs["y"].dtype == np.int32


@pytest.mark.parametrize("round_type", [0, 1])
def test_paddles_simulated_quantization_runs_in_integers(round_type):
    class Operator:
        def __init__(self, type, axis):
            self.type, self.values = type, {"quant_axis": axis, "round_type": round_type}
            self.number = self.attribute = self.values.get
            self.ignore = lambda names: None

    def simulated(x, ranges, axis=-1):
        for type in ("quantize_linear", "dequantize_linear"):
            x = paddle_quantization.linear(b, Operator(type, axis), x, b.tensor(ranges, np.float32), None)
        return x

    b, floats = Builder(), np.random.default_rng(0).normal(size=(4, 3, 1, 1)).astype(np.float32)
    weights = simulated(b.constant(floats), np.abs(floats).max((1, 2, 3)), 0)
    conv = layers.Conv((1, 1), (1, 1), ((0, 0), (0, 0)))
    sums = b.apply(conv, simulated(b.input("x", np.float32, (1, 3, 5, 5)), [2.0]), weights)
    graph = b.finish({"y": simulated(b.add(sums, np.ones((4, 1, 1))), [4.0])})
    fused, (sample,) = fuse_model(graph), draw(graph, 1)
    assert [n.inputs[1].dtype for n in fused.nodes if n.layer.innermost == conv] == [np.int8]
    assert np.abs(Interpreter(fused).run(sample)["y"] - Interpreter(graph).run(sample)["y"]).max() < 1.01 * 4 / 127
