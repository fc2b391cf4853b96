"""Custom operators, encodings and shapes that published files have, and that the differential tests cannot draw."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

import converter
from converter.errors import ConverterError, InvalidModelError, UnsupportedError
from converter.ir import Interpreter
from tests.frontends.tflite.writer import Graph, Tensor, constant, in_blocks, serialize

RANDOM = np.random.default_rng(0)


def test_a_region_is_turned_cropped_and_mapped_back(run):
    """The line through the landmarks points down, so the crop's rows run along the image's columns."""
    region = {"left_rotation_idx": 0, "right_rotation_idx": 1, "subset_idxs": [0, 1, 2], "scale_x": 1.0, "scale_y": 2.0}
    graph = Graph()
    landmarks, image = graph.input([1, 3, 3]), graph.input([1, 6, 3, 2])
    options = flexbuffers.Dumps(region | {"output_width": 4, "output_height": 4})
    matrix = graph.op("Landmarks2TransformMatrix", landmarks, custom=options)
    crop = graph.op("TransformTensorBilinear", image, matrix, out=Tensor((1, 4, 4, 2)))
    corners = graph.op("TransformLandmarks", np.float32([[[0, 0, 7], [4, 4, 8]]]), matrix)
    pixels = RANDOM.normal(size=(1, 6, 3, 2)).astype(np.float32)
    points = np.float32([[[1.5, 1, 0], [1.5, 5, 0], [3.5, 2, 0]]])
    crop, corners = run(graph.returning(crop, corners), points, pixels)
    np.testing.assert_allclose(corners, [[[4.5, 1, 7], [0.5, 5, 8]]], atol=1e-5)
    between_columns = (pixels[0, 1:5, :2] + pixels[0, 1:5, 1:]) / 2
    np.testing.assert_allclose(crop[0, 2:], between_columns.transpose(1, 0, 2)[::-1], atol=1e-5)
    assert not crop[0, :2].any()


def test_the_resampler_fades_to_zero_past_the_edge(run):
    graph = Graph()
    image = graph.input([1, 1, 3, 1])
    graph.returning(graph.op("Resampler", image, np.float32([[[[0.5, 0], [2.25, 0], [1, -1]]]])))
    np.testing.assert_allclose(run(graph, np.float32([2, 4, 8]).reshape(1, 1, 3, 1))[0].ravel(), [3, 6, 0], atol=1e-6)


def test_each_block_of_weights_has_its_scale(run):
    graph, steps = Graph(), RANDOM.integers(-8, 8, (3, 8))
    packed = np.uint8(steps.ravel()[::2] & 15 | (steps.ravel()[1::2] & 15) << 4)
    scales, x = RANDOM.uniform(1, 2, (3, 2)).astype(np.float16), RANDOM.normal(size=(2, 8)).astype(np.float32)
    weights = in_blocks(graph, packed, (3, 8), scales, 4)
    graph.returning(graph.op("FULLY_CONNECTED", graph.input([2, 8]), weights, None))
    np.testing.assert_allclose(run(graph, x)[0], x @ (steps * scales.repeat(4, 1)).T, 1e-5)
    with pytest.raises(UnsupportedError, match="quantized in blocks"):
        run(graph.returning(graph.op("NEG", weights)), x)


@pytest.mark.parametrize(("kind", "compiler"), [("edgetpu-custom-op", "edgetpu_compiler"), ("ethos-u", "Vela")])
def test_a_compiled_model_points_to_its_source(read, kind, compiler):
    graph = Graph()
    with pytest.raises(UnsupportedError, match=f"machine code.*file that {compiler} was given"):
        read(graph.returning(graph.op(kind, graph.input([1]))))


def test_a_flex_operator_without_its_node_is_refused(read):
    graph = Graph()
    with pytest.raises(InvalidModelError, match="do not hold a TensorFlow node"):
        read(graph.returning(graph.op("FlexErf", graph.input([1]), custom=b"\x01")))


def test_an_unknown_attribute_of_a_flex_operator_is_refused(read):
    graph, node = Graph(), "\x2a\x09\x0a\x03odd\x12\x02\x18\x01"
    with pytest.raises(UnsupportedError, match="not supported: odd"):
        read(graph.returning(graph.op("FlexErf", graph.input([1]), custom=flexbuffers.Dumps(["Erf", node]))))


def test_svdf_with_an_8_bit_state(read):
    """The new feature saturates before it gets its zero point, and the first state stands for zero."""
    graph = Graph()
    x = graph.input([1, 1], "int8", scale=1, name="x")
    features, times = (constant(np.int8(values), scale=1) for values in ([[2]], [[3, 1]]))
    past = Tensor((1, 2), "int8", scale=1, zero_point=-10, is_variable=True)
    graph.returning(graph.op("SVDF", x, features, times, None, past, out=Tensor((), "int8", 4, name="y"), rank=1))
    model = Interpreter(read(graph))
    # The last is 381 / 4, rounded twice.
    assert [model.run({"x": np.int8([[value]])})["y"].item() for value in (4, 100, 0)] == [2, 38, 96]


@pytest.mark.parametrize("to", ["numpy", "c"])
@pytest.mark.parametrize(("scale", "expected"), [(np.inf, [5, 5, 5]), (0.75 * 2.0**100, [-7, 5, 29])])
def test_extreme_scales_give_what_litert_does_on_x86(tmp_path, to, scale, expected):
    """The factor 0.75 * 2**100 acts as 0.75 * 2**4, since a shift counts modulo 32."""
    graph = Graph()
    x = graph.input([3], "int8", scale=scale, name="x")
    (tmp_path / "m.tflite").write_bytes(
        serialize(graph.returning(graph.op("QUANTIZE", x, out=Tensor((), "int8", 1, 5))))
    )
    converter.convert(tmp_path / "m.tflite", tmp_path / "m", to=to)
    assert converter.load(tmp_path / "m").run({"x": np.int8([-1, 0, 2])})["t1"].tolist() == expected


@pytest.mark.parametrize("batch", [1, 2])
def test_squeeze_without_axes_takes_any_batch_before_a_dense_layer(run, batch):
    graph = Graph()
    features = graph.op("RELU", graph.op("SQUEEZE", graph.input([-1, 1, 1, 3])))
    graph.returning(graph.op("FULLY_CONNECTED", features, np.ones((1, 3), np.float32), None))
    assert run(graph, np.ones((batch, 1, 1, 3), np.float32))[0].tolist() == [[3]] * batch


@pytest.mark.parametrize(("declared", "works", "is_refused"), [((3,), 1, 2), ((-1, 3), 2, 1), ((), 2, 1)])
def test_squeeze_without_axes_follows_the_declared_rank(run, declared, works, is_refused):
    graph = Graph()
    graph.returning(graph.op("SQUEEZE", graph.input([-1, 1, 3]), out=Tensor(declared)))
    x = np.ones((works, 1, 3), np.float32)
    assert run(graph, x)[0].shape == x.squeeze().shape
    with pytest.raises(ConverterError, match="--input-shape"):
        run(graph, np.ones((is_refused, 1, 3), np.float32))


def test_quantize_to_int32(run):
    graph = Graph()
    x = graph.input([2], "int16", scale=1, zero_point=-32768)
    graph.returning(graph.op("QUANTIZE", x, out=Tensor((), "int32", 2)))
    assert run(graph, np.int16([0, 32766]))[0].tolist() == [16384, 32767]
