"""The tail of SSD: PriorBox and DetectionOutput. Boxes are (left, top, right, bottom), in fractions of the image."""

import math

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Dim, Tensor
from converter.ir.boxes import centre_and_size, corners, decode_deltas, select_detections

from ..options import Options
from ..table import LAYERS, Operator
from .spatial import image_size, per_axis


@LAYERS.register("PriorBox")
def prior_box(b: Builder, op: Operator, features: Tensor, image: Tensor) -> Tensor:
    """[1, 2, 4 * boxes]: the boxes of each cell, then their variances."""
    options, (rows, columns) = op.options("prior_box"), image_size(features)
    stated = any(name in options for name in ("img_size", "img_h", "img_w"))
    height, width = per_axis(options, "img_size", 2) if stated else image_size(image)
    xs, ys = _centres(b, options, "step_w", columns, width), _centres(b, options, "step_h", rows, height)
    grid = b.stack([b.broadcast(xs, (rows, columns)), b.broadcast(ys, (rows, columns), added_axes=[1])] * 2, -1)
    reaches = [(-w / 2, -h / 2, w / 2, h / 2) for w, h in _prior_sizes(b, options)]
    boxes = b.div(b.add(b.unsqueeze(grid, [2]), reaches), [width, height] * 2)
    if options.flag("clip", False):
        boxes = b.clip(boxes, 0, 1)
    variances = options.numbers("variance") or [0.1]
    b.check.that(len(variances) in (1, 4), "needs one variance or four")
    return b.reshape(b.stack([boxes, b.full(boxes.shape, variances, np.float32)], 0), (1, 2, boxes.size))


def _centres(b: Builder, options: Options, step_name: str, count: Dim, size: Dim) -> Tensor:
    step = options.number(step_name, options.number("step", 0)) or b.div(b.tensor(size, np.float32), count)
    return b.mul(b.add(b.cast(b.arange(count), np.float32), options.number("offset", 0.5)), step)


def _prior_sizes(b: Builder, options: Options) -> list[tuple[float, float]]:
    """The width and height of each box of a cell. SSD drops the fraction of min_size and max_size."""
    smalls, larges, given = options.numbers("min_size"), options.numbers("max_size"), options.numbers("aspect_ratio")
    b.check.that(bool(smalls) and len(larges) in (0, len(smalls)), "needs min_size, and max_size for each or for none")
    b.check.that(all(0 < n < math.inf for n in smalls + larges + given), "sizes and aspect ratios must be positive")
    flips, ratios = options.flag("flip", True), [1.0]
    for ratio in given:
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if flips else [ratio]
    sizes: list[tuple[float, float]] = []
    for index, small in enumerate(map(int, smalls)):
        squares = [small, math.sqrt(small * int(larges[index]))] if larges else [small]
        sizes += [(side, side) for side in squares]
        sizes += [(small * math.sqrt(ratio), small / math.sqrt(ratio)) for ratio in ratios[1:]]
    return sizes


@LAYERS.register("DetectionOutput")
def detection_output(
    b: Builder, op: Operator, offsets: Tensor, scores: Tensor, priors: Tensor, image: Tensor | None = None
) -> Tensor:
    """[1, 1, count, 7]: rows of (image, label, score, box), by image, label and falling score."""
    options = op.options("detection_output")
    if image is not None and "visualize" not in options:
        raise UnsupportedError("a fourth bottom is supported only as the image for `visualize`")
    options.ignore("save_output_param", "visualize", "visualize_threshold", "save_file")
    classes, background = options.integer("num_classes", least=1), options.integer("background_label_id", 0)
    labels = b.arange(classes)
    if 0 <= background < classes:
        labels = b.concat([b.slice(labels, 0, stop=background), b.slice(labels, 0, background + 1)], 0)

    b.check.that(priors.rank >= 3 and offsets.rank >= 2, "needs locations, confidences and a PriorBox's top")
    batch, count = offsets.shape[0], priors.shape[2] // 4
    shared = options.flag("share_location", True)
    offsets = b.move_axis(b.reshape(offsets, (batch, count, 1 if shared else classes, 4)), 2, 1)
    boxes = _decode(b, options, offsets if shared else b.gather(offsets, labels, 1), priors)
    scores = b.gather(b.move_axis(b.reshape(scores, (batch, count, classes)), 2, 1), labels, 1)

    suppression = options.message("nms_param")
    overlap = suppression.number("nms_threshold", 0.3)
    if suppression.number("eta", 1) < 1 and overlap > 0.5:
        raise UnsupportedError("adaptive suppression (eta below 1) is not supported")
    scores, boxes, _, kept = select_detections(
        b,
        boxes,
        scores,
        min_score=options.number("confidence_threshold", -math.inf),
        max_overlap=overlap,
        per_class=_limit(suppression, "top_k"),
        per_image=_limit(options, "keep_top_k"),
    )
    return _rows(b, labels, scores, boxes, b.reshape(kept, [-1]))


def _limit(options: Options, name: str) -> int | None:
    limit = options.integer(name, -1)
    return None if limit < 0 else limit


def _rows(b: Builder, labels: Tensor, scores: Tensor, boxes: Tensor, kept: Tensor) -> Tensor:
    batch = scores.shape[0]
    images = b.cast(b.arange(batch), np.float32)
    columns = [b.broadcast(images, scores.shape, [1, 2]), b.broadcast(b.cast(labels, np.float32), scores.shape, [0, 2])]
    table = b.as_matrix(b.concat([b.stack([*columns, scores], -1), boxes], -1), 3)
    # Where nothing is found in the whole batch, SSD gives one row for each image, with -1 after its number.
    table = b.concat([table, b.pad(b.unsqueeze(images, [1]), [(0, 0), (0, 6)], fill=-1)], 0)
    kept = b.concat([kept, b.broadcast(b.sub(1, b.reduce("max", kept, [0], keep=True)), [batch])], 0)
    return b.unsqueeze(b.gather(table, b.squeeze(b.nonzero(kept), [1]), 0), [0, 1])


def _decode(b: Builder, options: Options, offsets: Tensor, priors: Tensor) -> Tensor:
    priors = b.reshape(b.narrow(priors, 0, 0, 1), (priors.shape[1], offsets.shape[2], 4))
    anchors = b.narrow(priors, 0, 0, 1)
    coding = options.choice("code_type", ("CORNER", "CENTER_SIZE", "CORNER_SIZE"), "CORNER", first=1)
    if not options.flag("variance_encoded_in_target", False):
        offsets = b.mul(offsets, b.narrow(priors, 0, 1, 1))
    centres, sizes = centre_and_size(b, anchors)
    if coding == "CENTER_SIZE":
        boxes = corners(b, *decode_deltas(b, offsets, centres, sizes))
    else:
        boxes = b.add(anchors, offsets if coding == "CORNER" else b.mul(offsets, b.tile(sizes, [2])))
    return b.clip(boxes, 0, 1) if options.flag("clip", False) else boxes  # OpenCV's option
