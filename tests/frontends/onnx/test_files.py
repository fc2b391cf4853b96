"""Recognizing and reading files: inputs, state, stored tensors, and what is refused."""

import random
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import converter
from converter import ConverterError
from converter_from_onnx import FRONTEND
from tests.frontends.onnx.oracle import assert_agrees, floats, load, one_node, parse, reference

W = floats(3, 4)


def dense():
    return parse("(float[n, 3] x) => (float[n, 4] y) { t = MatMul(x, w) y = Softmax<axis = 1>(t) }", w=W)


def save_with_external_data(folder, **entries):
    folder.mkdir(exist_ok=True)
    model = dense()
    weight = model.graph.initializer[0]
    (folder / "weights.bin").write_bytes(b"\0" * 7 + weight.raw_data)
    weight.ClearField("raw_data")
    weight.data_location = TensorProto.EXTERNAL
    for key, value in ({"location": "weights.bin", "offset": "7"} | entries).items():
        weight.external_data.add(key=key, value=value)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_recognizing_imports_neither_onnx_nor_numpy():
    code = "import sys, converter_from_onnx; sys.exit('onnx' in sys.modules or 'numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_recognizes_by_content_and_no_other_format(tmp_path, request):
    onnx.save(dense(), tmp_path / "nameless")
    assert FRONTEND.recognizes(tmp_path / "nameless")
    others = [
        path for format in ("caffe", "paddle", "tflite") for path in request.config.rootpath.glob(f"models/{format}/*")
    ]
    assert others and not any(map(FRONTEND.recognizes, others))


def test_a_folder_must_hold_one_model(tmp_path):
    onnx.save(dense(), tmp_path / "A.ONNX", format="protobuf")
    assert list(converter.read(tmp_path).outputs) == ["y"]
    onnx.save(dense(), tmp_path / "b.onnx")
    with pytest.raises(ConverterError, match=r"A\.ONNX, b\.onnx"):
        converter.read(tmp_path)


def test_external_data_also_through_the_links_of_a_download_cache(tmp_path):
    stored = save_with_external_data(tmp_path / "blobs")
    (tmp_path / "snapshot").mkdir()
    for name in ("model.onnx", "weights.bin"):
        (tmp_path / "snapshot" / name).symlink_to(stored.parent / name)
    for path in (stored, tmp_path / "snapshot" / "model.onnx"):
        np.testing.assert_array_equal(converter.read(path).constants()[0].value, W.T)


@pytest.mark.parametrize(
    ("entries", "complaint"),
    [
        ({"location": "../other/weights.bin"}, "outside the model's folder"),
        ({"location": "{tmp}/other/weights.bin"}, "outside the model's folder"),
        ({"location": "link.bin"}, "outside the model's folder"),
        ({"location": "gone.bin"}, "'gone.bin' is missing"),
        ({"length": "999"}, "past the end"),
        ({"offset": "-1"}, "past the end"),
        ({"offset": "11"}, "do not fit"),
    ],
)
def test_bad_external_data(tmp_path, entries, complaint):
    save_with_external_data(tmp_path / "other")
    path = save_with_external_data(
        tmp_path / "own", **{key: text.format(tmp=tmp_path) for key, text in entries.items()}
    )
    (tmp_path / "own" / "link.bin").symlink_to(tmp_path / "other" / "weights.bin")
    with pytest.raises(ConverterError, match=f"weight 'w'.*{complaint}"):
        converter.read(path)


def test_sparse_weights():
    model = parse("(float[2, 3] x) => (float[2, 3] y) { y = Add(x, w) }")
    values, cells = numpy_helper.from_array(floats(2), "w"), numpy_helper.from_array(np.array([[0, 1], [1, 2]]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, cells, [2, 3]))
    assert_agrees(model, {"x": floats(2, 3)})


@pytest.mark.parametrize(
    "code", [TensorProto.INT4, TensorProto.UINT4, TensorProto.FLOAT8E4M3FN, TensorProto.FLOAT8E5M2]
)
def test_narrow_weights_are_widened(code):
    weights = np.arange(6).astype(helper.tensor_dtype_to_np_dtype(code))
    graph = "(float[6] x) => (y) { real = DequantizeLinear(w, scale) whole = Cast<to = 1>(w) y = Sum(x, real, whole) }"
    assert_agrees(parse(graph, 21, w=weights, scale=np.array(0.5, np.float32)), {"x": floats(6)}, oracle=reference)
    with pytest.raises(ConverterError, match="which only Cast"):
        load(parse("(float[6] x) => (y) { y = CastLike(x, w) }", 21, w=weights))


def test_four_bit_activations_saturate():
    zero = np.array(3).astype(helper.tensor_dtype_to_np_dtype(TensorProto.INT4))
    graph = "(float[20] x) => (y) { q = QuantizeLinear(x, scale, zero) y = DequantizeLinear(q, scale, zero) }"
    assert_agrees(parse(graph, 21, scale=np.array(0.1, np.float32), zero=zero), {"x": floats(20)})


def test_state_persists_until_reset():
    graph = '(float[2] x, float[2] sum) => (y, "sum.next") { "sum.next" = Add(sum, x) y = Neg(sum) }'
    model, x = load(parse(graph, sum=np.float32([1, 2]))), {"x": np.float32([10, 10])}
    assert [{name: y.tolist() for name, y in model.run(x).items()} for _ in range(2)] == [
        {"y": [-1, -2]},
        {"y": [-11, -12]},
    ]
    model.reset()
    assert model.run(x)["y"].tolist() == [-1, -2]


def test_normal_noise_has_its_mean_and_deviation():
    model, inputs = one_node("RandomNormalLike", [floats(100, 100)], mean=3.0, scale=0.5)
    noise = load(model).run(inputs)["y0"]
    np.testing.assert_allclose([noise.mean(), noise.std()], [3, 0.5], atol=0.02)


def test_placeholder_names_do_not_tie_dimensions():
    model = parse("(float[a, b] x) => (y) { y = Relu(x) }")
    for dim in model.graph.input[0].type.tensor_type.shape.dim:
        dim.dim_param = "?"
    assert_agrees(model, {"x": floats(2, 3)})


def test_unsorted_nodes_and_unknown_ones_that_no_output_needs():
    model = load(parse("(float[2] x) => (y) { y = Neg(t) spare = local.Unknown(y) t = Abs(x) }"))
    assert model.run({"x": np.float32([1, -2])})["y"].tolist() == [-1, -2]


@pytest.mark.parametrize(
    ("graph", "opset", "complaint"),
    [
        ("(float[2] x) => (y) { y = Add(x, t) t = Relu(y) }", 17, "on a cycle"),
        ("(float[2] x) => (y) { y = Add(x, ghost) }", 17, "'ghost' is read"),
        ("(float[2] x) => (z) { y = Relu(x) }", 17, "'z' is read"),
        ("(float[2] x) => (y) { y = Relu(x) y = Neg(x) }", 17, "written twice"),
        ("(float[2] x) => (y) { y = Relu(x) }", 99, "opset 99"),
        ("(float[2] x) => (y) { y = Relu(x) }", 999, "opset 999"),
        ("(float[2] x) => (y) { y = Gelu(x) }", 17, "opset 17 has no such operator"),
        ("(float[2] x) => (y) { y = Add(x) }", 17, "number of inputs"),
        ("(float[2] x) => (y) { y = Relu<slope = 1.0>(x) }", 17, "no attribute 'slope'"),
        ("(float[1] x) => (y) { y = Squeeze<axes = [0]>(x) }", 13, "no attribute 'axes'"),
        ("(float[2] x) => (y) { y = Softmax<axis = 0.5>(x) }", 17, "no attribute 'axis' of type FLOAT"),
        ('(float[2] x) => (y) { y = Gelu<approximate = "fast">(x) }', 20, "'fast' is not supported"),
        ("(float[2] x) => (int64[2] y) { y = Relu(x) }", 17, "declared as int64"),
        ("(bfloat16[2] x) => (y) { y = Relu(x) }", 17, "input 'x'.*bfloat16"),
        ("(seq(float[2]) x) => (y) { y = Identity(x) }", 17, "only tensors"),
        ("(float[] x) => (y) { y = Relu(x) }", 17, "--input-shape"),
        ("(float[2] x, bool train) => (y) { y = Dropout(x, , train) }", 17, "training mode"),
    ],
)
def test_refusals(graph, opset, complaint):
    with pytest.raises(ConverterError, match=complaint):
        load(parse(graph, opset))


def test_a_damaged_file_converts_or_is_refused(tmp_path):
    whole, draw, refused = dense().SerializeToString(), random.Random(0), 0
    for attempt in range(300):
        damaged = bytearray(whole[: draw.randrange(len(whole))] if attempt % 10 == 0 else whole)
        for _ in range(min(2, len(damaged))):
            damaged[draw.randrange(len(damaged))] = draw.randrange(256)
        (tmp_path / "model.onnx").write_bytes(damaged)
        try:
            converter.convert(tmp_path / "model.onnx", tmp_path / "package", format="onnx", force=True)
        except ConverterError:
            refused += 1
    assert 0 < refused < 300


def test_names_that_are_not_utf8_are_read(tmp_path):
    content = parse("(float[2] x) => (y) { caXe = Relu(x) y = Neg(caXe) }").SerializeToString()
    (tmp_path / "m.onnx").write_bytes(content.replace(b"caXe", b"ca\xe9e"))
    answer = converter.load(tmp_path / "m.onnx").run({"x": np.float32([-1, 2])})
    np.testing.assert_array_equal(answer["y"], [0, -2])


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("y = DepthToSpace<blocksize = 2>(x)", r"needs a tensor with 4 axes, but gets float32\[2\]"),
        ("y = LRN<size = 0>(x)", "'size' must be a positive integer"),
        ("s = Shape(x) i = Constant<value_int = 3>() y = Gather(s, i)", "a stored index does not fit its tensor"),
    ],
)
def test_operands_that_do_not_fit_are_named(body, complaint):
    with pytest.raises(ConverterError, match=complaint):
        load(parse(f"(float[2] x) => (y) {{ {body} }}"))


def test_an_input_of_a_narrow_type_is_given_wide_if_only_its_values_count():
    ours = load(parse("(float8e4m3fn[2] x) => (float[2] y) { y = Cast<to = 1>(x) }", opset=21))
    np.testing.assert_array_equal(ours.run({"x": np.float32([0.5, -448])})["y"], [0.5, -448])
    with pytest.raises(ConverterError, match="bfloat16 are not supported"):
        load(parse("(bfloat16[2] x) => (float[2] y) { s = Add(x, x) y = Cast<to = 1>(s) }"))
