"""Files as people have them, bad files, cuts and plugins."""

import json
import sys
import zipfile

import h5py
import numpy as np
import pytest

import converter
from converter.ir import Interpreter
from tests.frontends.keras.files import BIAS, DENSE_WEIGHTS, KERNEL, X, dense, functional, layer, sequential, write_h5
from tests.support.samples import MODELS, assert_answers, sample_inputs

SCORES = X @ KERNEL + BIAS


def run(model, inputs=None, **options):
    return Interpreter(converter.read(model, **options)).run({"dense_input": X} if inputs is None else inputs)


def assert_only(outputs, name, expected):
    assert list(outputs) == [name]
    np.testing.assert_allclose(outputs[name], expected, rtol=1e-6, atol=1e-6, strict=True)


def test_a_teachable_machine_zip_converts_with_its_labels(tmp_path):
    model = sequential(sequential(dense(), name="sequential_1"))
    write_h5(tmp_path / "keras_model.h5", model, {"sequential_1": DENSE_WEIGHTS["dense"]})
    with zipfile.ZipFile(tmp_path / "converted_keras.zip", "w") as archive:
        archive.write(tmp_path / "keras_model.h5", "keras_model.h5")
        archive.writestr("labels.txt", "\ufeff0 Dog\r\n1 Große Katze\r\n")
    graph = converter.read(tmp_path / "converted_keras.zip")
    assert graph.metadata["labels"] == "Dog\nGroße Katze"
    assert_only(Interpreter(graph).run({"sequential_1_input": X}), "sequential_1", SCORES)


def test_labels_that_fit_no_output_are_left_out(tmp_path):
    (tmp_path / "labels.txt").write_text("a\nb\nc\n")
    assert "labels" not in converter.read(write_h5(tmp_path / "m.h5", sequential(dense()))).metadata


@pytest.mark.parametrize("named", ["", "net.json", "net_weights.h5"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_json_and_weights_find_each_other(tmp_path, named, encoding):
    old_style = {"class_name": "Sequential", "config": [dense()], "keras_version": "2.0.0"}
    (tmp_path / "net.json").write_text(json.dumps(old_style, indent=2), encoding)
    write_h5(tmp_path / "net_weights.h5", None)
    assert_only(run(tmp_path / named), "dense", SCORES)


def test_weights_from_a_twin_match_by_order(tmp_path):
    model = write_h5(tmp_path / "m.h5", sequential(dense()))
    other = write_h5(tmp_path / "other.h5", None, {"dense_7": {"dense_7/kernel:0": -KERNEL, "dense_7/bias:0": -BIAS}})
    assert_only(run(model, weights=other), "dense", -SCORES)


def test_an_unpacked_keras_file_with_the_backslashes_of_windows(tmp_path):
    with zipfile.ZipFile(MODELS / "keras" / "digits.keras") as archive:
        archive.extractall(tmp_path)
    with h5py.File(tmp_path / "model.weights.h5", "r+") as file:
        for name in list(file["layers"]):
            file.move(f"layers/{name}", f"_layer_checkpoint_dependencies\\{name}")
    assert_answers(run(tmp_path, sample_inputs("keras")), "keras")


def test_half_precision_is_computed_in_float32_and_rounded(tmp_path):
    policy = {"class_name": "Policy", "config": {"name": "mixed_float16"}}
    assert_only(run(write_h5(tmp_path / "m.h5", sequential(dense(dtype=policy)))), "dense", SCORES.astype(np.float16))


def test_the_raw_operations_of_early_tensorflow_2(tmp_path):
    def raw(name, op, constants, **attributes):
        node = {"op": op, "attr": {"T": {"type": "DT_FLOAT"}} | attributes}
        return layer("TensorFlowOpLayer", name, node_def=node, constants=constants)

    calls = [
        (raw("from_3", "Sub", {"0": 3.0}), ["x"]),
        (raw("mean", "Mean", {"1": [1]}, keep_dims={"b": True}), ["from_3"]),
    ]
    model = write_h5(tmp_path / "m.h5", functional({"x": [None, 3]}, calls, ["mean"]), {})
    assert_only(run(model, {"x": X}), "mean", (3 - X).mean(1, keepdims=True))


@pytest.mark.parametrize(("kind", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_cudnn_layers_are_the_plain_ones_in_another_layout(tmp_path, kind, gates):
    random = np.random.default_rng(0)
    kernel, recurrence, bias, x = (
        random.random(s, np.float32) for s in [(gates, 2, 3), (gates, 2, 2), (2, gates * 2), (2, 4, 3)]
    )
    plain = [
        np.hstack(kernel.swapaxes(1, 2)),
        np.hstack(recurrence.swapaxes(1, 2)),
        bias if gates == 3 else bias.sum(0),
    ]
    cudnn = [np.hstack(kernel.reshape(gates, 3, 2)), np.hstack(recurrence), bias.ravel()]

    def answer(class_name, arrays, **config):
        model = sequential(layer(class_name, "rnn", units=2, batch_input_shape=[None, 4, 3], **config))
        return run(write_h5(tmp_path / "m.h5", model, {"rnn": dict(zip("abc", arrays))}), {"rnn_input": x})

    expected = answer(kind, plain, **({"reset_after": True} if gates == 3 else {}))["rnn"]
    assert_only(answer(f"CuDNN{kind}", cudnn), "rnn", expected)


@pytest.mark.parametrize(("version", "average"), [("2.15.0", 3), ("3.15.1", 3), ("3.16.0", 2)])
def test_the_version_decides_whether_a_mask_passes_a_wrapper(tmp_path, version, average):
    masking = layer("Masking", "mask", mask_value=0.0, batch_input_shape=[None, 3, 1])
    wrapper = layer("TimeDistributed", "each", layer=layer("ReLU", "relu"))
    model = sequential(masking, wrapper, layer("GlobalAveragePooling1D", "mean"))
    outputs = run(
        write_h5(tmp_path / "m.h5", model, {}, keras_version=version), {"mask_input": np.float32([[[2], [4], [0]]])}
    )
    assert_only(outputs, "mean", np.float32([[average]]))


def lambda_model(tmp_path):
    code = layer("Lambda", "double", function=["4wEAAAA=", None, None], function_type="lambda", arguments={"by": 2})
    scale = layer("LayerScale", "scale", offset=1.0)
    weights = DENSE_WEIGHTS | {"scale": {"scale/gamma:0": BIAS}}
    return write_h5(tmp_path / "m.h5", sequential(dense(), code, scale, layer("ReLU", "relu")), weights)


def test_code_is_refused_by_name_with_a_cut_that_works(tmp_path):
    with pytest.raises(
        converter.ConverterError, match=r"(?s)'Lambda' x 1: 'double'.*'LayerScale'.*--output-name dense"
    ):
        converter.read(lambda_model(tmp_path))
    assert_only(run(lambda_model(tmp_path), output_names=["dense"]), "dense", SCORES)
    after = run(lambda_model(tmp_path), {"scale": X}, input_names=["scale"], input_shapes={"scale": [2, 3]})
    assert_only(after, "relu", np.maximum(X, 0))


def test_a_plugin_supplies_it(tmp_path):
    (tmp_path / "mine.py").write_text("""
from converter.plugins import operator

@operator("keras", "Lambda")
def double(b, op, x):
    return b.mul(x, op.option("arguments.by"))

@operator("keras", "LayerScale")
def scale(b, op, x, gamma):
    return b.add(b.mul(x, gamma), op.option("offset"))
""")
    outputs = run(lambda_model(tmp_path), plugins=[tmp_path / "mine.py"])
    assert_only(outputs, "relu", np.maximum(2 * SCORES * BIAS + 1, 0))


def test_a_cut_inside_a_nested_model(tmp_path):
    model = sequential(sequential(dense(), layer("ReLU", "relu"), name="trunk"))
    file = write_h5(tmp_path / "m.h5", model, {"trunk": DENSE_WEIGHTS["dense"]})
    assert_only(run(file, {"trunk_input": X}, output_names=["trunk/dense"]), "trunk/dense", SCORES)


def training_dropout():
    model = functional({"x": [None, 3]}, [(layer("Dropout", "drop", rate=0.5), ["x"])], ["drop"])
    model["config"]["layers"][1]["inbound_nodes"][0][0][3] = {"training": True}
    return model


REFUSED = {
    "holds weights alone.*--weights": (None, DENSE_WEIGHTS),
    "it has 1 weights, and the file has 2": (sequential(dense(use_bias=False)), DENSE_WEIGHTS),
    "1 layers with weights, and the file has weights for 0": (sequential(dense()), {}),
    "does not fit its number of units": (sequential(dense(units=7)), DENSE_WEIGHTS),
    "could change the answer.*: sparkle": (sequential(dense(sparkle=True)), DENSE_WEIGHTS),
    "activation 'my_swish' is not built in": (sequential(dense(activation="my_swish")), DENSE_WEIGHTS),
    "'Custom>Dense' x 1": (sequential(dense() | {"module": "my_layers"}), DENSE_WEIGHTS),
    "class 'MyNet', whose code is not in the file": (layer("MyNet", "net"), {}),
    "--input-shape dense_input=": (sequential(dense(batch_input_shape=None)), DENSE_WEIGHTS),
    "policy 'int8_from_float32'": (sequential(dense(dtype="int8_from_float32")), DENSE_WEIGHTS),
    "training=True": (training_dropout(), {}),
    "in a circle": (functional({"x": [1]}, [(layer("Add", "a"), ["x", "a"])], ["a"]), {}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(tmp_path, message):
    with pytest.raises(converter.ConverterError, match=message):
        converter.read(write_h5(tmp_path / "m.h5", *REFUSED[message]))


def test_an_architecture_alone_asks_for_its_weights(tmp_path):
    (tmp_path / "m.json").write_text(json.dumps(sequential(dense())))
    with pytest.raises(converter.ConverterError, match=r"architecture alone.*--weights"):
        converter.read(tmp_path / "m.json")


@pytest.mark.parametrize("way", ["link", "external storage", "virtual"])
def test_nothing_is_read_from_another_file(tmp_path, way):
    other = write_h5(tmp_path / "other.h5", None)
    with h5py.File(write_h5(tmp_path / "m.h5", sequential(dense())), "r+") as file:
        group = file["model_weights/dense/dense"]
        del group["bias:0"]
        if way == "link":
            group["bias:0"] = h5py.ExternalLink(other, "dense/dense/bias:0")
        elif way == "external storage":
            group.create_dataset("bias:0", (2,), "f4", external=[(other, 0, 8)])
        else:
            layout = h5py.VirtualLayout((2,), "f4")
            layout[:] = h5py.VirtualSource(other, "dense/dense/bias:0", (2,))
            group.create_virtual_dataset("bias:0", layout)
    with pytest.raises(converter.ConverterError, match=r"links are not followed|stored in another file"):
        converter.read(tmp_path / "m.h5")


def test_a_weight_that_is_only_declared_is_not_allocated(tmp_path):
    with h5py.File(write_h5(tmp_path / "m.h5", sequential(dense())), "r+") as file:
        del file["model_weights/dense/dense/bias:0"]
        file.create_dataset("model_weights/dense/dense/bias:0", (1 << 40,), "f4", chunks=(1024,))
    with pytest.raises(converter.ConverterError, match="larger than what the file holds"):
        converter.read(tmp_path / "m.h5")


def test_a_broken_heap_is_refused_before_hdf5_hangs_on_it(tmp_path):
    content = write_h5(tmp_path / "m.h5", sequential(dense())).read_bytes()
    first_object = content.index(b"GCOL") + 16
    (tmp_path / "m.h5").write_bytes(content[:first_object] + bytes(16) + content[first_object + 16 :])
    with pytest.raises(converter.ConverterError, match="heap of strings is broken"):
        converter.read(tmp_path / "m.h5")


def test_without_h5py_the_way_out_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(converter.ConverterError, match="pip install h5py"):
        converter.read(MODELS / "keras" / "digits.keras")
