"""Layers without windows, each against its formula."""

import numpy as np
import pytest

from tests.frontends.caffe.nets import assert_close, floats, layer

X = floats(2, 4, 4, 4)
C, D = floats(4, seed=1), floats(4, seed=2)
CENTRED = X - X.mean((2, 3), keepdims=True)
SQUARES = np.pad(X * X, 1)


def per_channel(vector):
    return vector[:, None, None]


# type, options, blobs, answer
FORMULAS = [
    ("AbsVal", "", [], np.abs(X)),
    ("BNLL", "", [], np.log1p(np.exp(X))),
    ("Mish", "", [], X * np.tanh(np.log1p(np.exp(X)))),
    ("ReLU", "relu_param { negative_slope: 2 }", [], np.where(X > 0, X, 2 * X)),
    ("ReLU6", "", [], X.clip(0, 6)),
    ("ELU", "elu_param { alpha: 2 }", [], np.where(X > 0, X, 2 * np.expm1(X))),
    ("Swish", "", [], X / (1 + np.exp(-X))),
    ("Swish", "swish_param { beta: 1.5 }", [], X / (1 + np.exp(-1.5 * X))),
    ("Clip", "clip_param { min: -0.5 max: 1 }", [], X.clip(-0.5, 1)),
    ("Threshold", f"threshold_param {{ threshold: {X.flat[0]!s} }}", [], np.greater(X, X.flat[0])),
    ("Dropout", "dropout_param { dropout_ratio: 0.25 }", [], X),
    ("Dropout", "dropout_param { dropout_ratio: 0.25 scale_train: false }", [], X * 0.75),
    ("Power", "power_param { power: 3 scale: 2 shift: -1 }", [], (2 * X - 1) ** 3),
    ("Exp", "exp_param { base: 2 scale: 3 shift: 1 }", [], 2 ** (3 * X + 1)),
    ("Log", "log_param { base: 10 shift: 9 }", [], np.log10(X + 9)),
    ("PReLU", "", [C], np.where(X > 0, X, X * per_channel(C))),
    ("PReLU", "prelu_param { channel_shared: true }", [[3]], np.where(X > 0, X, X * 3)),
    ("Scale", "", [C], X * per_channel(C)),
    ("Scale", "scale_param { axis: -2 bias_term: true }", [C, D], X * C[:, None] + D[:, None]),
    ("Scale", "scale_param { num_axes: 0 }", [3], X * 3),
    ("Bias", "bias_param { axis: 2 num_axes: -1 }", [X[0, 0]], X + X[0, 0]),
    ("BatchNorm", "", [2 * C, 2 * D * D, [2]], (X - per_channel(C)) / per_channel(np.sqrt(D * D + 1e-5))),
    ("BatchNorm", "batch_norm_param { eps: 4 }", [C, D, [0]], X / 2),
    ("BN", "bn_param { bn_mode: INFERENCE }", [per_channel(C), per_channel(D)], X * per_channel(C) + per_channel(D)),
    ("MVN", "mvn_param { eps: 1 }", [], CENTRED / (X.std((2, 3), keepdims=True) + 1)),
    ("Normalize", "norm_param { across_spatial: false }", [2], 2 * X / np.linalg.norm(X, axis=1, keepdims=True)),
    (
        "LRN",
        "lrn_param { local_size: 3 k: 2 }",
        [],
        X / (2 + sum(SQUARES[1:-1, c : c + 4, 1:-1, 1:-1] for c in range(3)) / 3) ** 0.75,
    ),
    (
        "LRN",
        "lrn_param { local_size: 3 k: 2 norm_region: WITHIN_CHANNEL }",
        [],
        X / (1 + sum(SQUARES[1:-1, 1:-1, i : i + 4, j : j + 4] for i, j in np.ndindex(3, 3)) / 9) ** 0.75,
    ),
    ("Softmax", "", [], np.exp(X) / np.exp(X).sum(1, keepdims=True)),
    ("Reduction", "reduction_param { operation: ASUM axis: 2 coeff: -2 }", [], -2 * np.abs(X).sum((2, 3))),
    ("Reduction", "reduction_param { operation: MEAN }", [], X.mean()),
    ("InnerProduct", "inner_product_param { num_output: 4 axis: -1 transpose: true }", [X[0, 0], C], X @ X[0, 0] + C),
    ("Reshape", "reshape_param { shape { dim: [0, -1, 2] } axis: 1 }", [], X.reshape(2, 4, 8, 2)),
    ("Reshape", "reshape_param { shape { dim: 1 } axis: -1 num_axes: 0 }", [], X[..., None]),
    ("Flatten", "flatten_param { axis: 0 end_axis: -3 }", [], X.reshape(8, 4, 4)),
    ("Tile", "tile_param { axis: 0 tiles: 2 }", [], np.concatenate([X, X])),
    ("Permute", "permute_param { order: [0, 3] }", [], X.transpose(0, 3, 1, 2)),
    ("ShuffleChannel", "shuffle_channel_param { group: 2 }", [], X[:, [0, 2, 1, 3]]),
    ("ArgMax", "argmax_param { axis: 2 }", [], X.argmax(2, keepdims=True)),
]


@pytest.mark.parametrize(("kind", "options", "blobs", "expected"), FORMULAS, ids=[row[0] for row in FORMULAS])
@pytest.mark.parametrize("dynamic", [None, {"x": ["n", 4, "h", "w"]}], ids=["fixed", "dynamic"])
def test_formula(run, kind, options, blobs, expected, dynamic):
    assert_close(run(layer(kind, options=options), {"y": blobs}, dynamic, x=X), expected)


def test_batch_norm_with_the_batchs_own_statistics(run):
    mean, variance = X.mean((0, 2, 3), keepdims=True), X.var((0, 2, 3), keepdims=True)
    y = run(layer("BatchNorm", options="batch_norm_param { use_global_stats: false }"), x=X)
    assert_close(y, (X - mean) / np.sqrt(variance + 1e-5))


def test_mvn_always_gives_four_axes(run):
    y = run(layer("MVN", options="mvn_param { across_channels: true }"), x=[[1, 3]])
    assert_close(y, [[[[-1]], [[1]]]])


def test_prelu_after_inner_product(run):
    text = layer("InnerProduct", options="inner_product_param { num_output: 4 }") + layer("PReLU", "y", "y", name="p")
    weights = floats(4, 64)
    dense = X.reshape(2, 64) @ weights.T + C
    assert_close(run(text, {"y": [weights, C], "p": [D]}, x=X), np.where(dense > 0, dense, dense * D))


def test_scale_in_place_after_a_concat(run):
    text = layer("Concat", "x x", "y", "concat_param { concat_dim: 0 }") + layer("Scale", "y", "y", name="s")
    assert_close(run(text, {"s": [C]}, x=X), np.concatenate([X, X]) * per_channel(C))


def test_scale_by_a_second_bottom_stores_only_its_bias(run):
    gates = floats(2, 4)
    text = layer("Scale", "x gates", "y", "scale_param { axis: 0 bias_term: true }")
    assert_close(run(text, {"y": [-gates]}, x=X, gates=gates), (X - 1) * gates[..., None, None])


def test_axpy(run):
    gates = floats(2, 4, 1, 1)
    assert_close(run(layer("Axpy", "gates x z"), gates=gates, x=X, z=CENTRED), gates * X + CENTRED)


def test_slice_then_eltwise_max(run):
    text = layer("Slice", "x", "a b") + layer("Eltwise", "a b", "y", "eltwise_param { operation: MAX }")
    assert_close(run(text, x=X), np.maximum(X[:, :2], X[:, 2:]))


def test_slice_points_and_coefficients(run):
    text = layer("Slice", "x", "a b c", "slice_param { axis: -1 slice_point: [1, 3] }")
    outputs = run(text + layer("Eltwise", "a c", "y", "eltwise_param { coeff: [2, -1] }"), x=X)
    assert_close(outputs["b"], X[..., 1:3])
    assert_close(outputs["y"], 2 * X[..., :1] - X[..., 3:])


@pytest.mark.parametrize(("offsets", "top", "left"), [("", 0, 0), ("offset: 1", 1, 1), ("offset: [2, 0]", 2, 0)])
def test_crop(run, offsets, top, left):
    y = run(layer("Crop", "x like", "y", f"crop_param {{ {offsets} }}"), x=X, like=np.zeros((1, 1, 2, 3)))
    assert_close(y, X[:, :, top : top + 2, left : left + 3])


def test_argmax_prefers_the_later_of_equals(run):
    y = run(layer("ArgMax", options="argmax_param { top_k: 3 out_max_val: true }"), x=[[5, 7, 5, 7, 1]])
    assert_close(y, [[[3, 1, 2], [7, 7, 5]]])
    assert_close(run(layer("ArgMax"), x=[[[[7, 7, 1]]]]), [[[[1]]]])


def test_lookups_by_floats(run):
    text = layer("Embed", "i", "rows", "embed_param { input_dim: 4 num_output: 4 }") + layer("BatchReindex", "x i")
    outputs = run(text, {"rows": [X[0, 0], C]}, x=X, i=[1, 0, 1])
    assert_close(outputs["rows"], X[0, 0, [1, 0, 1]] + C)
    assert_close(outputs["y"], X[[1, 0, 1]])


@pytest.mark.parametrize("selector", [[0, -2], [0, 0]])
def test_filter(run, selector):
    assert_close(run(layer("Filter", "x keep"), x=X, keep=selector), X[np.flatnonzero(selector)])


def test_constants(run):
    text = layer("Parameter", "", "p", "parameter_param { shape { dim: 4 } }") + layer("Bias", "a p")
    sizes = "num: 1 channels: [4, 1] height: 1 width: 1"
    text = layer("DummyData", "", "a b", f"dummy_data_param {{ {sizes} data_filler {{ value: 2 }} }}") + text
    outputs = run(text, {"p": [C]})
    assert_close(outputs["y"], per_channel(C)[None] + 2)
    assert_close(outputs["b"], [[[[2]]]])
