"""The layers without windows, in ONNX Runtime against the interpreter."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from converter.ir import Quantization, layers
from tests.backends.onnx.support import DTYPES, check, check_layer, numbers
from tests.core.ir.support import floats

OPSETS = [11, 18, 26]


@pytest.mark.parametrize("dtype", DTYPES)
def test_movement_in_every_type(dtype):
    def move(b, x):
        return (
            b.transpose(b.reshape(x, [4, 3]), [1, 0]),
            b.broadcast(x, [2, 3, 4]),
            b.tile(x, [2, 1]),
            b.repeat(x, 2, 1),
            b.concat([x, b.slice(x, 1, step=-2)], 1),
            *(b.pad(x, [(1, 0), (2, 9)], mode, 1) for mode in ["constant", "edge", "reflect", "symmetric", "wrap"]),
            b.pad(x, [(1, 2), (0, 3)], "reflect"),
            b.gather(x, np.int8([[-1, 0]]), 1),
            b.nonzero(x),
            b.apply(layers.GatherND(1), x, b.constant(np.int32([[1], [-1], [0]]))),
            b.apply(layers.GatherElements(0), x, b.constant(np.int16([[1, -1, 0, 2]]))),
            b.apply(layers.Resize((0, 1), (6, 5), "nearest", "half_pixel", rounding="half_up"), x),
        )

    check(move, numbers(dtype, 3, 4))


@pytest.mark.parametrize("dtype", DTYPES[1:])
@pytest.mark.parametrize("reduction", ["replace", "add", "mul", "min", "max"])
def test_scatter(dtype, reduction):
    indices = np.int32([[1], [-1], [1]])
    check_layer(layers.ScatterND(reduction), numbers(dtype, 4, 2), indices, numbers(dtype, 3, 2))


@pytest.mark.parametrize("dtype", DTYPES[1:])
@pytest.mark.parametrize("function", ["sum", "prod", "mean", "min", "max"])
def test_reductions_in_every_type(dtype, function):
    x = numbers(dtype, 3, 4, 5)
    if dtype.kind != "f" and (function == "prod" or dtype == np.int64):
        x = (x % 3 + 1 if function == "prod" else x >> 20)[:, :2]  # ONNX Runtime accumulates in doubles
    check(lambda b, x: tuple(b.reduce(function, x, axes) for axes in ([0], [2], [0, 2], [0, 1, 2])), x)


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_ordering_and_products_in_every_type(dtype):
    def combine(b, x):
        twice = b.concat([x, x], 1)
        return (
            *(b.arg_reduce(function, twice, 1, last=last) for function in ("min", "max") for last in (False, True)),
            *b.top_k(twice, 5, 1),
            *b.top_k(twice, 2, 0, largest=False),
            b.apply(layers.CumSum(1, exclusive=True, reverse=True), x),
            b.apply(layers.FullyConnected(), x, x),
        )

    check(combine, numbers(dtype, 3, 4))


@pytest.mark.parametrize("dtype", ["?", "i1", "i2", "i4", "f4"])
def test_extremes_of_nothing(dtype):
    def extremes(b, x):
        return b.reduce("min", x, [1]), b.reduce("max", x, [1]), b.reduce("max", x, [0])

    check(extremes, numbers(dtype, 2, 3), dynamic=True, also=[[numbers(dtype, 2, 0)]])


def test_empty_tensors():
    def function(b, x):
        rows, columns = x.shape
        return (
            *(b.reduce(name, x, [axis]) for name in ("sum", "prod", "mean") for axis in (0, 1)),
            b.reshape(x, [columns, rows]),
            b.reshape(b.tile(x, [2, 2]), [rows, 2, 2 * columns]),
            b.matmul(x, b.transpose(x, [1, 0])),
            b.apply(layers.FullyConnected(), x, x, b.full([rows], 1, np.float32)),
            b.apply(layers.Softmax(1), x),
            b.pad(x, [(1, 0), (1, 1)], fill=3),
            b.nonzero(x),
            *b.top_k(x, columns, 1),
        )

    check(function, floats(2, 3), dynamic=True, also=[[floats(0, 3)], [floats(2, 0)]])
    check(function, floats(2, 0))


def test_nonzero_of_a_scalar():
    check(lambda b, x: b.nonzero(x), np.float32(2), also=[[np.float32(0)]])


@settings(max_examples=60)
@given(*[st.none() | st.integers(-6, 6)] * 2, st.sampled_from([1, 2, 3, -1, -2]), st.booleans())
def test_slice_at_any_size(start, stop, step, dynamic):
    sizes = [[floats(size)] for size in range(8) if dynamic]
    check(lambda b, x: b.slice(x, 0, start, stop, step), floats(5), dynamic=dynamic, also=sizes)


@pytest.mark.parametrize(
    ("shape", "operator"),
    [
        (lambda n, c, w: [n, c * w], "Flatten"),
        (lambda n, c, w: [n * c, w], "Flatten"),
        (lambda n, c, w: [n, c, w, 1], "Reshape"),
        (lambda n, c, w: [1, n * c * w, 1], "Reshape"),
        (lambda n, c, w: [1, n, c, w], "Unsqueeze"),
    ],
)
def test_dynamic_reshapes_need_no_arithmetic(shape, operator):
    others = [[floats(0, 3, 4)], [floats(2, 3, 0)]]
    exported = check(lambda b, x: b.reshape(x, shape(*x.shape)), floats(2, 3, 4), dynamic=True, also=others)
    assert exported.operators == [operator]


@pytest.mark.parametrize("opset", OPSETS)
@pytest.mark.parametrize(
    ("layer", "shapes", "operator"),
    [
        (layers.FullyConnected(), [(2, 3), (4, 3), (4,)], "Gemm"),
        (layers.FullyConnected(), [(2, 5, 3), (4, 3), (4,)], "MatMul"),
        (layers.TensorDot((0, 2), (1, 0)), [(2, 3, 4), (4, 2, 5)], "MatMul"),
        (layers.Softmax(1), [(2, 3, 4)], "Softmax"),
        (layers.Softmax(2, log=True), [(2, 3, 4)], "LogSoftmax"),
        (layers.LayerNorm((1, 2), 1e-5), [(2, 3, 4), (3, 4), (3, 4)], "LayerNormalization"),
        (layers.LayerNorm((2,), 1e-5), [(2, 3, 4)], "LayerNormalization"),
        (layers.LayerNorm((2, 3), 1e-5), [(2, 3, 4, 5), (3, 1, 1), (5,)], "InstanceNormalization"),
        (layers.LayerNorm((1,), 1e-5), [(2, 3, 4)], "ReduceMean"),
        (layers.L2Normalize((0, 2), 1e-6), [(2, 3, 4)], "ReduceSum"),
        (layers.LocalResponseNorm(1, 2, 2, 0.1, 0.75, 2), [(2, 6, 3, 3)], "LRN"),
        (layers.LocalResponseNorm(2, 1, 2, 0.1, 0.75, 2), [(2, 3, 6)], "AveragePool"),
        (layers.GlobalAveragePool(-1), [(2, 3, 4, 5)], "GlobalAveragePool"),
        (layers.FFT(0), [(6, 3, 2)], "DFT"),
        (layers.FFT(1, inverse=True), [(3, 8, 2, 2)], "DFT"),
        (layers.LSTM(), [(5, 2, 3), (16, 3), (16, 4), (16,), (16,), (2, 4), (2, 4)], "LSTM"),
        (layers.GRU(reverse=True), [(5, 2, 3), (12, 3), (12, 4), (12,), (12,), (2, 4)], "GRU"),
        (layers.RNN(activation="relu"), [(5, 2, 3), (4, 3), (4, 4), (4,), (4,), (2, 4)], "RNN"),
        (layers.GridSample("linear", "reflection"), [(2, 3, 4, 5), (2, 3, 3, 2)], "GridSample"),
        (layers.GridSample("cubic", "border", True), [(2, 3, 4, 5), (2, 3, 3, 2)], "GridSample"),
        (layers.GridSample("nearest", "zeros"), [(2, 3, 4, 5), (2, 3, 3, 2)], "GridSample"),
    ],
)
def test_composites(layer, shapes, operator, opset):
    x, *parameters = (floats(*shape, seed=seed) for seed, shape in enumerate(shapes))
    check_layer(layer, x, *parameters, opset=opset)
    exported = check(lambda b, x: b.apply_all(layer, x, *map(b.constant, parameters)), x, opset=opset)
    assert operator in exported.operators or opset < 18


def test_recurrence_in_doubles_is_a_loop():
    arrays = [numbers("f8", *shape) for shape in [(5, 2, 3), (12, 3), (12, 4), (12,), (12,), (2, 4)]]
    assert "Loop" in check_layer(layers.GRU(), *arrays, dynamic=True).operators


def test_recurrence_over_no_time_keeps_its_state():
    parameters = [floats(*shape) for shape in [(16, 3), (16, 4), (16,), (16,)]]

    def lstm(b, x, *states):
        return b.apply_all(layers.LSTM(), b.tile(x, [1, 1, 3]), *map(b.constant, parameters), *states)

    states = floats(2, 4), floats(2, 4, seed=1)
    check(lstm, floats(5, 2, 1), *states, dynamic=True, also=[[floats(0, 2, 1), *states]])


@pytest.mark.parametrize("opset", OPSETS)
@pytest.mark.parametrize(("samples", "aligned"), [(0, True), (2, False)])
def test_roi_align(opset, samples, aligned):
    boxes = np.float32([[1, 2, 9, 11], [-3, 0, 4.5, 20], [5, 5, 5.2, 5.1]])
    check_layer(
        layers.RoiAlign((2, 3), 0.5, samples, aligned), floats(2, 3, 6, 7), boxes, np.int32([1, 0, 1]), opset=opset
    )


@pytest.mark.parametrize(("max_overlap", "min_score"), [(0.1, -1), (0, 0), (1, 0.5), (1.5, 0), (0.3, 9)])
def test_non_max_suppression(max_overlap, min_score):
    def suppress(b, boxes, scores):
        thresholds = b.tensor(max_overlap, np.float32), b.tensor(min_score, np.float32)
        return b.apply(layers.NonMaxSuppression(b.fresh_symbol(), 7), boxes, scores, *thresholds)

    check(suppress, floats(2, 30, 4).round(), floats(2, 3, 30).round(1))


@pytest.mark.parametrize("opset", [13, 21])
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i4"])
@pytest.mark.parametrize("quantization", [Quantization((0.01,), (3,)), Quantization((0.5, 0.02), (0, 0), 1)])
def test_quantization(quantization, dtype, opset):
    check_layer(layers.Quantize(quantization, np.dtype(dtype)), floats(9, 2), opset=opset)
    check_layer(layers.Dequantize(quantization), numbers(dtype, 9, 2), opset=opset)


@pytest.mark.parametrize("rounding", ["half_up", "half_away", "twice", "float64"])
def test_requantize_is_exact(rounding):
    layer = layers.Requantize(rounding, 3, -128, 127, np.dtype("i1"))
    check_layer(layer, numbers("i4", 200, 2) >> 14, np.int32([2**30, 1987654321]), np.int32([40, 42]))
