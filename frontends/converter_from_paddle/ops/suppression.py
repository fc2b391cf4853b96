"""Non-maximum suppression in its several kinds."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Dim, Tensor, layers
from converter.ir.boxes import centre_and_size
from converter.ir.dims import maximum, minimum
from converter_from_paddle.ops.boxes import area, count_by_image, decode, image_of_each
from converter_from_paddle.table import Call, lowers

_MOST_GROWTH = math.log(1000 / 16)


@dataclass(frozen=True)
class _Candidates:
    """For each image and class, its best boxes by falling score. All are [images, classes, rank], boxes with 4 more."""

    boxes: Tensor
    scores: Tensor
    positions: Tensor
    valid: Tensor


def _limit(size: Dim, most: int) -> Dim:
    return size if most < 0 else minimum(size, most)


def _candidates(b: Builder, op: Call, boxes: Tensor, scores: Tensor, count: Dim) -> _Candidates:
    """`scores` are [images, classes, boxes], and `boxes` [images or 1, classes or 1, boxes, 4]."""
    scores, positions = b.top_k(scores, _limit(count, op.number("nms_top_k")), 2)
    is_object = b.elementwise("not_equal", b.arange(scores.shape[1]), op.number("background_label", 0))
    is_likely = b.elementwise("greater", scores, op.number("score_threshold"))
    valid = b.elementwise("and", is_likely, b.unsqueeze(is_object, [1]))
    if boxes.shape[-1] != 4:
        raise UnsupportedError("polygons are not supported, only boxes of four coordinates")
    boxes = b.broadcast(boxes, (*scores.shape[:2], *boxes.shape[2:]))
    return _Candidates(b.apply(layers.GatherND(2), boxes, b.unsqueeze(positions, [3])), scores, positions, valid)


def _overlap(b: Builder, one: Tensor, other: Tensor, pixel: int) -> Tensor:
    """Intersection over union, of boxes that broadcast."""
    (low, high), (other_low, other_high) = b.split(one, 2, -1), b.split(other, 2, -1)
    sides = b.sub(b.minimum(high, other_high), b.maximum(low, other_low))
    gaps = b.maximum(b.sub(low, other_high), b.sub(other_low, high))
    shared = b.reduce("prod", b.add(sides, pixel), [-1])
    ratio = b.div(shared, b.sub(b.add(area(b, one, pixel), area(b, other, pixel)), shared))
    return b.where(b.elementwise("greater", b.reduce("max", gaps, [-1]), 0), 0, ratio)


def _suppress(b: Builder, boxes: Tensor, valid: Tensor, most: int, threshold: float, pixel: int, eta: float) -> Tensor:
    """Which of the `valid` boxes stay, up to `most` in each row; the rows are sorted by falling score."""
    rows, count = b.as_matrix(valid, valid.rank - 1), valid.shape[-1]
    boxes = b.reshape(boxes, (*rows.shape, 4))
    in_turn = partial(_suppress_in_turn, b, boxes, rows, _limit(count, most), threshold, pixel, eta)
    at_once = partial(_suppress_at_once, b, boxes, rows, _limit(count, most), threshold)
    is_flat = b.elementwise("and", rows, b.elementwise("equal", area(b, boxes, 0), 0))
    (kept,) = [in_turn()] if pixel or eta < 1 else b.branch(_any(b, is_flat), lambda: [in_turn()], lambda: [at_once()])
    return b.reshape(kept, valid.shape)


def _suppress_at_once(b: Builder, boxes: Tensor, valid: Tensor, most: Dim, threshold: float) -> Tensor:
    count = valid.shape[1]
    ranks = b.unsqueeze(b.where(valid, b.cast(b.sub(count, b.arange(count)), boxes.dtype), -1), [1])
    layer = layers.NonMaxSuppression(b.fresh_symbol(), most)
    found = b.apply(layer, boxes, ranks, b.tensor(threshold, boxes.dtype), b.tensor(0, boxes.dtype))
    zeros, ones = b.full(valid.shape, 0, np.int32), b.full(found.shape[:1], 1, np.int32)
    return b.cast(b.apply(layers.ScatterND(), zeros, b.gather(found, [0, 2], 1), ones), bool)


def _any(b: Builder, truths: Tensor) -> Tensor:
    return b.reduce("max", truths, range(truths.rank))


def _suppress_in_turn(
    b: Builder, boxes: Tensor, valid: Tensor, most: Dim, threshold: float, pixel: int, eta: float
) -> Tensor:
    """For what the standard layer cannot say: whole pixels, a falling threshold, and boxes without an area.

    Two of those that touch overlap by NaN, and Paddle drops the second.
    """

    def goes_on(turn: Tensor, waiting: Tensor) -> Tensor:
        return b.elementwise("and", _any(b, waiting), b.elementwise("less", turn, most))

    def keep_best(turn: Tensor, limit: Tensor, waiting: Tensor, kept: Tensor, worst: Tensor) -> list[Tensor]:
        best = b.arg_reduce("max", b.cast(waiting, np.int32), 1, keep=True)
        places = b.arange(valid.shape[1])
        kept = b.elementwise("or", kept, b.elementwise("and", waiting, b.elementwise("equal", places, best)))
        worst = b.maximum(worst, _overlap(b, boxes, b.apply(layers.GatherND(1), boxes, b.unsqueeze(best, [2])), pixel))
        limit = b.where(b.elementwise("greater", limit, 0.5), b.mul(limit, min(eta, 1)), limit)
        stays = b.elementwise("and", b.elementwise("greater", places, best), b.elementwise("less_equal", worst, limit))
        turn, waiting = b.add(turn, 1), b.elementwise("and", waiting, stays)
        return [goes_on(turn, waiting), turn, limit, waiting, kept, worst]

    zero, none = b.tensor(0, np.int64), b.full(valid.shape, False, bool)
    first = [zero, b.tensor(threshold, boxes.dtype), valid, none, b.cast(none, boxes.dtype)]
    return b.loop(goes_on(zero, valid), first, keep_best)[3]


def _best_of_each_image(b: Builder, op: Call, scores: Tensor, kept: Tensor) -> Tensor:
    """[count, 3]: the (image, class, rank) of up to `keep_top_k` kept boxes an image, by image and falling score."""
    _, classes, count = scores.shape
    rivals = b.as_matrix(b.where(kept, scores, -math.inf), 1)
    best, places = b.top_k(rivals, _limit(classes * count, op.number("keep_top_k")), 1)
    found = b.nonzero(b.elementwise("greater", best, -math.inf))
    places, width = b.apply(layers.GatherND(), places, found), maximum(count, 1)
    return b.stack([b.gather(found, 0, 1), b.div(places, width), b.elementwise("floor_mod", places, width)], 1)


def _detections(b: Builder, found: _Candidates, scores: Tensor, cells: Tensor, index: Tensor) -> list[Tensor]:
    """Rows of (class, score, box), each row's `index` among the input's boxes, and each image's number of rows."""
    boxes, scores, index = (b.apply(layers.GatherND(), x, cells) for x in (found.boxes, scores, index))
    rows = b.concat([b.cast(b.gather(cells, [1], 1), boxes.dtype), b.unsqueeze(scores, [1]), boxes], 1)
    counts = count_by_image(b, b.gather(cells, 0, 1), found.scores.shape[0])
    return [rows, b.cast(b.unsqueeze(index, [1]), np.int32), counts]


def _batch_index(b: Builder, found: _Candidates, boxes: Tensor) -> Tensor:
    return b.add(found.positions, b.align(b.mul(b.arange(found.scores.shape[0]), boxes.shape[1]), 3, 0))


@lowers("multiclass_nms multiclass_nms2 multiclass_nms3", "BBoxes Scores RoisNum? -> Out Index NmsRoisNum")
def multiclass_nms(b: Builder, op: Call, boxes: Tensor, scores: Tensor, counts: Tensor | None) -> list[Tensor]:
    """Scores are [images, classes, boxes], or [boxes, classes] for a list with a box for each class."""
    is_list = scores.rank == 2
    if is_list:
        images = counts.size if counts else 1
        belongs = b.unsqueeze(b.one_hot(image_of_each(b, boxes, counts, images), images, 0), [1])
        scores = b.where(belongs, b.transpose(scores, [1, 0]), -math.inf)
        found = _candidates(b, op, b.unsqueeze(b.transpose(boxes, [1, 0, 2]), [0]), scores, scores.shape[2])
        index = b.add(b.mul(found.positions, scores.shape[1]), b.unsqueeze(b.arange(scores.shape[1]), [1]))
    else:
        found = _candidates(b, op, b.unsqueeze(boxes, [1]), scores, scores.shape[2])
        index = _batch_index(b, found, boxes)
    options = op.number("nms_threshold", 0.3), int(not op.attribute("normalized", True)), op.number("nms_eta", 1)
    kept = _suppress(b, found.boxes, found.valid, op.number("keep_top_k"), *options)
    cells = _best_of_each_image(b, op, found.scores, kept)

    # Rows go by image and class, and then by score, or in a list by position.
    image, label, rank = b.unstack(cells, 1)
    within = b.apply(layers.GatherND(), found.positions, cells) if is_list else rank
    keys = b.add(b.mul(b.add(b.mul(image, scores.shape[1]), label), scores.shape[2]), within)
    cells = b.gather(cells, b.top_k(keys, keys.size, 0, largest=False)[1], 0)
    rows, index, counts = _detections(b, found, found.scores, cells, index)
    if op.operator.outputs[1] is None:  # without an index, no rows are written as [[-1]]
        is_empty = b.elementwise("equal", b.tensor(rows.shape[0], np.int64), 0)
        return list(b.branch(is_empty, lambda: [b.tensor([[-1]], rows.dtype)], lambda: [rows]))
    return [rows, index, counts]


@lowers("matrix_nms", "BBoxes Scores -> Out Index RoisNum")
def matrix_nms(b: Builder, op: Call, boxes: Tensor, scores: Tensor) -> list[Tensor]:
    # The work is quadratic in the number of candidates, so count those that pass the threshold.
    passing = b.reduce("sum", b.cast(b.elementwise("greater", scores, op.number("score_threshold")), np.int64), [2])
    (count,) = b.sizes(b.reduce("max", passing, [0, 1]))
    found = _candidates(b, op, b.unsqueeze(boxes, [1]), scores, maximum(count, 1))
    ranks = b.arange(found.scores.shape[2])
    is_better = b.elementwise("less", ranks, b.unsqueeze(ranks, [1]))
    pairs = b.unsqueeze(found.boxes, [3]), b.unsqueeze(found.boxes, [2])
    overlaps = _overlap(b, *pairs, int(not op.attribute("normalized", True)))
    worst = b.unsqueeze(b.reduce("max", _or_else(b, is_better, overlaps, 0), [3]), [2])
    sigma = op.number("gaussian_sigma", 2)
    if op.attribute("use_gaussian", False):
        decays = b.elementwise("exp", b.mul(b.sub(b.mul(worst, worst), b.mul(overlaps, overlaps)), sigma))
    else:
        decays = b.div(b.sub(1, overlaps), b.sub(1, worst))
    decayed = b.mul(found.scores, b.reduce("min", _or_else(b, is_better, decays, 1), [3]))
    kept = b.elementwise("and", found.valid, b.elementwise("greater", decayed, op.number("post_threshold", 0)))
    return _detections(b, found, decayed, _best_of_each_image(b, op, decayed, kept), _batch_index(b, found, boxes))


def _or_else(b: Builder, wanted: Tensor, x: Tensor, neutral: float) -> Tensor:
    """x where it is `wanted` and a number, since Paddle's minima and maxima pass over NaN."""
    return b.where(b.elementwise("and", wanted, b.elementwise("equal", x, x)), x, neutral)


@lowers("nms", "Boxes -> KeepBoxesIdxs")
def nms(b: Builder, op: Call, boxes: Tensor) -> Tensor:
    count, threshold = boxes.shape[0], op.number("iou_threshold threshold")
    kept = _suppress_at_once(b, b.unsqueeze(boxes, [0]), b.full([1, count], True, bool), count, threshold)
    return b.gather(b.nonzero(kept), 1, 1)


@lowers(
    "generate_proposals generate_proposals_v2",
    "Scores BboxDeltas ImShape Anchors Variances -> RpnRois RpnRoiProbs RpnRoisNum",
)
def generate_proposals(
    b: Builder,
    op: Call,
    scores: Tensor,
    deltas: Tensor,
    image_sizes: Tensor,
    anchors: Tensor,
    variances: Tensor,
    scales: Tensor | None = None,
) -> list[Tensor]:
    """With `scales` [images, 1], `min_size` counts pixels of the images before they were scaled."""
    pixel, threshold = int(op.attribute("pixel_offset", True)), op.number("nms_thresh")
    before, after = op.number("pre_nms_topN pre_nms_top_n") or -1, op.number("post_nms_topN post_nms_top_n") or -1
    scores = b.as_matrix(b.move_axis(scores, 1, -1), 1)
    deltas = b.reshape(b.move_axis(deltas, 1, -1), (*scores.shape, 4))
    scores, best = b.top_k(scores, _limit(scores.shape[1], before), 1)
    anchors, variances = (b.gather(b.reshape(x, [-1, 4]), best, 0) for x in (anchors, variances))
    deltas = b.mul(b.apply(layers.GatherND(1), deltas, b.unsqueeze(best, [2])), variances)
    limits = b.unsqueeze(b.sub(b.gather(image_sizes, [1, 0, 1, 0], 1), pixel), [1])
    boxes = b.maximum(b.minimum(decode(b, deltas, anchors, pixel, _MOST_GROWTH), limits), 0)
    shorter_side = b.reduce("min", centre_and_size(b, boxes, pixel)[1], [2])
    if scales is not None:
        shorter_side = b.add(b.div(b.sub(shorter_side, 1), scales), 1)
    valid, eta = b.elementwise("greater_equal", shorter_side, max(op.number("min_size"), 1)), op.number("eta", 1)
    kept = _suppress(b, boxes, valid, after, threshold, pixel, eta) if threshold > 0 else valid

    # An image without a proposal gets one of zeros.
    is_empty = b.elementwise("not", b.reduce("max", kept, [1], keep=True))
    stand_in = b.elementwise("and", is_empty, b.elementwise("equal", b.arange(kept.shape[1]), 0))
    cells = b.nonzero(b.elementwise("or", kept, stand_in))
    rows = b.where(b.unsqueeze(kept, [2]), b.concat([boxes, b.unsqueeze(scores, [2])], 2), 0)
    counts = count_by_image(b, b.gather(cells, 0, 1), kept.shape[0])
    return [*b.split(b.apply(layers.GatherND(), rows, cells), [4, 1], 1), counts]
