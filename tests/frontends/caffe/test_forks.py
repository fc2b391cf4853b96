"""The layers of Caffe's forks, against their formulas written as plain loops."""

import itertools
import math

import numpy as np
import pytest

from converter.errors import ConverterError
from tests.frontends.caffe.nets import assert_close, declare, field, floats, layer, load


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def overlap(one, other):
    shared = np.maximum(np.minimum(one[2:], other[2:]) - np.maximum(one[:2], other[:2]), 0).prod()
    return shared / (np.prod(one[2:] - one[:2]) + np.prod(other[2:] - other[:2]) - shared)


def survivors(boxes, scores, threshold):
    kept = []
    for index in np.argsort(-np.array(scores), kind="stable"):
        if all(overlap(boxes[index], boxes[other]) <= threshold for other in kept):
            kept.append(index)
    return kept


@pytest.mark.parametrize(
    ("kind", "options", "order"),
    [
        (
            "BatchNorm",
            "batch_norm_param { scale_bias: true use_global_stats: false }",
            "mean variance count scale shift",
        ),
        ("BatchNorm", "batch_norm_param { scale_filler { value: 1 } }", "mean variance count scale shift"),
        ("BatchNorm", "", "scale shift mean variance count"),
        ("BN", "bn_param { frozen: true momentum: 0.9 slope_filler { value: 1 } }", "scale shift mean variance"),
    ],
)
def test_normalization_with_its_own_scale(run, kind, options, order):
    x, (mean, root, scale, shift) = floats(2, 3, 2, 2), floats(4, 1, 3, 1, 1)
    blobs = {"mean": mean, "variance": root**2, "count": [1], "scale": scale, "shift": shift}
    y = run(layer(kind, options=options), {"y": [blobs[name] for name in order.split()]}, x=x)
    assert_close(y, (x - mean) / np.sqrt(root**2 + 1e-5) * scale + shift)


@pytest.mark.parametrize(
    ("kind", "options", "formula"),
    [
        ("SeLu", "", lambda x: 1.050700987 * np.where(x > 0, x, 1.67326324 * np.expm1(x))),
        ("SeLu", "selu_param { alpha: 2 lambda: 3 }", lambda x: 3 * np.where(x > 0, x, 2 * np.expm1(x))),
        ("SeLuDropout", "selu_dropout_param { dropout_ratio: 0.1 }", lambda x: x),
        ("HardSigmoid", "", lambda x: np.clip(x / 5 + 0.5, 0, 1)),
        ("ReLU", "relu_param { relu6: true }", lambda x: np.clip(x, 0, 6)),
        ("ReLU6", "relu6_param { negative_slope: 0.5 }", lambda x: np.clip(x, x / 2, 6).clip(max=6)),
        (
            "Upsample",
            "upsample_param { stride_h: 2 stride_w: 3 scale: 0.5 }",
            lambda x: x.repeat(2, 2).repeat(3, 3) / 2,
        ),
    ],
)
def test_simple_formulas(run, kind, options, formula):
    x = floats(2, 3, 4, 4) * 4
    assert_close(run(layer(kind, options=options), x=x), formula(x))


def test_pixelshuffler_is_no_view(run):
    x, expected = floats(2, 8, 2, 3), np.empty((2, 2, 4, 6))
    for c, h, w in np.ndindex(8, 2, 3):
        expected[:, c // 4, 2 * h + c // 2 % 2, 2 * w + c % 2] = x[:, c, h, w]
    net = layer("Reshape", options="reshape_param { pixelshuffler: 2 }") + layer("AbsVal", "y", "y", name="abs")
    outputs = run(net + layer("Power", "x", "z"), x=x)
    assert_close(outputs["y"], abs(expected))
    assert_close(outputs["z"], x)


@pytest.mark.parametrize("reverse", [False, True])
def test_reorg(run, reverse):
    x = floats(2, 8, 4, 6)
    places = [(c % 2, 2 * h + c // 4, 2 * w + c // 2 % 2) for c, h, w in np.ndindex(8, 4, 6)]
    places = np.ravel_multi_index(np.transpose(places), (2, 8, 12))
    y = run(layer("Reorg", options=f"reorg_param {{ stride: 2 reverse: {reverse} }}"), x=x)
    expected = x.reshape(2, -1)[:, places.argsort() if reverse else places]
    assert_close(y, expected.reshape((2, 2, 8, 12) if reverse else (2, 32, 2, 3)))


@pytest.mark.parametrize(
    ("padding", "starts"),
    [("pad: 1", [-1, 1, 3, 5]), ("pad_type: 1", [0, 2, 4]), ("pad_t: 2 pad_l: 2 ceil_mode: false", [-2, 0, 2])],
)
def test_average_without_the_padding(run, padding, starts):
    x = floats(6, 6)
    net = layer("Pooling", options=f"pooling_param {{ pool: AVE_EXC_PAD kernel_size: 3 stride: 2 {padding} }}")
    expected = [[x[max(i, 0) : i + 3, max(j, 0) : j + 3].mean() for j in starts] for i in starts]
    assert_close(run(net, x=x[None, None])[0, 0], expected)


@pytest.mark.parametrize(
    ("padding", "pads"), [("pad_t: 1 pad_r: 2", [(1, 0), (0, 2)]), ("pad_type: 1 hole: 1", [(0, 1), (0, 1)])]
)
def test_convolution_with_uneven_pads(run, padding, pads):
    x = floats(4, 4)
    net = layer("Convolution", options=f"convolution_param {{ num_output: 1 kernel_size: 2 {padding} }}")
    sums = np.lib.stride_tricks.sliding_window_view(np.pad(x, pads), (2, 2)).sum((2, 3))
    assert_close(run(net, {"y": [np.ones((1, 1, 2, 2)), [0]]}, x=x[None, None])[0, 0], sums)


def test_position_sensitive_pooling(run):
    x, rois = floats(2, 12, 6, 7), np.array([[1, 2, 1, 9.6, 8], [0, -9, 3, 4, 30], [1, 40, 40, 50, 50]])
    expected = np.zeros((3, 3, 2, 2))
    for region, depth, row, column in np.ndindex(expected.shape):
        start, end = rois[region, 1:3].round() / 2, (rois[region, 3:].round() + 1) / 2
        low = np.floor(start + (end - start) / 2 * [column, row]).clip(0).astype(int)
        high = np.ceil(start + (end - start) / 2 * [column + 1, row + 1]).clip(0).astype(int)
        cells = x[int(rois[region, 0]), depth * 4 + row * 2 + column, low[1] : high[1], low[0] : high[0]]
        expected[region, depth, row, column] = cells.mean() if cells.size else 0
    options = "psroi_pooling_param { spatial_scale: 0.5 output_dim: 3 group_size: 2 }"
    assert_close(run(layer("PSROIPooling", "x rois", options=options), x=x, rois=rois), expected)


def python_layer(settings, module="rpn.proposal_layer"):
    options = f'python_param {{ module: "{module}" layer: "ProposalLayer" param_str: "{settings}" }}'
    return layer("Python", "scores deltas info", "rois ranks", options)


@pytest.mark.parametrize("is_python", [False, True])
def test_proposals(run, is_python):
    scores, deltas = sigmoid(floats(1, 12, 3, 4)), floats(1, 24, 3, 4) / 2
    boxes, ranks = [], []
    sizes = [np.array(size) * scale for size in [(23, 12), (16, 16), (11, 22)] for scale in (1, 2)]
    for row, column, anchor in np.ndindex(3, 4, 6):
        shift, growth = deltas[0, 4 * anchor : 4 * anchor + 4, row, column].reshape(2, 2)
        centre, half = np.array([column, row]) * 16 + 8 + shift * sizes[anchor], np.exp(growth) * sizes[anchor] / 2
        box = np.concatenate([centre - half, centre + half]).clip(0, [63, 47, 63, 47])
        if min(box[2:] - box[:2] + 1) >= 16 * 0.75:
            boxes.append(box)
            ranks.append(scores[0, 6 + anchor, row, column])
    kept = survivors(np.add(boxes, [0, 0, 1, 1]), ranks, 0.7)
    assert 10 < len(kept) < len(boxes) < 72

    net = layer("Proposal", "scores deltas info", "rois ranks", "proposal_param { scale: [1, 2] post_nms_topn: 10 }")
    if is_python:
        net = python_layer("'feat_stride': 16 \\n'scales': !!python/tuple [1, 2]")
    outputs, kept = run(net, scores=scores, deltas=deltas, info=[[48, 64, 0.75]]), kept if is_python else kept[:10]
    assert_close(outputs["rois"], [[0, *boxes[index]] for index in kept])
    assert_close(outputs["ranks"], np.take(ranks, kept)[:, None] if is_python else np.take(ranks, kept))


@pytest.mark.parametrize(
    ("net", "complaint"),
    [
        (python_layer("'feat_stride': 16, 'flip': 1"), "not known: flip"),
        (python_layer("'feat_stride': !!python/object/apply:int ['16']"), "only numbers"),
        (python_layer("'feat_stride': 16", module="mine"), "'Python' x 1"),
    ],
)
def test_other_python_layers_are_refused(run, net, complaint):
    with pytest.raises(ConverterError, match=complaint):
        run(net, scores=floats(1, 18, 2, 2), deltas=floats(1, 36, 2, 2), info=[[32, 32, 1]])


@pytest.mark.parametrize("version", [2, 3])
def test_yolo_detection_outputs(run, version):
    heads, anchors = [floats(1, 16, 2, 2), floats(1, 16, 4, 4)], np.array([[1, 2], [3, 2], [6, 7], [9, 5]])
    boxes, scores, labels = [], [], []
    for x, mask, stride in zip(heads, [[2, 3], [0, 1]], [8, 4]):
        side = x.shape[2]
        for row, column, index in np.ndindex(side, side, 2):
            cell = x[0, 8 * index : 8 * index + 8, row, column]
            anchor = anchors[index] / side if version == 2 else anchors[mask[index]] / (side * stride)
            centre, half = (sigmoid(cell[:2]) + np.array([column, row])) / side, np.exp(cell[2:4]) * anchor / 2
            by_class = np.exp(cell[5:]) / np.exp(cell[5:]).sum() if version == 2 else sigmoid(cell[5:])
            for label, score in enumerate(by_class * sigmoid(cell[4])):
                if score > 0.3:
                    boxes.append(np.concatenate([centre - half, centre + half]))
                    scores.append(score)
                    labels.append(label + 1)
    expected = [[0, labels[index], scores[index], *boxes[index]] for index in survivors(boxes, scores, 0.2)]

    def detect(threshold):
        options = f"num_classes: 3 num_box: 2 nms_threshold: 0.2 biases: {anchors.ravel().tolist()}"
        options += " mask: [2, 3, 0, 1] anchors_scale: [8, 4]" if version == 3 else ""
        kind = "Yolo" if version == 2 else "Yolov3"
        options = f"{kind.lower()}_detection_output_param {{ {options} confidence_threshold: {threshold} }}"
        return run(layer(f"{kind}DetectionOutput", "a b", options=options), a=heads[0], b=heads[1])[0, 0]

    assert_close(detect(0.3), expected)
    assert_close(detect(1), [[0] + [-1] * 6])


WINDOW = "kernel_size: 3 kernel_depth: 2 stride: 2"
ND_WINDOW = "kernel_shape { dim: [2, 3, 3] } stride_shape { dim: [1, 2, 2] }"


def convolve_clip(x, weights, bias):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0)] * 2 + [(1, 1)] * 3), (2, 3, 3), (2, 3, 4))
    return np.einsum("nctyxijk,ocijk->notyx", windows[:, :, :, ::2, ::2], weights) + bias.reshape(-1, 1, 1, 1)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("Convolution3D", f"convolution3d_param {{ num_output: 3 {WINDOW} pad: 1 temporal_pad: 1 }}"),
        ("NdConvolution", f"convolution_param {{ num_output: 3 {ND_WINDOW} pad_shape {{ dim: [1, 1, 1] }} }}"),
    ],
)
def test_convolution_of_clips(run, kind, options):
    x, weights, bias = floats(2, 2, 3, 5, 6), floats(3, 2, 2, 3, 3), floats(1, 1, 1, 1, 3)
    assert_close(run(layer(kind, options=options), {"y": [weights, bias]}, x=x), convolve_clip(x, weights, bias))


def test_deconvolution_of_clips(run):
    x, weights, expected = floats(1, 2, 2, 2, 2), floats(2, 3, 2, 3, 3), np.ones((1, 3, 3, 5, 5))
    for c, t, h, w in np.ndindex(x.shape[1:]):
        expected[0, :, t : t + 2, 2 * h : 2 * h + 3, 2 * w : 2 * w + 3] += x[0, c, t, h, w] * weights[c]
    net = layer("Deconvolution3D", options=f"convolution3d_param {{ num_output: 3 {WINDOW} }}")
    assert_close(run(net, {"y": [weights, np.ones(3)]}, x=x), expected)


@pytest.mark.parametrize(
    ("kind", "options", "reduce"),
    [
        ("Pooling3D", f"pooling3d_param {{ {WINDOW} }}", np.max),
        ("Pooling3D", f"pooling3d_param {{ pool: AVE {WINDOW} }}", np.mean),
        ("NdPooling", f"pooling_param {{ {ND_WINDOW} }}", np.max),
    ],
)
def test_pooling_of_clips(run, kind, options, reduce):
    x = floats(3, 6, 5)
    starts = itertools.product([0, 1], [0, 2, 4], [0, 2])
    expected = [reduce(x[t : t + 2, h : h + 3, w : w + 3]) for t, h, w in starts]
    assert_close(run(layer(kind, options=options), x=x[None, None]), np.reshape(expected, (1, 1, 2, 3, 2)))


def test_files_of_the_first_c3d(build, tmp_path):
    x, weights, bias = floats(2, 2, 3, 5, 6), floats(3, 2, 2, 3, 3), floats(1, 1, 1, 1, 3)
    blobs = [b"".join(map(field, range(1, 6), a.shape)) + field(6, a.tobytes()) for a in (weights, bias)]
    stored = field(2, field(4, "y"), field(5, 30), *(field(6, blob) for blob in blobs))
    net = f"""input: "x" input_dim: {list(x.shape)} layers {{ name: "y" type: CONVOLUTION3D bottom: "x" top: "y"
        convolution_param {{ num_output: 3 {WINDOW} pad: 1 temporal_pad: 1 }} }}"""
    assert_close(build(net, stored).run({"x": x})["y"], convolve_clip(x, weights, bias))
    (tmp_path / "c3d.caffemodel").write_bytes(stored)
    with pytest.raises(ConverterError, match=r"C3D 1\.0.*prototxt"):
        load(tmp_path / "c3d.caffemodel")


@pytest.mark.parametrize("kind", ["DenseImageData", "VIDEO_DATA", "Python"])
def test_a_forks_data_layer_is_an_input(build, kind):
    net = layer(kind, "", "x label", 'any_param { source: "list.txt" }') + layer("Exp")
    net += layer("MatWrite", "y", "", name="write") + layer("Silence", "label", "", name="silence")
    outputs = build(net, input_shapes={"x": [1]}).run({"x": np.ones(1, np.float32)})
    assert outputs == {"y": pytest.approx([math.e])}


def test_segnets_training_form_names_the_way_out(build):
    with pytest.raises(ConverterError, match="compute_bn_statistics"):
        build(declare(x=[1, 2, 1, 1]) + layer("BN"), {"y": [np.ones(2), np.ones(2)]})
