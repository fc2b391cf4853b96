import numpy as np
import pytest

from converter.errors import ConverterError
from converter.ir import Interpreter, layers
from tests.core.quantization.networks import Network, classifier, draw, error, float_layers, quantized


@pytest.mark.parametrize("integer_only", [False, True])
@pytest.mark.parametrize("activation", ["relu", "relu6", "hard_swish", "silu"])
def test_a_classifier_keeps_its_answers(activation, integer_only):
    graph = classifier(activation)
    result = quantized(graph, integer_only=integer_only)
    assert error(graph, result) < 0.03
    assert not any(layer.sums_products for layer in float_layers(result))
    assert not (integer_only and float_layers(result))


@pytest.mark.parametrize("integer_only", [False, True])
@pytest.mark.parametrize("activation", ["relu", "relu6", "hard_swish", "silu"])
def test_channels_of_very_different_ranges_lose_no_more(activation, integer_only):
    graph = classifier(activation, spread=30)
    assert error(graph, quantized(graph, integer_only=integer_only)) < 0.03


@pytest.mark.parametrize("integer_only", [False, True])
def test_16_bit_activations_lose_less(integer_only):
    graph = classifier("hard_swish")
    wide = quantized(graph, integer_only=integer_only, activations=np.dtype(np.int16))
    assert error(graph, wide) < 0.6 * error(graph, quantized(graph, integer_only=integer_only))


def _pool(kind, **fields):
    return lambda n, x: n.apply(kind((3, 3), (2, 2), (1, 1), ((1, 1), (1, 1)), **fields), x)


def _resize(mode):
    return lambda n, x: n.apply(layers.Resize((2, 3), (12, 12), mode, "half_pixel", (0.5, 0.5)), x)


def _transposed(groups):
    layer = layers.ConvTranspose((2, 2), (1, 1), ((0, 0), (0, 0)), groups)
    return lambda n, x: n.apply(layer, x, n.normal(4, 3, 2, 2))


MIDDLES = {
    "max pool": _pool(layers.MaxPool),
    "average pool": _pool(layers.AveragePool),
    "average pool that counts its padding": _pool(layers.AveragePool, counted_pads=((1, 1), (1, 1))),
    "nearest": _resize("nearest"),
    "bilinear": _resize("linear"),
    "transposed": _transposed(1),
    "transposed in groups": _transposed(2),
    "concat": lambda n, x: n.concat([x, n.elementwise("tanh", x), n.conv(x, 2), n.normal(1, 1, 6, 6)], 1),
    "zeros": lambda n, x: n.apply(layers.Pad(((0, 0), (0, 0), (1, 1), (2, 0))), x, n.tensor(0, np.float32)),
    "nines": lambda n, x: n.apply(layers.Pad(((0, 0), (0, 0), (1, 1), (2, 0))), x, n.tensor(9, np.float32)),
    "slice": lambda n, x: n.slice(x, 1, 1, 3),
    "transpose": lambda n, x: n.transpose(x, [0, 2, 1, 3]),
    "prelu": lambda n, x: n.elementwise("leaky_relu", x, n.normal(4, 1, 1, deviation=0.3)),
    "leaky": lambda n, x: n.elementwise("leaky_relu", x, 0.1),
    "clip": lambda n, x: n.clip(x, -0.5, 1.5),
    "softmax": lambda n, x: n.apply(layers.Softmax(1), x),
    "scale": lambda n, x: n.apply(layers.Scale(1), n.elementwise("relu", x), n.normal(4), n.normal(4)),
    "matmul": lambda n, x: n.matmul(x, n.conv(x, 4)),
    "square": lambda n, x: n.elementwise("pow", n.elementwise("tanh", x), 2),
    "channels last": lambda n, x: n.conv(x, 6, 3, groups=3, axis=-1),
}


@pytest.mark.parametrize("integer_only", [False, True])
@pytest.mark.parametrize("middle", MIDDLES)
def test_a_layer_between_two_convolutions(middle, integer_only):
    n = Network()
    graph = n.finish({"y": n.conv(MIDDLES[middle](n, n.conv(n.input("x", np.float32, (1, 3, 6, 6)), 4)), 5)})
    result = quantized(graph, integer_only=integer_only)
    assert error(graph, result) < 0.05
    assert not (integer_only and float_layers(result))


@pytest.mark.parametrize("integer_only", [False, True])
def test_dynamic_sizes(integer_only):
    graph = classifier(shape=(1, 3, "h", "w"))
    assert error(graph, quantized(graph, integer_only=integer_only)) < 0.03


@pytest.mark.parametrize("integer_only", [False, True])
def test_two_inputs_and_a_state(integer_only):
    n = Network()
    x, other = n.input("x", np.float32, (1, 6)), n.input("other", np.float32, (1, 2))
    memory = n.read_state("memory", np.zeros((1, 4), np.float32))
    memory = n.elementwise("tanh", n.dense(n.concat([x, other, memory], 1), 4))
    n.write_state("memory", memory)
    graph = n.finish({"y": n.dense(memory, 3)})
    result = quantized(graph, 100, integer_only=integer_only)
    assert error(graph, result) < 0.04
    assert result.states[0].initial.dtype == (np.int8 if integer_only else np.float32)


def test_integer_inputs_and_outputs_stand_for_the_float_ones():
    graph = classifier()
    plain, result = quantized(graph, integer_only=True), quantized(graph, integer_only=True, integer_io=True)
    (x,), y, (sample,) = result.inputs, result.outputs["scores"], draw(graph, 1)
    assert x.dtype == y.dtype == np.int8
    stored = Interpreter(result).run({"x": layers.Quantize(x.quantization, x.dtype).evaluate(sample["x"])})["scores"]
    assert np.array_equal(layers.Dequantize(y.quantization).evaluate(stored), Interpreter(plain).run(sample)["scores"])


def test_integer_only_names_the_layer_that_it_cannot_do():
    n = Network()
    waves = n.elementwise("sin", n.conv(n.input("x", np.float32, (1, 3, 4, 4)), 4))
    waves.name = "waves"
    graph = n.finish({"y": n.conv(waves, 2)})
    with pytest.raises(ConverterError, match=r"'waves' \(Sin\) cannot run in integers; name it with --keep-float"):
        quantized(graph, integer_only=True)
    result = quantized(graph, integer_only=True, keep_float=("wav*",))
    assert float_layers(result) == [layers.Elementwise("sin")]
    assert error(graph, result) < 0.03


def test_a_named_layer_stays_in_floats():
    graph = classifier()
    result = quantized(graph, keep_float=("project",))
    assert sum(layer.sums_products for layer in float_layers(result)) == 1
    assert error(graph, result) < 0.03
    with pytest.raises(ConverterError, match="there is no layer 'projekt'; try 'project'"):
        quantized(graph, keep_float=("projekt",))


def test_a_quantized_graph_is_refused():
    with pytest.raises(ConverterError, match="quantized already"):
        quantized(quantized(classifier()))


def test_an_integer_state_can_hold_its_initial_value():
    n = Network()
    memory = n.read_state("memory", np.full((1, 4), 5, np.float32))
    n.write_state("memory", n.dense(n.input("x", np.float32, (1, 6)), 4))
    graph = n.finish({"y": n.dense(memory, 3)})
    assert error(graph, quantized(graph, integer_only=True)) < 0.03
