"""SSD's PriorBox and DetectionOutput."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from converter import ConverterError
from tests.frontends.caffe.nets import assert_close, layer


def prior_boxes(run, options, dynamic=None):
    text = layer("PriorBox", "map image", "y", f"prior_box_param {{ {options} }}")
    return run(text, dynamic=dynamic, map=np.zeros((2, 1, 1, 2)), image=np.zeros((2, 1, 10, 20))).reshape(2, -1, 4)


@pytest.mark.parametrize("dynamic", [None, {"map": [2, 1, "a", "b"], "image": [2, 1, "h", "w"]}])
def test_prior_boxes_drop_the_fraction_of_their_sizes(run, dynamic):
    boxes, variances = prior_boxes(run, "min_size: 4.9 max_size: 9.5 aspect_ratio: [4, 0.25, 1]", dynamic)
    sizes = [(4, 4), (6, 6), (8, 2), (2, 8)]
    expected = [(x - w / 2, 5 - h / 2, x + w / 2, 5 + h / 2) for x in (5, 15) for w, h in sizes]
    assert_close(boxes, np.divide(expected, [20, 10, 20, 10]))
    assert_close(variances, np.full((8, 4), 0.1))


def test_prior_boxes_with_a_stated_image_and_step(run):
    boxes, variances = prior_boxes(run, "min_size: 4 img_size: 8 step: 3 offset: 0 clip: true variance: [1, 2, 3, 4]")
    assert_close(boxes * 8, [[0, 0, 2, 2], [1, 0, 5, 2]])
    assert_close(variances, [[1, 2, 3, 4]] * 2)


def detect(run, options, offsets, scores, anchors, variance=1):
    """Offsets are [images, anchors, ...], and scores [images, anchors, classes]."""
    batch, _, classes = np.shape(scores)
    text = layer(
        "DetectionOutput", "loc conf priors", "y", f"detection_output_param {{ num_classes: {classes} {options} }}"
    )
    priors = np.reshape([anchors, np.full_like(anchors, variance, float)], (1, 2, -1))
    return run(text, loc=np.reshape(offsets, (batch, -1)), conf=np.reshape(scores, (batch, -1)), priors=priors)[0, 0]


@pytest.mark.parametrize(
    ("options", "box"),
    [
        ("", [0.5, 1, 2, 4.5]),
        ("variance_encoded_in_target: true", [1, 2, 2, 5]),
        ("clip: true", [0.5, 1, 1, 1]),
        ("code_type: CORNER_SIZE", [1, 4, 2, 6]),
        ("code_type: CENTER_SIZE", [1, 6 - 2 * np.exp(0.5), 3, 6 + 2 * np.exp(0.5)]),
    ],
)
def test_box_codings(run, options, box):
    assert_close(detect(run, options, [[1, 2, 0, 1]], [[[0.9, 0.1]]], [[0, 0, 2, 4]], 0.5), [[0, 1, 0.1, *box]])


def test_nothing_found_gives_a_row_for_each_image(run):
    rows = detect(run, "confidence_threshold: 0.5", np.zeros((2, 4)), np.full((2, 1, 2), 0.5), [[0, 0, 1, 1]])
    assert_close(rows, [[0] + [-1] * 6, [1] + [-1] * 6])


def overlap(one, other):
    sides = np.minimum(one[2:], other[2:]) - np.maximum(one[:2], other[:2])
    areas = (one[2:] - one[:2]).prod() + (other[2:] - other[:2]).prod()
    return sides.prod() / (areas - sides.prod()) if (sides > 0).all() else 0


@settings(max_examples=40)
@given(st.integers(0, 999), st.integers(-1, 2), st.sampled_from([-1, 1, 5]), st.sampled_from([-1, 2, 7]), st.booleans())
def test_suppression_and_order(run, seed, background, top_k, keep_top_k, shared):
    random = np.random.default_rng(seed)
    anchors, scores = [[0.2, 0.2, 0.7, 0.7]] * 8, random.random((2, 8, 3), np.float32)
    offsets = random.normal(0, 0.2, (2, 8, 1 if shared else 3, 4))  # some boxes end inside out
    boxes, expected = np.broadcast_to(offsets + anchors[0], (2, 8, 3, 4)), []
    for image in range(2):
        rows = []
        for label in {0, 1, 2} - {background}:
            kept = []
            for index in np.argsort(-scores[image, :, label])[: None if top_k < 0 else top_k]:
                score, box = scores[image, index, label], boxes[image, index, label]
                if score > 0.3 and all(overlap(box, other) <= 0.2 for other in kept):
                    kept.append(box)
                    rows.append([image, label, score, *box])
        best = sorted(rows, key=lambda row: -row[2])[: None if keep_top_k < 0 else keep_top_k]
        expected += sorted(best, key=lambda row: row[1])
    options = f"share_location: {shared} background_label_id: {background} keep_top_k: {keep_top_k} "
    options += f"confidence_threshold: 0.3 nms_param {{ nms_threshold: 0.2 top_k: {top_k} }}"
    assert_close(detect(run, options, offsets, scores, anchors), expected)


def test_adaptive_suppression_is_refused(run):
    with pytest.raises(ConverterError, match="eta"):
        detect(run, "nms_param { nms_threshold: 0.7 eta: 0.9 }", np.zeros((1, 4)), np.ones((1, 1, 2)), [[0, 0, 1, 1]])
