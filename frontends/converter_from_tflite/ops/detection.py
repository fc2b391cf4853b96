"""Non-maximum suppression, alone and as the tail of SSD."""

import numpy as np

from converter.ir import Builder, Dim, Tensor, dims, layers
from converter_from_tflite.operation import Op, register
from converter_from_tflite.ops.common import check_rank, dequantize, one_size, pad_end
from converter_from_tflite.options import Options, flexbuffer_options

DETECTION_DEFAULTS = {"detections_per_class": 100, "use_regular_nms": False}


@register("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def non_max_suppression(
    b: Builder,
    op: Op,
    boxes: Tensor,
    scores: Tensor,
    limit: Tensor,
    max_overlap: Tensor,
    min_score: Tensor,
    sigma: Tensor | None = None,
) -> list[Tensor]:
    """Takes the best box again and again. Each time the others fade by their overlap with it, or go.

    As in LiteRT, the best box goes only by overlapping itself, so an empty one is taken repeatedly.
    """
    check_rank(boxes, 2, what="boxes")
    (size,) = b.as_sizes([one_size(b, limit)])
    # A last box that is never taken gives the search an answer even among no boxes.
    boxes, scores = b.pad(boxes, [(0, 1), (0, 0)]), b.pad(scores, [(0, 1)], fill=-np.inf)
    corners = b.split(boxes, 2, 1)
    low, high = b.minimum(*corners), b.maximum(*corners)
    is_candidate = b.elementwise("greater", scores, min_score)
    most = b.minimum(b.reduce("sum", b.cast(is_candidate, np.int32), [0]), b.reshape(limit, ()))

    def goes_on(count: Tensor, scores: Tensor) -> Tensor:
        any_left = b.elementwise("greater", b.reduce("max", scores, [0]), min_score)
        return b.elementwise("and", any_left, b.elementwise("less", count, most))

    def take_best(count: Tensor, scores: Tensor) -> list[Tensor]:
        best = b.arg_reduce("max", scores, 0)
        overlap = _overlaps(b, low, high, best)
        stays = b.elementwise(
            "and", b.elementwise("less", overlap, max_overlap), b.elementwise("greater", scores, min_score)
        )
        faded = b.mul(scores, _fading(b, overlap, sigma)) if sigma else scores
        count, left = b.add(count, 1), b.where(stays, faded, -np.inf)
        return [goes_on(count, left), count, left, b.cast(best, np.int32), b.gather(scores, best, 0)]

    first = [b.tensor(0, np.int32), b.where(is_candidate, scores, -np.inf)]
    count, _, indices, taken_scores = b.loop(goes_on(*first), first, take_best)
    return [pad_end(b, indices, 0, size), *([pad_end(b, taken_scores, 0, size)] if sigma else []), count]


def _overlaps(b: Builder, low: Tensor, high: Tensor, index: Tensor) -> Tensor:
    """Intersection over union of each box with the one at `index`."""
    areas = b.reduce("prod", b.sub(high, low), [1])
    sides = b.sub(b.minimum(high, b.gather(high, index, 0)), b.maximum(low, b.gather(low, index, 0)))
    shared = b.reduce("prod", b.maximum(sides, 0), [1])
    union = b.sub(b.add(areas, b.gather(areas, index, 0)), shared)
    return b.where(b.elementwise("greater", shared, 0), b.div(shared, union), 0)


def _fading(b: Builder, overlap: Tensor, sigma: Tensor) -> Tensor:
    rate = b.where(b.elementwise("greater", sigma, 0), b.div(-0.5, sigma), 0)
    return b.elementwise("exp", b.mul(b.mul(overlap, rate), overlap))


@register("TFLite_Detection_PostProcess")
def detection_postprocess(b: Builder, op: Op, encodings: Tensor, scores: Tensor, anchors: Tensor) -> list[Tensor]:
    """Gives boxes, classes, scores and a count. Unused rows are zero. LiteRT reads no options but these."""
    options = flexbuffer_options(op.record.custom_options, DETECTION_DEFAULTS)
    check_rank(scores, 3, what="scores")
    encodings, scores = (b.squeeze(dequantize(b, x), [0]) for x in (encodings, scores))
    boxes = _decode(b, options, b.narrow(encodings, 1, 0, 4), dequantize(b, anchors))
    classes, limit, per_box, per_class = map(
        options.integer, ["num_classes", "max_detections", "max_classes_per_detection", "detections_per_class"]
    )
    b.check.at_least(classes + 1, scores.shape[1], "the scores have more than one background column")
    scores = b.narrow(scores, 1, scores.shape[1] - classes, classes)
    if options.flag("use_regular_nms"):
        *columns, count = _best_by_class(b, options, boxes, scores, min(per_class, limit), limit)
    else:
        *columns, count = _best_by_box(b, options, boxes, scores, per_box, limit)
    return [*(b.unsqueeze(pad_end(b, column, 0, limit * per_box), [0]) for column in columns), count]


def _decode(b: Builder, options: Options, encodings: Tensor, anchors: Tensor) -> Tensor:
    shifts, growths = b.split(b.div(encodings, [options.number(f"{axis}_scale") for axis in "yxhw"]), 2, 1)
    anchor_centres, anchor_sizes = b.split(anchors, 2, 1)
    centres = b.add(b.mul(shifts, anchor_sizes), anchor_centres)
    halves = b.mul(b.elementwise("exp", growths), b.mul(anchor_sizes, 0.5))
    return b.concat([b.sub(centres, halves), b.add(centres, halves)], 1)


def _suppress(b: Builder, options: Options, boxes: Tensor, scores: Tensor, limit: Dim) -> list[Tensor]:
    """The classes and the boxes that remain, of `scores` [boxes, classes]. A score on the threshold passes."""
    min_score = np.nextafter(np.float32(options.number("nms_score_threshold")), -np.inf)
    thresholds = (b.tensor(value, np.float32) for value in (options.number("nms_iou_threshold"), min_score))
    operands = (b.unsqueeze(x, [0]) for x in (boxes, b.transpose(scores, [1, 0])))
    return b.unstack(b.apply(layers.NonMaxSuppression(b.fresh_symbol(), limit), *operands, *thresholds), 1)[1:]


def _best_by_class(
    b: Builder, options: Options, boxes: Tensor, scores: Tensor, per_class: int, limit: int
) -> list[Tensor]:
    labels, kept = _suppress(b, options, boxes, scores, per_class)
    kept_scores = b.apply(layers.GatherND(), scores, b.stack([kept, labels], 1))
    best_scores, best = b.top_k(kept_scores, dims.minimum(kept.shape[0], limit), 0)
    best_labels = b.cast(b.gather(labels, best, 0), np.float32)
    return [b.gather(boxes, b.gather(kept, best, 0), 0), best_labels, best_scores, b.tensor(best.shape, np.float32)]


def _best_by_box(b: Builder, options: Options, boxes: Tensor, scores: Tensor, per_box: int, limit: int) -> list[Tensor]:
    """Boxes compete by their best class, and each that remains gets a row for each of its best classes."""
    _, kept = _suppress(b, options, boxes, b.reduce("max", scores, [1], keep=True), limit)
    best_scores, labels = b.top_k(b.gather(scores, kept, 0), dims.minimum(per_box, scores.shape[1]), 1)
    copies = b.broadcast(b.gather(boxes, kept, 0), [*labels.shape, 4], added_axes=[1])
    columns = [pad_end(b, column, 1, per_box) for column in (copies, b.cast(labels, np.float32), best_scores)]
    return [*(b.reshape(column, [-1, *column.shape[2:]]) for column in columns), b.tensor(kept.shape, np.float32)]
