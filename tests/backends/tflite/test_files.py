"""What a file holds besides its operators, and what the user is told of it."""

import io
import logging
import struct
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import converter
from converter.cli import main
from converter.formats.tflite import saving, schema
from converter.ir import Builder, Interpreter, Origin, layers
from tests.backends.tflite.support import Exported, LiteRt, named, need, operators_of, trace
from tests.core.ir.support import floats
from tests.support.samples import FORMATS, MODELS, assert_answers, sample_inputs


def dense(b, x):
    return b.apply(layers.FullyConnected(), x, b.constant(floats(40, 64), "weights"), b.constant(floats(40)))


@pytest.mark.parametrize("format", FORMATS)
def test_sample_models(format, tmp_path):
    path = converter.convert(MODELS / format, tmp_path / "model.tflite")
    assert_answers(converter.load(path).run(sample_inputs(format)), format)
    runner = need("ai_edge_litert.interpreter").Interpreter(str(path)).get_signature_runner("serving_default")
    assert_answers(runner(**sample_inputs(format)), format)


def test_verify_runs_the_file_in_litert(capsys):
    need("ai_edge_litert")
    with pytest.raises(SystemExit) as ending:
        main(["verify", str(MODELS / "tflite"), "--to", "tflite"])
    assert not ending.value.code
    assert "the tflite file in LiteRT" in capsys.readouterr().out


def test_outputs_that_are_inputs_constants_or_each_other_keep_their_names():
    b = Builder()
    x = b.input("x", np.float32, ["n", 2])
    y = b.add(x, 1)
    y.name = "x"
    graph = b.finish({"x": x, "same": x, "one": y, "two": y, "fixed": b.tensor([7], np.int64)})
    exported, inputs = Exported(graph), {"x": floats(3, 2)}
    assert exported.main["tensors"][0]["shape_signature"] == (-1, 2)
    for model in (Interpreter(exported.read_back()), LiteRt(exported.data)):
        np.testing.assert_equal(model.run(inputs), Interpreter(graph).run(inputs))


def test_the_same_model_gives_the_same_bytes_with_aligned_weights():
    graph = replace(trace(dense, floats(1, 64)), metadata={"labels": "a\nb"})
    exported = Exported(graph)
    assert exported.data == Exported(graph).data
    for weights in (floats(40, 64), floats(40)):
        assert exported.data.index(weights.tobytes()) % 16 == 0


def test_operators_have_their_lowest_versions():
    def function(b, x):
        for dilation in (1, 2):
            layer = layers.Conv((1, 1), (dilation, 1), ((0, 0), (0, 0)), groups=2, channel_axis=-1)
            x = b.apply(layer, x, b.constant(floats(2, 1, 2, 2)))
        return x

    codes = Exported(trace(function, floats(1, 6, 6, 2))).model["operator_codes"]
    found = [(schema.OPERATORS[code["builtin_code"]], code["version"]) for code in codes]
    assert found == [("DEPTHWISE_CONV_2D", 1), ("DEPTHWISE_CONV_2D", 2)]


@pytest.mark.parametrize(("dtype", "share", "error"), [("float16", 0.6, 0.01), ("int8", 0.4, 0.2)])
def test_narrow_weights(dtype, share, error):
    graph, inputs = trace(dense, floats(1, 64)), named([floats(1, 64)])
    exported = Exported(graph, weights_dtype=dtype)
    assert exported.operators == ["DEQUANTIZE", "FULLY_CONNECTED"]
    assert len(exported.data) < share * len(Exported(graph).data)
    narrow = Interpreter(exported.read_back()).run(inputs)["y0"]
    np.testing.assert_allclose(narrow, Interpreter(graph).run(inputs)["y0"], atol=error)
    np.testing.assert_allclose(LiteRt(exported.data).run(inputs)["y0"], narrow, atol=1e-4)


def test_weights_past_the_limit_lie_after_the_flatbuffer(monkeypatch):
    monkeypatch.setattr(saving, "MAX_BYTES_INSIDE", 5000)
    graph, inputs = trace(dense, floats(1, 64)), named([floats(1, 64)])
    exported = Exported(graph)
    (outside,) = (buffer for buffer in exported.model["buffers"] if buffer["offset"])
    assert outside["offset"] % 16 == 0
    assert exported.data[outside["offset"] :] == floats(40, 64).tobytes()
    for model in (Interpreter(exported.read_back()), LiteRt(exported.data)):
        np.testing.assert_allclose(model.run(inputs)["y0"], Interpreter(graph).run(inputs)["y0"], atol=1e-4)


def test_labels_are_an_associated_file_of_the_output():
    labels = "\n".join(f"classe n° {index}" for index in range(40))
    exported = Exported(replace(trace(dense, floats(1, 64)), metadata={"labels": labels}))
    assert exported.read_back().metadata["labels"] == labels
    assert zipfile.ZipFile(io.BytesIO(exported.data)).getinfo("labels.txt").compress_type == zipfile.ZIP_STORED
    (entry,) = exported.model["metadata"]
    assert entry["name"] == "TFLITE_METADATA"
    data = exported.model["buffers"][entry["buffer"]].array("data").tobytes()
    assert data[4:8] == b"M001"

    def number(format, position):
        return struct.unpack_from(format, data, position)[0]

    def field(table, slot):
        return table + number("<H", table - number("<i", table) + 4 + 2 * slot)

    def follow(position):
        return position + number("<I", position)

    table = follow(0)
    for slot in (3, 3, 6):  # subgraph_metadata, output_tensor_metadata, associated_files
        table = follow(follow(field(table, slot)) + 4)
    assert data[follow(field(table, 0)) + 4 :].startswith(b"labels.txt\0")
    assert number("<b", field(table, 2)) == 2  # TENSOR_AXIS_LABELS


def test_a_layer_that_delegates_cannot_take_is_named_with_the_cut_before_it():
    b = Builder()
    x = b.input("x", np.float32, [1, 64])
    with b.source(Origin("Dense", "head", ("the logits",))):
        logits = dense(b, x)
        logits.name = "the logits"
    assert Exported(b.finish({"y": logits})).remarks == []
    with b.source(Origin("TopK", "best")):
        values, _ = b.top_k(logits, 3, 1)
    (remark,) = Exported(b.finish({"y": values})).remarks
    assert "cannot take TopK 'best'" in remark
    assert remark.endswith("--output-name 'the logits'")


def test_an_image_model_in_nhwc_has_no_transposes_and_no_remarks(tmp_path, caplog):
    (x,) = converter.read(MODELS / "caffe").inputs
    options = {"input_shapes": {x.name: [1, *x.shape[1:]]}, "input_layout": "NHWC"}
    with caplog.at_level(logging.WARNING):
        path = converter.convert(MODELS / "caffe", tmp_path / "model.tflite", **options)
    assert "TRANSPOSE" not in operators_of(path.read_bytes())
    assert caplog.messages == []
