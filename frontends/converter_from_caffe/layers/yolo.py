"""The layers of the YOLO forks. The detection outputs are those of MobileNet-YOLO."""

from typing import NamedTuple

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, layers
from converter.ir.boxes import corners, decode_yolo, reorg, suppress, yolo_cells

from ..options import Options
from ..table import LAYERS, Operator
from .spatial import image_size


class _Head(NamedTuple):
    boxes: Tensor
    """[count, 4]"""
    scores: Tensor
    """[count, classes]"""


@LAYERS.register("Reorg")
def passthrough(b: Builder, op: Operator, x: Tensor) -> Tensor:
    options = op.options("reorg")
    stride = options.integer("stride", options.integer("reorg_stride", 2), least=1)  # the second name is OpenCV's
    return reorg(b, x, stride, reverse=options.flag("reverse", False))


@LAYERS.register("YoloDetectionOutput")
def yolo_v2_output(b: Builder, op: Operator, first: Tensor, second: Tensor | None = None) -> Tensor:
    options = op.options("yolo_detection_output")
    options.ignore("side", "coords", "label_map_file")  # the fork reads these and never uses them
    anchors = _anchors(b, options, list(range(options.integer("num_box", 5, least=1))))
    heads = []
    for x in [first] if second is None else [first, second]:
        rows, columns = image_size(x)
        b.check.equal(rows, columns, "the fork takes the width of the grid for its height too, so it must be square")
        heads.append(_decode(b, options, x, b.div(anchors, columns), is_exclusive=True))
    min_score = _just_below(options.number("confidence_threshold", 0.01))
    return _detections(b, options, heads, min_score, first)


@LAYERS.register("Yolov3DetectionOutput")
def yolo_v3_output(b: Builder, op: Operator, first: Tensor, *others: Tensor) -> Tensor:
    options, bottoms = op.options("yolov3_detection_output"), [first, *others]
    if options.flag("gaussian_box", False):
        raise UnsupportedError("gaussian_box is not supported", hint="cut before this layer with --output-name")
    count, masks, strides = (
        options.integer("num_box", 3, least=1),
        options.integers("mask"),
        options.integers("anchors_scale"),
    )
    b.check.that(options.integer("mask_group_num", 2) == len(bottoms), "mask_group_num must be the number of bottoms")
    b.check.that(len(strides) >= len(bottoms) and min(strides) > 0, "needs a positive anchors_scale for each bottom")
    b.check.that(len(masks) >= count * len(bottoms), "needs num_box masks for each bottom")
    heads = []
    for index, (x, stride) in enumerate(zip(bottoms, strides)):
        (rows, columns), start = image_size(x), index * (len(masks) // len(bottoms))
        anchors = b.div(_anchors(b, options, masks[start : start + count]), [columns * stride, rows * stride])
        heads.append(_decode(b, options, x, anchors, is_exclusive=False))
    return _detections(b, options, heads, options.number("confidence_threshold", 0.01), first)


def _anchors(b: Builder, options: Options, chosen: list[int]) -> Tensor:
    biases = options.numbers("biases")
    b.check.that(all(0 <= index < len(biases) // 2 for index in chosen), "needs two biases for each anchor")
    return b.tensor([biases[2 * index : 2 * index + 2] for index in chosen], np.float32)


def _decode(b: Builder, options: Options, x: Tensor, anchors: Tensor, *, is_exclusive: bool) -> _Head:
    classes = options.integer("num_classes", least=1)
    cells = yolo_cells(b, x, int(anchors.shape[0]), 5 + classes)
    offsets, growth, objectness, logits = b.split(cells, [2, 2, 1, classes], -1)
    boxes = corners(b, *decode_yolo(b, b.elementwise("sigmoid", offsets), b.elementwise("exp", growth), anchors))
    scores = b.apply(layers.Softmax(4), logits) if is_exclusive else b.elementwise("sigmoid", logits)
    return _Head(b.as_matrix(boxes, 4), b.as_matrix(b.mul(scores, b.elementwise("sigmoid", objectness)), 4))


def _detections(b: Builder, options: Options, heads: list[_Head], min_score: float, images: Tensor) -> Tensor:
    """[1, 1, count, 7]: rows of (0, class + 1, score, box), by falling score.

    The fork suppresses boxes across all classes and images, so each box can survive with its best class only.
    """
    boxes, by_class = (b.concat(parts, 0) for parts in zip(*heads))
    scores = b.reduce("max", by_class, [1])
    labels = b.add(b.cast(b.arg_reduce("max", by_class, 1), np.float32), 1)
    max_overlap = _just_below(options.number("nms_threshold", 0.45))
    kept = suppress(b, boxes, scores, min_score=min_score, max_overlap=max_overlap)
    rows = b.pad(b.gather(b.concat([b.stack([labels, scores], 1), boxes], 1), kept, 0), [(0, 0), (1, 0)])

    # Where nothing is found, each image has one row, with -1 after its number.
    numbers = b.unsqueeze(b.cast(b.arange(images.shape[0]), np.float32), [1])
    markers = b.pad(numbers, [(0, 0), (0, 6)], fill=-1)
    is_empty = b.elementwise("equal", b.tensor(kept.size, np.int64), 0)
    (rows,) = b.branch(is_empty, lambda: [markers], lambda: [rows])
    return b.unsqueeze(rows, [0, 1])


def _just_below(threshold: float) -> float:
    """Being above this is being at least `threshold`."""
    return float(np.nextafter(np.float32(threshold), np.float32(-np.inf)))
