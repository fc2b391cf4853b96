"""Traps of the format, and faults that users have met in other converters. The answers are worked out here."""

import struct

import numpy as np
import pytest
from flatbuffers import flexbuffers
from numpy.testing import assert_allclose, assert_array_equal

from converter.ir import Interpreter, layers
from tests.frontends.tflite.writer import Graph, Tensor, constant


def numbers(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def pointwise(graph, x, matrix):
    return graph.op("CONV_2D", x, matrix[:, None, None], None, stride_h=1, stride_w=1)


@pytest.fixture
def apply(run):
    """One operator on an input and constants."""

    def apply(kind, x, *constants, **options):
        graph = Graph()
        return run(graph.returning(graph.op(kind, graph.input(x.shape, x.dtype), *constants, **options)), x)[0]

    return apply


@pytest.mark.parametrize("shape", [(3,), (3, 1), (3, 1, 1), (3, 3)])
def test_lower_ranks_broadcast_from_the_channels_after_a_convolution(run, shape):
    graph, x, matrix, term = Graph(), numbers(1, 3, 3, 2), numbers(3, 2), numbers(*shape)
    graph.returning(graph.op("ADD", pointwise(graph, graph.input(x.shape), matrix), term))
    assert_allclose(run(graph, x)[0], x @ matrix.T + term, atol=1e-6)


def test_flattening_keeps_the_channels_last(run):
    graph, x, matrix = Graph(), numbers(1, 2, 3, 2), numbers(4, 2)
    graph.returning(graph.op("RESHAPE", pointwise(graph, graph.input(x.shape), matrix), [1, -1]))
    assert_allclose(run(graph, x)[0], (x @ matrix.T).reshape(1, 24), atol=1e-6)


@pytest.mark.parametrize(("keep", "shape"), [(True, (2, 3, 5)), (False, (6, 5))])
def test_keep_num_dims(apply, keep, shape):
    x, weights = numbers(2, 3, 4), numbers(5, 4)
    y = apply("FULLY_CONNECTED", x, weights, None, keep_num_dims=keep)
    assert_allclose(y, (x @ weights.T).reshape(shape), atol=1e-6)


@pytest.mark.parametrize(
    ("flag", "columns"), [("half_pixel_centers", [0, 2, 3, 5]), ("align_corners", [0, 2, 3, 5]), (None, [0, 1, 3, 4])]
)
def test_nearest_rounding(apply, flag, columns):
    x = np.arange(6, dtype=np.float32).reshape(1, 1, 6, 1)
    assert apply("RESIZE_NEAREST_NEIGHBOR", x, [1, 4], **({flag: True} if flag else {})).ravel().tolist() == columns


def test_prelu_with_a_half_precision_slope_of_rank_3(run):
    graph, x, matrix, slope = Graph(), numbers(1, 2, 2, 3), numbers(3, 3), numbers(1, 1, 3).astype(np.float16)
    y = graph.op("PRELU", pointwise(graph, graph.input(x.shape), matrix), graph.op("DEQUANTIZE", slope, out="float32"))
    between = x @ matrix.T
    expected = np.where(between < 0, between * slope, between) @ matrix.T
    assert_allclose(run(graph.returning(pointwise(graph, y, matrix)), x)[0], expected, atol=1e-6)


def test_transposed_convolution_adds_its_bias(run):
    graph, x, filters, bias = Graph(), numbers(1, 2, 2, 1), numbers(3, 2, 2, 1), numbers(3)
    inputs = [[1, 4, 4, 3], filters, graph.input(x.shape), bias]
    graph.returning(graph.op("TRANSPOSE_CONV", *inputs, stride_h=2, stride_w=2, out="float32"))
    assert_allclose(run(graph, x)[0], np.einsum("nhwc,oijc->nhiwjo", x, filters).reshape(1, 4, 4, 3) + bias, atol=1e-6)


def test_casts(apply):
    assert apply("CAST", np.array([0, 255], np.uint8), out="float32").tolist() == [0, 255]
    x = np.array([-1.9, 1.9, 300, -3e9, 3e9, np.nan], np.float32)
    assert apply("CAST", x, out="uint8").tolist() == [0, 1, 255, 0, 255, 0]
    assert apply("CAST", x, out="int32").tolist() == [-1, 1, 300, -(2**31), 2**31 - 1, 0]
    assert apply("CAST", x[:1], out="complex64") == x[:1]
    assert apply("CAST", np.array([2 + 3j], np.complex64), out="float32") == 2


def test_unpack_and_shrink_drop_only_their_own_axis(run):
    graph, x = Graph(), numbers(1, 1, 3)
    (first,) = graph.op("UNPACK", graph.input(x.shape), num=1, axis=0, out=["float32"])
    last = graph.op("STRIDED_SLICE", first, [0, -1], [1, 0], [1, 1], shrink_axis_mask=2)
    for got, expected in zip(run(graph.returning(first, last), x), [x[0], x[0, :, -1]]):
        assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("stored", [np.int8, np.uint8])
def test_dynamic_range_weights_are_signed_even_when_stored_as_uint8(apply, stored):
    x, weights = numbers(2, 3, 4), (numbers(5, 4) * 127).astype(np.int8)
    y = apply("BATCH_MATMUL", x, constant(weights.view(stored), scale=0.01), adj_y=True)
    assert_allclose(y, x @ weights.T * 0.01, atol=1e-5)


def test_dynamic_range_scales_follow_their_axis(apply):
    x, filters, scales = numbers(1, 2, 2, 3), np.array([[[[1, -2, 3]]]], np.int8), [0.5, 0.25, 2]
    y = apply("DEPTHWISE_CONV_2D", x, constant(filters, scale=scales, axis=3), None, stride_h=1, stride_w=1)
    assert_allclose(y, x * [0.5, -0.5, 6], atol=1e-6)


def test_an_empty_constant_has_no_buffer(apply):
    x = numbers(2, 3)
    assert_array_equal(apply("SUM", x, np.zeros(0, np.int32), keep_dims=False), x)


def test_float_floor_division_is_exact(apply):
    assert apply("FLOOR_DIV", np.ones(1, np.float32), 0.1) == 9


def test_response_normalization_sees_both_sides_alike(apply):
    x = np.array([[[[1, 2, 3]]]], np.float32)
    y = apply("LOCAL_RESPONSE_NORMALIZATION", x, radius=1, alpha=1, beta=1)
    assert_allclose(y, x / [5, 14, 13], rtol=1e-6)


def test_a_batch_major_bidirectional_rnn_passes_over_a_second_input_without_weights(run):
    graph, x, one = Graph(), numbers(1, 1, 1), np.ones((1, 1), np.float32)
    cells = [tensor for _ in range(2) for tensor in (one, one, [0.0], Tensor((1, 1), is_variable=True))]
    inputs = [graph.input(x.shape), *cells, x + 1, None, None]
    graph.returning(graph.op("BIDIRECTIONAL_SEQUENCE_RNN", *inputs, merge_outputs=True))
    assert_array_equal(run(graph, x)[0], np.dstack([x, x]))


def test_mean_over_the_image_is_global_pooling(read):
    graph = Graph()
    graph.returning(graph.op("MEAN", graph.input([1, 4, 4, 2]), [2, 1], keep_dims=True))
    assert [node.layer for node in read(graph).nodes] == [layers.GlobalAveragePool(-1)]


def test_a_spectrum_stays_in_floats(read):
    graph, x = Graph(), numbers(2, 1, 8)
    spectrum = graph.op(
        "TRANSPOSE", graph.op("RFFT2D", graph.input(x.shape, name="x"), [1, 8], out="complex64"), [2, 1, 0]
    )
    converted = read(
        graph.returning(graph.op("COMPLEX_ABS", graph.op("SLICE", spectrum, [1, 0, 0], [-1] * 3), out="float32"))
    )
    assert all(y.dtype.kind != "c" for node in converted.nodes for y in node.outputs)
    (y,) = Interpreter(converted).run({"x": x}).values()
    assert_allclose(y, np.abs(np.fft.rfft(x)).T[1:], atol=1e-6)


def test_unseeded_sampling_has_its_distribution(run):
    graph = Graph()
    graph.returning(*(graph.op(kind, [50, 80], out="float32") for kind in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")))
    uniform, normal = run(graph)
    assert_allclose(
        [uniform.min(), uniform.mean(), uniform.max(), normal.mean(), normal.std()], [0, 0.5, 1, 0, 1], atol=0.05
    )


def test_detection_zeroes_unused_rows_and_takes_uint8(run):
    counts = {"num_classes": 2, "max_detections": 3, "max_classes_per_detection": 1, "_types": ["a", "b"]}
    options = counts | {"nms_score_threshold": 0.5, "nms_iou_threshold": 0.5} | {f"{a}_scale": 1.0 for a in "yxhw"}
    graph, anchors = Graph(), constant(np.array([[1, 1, 2, 2], [1, 1, 2, 2], [5, 5, 2, 2]], np.uint8), scale=1)
    inputs = [
        graph.input([1, 3, 4], "uint8", scale=1, zero_point=7),
        graph.input([1, 3, 2], "uint8", scale=0.25),
        anchors,
    ]
    custom = bytes(flexbuffers.Dumps(options))
    graph.returning(*graph.op("TFLite_Detection_PostProcess", *inputs, custom=custom, out=["float32"] * 4))
    outputs = run(graph, np.full((1, 3, 4), 7, np.uint8), np.array([[[3, 0], [0, 4], [2, 1]]], np.uint8))
    boxes, classes, scores, count = (output[0].tolist() for output in outputs)
    assert boxes == [[0, 0, 2, 2], [4, 4, 6, 6], [0, 0, 0, 0]]
    assert (classes, scores, count) == ([1, 0, 0], [1, 0.5, 0], 2)


@pytest.mark.parametrize(("declared", "size"), [((), 5), ((1, 6, 6, 2), 6)])
def test_mediapipe_transposed_convolution_goes_by_the_declared_size(apply, declared, size):
    x, filters, bias = numbers(1, 3, 3, 1), numbers(2, 2, 2, 1), numbers(2)
    y = apply("Convolution2DTransposeBias", x, filters, bias, custom=struct.pack("<3i", 1, 2, 2), out=Tensor(declared))
    full = np.einsum("nhwc,oijc->nhiwjo", x, filters).reshape(1, 6, 6, 2) + bias
    assert_allclose(y, full[:, :size, :size], atol=1e-6)


@pytest.mark.parametrize(
    ("height", "width", "stride", "top", "left"), [(2, 2, 2, 0, 0), (3, 2, 1, 1, 0), (2, 3, 4, 0, 0)]
)
def test_mediapipe_pooling_with_argmax_and_unpooling(run, height, width, stride, top, left):
    graph, x = Graph(), numbers(2, 4, 6, 3).round(1)
    custom = struct.pack("<10i", 1, stride, stride, width, height, 0, 0, 0, 0, 0)
    pooled = graph.op("MaxPoolingWithArgmax2D", graph.input(x.shape), custom=custom, out=["float32"] * 2)
    maxima, places, spread = run(graph.returning(*pooled, graph.op("MaxUnpooling2D", *pooled, custom=custom)), x)

    padded = np.pad(x, [(0, 0), (top, 3), (left, 3), (0, 0)], constant_values=-9)
    rows, columns = -(-4 // stride), -(-6 // stride)
    assert maxima.shape == (2, rows, columns, 3)
    expected = np.zeros((2, rows * height, columns * width, 3), np.float32)
    shifts = [max((count - 1) * (stride - size), 0) // 2 for count, size in [(rows, height), (columns, width)]]
    for cell in np.ndindex(maxima.shape):
        image, row, column, channel = cell
        window = padded[image, row * stride :, column * stride :, channel][:height, :width]
        assert (maxima[cell], places[cell]) == (window.max(), np.float32(window.argmax() + 0.1))
        target = np.array([row, column]) * stride - shifts + divmod(window.argmax(), width)
        if (target >= 0).all() and (target < expected.shape[1:3]).all():
            expected[image, *target, channel] = window.max()
    assert_array_equal(spread, expected)
