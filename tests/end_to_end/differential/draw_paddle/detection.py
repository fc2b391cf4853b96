"""Recipes for the heads and tails of detectors."""

import numpy as np
import paddle
from paddle.vision import ops

from .draw import PIR, recipe


def boxes(d, shape, size, free=None, flawed=False):
    """`flawed` boxes may touch, have no area or be inside out."""

    def make(sizes):
        corners = d.values([*sizes[:-1], 2], low=0, high=size / 2)
        sides = d.values(corners.shape, low=-size / 8 if flawed else size / 8, high=size / 2)
        return np.concatenate([corners, corners + sides], -1).round(0 if flawed else 4)

    return d.input([*shape, 4], free=range(len(shape)) if free is None else free, make=make)


@recipe
def prior_box(d):
    sizes = d.choice([4.0], [3.0, 6.0])
    return d.call(
        ops.prior_box,
        d.input([1, 1, *d.ints(2, 1, 4)], free=[2, 3]),
        d.input([1, 1, *d.ints(2, 12, 20)], free=[2, 3]),
        sizes,
        d.choice(None, [size * 1.5 for size in sizes]),
        d.choice([1.0], [2.0, 0.5], [3.0, 1.0, 2.0]),
        flip=d.flag(),
        clip=d.flag(),
        steps=d.choice([0.0, 0.0], [4.0, 5.0]),
        offset=d.float(0, 1),
        min_max_aspect_ratios_order=d.flag(),
    )


@recipe
def box_coder(d):
    priors, axis = boxes(d, [5], 20), d.int(0, 1)
    variances = d.input([5, 4], low=0.1, high=0.3, free=[0]) if d.flag() else [0.1, 0.2, 0.3, 0.4]
    if d.flag():
        return d.call(ops.box_coder, priors, variances, boxes(d, [3], 20), "encode_center_size", d.flag())
    deltas = d.input([5, 2, 4] if axis else [2, 5, 4], free=[0, 1])
    return d.call(ops.box_coder, priors, variances, deltas, "decode_center_size", d.flag(), axis)


@recipe
def yolo_box(d):
    classes, iou_aware = d.int(1, 3), d.flag()
    x = d.input([2, 2 * (5 + classes + iou_aware), *d.ints(2, 2, 4)], free=[0, 2, 3])
    sizes = d.input([2, 2], "int32", 50, 99, free=[0])
    options = {"scale_x_y": d.choice(1.0, 1.1), "iou_aware": iou_aware, "iou_aware_factor": d.float(0.2, 0.8)}
    return d.call(
        ops.yolo_box, x, sizes, d.ints(4, 5, 30), classes, d.float(0, 0.6), d.choice(8, 32), d.flag(), **options
    )


@recipe
def multiclass_nms(d):
    if d.flag():
        inputs = {
            "BBoxes": boxes(d, [2, 12], 8, flawed=d.flag()),
            "Scores": d.input([2, 3, 12], low=0, high=1, free=[0, 2]),
        }
    else:
        inputs = {"BBoxes": boxes(d, [12, 3], 20, []), "Scores": d.input([12, 3], low=0, high=1, free=[])}
        inputs["RoisNum"] = d.given(d.choice([12], [5, 7], [4, 0, 8]))
    options = {
        "score_threshold": d.choice(0.1, 0.5, 1.0),
        "nms_top_k": d.choice(-1, 4, 100),
        "keep_top_k": d.choice(-1, 5, 100),
        "nms_threshold": d.float(0.1, 0.7),
        "normalized": d.flag(),
        "nms_eta": d.choice(1.0, 1.0, 0.8),
        "background_label": d.int(-1, 1),
    }
    if PIR:
        return d.call(
            paddle._C_ops.multiclass_nms3, *map(inputs.get, ("BBoxes", "Scores", "RoisNum")), *options.values()
        )
    return d.operator("multiclass_nms3", inputs, {"Out": "float32", "Index": "int32", "NmsRoisNum": "int32"}, **options)


@recipe
def matrix_nms(d):
    candidates, scores = boxes(d, [2, 12], 20), d.input([2, 3, 12], low=0, high=1, free=[0, 2])
    limits = d.choice(0.1, 0.5, 1.0), d.float(0, 0.4), d.choice(-1, 4, 100), d.choice(-1, 5, 100)
    return d.call(ops.matrix_nms, candidates, scores, *limits, d.flag(), d.float(1, 3), d.int(-1, 1), d.flag(), True)


@recipe
def plain_nms(d):
    return d.call(ops.nms, boxes(d, [12], 20), d.float(0.1, 0.6))


@recipe
def generate_proposals(d):
    scores, deltas = d.input([2, 3, 4, 5], free=[0, 2, 3]), d.input([2, 12, 4, 5], low=-1, high=1, free=[0, 2, 3])
    sizes = d.input([2, 2], low=25, high=40, free=[0])
    anchors, variances = boxes(d, [4, 5, 3], 40, [0, 1]), d.input([4, 5, 3, 4], low=0.5, high=1, free=[0, 1])
    limits = d.choice(20, 1000), d.choice(5, 1000), d.float(0.2, 0.7), d.choice(0.0, 8.0, 99.0)
    return d.call(ops.generate_proposals, scores, deltas, sizes, anchors, variances, *limits, 1.0, d.flag(), True)


@recipe
def distribute_proposals(d):
    rois, counts = boxes(d, [9], 400, []), d.given(d.choice([9], [4, 5]))
    levels, order, level_counts = d.call(
        ops.distribute_fpn_proposals, rois, 2, 5, 4, d.choice(100, 224), d.flag(), counts
    )
    return [*levels, order, *level_counts]


@recipe
def roi_align(d):
    x, rois, counts = d.input([2, 3, 7, 9], free=[2, 3]), boxes(d, [5], 22, []), d.given(d.choice([2, 3], [0, 5]))
    return d.call(ops.roi_align, x, rois, counts, tuple(d.ints(2, 1, 3)), 0.5, d.choice(-1, 1, 2), d.flag())


@recipe
def deformable_convolution(d):
    groups, offset_groups, kernel = d.int(1, 2), d.int(1, 2), d.ints(2, 1, 3)
    x, weight = d.input([2, 4, 7, 8], free=[0, 2, 3]), d.weight([4, 4 // groups, *kernel])
    window = {"stride": d.ints(2, 1, 2), "padding": d.ints(2, 0, 2), "dilation": d.ints(2, 1, 2)}
    taps = offset_groups * kernel[0] * kernel[1]
    offset, mask = (
        paddle.nn.functional.conv2d(x, d.weight([n * taps, 4, *kernel], -0.3, 0.3), **window) for n in (2, 1)
    )
    options = {"deformable_groups": offset_groups, "groups": groups, "mask": d.choice(mask, None)}
    return d.call(ops.deform_conv2d, x, offset, weight, **window, **options)
