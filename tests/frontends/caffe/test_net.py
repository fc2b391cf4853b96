"""The net as a whole: generations, phases, inputs and outputs, where weights come from, and refusals."""

import numpy as np
import pytest

from converter import ConverterError
from tests.frontends.caffe.nets import assert_close, blob, declare, field, floats, layer, load, shape_field

X, W = floats(2, 3), floats(4, 3)
DENSE = "inner_product_param { num_output: 4 bias_term: false }"
LEGACY_BLOB = field(1, 1) + field(2, 1) + field(3, 4) + field(4, 3) + field(5, W.tobytes())


@pytest.mark.parametrize(
    "stored",
    [
        LEGACY_BLOB,
        shape_field(7, W.shape) + field(8, W.astype("<f8").tobytes()),
        shape_field(7, W.shape) + field(5, W[:1].tobytes()) + field(5, W[1:].tobytes()),
        shape_field(7, W.shape) + field(10, 1) + field(12, W.tobytes()),
    ],
    ids=["legacy", "double", "in pieces", "raw"],
)
def test_forms_of_a_blob(run, stored):
    assert_close(run(layer("InnerProduct", options=DENSE), {"y": [stored]}, x=X), X @ W.T)


def test_half_precision_blobs(run):
    stored = shape_field(7, W.shape) + field(10, 2) + field(12, W.astype("<f2").tobytes())
    assert_close(run(layer("InnerProduct", options=DENSE), {"y": [stored]}, x=X), X @ W.astype("<f2").T)


def test_a_forks_options_in_the_weights_file_are_not_read(run):
    weights = field(100, field(1, "y"), field(7, blob(W)), field(117, b"\xff"))
    assert_close(run(layer("InnerProduct", options=DENSE), weights, x=X), X @ W.T)


def test_v1(run):
    text = f'layers {{ name: "fc" type: INNER_PRODUCT bottom: "x" top: "y" blobs_lr: 1 {DENSE} }}'
    text += 'layers { type: 18 bottom: "y" top: "y" }'
    assert_close(run(text, field(2, field(4, "fc"), field(6, LEGACY_BLOB)), x=X), np.maximum(X @ W.T, 0))


def test_v0_padding_folds_into_the_next_layer(run):
    text = 'layers { layer { type: "padding" pad: 1 } bottom: "x" top: "padded" }'
    text += 'layers { layer { name: "c" type: "conv" num_output: 1 kernelsize: 1 biasterm: false } '
    text += 'bottom: "padded" top: "y" }'
    weights = field(2, field(1, field(1, "c"), field(50, blob([[[[2]]]]))))
    assert_close(run(text, weights, x=[[[[3]]]]), [[np.pad([[6]], 1)]])


def saved_layer(kind, bottoms, top, *rest):
    return field(100, field(1, top), field(2, kind), *(field(3, name) for name in bottoms), field(4, top), *rest)


def test_a_training_snapshot_alone_gives_its_predictions(tmp_path):
    training, statistics = field(10, 0), [field(7, blob(values)) for values in ([1, 1, 1], [4, 4, 4], [1])]
    (tmp_path / "a.caffemodel").write_bytes(
        saved_layer("Data", [], "data", field(4, "label"), field(8, field(1, 0)), training)
        + saved_layer("BatchNorm", ["data"], "norm", *statistics, field(139, field(1, 0)), training)
        + saved_layer("Dropout", ["norm"], "kept", training)
        + saved_layer("SoftmaxWithLoss", ["kept", "label"], "loss", training)
    )
    with pytest.raises(ConverterError, match="--input-shape data="):
        load(tmp_path)
    outputs = load(tmp_path, input_shapes={"data": ["n", 3]}).run({"data": X})
    assert list(outputs) == ["kept"]
    assert_close(outputs["kept"], (X - 1) / 2)


def test_an_unknown_field_in_a_caffemodel_alone_is_refused(tmp_path):
    source = saved_layer("Input", [], "x", field(143, shape_field(1, [1, 1, 5, 5])))
    (tmp_path / "a.caffemodel").write_bytes(
        source + saved_layer("Pooling", "x", "y", field(121, field(2, 2), field(13, 0)))
    )
    with pytest.raises(ConverterError, match=r"pooling_param\.field 13"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("rules", "runs"),
    [
        ("include { phase: TEST }", True),
        ("include { phase: TRAIN }", False),
        ("include { phase: TRAIN } include { not_stage: 'val' }", True),
        ("exclude { phase: TRAIN }", True),
        ("exclude { stage: 'deploy' }", False),
        ("include { stage: 'deploy' stage: 'val' }", False),
        ("include { min_level: 1 }", False),
    ],
)
def test_rules_choose_the_layers(run, rules, runs):
    text = "state { stage: 'deploy' }" + layer("TanH") + layer("AbsVal", "y", "y", rules)
    assert_close(run(text, x=X), np.abs(np.tanh(X)) if runs else np.tanh(X))


def test_ways_to_declare_inputs(build):
    text = 'input: "a" input_dim: [1, 2, 3, 4]' + layer("Input", "", "b c", "input_param { shape { dim: [-1, 5] } }")
    text += layer("MemoryData", "", "d label", "memory_data_param { batch_size: 2 channels: 1 height: 3 width: 3 }")
    graph = build(text + layer("ReLU", "d", "e") + layer("Silence", "b", "", name="quiet")).graph
    assert [(x.name, str(list(x.shape))) for x in graph.inputs] == [
        ("a", "[1, 2, 3, 4]"),
        ("b", "[b_0, 5]"),
        ("c", "[c_0, 5]"),
        ("d", "[2, 1, 3, 3]"),
    ]
    assert list(graph.outputs) == ["a", "c", "e"]


@pytest.mark.parametrize("view", ["Flatten", "Split", "Concat"])
def test_a_layer_in_place_on_a_view_changes_its_source_from_then_on(run, view):
    text = layer("TanH", "x", "before") + layer(view, "x", "view") + layer("ReLU", "view", "view")
    outputs = run(text + layer("TanH", "x", "after"), x=X)
    assert_close(outputs["before"], np.tanh(X))
    assert_close(outputs["after"], np.tanh(np.maximum(X, 0)))


def test_shared_weights(run):
    text = "".join(layer("InnerProduct", "x", top, DENSE + 'param { name: "w" }') for top in "ab")
    assert_close(run(text, {"b": [W]}, x=X)["a"], X @ W.T)


@pytest.mark.parametrize(("size", "ramp"), [(4, [0.25, 0.75, 0.75, 0.25]), (3, [0.25, 0.75, 0.75])])
def test_the_bilinear_filler(run, size, ramp):
    options = f'convolution_param {{ num_output: 1 kernel_size: {size} weight_filler {{ type: "bilinear" }} }}'
    assert_close(run(layer("Deconvolution", options=options), x=[[[[1]]]]), [[np.outer(ramp, ramp)]])


def test_constant_fillers(run):
    text = layer("Scale", options="scale_param { bias_term: true bias_filler { value: -1 } }") + layer(
        "PReLU", "y", "z"
    )
    assert_close(run(text, x=X), np.maximum(X - 1, (X - 1) / 4))


def test_options_without_effect_are_accepted(run):
    options = "relu_param { engine: CUDNN } convolution_param { pad: 1 } forward_type: FLOAT loss_weight: 0"
    assert_close(run("force_backward: true " + layer("ReLU", options=options), x=X), np.maximum(X, 0))


REFUSED = {
    r"(?s)'Odd' x 2: 'y', 'z'.*'Python' x 1": layer("Odd") + layer("Odd", "y", "z") + layer("Python", "z", "p"),
    r"ReLU 'y'.*relu_param\.ceiling": layer("ReLU", options="relu_param { ceiling: 6 }"),
    "ReLU 'y'.*quantization_param": layer("ReLU", options="quantization_param { bits: 8 }"),
    "not supported: quantize": "quantize: true " + layer("ReLU"),
    "negative_slope must be a number": layer("ReLU", options="relu_param { negative_slope: low }"),
    "negative_slope is given 2 times": layer("ReLU", options="relu_param { negative_slope: [1, 2] }"),
    "'y' reads 'z'": layer("ReLU", "z", "y") + layer("ReLU", "y", "z"),
    "writes 'y', which exists": layer("ReLU") + layer("TanH"),
    "ReLU 'y' cannot take 2 bottoms": layer("ReLU", "x x"),
    "phase: TRAIN": layer("Dropout", options="phase: TRAIN"),
    "several layers with weights": layer("PReLU", name="twin") + layer("PReLU", "y", "z", name="twin"),
    "weights were not found": layer("Bias", options='bias_param { filler { type: "gaussian" } }'),
    "random": layer("DummyData", "", "y", 'dummy_data_param { shape { dim: 1 } data_filler { type: "uniform" } }'),
    "'SoftmaxWithLoss' x 1": layer("SoftmaxWithLoss", "x x"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(build, message):
    with pytest.raises(ConverterError, match=message):
        build(declare(x=[2, 3]) + REFUSED[message])
