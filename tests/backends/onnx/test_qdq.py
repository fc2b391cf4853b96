"""Integer models: as QDQ, and as plain floats."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from converter.errors import UnsupportedError
from converter.ir import Builder, Interpreter, Quantization, layers
from tests.backends.onnx.support import Exported, check, numbers, open_session
from tests.core.ir.support import floats

STEPS, RELU6 = Quantization((0.05,), (-3,)), Quantization((6 / 255,), (-128,))
INT8 = np.dtype(np.int8)
IMAGE = {"x": numbers(INT8, 1, 6, 6, 8)}


def real(b, x):
    return b.apply(layers.Dequantize(x.quantization), x)


def parameters(b, x, *shape):
    scales = np.linspace(0.001, 0.002, shape[0])
    steps = [Quantization(tuple(factor * scales), (0,) * shape[0], 0) for factor in (1, x.quantization.scales[0])]
    arrays = numbers(INT8, *shape), numbers(INT8, shape[0]).astype(np.int32)
    return [real(b, b.constant(array, "", quantization)) for array, quantization in zip(arrays, steps)]


def residual_network():
    """Channels last, as TFLite's are, with a state and with movement between the products."""
    b = Builder()
    x = b.input("x", INT8, [1, 6, 6, 8], STEPS)
    convolved = b.apply(layers.Conv((1, 1), (1, 1), ((1, 1), (1, 1)), 1, -1), real(b, x), *parameters(b, x, 8, 8, 3, 3))
    y = b.apply(layers.Quantize(RELU6, INT8), b.clip(convolved, 0, 6))
    y = b.apply(layers.Quantize(STEPS, INT8), b.add(real(b, y), real(b, x)))
    y = b.apply(layers.Quantize(STEPS, INT8), b.reshape(real(b, y), [1, 2, 144]))
    both = b.concat([b.read_state("past", np.zeros((1, 2, 144), INT8), STEPS), y], 1)
    b.write_state("past", y)
    scores = b.apply(layers.FullyConnected(), real(b, both), *parameters(b, both, 5, 144))
    return b.finish({"scores": b.apply(layers.Quantize(STEPS, INT8), scores)})


def weight_types(exported):
    graph = exported.model.graph
    decoded = {node.input[0] for node in graph.node if node.op_type == "DequantizeLinear"}
    return {tensor.data_type for tensor in graph.initializer if tensor.name in decoded and len(tensor.dims) > 1}


def test_qdq_fuses_and_answers_within_a_step(tmp_path):
    graph = residual_network()
    exported, reference = Exported(graph), Interpreter(graph)
    for _ in range(2):
        np.testing.assert_allclose(exported.run(IMAGE)["scores"], reference.run(IMAGE)["scores"], atol=1)
    assert exported.operators.count("QuantizeLinear") == 3 and "Clip" not in exported.operators
    assert weight_types(exported) == {onnx.TensorProto.UINT8}

    open_session(exported.model.SerializeToString(), tmp_path / "fused.onnx")
    fused = {node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node}
    assert {"QLinearConv", "QLinearAdd", "QGemm"} <= fused and "DequantizeLinear" not in fused


def convolution(groups):
    return layers.Conv((1, 1), (1, 1), ((0, 0), (0, 0)), groups)


@pytest.mark.parametrize("weight", [-128, -65, -64, 64, 65, 127])
@pytest.mark.parametrize(
    ("layer", "x_shape", "weights_shape", "is_depthwise"),
    [
        (layers.FullyConnected(), (2, 32), (16, 32), False),
        (layers.MatMul(), (2, 3, 32), (32, 16), False),
        (convolution(1), (1, 16, 4, 4), (16, 16, 3, 3), False),
        (convolution(16), (1, 16, 4, 4), (32, 1, 3, 3), False),
        (convolution(16), (1, 16, 4, 4), (16, 1, 3, 3), True),
        (convolution(3), (1, 3, 6, 6), (3, 1, 5, 5), True),
    ],
)
def test_the_largest_products_do_not_saturate(layer, x_shape, weights_shape, is_depthwise, weight):
    """Only a processor without VNNI would show it in the answers, so the weights' type is checked too."""
    terms = 32 if len(weights_shape) == 2 else np.prod(weights_shape[1:])
    b = Builder()
    x = b.input("x", INT8, x_shape, Quantization((1.0,), (-128,)))
    weights = b.constant(np.full(weights_shape, weight, INT8), "weights", Quantization((1.0,), (0,)))
    sums = b.apply(layer, real(b, x), real(b, weights))
    exported = Exported(b.finish({"y": b.apply(layers.Quantize(Quantization((255.0 * terms,), (0,)), INT8), sums)}))

    np.testing.assert_array_equal(exported.run({"x": np.full(x_shape, 127, INT8)})["y"], weight)
    stays_signed = is_depthwise or abs(weight) <= 64
    assert weight_types(exported) == {onnx.TensorProto.INT8 if stays_signed else onnx.TensorProto.UINT8}


def test_signed_weights_are_kept_on_request_and_mean_the_same():
    graph = residual_network()
    signed, unsigned = Exported(graph, opset=21, options={"signed_weights": True}), Exported(graph, opset=21)
    assert weight_types(signed) == {onnx.TensorProto.INT8}
    np.testing.assert_array_equal(*(ReferenceEvaluator(x.model).run(["scores"], IMAGE) for x in (signed, unsigned)))


def test_dequantize_gives_plain_floats():
    graph = residual_network()
    exported, reference = Exported(graph, dequantize=True), Interpreter(graph)
    assert not {"QuantizeLinear", "DequantizeLinear", "Cast", "Round"} & set(exported.operators)
    decode = layers.Dequantize(STEPS).evaluate
    for _ in range(2):
        scores = exported.run({"x": decode(IMAGE["x"])})["scores"]
        np.testing.assert_allclose(scores, decode(reference.run(IMAGE)["scores"]), atol=0.08)


def test_scales_for_each_channel_need_opset_13():
    with pytest.raises(UnsupportedError, match="--opset 13"):
        Exported(residual_network(), opset=12)


def test_float_weights_between_integers_are_not_rounded():
    def island(b, x):
        y = b.apply(layers.Conv((1,), (1,), ((0, 0),)), b.apply(layers.Dequantize(STEPS), x), b.constant(weights))
        return b.apply(layers.Quantize(STEPS, INT8), y)

    weights = floats(4, 8, 1) * np.float32([0.1, 0.1, 0.1, 100])[:, None, None]
    check(island, numbers(INT8, 1, 8, 9))


def test_pooling_stays_in_integers():
    def function(b, condition, x):
        pooled = b.apply(layers.MaxPool((2,), (2,), (1,), ((0, 1),)), b.apply(layers.Dequantize(STEPS), x))
        (chosen,) = b.branch(condition, lambda: [b.add(pooled, 1)], lambda: [b.mul(pooled, 2)])
        return b.apply(layers.Quantize(STEPS, INT8), pooled), chosen

    assert "QuantizeLinear" not in check(function, np.True_, numbers(INT8, 1, 2, 9)).operators


def test_integer_weights_of_a_float_model_stay_small():
    def hybrid(b, x):
        return b.matmul(x, real(b, b.constant(numbers(INT8, 64, 32), "weights", Quantization((0.001,), (1,)))))

    exported = check(hybrid, floats(2, 3, 64))
    assert exported.model.ByteSize() < 2 * 64 * 32 and "DequantizeLinear" not in exported.operators
