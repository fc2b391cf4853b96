"""What downloads, mix-ups and damage leave in a model's place."""

import json
import os
import pickle

import pytest
from onnx import ModelProto

from tests.end_to_end.trust.support import (
    WEIGHTS,
    assert_refused,
    caffe,
    onnx,
    paddle,
    save,
    sound_files,
    tarred,
    tflite,
    zipped,
)
from tests.frontends.caffe.nets import caffemodel, field, layer, shape_field
from tests.frontends.paddle.writer import op, stored
from tests.frontends.tflite.writer import Tensor, constant

FILES = [
    *[(format, index) for format in ("caffe", "pir", "program_desc") for index in (0, 1)],
    *[("tflite", 0), ("onnx", 0)],
]
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"4d7a" * 16 + b"\nsize 12345\n"
DAMAGE = {
    "empty": (lambda content: b"", "empty"),
    "cut short": (lambda content: content[: len(content) * 4 // 7], "cut short"),
    "LFS pointer": (lambda content: LFS_POINTER, "git lfs pull"),
    "web page": (lambda content: b'\n\n<!DOCTYPE html>\n<html lang="en"><body>model</body></html>', "web page"),
}


@pytest.fixture
def refused(cli):
    def check(model, file, cause, *flags):
        result = cli("convert", model, "-o", "out", *flags, status=1)
        assert_refused(result.exit_code, result.stdout, result.stderr, file, cause)

    return check


@pytest.mark.parametrize("named", ["network", "damaged file", "folder"])
@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(("format", "index"), FILES)
def test_a_failed_download(refused, format, index, damage, named):
    paths, (change, cause) = save(sound_files(format)), DAMAGE[damage]
    paths[index].write_bytes(change(paths[index].read_bytes()))
    refused({"network": paths[0], "damaged file": paths[index], "folder": "model"}[named], paths[index], cause)


@pytest.mark.parametrize(
    ("format", "weights"),
    [
        ("caffe", caffemodel({"other": [WEIGHTS]})),
        ("pir", stored(WEIGHTS)),
        ("program_desc", stored(WEIGHTS.T)),
        ("program_desc", stored(WEIGHTS) * 2),
    ],
    ids=["caffe", "pir", "other shapes", "more weights"],
)
def test_another_networks_weights(refused, format, weights):
    network, file = save(sound_files(format))
    file.write_bytes(weights)
    refused(network, file, "another network's")


def test_a_solver(refused):
    (file,) = save({"solver.prototxt": 'net: "train_val.prototxt"\nbase_lr: 0.01\nmax_iter: 100\n'})
    refused(file, file, "solver")
    refused("model", file, "solver")


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@pytest.mark.parametrize("name", ["best.pdparams", "best.pdopt", "best.bin"])
def test_a_checkpoint_is_never_unpickled(refused, name):
    network, _, file = save(sound_files("pir") | {name: pickle.dumps(MakesFolder(), protocol=4)})
    refused(file, file, "checkpoint")
    refused(network, file, "checkpoint", "--weights", file)


OTHER_FORMATS = {
    "m.pt": (zipped({"m/data.pkl": pickle.dumps({}), "m/version": "3"}), "PyTorch"),
    "m.safetensors": (b'\x10\0\0\0\0\0\0\0{"__metadata__":', "safetensors"),
    "m.gguf": (b"GGUF\3\0\0\0", "GGUF"),
    "m.pb": (field(1, field(1, "input"), field(2, "Placeholder")), "TensorFlow"),
    "m.xml": (b'<?xml version="1.0"?>\n<net name="m" version="11">', "OpenVINO"),
    "m.param": (b"7767517\n3 3\nInput data 0 1 data\n", "ncnn"),
    "m.mlmodel": (field(1, 4) + field(2, field(1, field(1, "image"))), "Core ML"),
    "m.bin": (bytes(range(256)), "known format"),
}


@pytest.mark.parametrize("name", OTHER_FORMATS)
def test_another_format_is_named(refused, name):
    content, cause = OTHER_FORMATS[name]
    refused(*save({name: content}) * 2, cause)


@pytest.mark.parametrize("kept", [0.01, 0.5])
@pytest.mark.parametrize("compression", ["zip", "", "gz", "bz2", "xz"])
def test_an_archive_that_is_cut_short(refused, compression, kept):
    content = zipped(sound_files("pir")) if compression == "zip" else tarred(sound_files("pir"), compression)
    refused(*save({"m.tar": content[: int(len(content) * kept)]}) * 2, "cut short")


def test_an_archive_whose_checksum_fails(refused):
    content = bytearray(tarred(sound_files("tflite"), "gz"))
    content[-8] ^= 1
    refused(*save({"m.tgz": content}) * 2, "damaged")


def test_a_failed_download_in_an_archive(refused):
    refused(*save({"main.zip": zipped({"main/m.tflite": LFS_POINTER})}) * 2, "m.tflite: this is a Git LFS pointer")


def tflite_cycle(graph, x):
    late = Tensor((1, 4))
    return graph.op("RELU", graph.op("ADD", x, late), out=late)


def changed_pir(change):
    files = sound_files("pir")
    document = json.loads(files["m.json"])
    change(document["program"]["regions"][0]["blocks"][0]["ops"])
    return files | {"m.json": json.dumps(document)}


def short_onnx_weights():
    model = ModelProto.FromString(sound_files("onnx")["m.onnx"])
    model.graph.initializer[0].dims[0] = 1 << 33
    return {"m.onnx": model.SerializeToString()}


ONNX_HEAD = "(float[1, 4] x) => (float[1, 4] y)"
INCONSISTENT = {
    "caffe cycle": (lambda: caffe(layer("ReLU", "b", "a"), layer("ReLU", "a", "b")), "'b'"),
    "caffe dangling": (lambda: caffe(layer("ReLU", "nowhere")), "'nowhere'"),
    "caffe sizes": (
        lambda: (
            caffe(layer("InnerProduct", options="inner_product_param { num_output: 3 bias_term: false }"))
            | {"m.caffemodel": caffemodel({"y": [field(5, bytes(8)) + shape_field(7, [3, 4])]})}
        ),
        "2 values",
    ),
    "tflite cycle": (lambda: tflite(tflite_cycle), "is read"),
    "tflite dangling": (lambda: tflite(lambda graph, x: graph.op("ADD", x, Tensor((1, 4), name="lost"))), "'lost'"),
    "tflite sizes": (lambda: tflite(lambda graph, x: graph.op("ADD", x, constant([1.0], shape=(1, 4)))), "damaged"),
    "pir cycle": (lambda: changed_pir(lambda nodes: nodes[-2].update(I=nodes[-2]["O"])), "is read"),
    "pir dangling": (lambda: changed_pir(lambda nodes: nodes[-2].update(I=[{"%": 999}])), "%999"),
    "program_desc cycle": (lambda: paddle([op("relu", "y", "a"), op("relu", "a", "y")]), "'y'"),
    "program_desc dangling": (lambda: paddle([op("relu", "nowhere")]), "'nowhere'"),
    "onnx cycle": (lambda: {"m.onnx": onnx(ONNX_HEAD + "{ a = Add(x, y) y = Relu(a) }")}, "cycle"),
    "onnx dangling": (lambda: {"m.onnx": onnx(ONNX_HEAD + "{ y = Add(x, nowhere) }")}, "'nowhere'"),
    "onnx sizes": (short_onnx_weights, "'w'"),
}


@pytest.mark.parametrize("name", INCONSISTENT)
def test_a_model_that_contradicts_itself(refused, name):
    build, cause = INCONSISTENT[name]
    network = save(build())[0]
    refused(network, network, cause)


def test_utf16_is_told_how_to_save(refused):
    network, _ = save(sound_files("caffe"))
    network.write_bytes(network.read_text().encode("utf-16"))
    refused(network, network, "UTF-8")
