"""Non-maximum suppression, around the built-in operator."""

from collections.abc import Sequence

import numpy as np

from converter.ir import Builder, Dim, Tensor, TensorType, layers
from converter.ir.dims import minimum

from ..builtin import Builtin
from ..table import Op, rule


@rule(layers.NonMaxSuppression)
def suppress_class_by_class(
    b: Builder, op: Op[layers.NonMaxSuppression], boxes: Tensor, scores: Tensor, max_overlap: Tensor, min_score: Tensor
) -> Tensor | None:
    """The operator takes one class of one image, so a loop runs it for each."""
    if boxes.dtype != np.float32:
        return None
    images, classes, count = scores.shape
    lists = images * classes
    ranked, order = b.top_k(b.reshape(scores, (lists, count)), count, 1)
    starts = b.mul(b.elementwise("floor_div", b.cast(b.arange(lists), np.int32), classes), count)
    boxes = b.gather(b.as_matrix(boxes, 2), b.add(b.cast(order, np.int32), b.unsqueeze(starts, [1])), 0)
    is_candidate = b.elementwise("greater", ranked, min_score)
    limit = minimum(op.layer.max_per_class, count)

    def step(_: Sequence[Tensor], items: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        return [], [_survivors(b, items[0], items[1], max_overlap, limit)]

    if lists == 1:
        kept = b.unsqueeze(_survivors(b, b.squeeze(boxes, [0]), b.squeeze(is_candidate, [0]), max_overlap, limit), [0])
    else:
        _, (kept,) = b.scan(step, [], [boxes, is_candidate])
    places = b.nonzero(kept)
    numbers = b.cast(b.gather(places, 0, 1), np.int32)
    columns = [b.cast(b.elementwise(function, numbers, classes), np.int64) for function in ("floor_div", "floor_mod")]
    return b.stack([*columns, b.apply(layers.GatherND(), order, places)], 1)


def _survivors(b: Builder, boxes: Tensor, is_candidate: Tensor, max_overlap: Tensor, limit: Dim) -> Tensor:
    """Which of the boxes, sorted by falling score, remain."""
    count = boxes.shape[0]
    height, width = b.unstack(b.elementwise("abs", b.sub(*b.split(boxes, 2, 1))), 1)
    area = b.mul(height, width)
    # The operator takes a box again and again unless it overlaps itself. Such a box overlaps no other, and stays.
    has_area = b.elementwise("and", b.elementwise("greater", area, 0), b.elementwise("less", area, np.inf))
    competes = b.elementwise("and", has_area, b.elementwise("less", max_overlap, 1))
    # It breaks ties at random, so it gets ranks for scores.
    ranks = b.sub(count, b.cast(b.arange(count), np.float32))
    ranks = b.where(b.elementwise("and", is_candidate, competes), ranks, 0)
    layer = Builtin("NON_MAX_SUPPRESSION_V4", (), (TensorType(np.int32, [limit]), TensorType(np.int32, ())))
    thresholds = _next_float(b, max_overlap), b.tensor(0, np.float32)
    chosen, how_many = b.apply_all(layer, boxes, ranks, b.tensor(limit, np.int32), *thresholds)

    is_filled = b.cast(b.elementwise("less", b.cast(b.arange(limit), np.int32), how_many), np.int32)
    unopposed = b.cast(b.elementwise("and", is_candidate, b.elementwise("not", competes)), np.int32)
    kept = b.apply(layers.ScatterND("max"), unopposed, b.unsqueeze(chosen, [1]), is_filled)
    is_within_limit = b.elementwise("less_equal", b.apply(layers.CumSum(0), kept), limit)
    return b.elementwise("and", b.cast(kept, bool), is_within_limit)


def _next_float(b: Builder, x: Tensor) -> Tensor:
    """The operator drops a box that overlaps by exactly its threshold. It takes the smallest floats for zero."""
    bits = b.apply(layers.Bitcast(np.dtype(np.int32)), b.maximum(x, np.finfo(np.float32).tiny))
    return b.apply(layers.Bitcast(x.dtype), b.add(bits, 1))
