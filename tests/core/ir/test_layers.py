"""Each layer's evaluation against a naive definition, and each decomposition against the evaluation."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from converter.ir import Quantization, layers, windows
from converter.ir.layer import as_tuple
from tests.core.ir.support import assert_close, compute, floats, run, trace


def apply(layer, *arrays, dynamic=False):
    return compute(lambda b, *tensors: b.apply_all(layer, *tensors), *arrays, dynamic=dynamic)


@st.composite
def windows_on_images(draw):
    rank = draw(st.integers(1, 2))
    kernel, strides, dilations = (draw(st.tuples(*[st.integers(1, high)] * rank)) for high in (3, 3, 2))
    pads = tuple(draw(st.tuples(st.integers(0, k - 1), st.integers(0, k - 1))) for k in kernel)
    return draw(st.tuples(*[st.integers(5, 7)] * rank)), kernel, strides, dilations, pads


def taps(position, kernel, strides, dilations, pads):
    """(tap, cell) for each cell of the window at `position`."""
    for tap in np.ndindex(kernel):
        yield tap, tuple(p * s + t * d - pad[0] for p, s, t, d, pad in zip(position, strides, tap, dilations, pads))


def inside(cell, sizes):
    return all(0 <= c < size for c, size in zip(cell, sizes))


@given(windows_on_images(), st.integers(1, 2))
def test_convolution_and_its_transpose(case, groups):
    sizes, kernel, *window = case
    x, weights, bias = floats(2, 2 * groups, *sizes), floats(3 * groups, 2, *kernel), floats(3 * groups)
    y = apply(layers.Conv(*window, groups), x, weights, bias)
    expected = np.zeros_like(y)
    for out, *position in np.ndindex(y.shape[1:]):
        for tap, cell in taps(position, kernel, *window):
            if inside(cell, sizes):
                expected[:, out, *position] += x[:, out // 3 * 2 : out // 3 * 2 + 2, *cell] @ weights[out, :, *tap]
    assert_close(np.moveaxis(y, 1, -1), np.moveaxis(expected, 1, -1) + bias)
    assert_close(apply(layers.Conv(*window, groups, -1), np.moveaxis(x, 1, -1), weights, bias), np.moveaxis(y, 1, -1))

    strides, dilations, pads = window
    full = [(n - 1) * s + windows.extent(k, d) for n, k, s, d in zip(y.shape[2:], kernel, strides, dilations)]
    crops = tuple((before, total - before - size) for total, size, (before, _) in zip(full, sizes, pads))
    probe = floats(*y.shape)
    back = apply(layers.ConvTranspose(strides, dilations, crops, groups), probe, weights)
    assert np.vdot(back, x) == pytest.approx(np.vdot(probe, expected), abs=1e-3)  # it is the adjoint


@given(windows_on_images())
def test_pooling(case):
    sizes, *window = case
    x = floats(1, 1, *sizes)
    best, where = apply(layers.MaxPool(*window), x), apply(layers.ArgMaxPool(*window), x)
    mean, padded_mean = apply(layers.AveragePool(*window), x), apply(layers.AveragePool(*window, 1, window[-1]), x)
    for at in np.ndindex(best.shape):
        values = [x[0, 0, *cell] for _, cell in taps(at[2:], *window) if inside(cell, sizes)]
        assert best[at] == x.flat[where[at]] == max(values)
        assert_close([mean[at], padded_mean[at]], [np.mean(values), np.sum(values) / math.prod(window[0])])


@given(st.integers(1, 30), st.integers(1, 5), st.integers(1, 4), st.integers(1, 2))
def test_same_pads_give_the_rounded_up_size_at_any_size(size, kernel, stride, dilation):
    def pool(b, x):
        window = (kernel,), (stride,), (dilation,)
        return b.apply(layers.MaxPool(*window, windows.same_pads(x.shape[2:], *window)), x)

    graph = trace(pool, floats(1, 1, 2), dynamic=True)
    assert run(graph, floats(1, 1, size)).shape == (1, 1, math.ceil(size / stride))


@pytest.mark.parametrize(
    ("mode", "coordinates", "rounding", "expected"),
    [
        ("nearest", "asymmetric", "floor", [0, 0, 8, 8]),
        ("nearest", "asymmetric", "half_up", [0, 8, 8, 8]),
        ("nearest", "asymmetric", "half_down", [0, 0, 8, 8]),
        ("linear", "asymmetric", "floor", [0, 4, 8, 8]),
        ("linear", "half_pixel", "floor", [0, 2, 6, 8]),
        ("linear", "align_corners", "floor", [0, 8 / 3, 16 / 3, 8]),
        ("cubic", "asymmetric", "floor", [0, 4, 8, 8.75]),
    ],
)
def test_resize(mode, coordinates, rounding, expected):
    assert_close(apply(layers.Resize((0,), (4,), mode, coordinates, rounding=rounding), np.float32([0, 8])), expected)


def test_top_k_keeps_equal_values_in_order():
    x = np.int8([5, -128, 7, 5, 7])
    np.testing.assert_equal(apply(layers.TopK(3, 0), x), [[7, 7, 5], [2, 4, 0]])
    np.testing.assert_equal(apply(layers.TopK(3, 0, largest=False), x), [[-128, 5, 5], [1, 0, 3]])


def test_non_max_suppression_by_class():
    boxes = np.float32([[[0, 0, 2, 2], [2, 2.1, 0, 0.1], [5, 5, 6, 6], [8, 8, 9, 9]]])
    scores = np.float32([[[0.8, 0.9, 0.5, 0.1], [0.7, 0.2, 0.3, 0.4]]])

    def suppress(b, *inputs):
        return b.apply(layers.NonMaxSuppression(b.fresh_symbol(), 2), *inputs)

    kept = compute(suppress, boxes, scores, np.float32(0.5), np.float32(0.1))
    np.testing.assert_equal(kept, [[0, 0, 1], [0, 0, 2], [0, 1, 0], [0, 1, 3]])


def test_indexing():
    x, indices = np.arange(6).reshape(2, 3), np.array([[1, -1], [0, 0], [1, 2]])
    np.testing.assert_equal(apply(layers.GatherND(), x, indices), [5, 0, 5])
    np.testing.assert_equal(apply(layers.GatherND(1), x, np.array([[2], [0]])), [2, 3])
    np.testing.assert_equal(apply(layers.GatherElements(1), x, indices[:2]), [[1, 2], [3, 3]])
    np.testing.assert_equal(
        apply(layers.ScatterND("add"), x, indices, np.array([10, 20, 30])), [[20, 1, 2], [3, 4, 45]]
    )
    np.testing.assert_equal(apply(layers.CumSum(1, exclusive=True, reverse=True), x), [[3, 2, 0], [9, 5, 0]])


def test_quantization_rounds_and_saturates():
    steps, x = Quantization((0.5,), (1,)), np.float32([0.25, 0.75, -0.25, 900])
    np.testing.assert_equal(apply(layers.Quantize(steps, np.dtype("int8")), x), [1, 3, 1, 127])
    np.testing.assert_equal(apply(layers.Quantize(steps, np.dtype("int8"), "round_away"), x), [2, 3, 0, 127])
    by_row = layers.Dequantize(Quantization((0.5, 2.0), (1, -1), 0))
    np.testing.assert_equal(apply(by_row, np.int8([[3], [127]])), [[1], [256]])


def test_integer_division_rounds_towards_zero():
    np.testing.assert_equal(apply(layers.Elementwise("div"), np.int32([7, -7, 7]), np.int32([2, 2, -2])), [3, -3, -3])


def test_fft_of_an_impulse_and_back():
    x = np.float32([[0, 0], [1, 0], [0, 0], [0, 0]])
    assert_close(spectrum := apply(layers.FFT(0), x), [[1, 0], [0, -1], [-1, 0], [0, 1]])
    assert_close(apply(layers.FFT(0, inverse=True), spectrum), x)


def recurrent_shapes(gates, states):
    return [(5, 2, 3), (4 * gates, 3), (4 * gates, 4), (4 * gates,), (4 * gates,), *[(2, 4)] * states]


COMPOSITES = [
    (layers.Scale(1), [(2, 3, 4, 5), (3, 4), (3, 1)]),
    (layers.Bias(0), [(2, 3), (2,)]),
    (layers.Tile((2, 1, 3)), [(2, 3, 4)]),
    (layers.Repeat((2, 1, 3)), [(2, 3, 4)]),
    (layers.FullyConnected(), [(2, 5, 3), (4, 3), (4,)]),
    (layers.FullyConnected(), [(3,), (4, 3)]),
    (layers.TensorDot((2, 0), (0, 1)), [(2, 3, 4), (4, 2, 5)]),
    (layers.FFT(1), [(3, 5, 4, 2)]),
    (layers.FFT(0, inverse=True), [(6, 2)]),
    (layers.GlobalAveragePool(-1), [(2, 3, 4, 5)]),
    (layers.Softmax(1), [(2, 3, 4)]),
    (layers.Softmax(0, log=True), [(2, 3)]),
    (layers.BatchNorm(1, 4.0), [(2, 3, 4), *[(3,)] * 4]),
    (layers.LayerNorm((1, 2), 1e-3), [(2, 3, 4), (3, 4), (4,)]),
    (layers.L2Normalize((0, 2), 0.1, 2.0), [(2, 3, 4)]),
    (layers.LocalResponseNorm(1, 1, 2, 0.3, 0.75, 2.0), [(2, 5, 3)]),
    (layers.LSTM(), recurrent_shapes(4, 2)),
    (layers.GRU(reverse=True), recurrent_shapes(3, 1)),
    (layers.RNN(activation="relu"), recurrent_shapes(1, 1)),
    *(
        (layers.Resize((1, 2), (7, 3), mode, coordinates, ratios, rounding), [(2, 4, 5)])
        for (mode, rounding), (coordinates, ratios) in itertools.product(
            [
                ("nearest", "ceil"),
                ("nearest", "half_up"),
                ("nearest", "half_down"),
                ("linear", "floor"),
                ("cubic", "floor"),
            ],
            [("asymmetric", None), ("half_pixel", (0.6, 1.5)), ("align_corners", None)],
        )
    ),
    *(
        (layers.Elementwise(name), [(6, 7), (7,), (6, 1)][: function.arity])
        for name, function in layers.FUNCTIONS.items()
        if function.decompose
    ),
]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("layer", "shapes"), COMPOSITES, ids=lambda value: type(value).__name__)
def test_a_decomposition_gives_what_the_evaluation_gives(layer, shapes, dynamic):
    arrays = [floats(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    decomposed = compute(layer.decompose, *arrays, dynamic=dynamic)
    with np.errstate(invalid="ignore"):
        expected = as_tuple(layer.evaluate(*arrays))
    for actual, wanted in zip(decomposed if len(expected) > 1 else [decomposed], expected, strict=True):
        assert_close(actual, wanted)
