"""What the recorded nets leave out: the region head, suppression, other image sizes, cuts and plugins."""

import numpy as np
import pytest

from converter.errors import ConverterError
from tests.frontends.darknet.nets import assert_close, floats, load, save, weights_file

YOLO = "[yolo] classes=2 num=2 anchors=4,6,8,3"


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def test_region(tmp_path):
    x, rows = floats(1, 14, 2, 3), []
    for row, column, anchor in np.ndindex(2, 3, 2):
        cell = x[0, 7 * anchor : 7 * anchor + 7, row, column]
        centre = (sigmoid(cell[:2]) + np.array([column, row])) / [3, 2]
        size = np.exp(cell[2:4]) * [(1.5, 2), (3, 0.5)][anchor] / [3, 2]  # a side that is left out is 0.5
        rows.append([*centre, *size, *sigmoid(cell[4]) * np.array([1, *np.exp(cell[5:]) / np.exp(cell[5:]).sum()])])
    net = save(tmp_path, x.shape[1:], "[region] classes=2 num=2 anchors=1.5,2,3 softmax=1 jitter=.3")
    assert_close(load(net).run({"data": x})["region_0"], [rows])


@pytest.mark.parametrize("shape", [None, ["n", 2, "h", "w"]])
def test_a_shortcut_between_images_of_different_sizes(tmp_path, shape):
    x = floats(1, 2, 4, 6)
    net = save(tmp_path, x.shape[1:], "[empty] [maxpool] stride=2 [shortcut] from=0 [route] layers=0 [shortcut] from=2")
    small, expected = x.reshape(1, 2, 2, 2, 3, 2).max((3, 5)) + x[..., ::2, ::2], x.copy()
    expected[..., ::2, ::2] += small
    assert_close(load(net, input_shapes=shape and {"data": shape}).run({"data": x})["output"], expected)


@pytest.mark.parametrize("shape", [[2, 14, 8, 4], ["n", 14, "h", "w"]])
def test_anchors_stay_pixels_at_another_image_size(tmp_path, shape):
    net = save(tmp_path, (14, 2, 2), f"[maxpool] stride=2 {YOLO}")
    rows = load(net, input_shapes={"data": shape}).run({"data": np.zeros((2, 14, 8, 4), np.float32)})["yolo_1"]
    assert rows.shape == (2, 16, 7)
    assert_close(rows[1, -2:], [[0.75, 0.875, 1, 0.75, 0.5, 0.25, 0.25], [0.75, 0.875, 2, 0.375, 0.5, 0.25, 0.25]])


@pytest.mark.parametrize(("score", "overlap"), [(None, None), (0.1, 0.2), (1, None)])
def test_suppression(tmp_path, score, overlap):
    x = floats(1, 14, 6, 6)
    net = save(tmp_path, x.shape[1:], f"[empty] {YOLO} [route] layers=0 [maxpool] stride=2 {YOLO}")
    rows = np.concatenate(list(load(net).run({"data": x}).values()), 1)[0]
    low, high, kept = rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2, []

    def overlaps(i, j):
        shared = (np.minimum(high[i], high[j]) - np.maximum(low[i], low[j])).clip(0).prod()
        return shared / (rows[i, 2:4].prod() + rows[j, 2:4].prod() - shared) > (overlap or 0.45)

    for box, label in sorted(
        np.argwhere(rows[:, 5:] > (score or 0.25)).tolist(), key=lambda at: -rows[at[0], 5 + at[1]]
    ):
        if not any(overlaps(box, other) for other, its_label in kept if its_label == label):
            kept.append((box, label))
    found = load(net, nms=True, nms_score=score, nms_overlap=overlap).run({"data": x})
    assert found["classes"].tolist() == [label for _, label in kept]
    assert_close(found["scores"], [rows[box, 5 + label] for box, label in kept])
    assert_close(found["boxes"], np.hstack([low, high])[[box for box, _ in kept]])


def test_the_oldest_files_transpose_connected_layers(tmp_path):
    x, biases, weights = floats(1, 3, 1, 1), floats(2), floats(3, 2)
    net = save(tmp_path, (3, 1, 1), "[connected] output=2 activation=linear [cost]")
    rates = np.array([0.01, 0.9, 0.0005, 0], "<f4").view("<i4")
    (tmp_path / "net.weights").write_bytes(weights_file(biases, weights, header=rates))
    assert_close(load(net).run({"data": x})["output"], x.reshape(1, 3) @ weights + biases)


def test_cuts_find_each_layers_own_weights(tmp_path):
    net = save(tmp_path, (1, 1, 1), "[conv] activation=linear " * 3, [1, 2], [3, 4], [5, 6])
    x = np.ones((1, 1, 1, 1), np.float32)
    middle = load(net, input_names=["convolutional_0"], output_names=["convolutional_1"])
    assert middle.run({"convolutional_0": x})["convolutional_1"].item() == 7
    assert load(net).run({"data": x})["output"].item() == 95


def test_an_unknown_layer_can_be_cut_off_or_supplied(tmp_path):
    net = save(
        tmp_path,
        (1, 1, 1),
        "[conv] activation=linear [mine] gain=2,3 weights=1 [conv] activation=linear",
        [1, 2, 10, 3, 4],
    )
    inputs = {"data": np.ones((1, 1, 1, 1), np.float32)}
    with pytest.raises(ConverterError, match="--output-name convolutional_0"):
        load(net)
    assert load(net, output_names=["convolutional_0"]).run(inputs)["convolutional_0"].item() == 3
    (tmp_path / "mine.py").write_text(
        "from converter.plugins import operator\n"
        "@operator('darknet', 'mine')\n"
        "def mine(b, op, x, shift):\n"
        "    return b.add(b.mul(x, op.option('gain')[1]), shift)\n"
    )
    assert load(net, plugins=[tmp_path / "mine.py"]).run(inputs)["output"].item() == 79


@pytest.mark.parametrize(
    ("layers", "options", "complaint"),
    [
        ("[conv] xnor=1", {}, "not supported: xnor"),
        ("[conv] activation=leaky#comment", {}, "takes such a name for relu"),
        ("[conv] size=3 dilation=2", {}, "pad=1"),
        ("[connected] activation=mish", {}, "does not compute mish"),
        ("[softmax] tree=9k.tree", {}, "not supported: tree"),
        ("[empty] [shortcut] from=0 alpha=.5", {}, "alpha and beta"),
        ("[route] layers=-1", {}, "refers to layer -1"),
        ("[yolo] classes=3", {}, "need 8 channels, but there are 14"),
        (f"{YOLO} mask=0,2", {}, "among the 2 anchors"),
        (f"{YOLO} {YOLO}", {}, "not an image"),
        ("[empty] [maxpool] stride=2 [upsample] [route] layers=0,2", {}, "multiples of 32"),
        ("[rnn] [softmax]", {}, r"'rnn' x 1: .*\n.*plugins.md\).$"),
        ("[softmax]", {"nms": True}, "is for detectors"),
        (YOLO, {"nms_score": 0.5}, "add --nms"),
        (f"[empty] {YOLO}", {"input_names": ["empty_0"], "input_shapes": {"empty_0": [1, 14, 8, 8]}}, "in the cfg"),
    ],
)
def test_refusals(tmp_path, layers, options, complaint):
    with pytest.raises(ConverterError, match=complaint):
        load(save(tmp_path, (14, 5, 5), layers), **options)
