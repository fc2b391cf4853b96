"""Anchor boxes, and the suppression that ends GluonCV's detectors."""

import math
from collections.abc import Sequence

import numpy as np

from converter.ir import Builder, Tensor, dims, layers
from converter_from_mxnet.operator import TABLE, Operator

_FORMATS = ["corner", "center"]


@TABLE.register("_contrib_MultiBoxPrior")
def anchors(b: Builder, op: Operator, x: Tensor) -> Tensor:
    """[1, boxes, 4]: around each cell a box of each size at the first ratio, then the first size at each other."""
    sizes, ratios, (height, width) = op.numbers("sizes", [1]), op.numbers("ratios", [1]), x.shape[2:]
    kinds = [(size, ratios[0]) for size in sizes] + [(sizes[0], ratio) for ratio in ratios[1:]]
    steps, centres = op.numbers("steps", (-1, -1)), []
    for count, step, offset in zip((height, width), steps, op.numbers("offsets", (0.5, 0.5)), strict=True):
        cells = b.add(b.cast(b.arange(count), x.dtype), offset)
        centres.append(b.mul(cells, step) if min(steps) > 0 else b.div(cells, count))
    aspect = b.div(b.tensor(height, x.dtype), width)
    half_widths = b.mul(aspect, [size * math.sqrt(ratio) / 2 for size, ratio in kinds])
    half_heights = b.tensor([size / math.sqrt(ratio) / 2 for size, ratio in kinds], x.dtype)
    sides = [(b.align(centres[1], 3, 1), half_widths), (b.align(centres[0], 3, 0), half_heights)]
    edges = [b.broadcast(move(*side), (height, width, len(kinds))) for move in (b.sub, b.add) for side in sides]
    boxes = b.reshape(b.stack(edges, -1), [1, -1, 4])
    return b.clip(boxes, 0, 1) if op.flag("clip") else boxes


@TABLE.register("_contrib_box_nms")
def suppress_boxes(b: Builder, op: Operator, x: Tensor) -> Tensor:
    """The rows that survive, by falling score, and then rows of -1."""
    rows, count = b.reshape(x, [dims.product(x.shape[:-2]), *x.shape[-2:]]), x.shape[-2]
    id_index, limit = op.integer("id_index", -1), op.integer("topk", -1)
    scores = _column(b, rows, op.integer("score_index", 1))
    is_valid = b.elementwise("greater", scores, op.number("valid_thresh", 0))
    ids = _column(b, rows, id_index) if id_index >= 0 else b.full(scores.shape, 0, x.dtype)
    if op.has("background_id") and id_index >= 0:
        is_valid = b.elementwise("and", is_valid, b.elementwise("not_equal", ids, op.integer("background_id")))
    best, order = b.top_k(b.where(is_valid, scores, -np.inf), dims.minimum(limit, count) if limit > 0 else count, 1)
    groups = b.mul(b.elementwise("trunc", _reordered(b, ids, order)), int(not op.flag("force_suppress")))
    rows = _reordered(b, rows, order)

    given, wanted = op.choice("in_format", _FORMATS, "corner"), op.choice("out_format", _FORMATS, "corner")
    start = op.integer("coord_start", 2)
    boxes = b.narrow(rows, 2, start, 4)
    corners = boxes if given == "corner" else _converted(b, boxes, "corner")
    kept = _survivors(b, corners, groups, b.elementwise("greater", best, -np.inf), op.number("overlap_thresh", 0.5))
    if wanted != given:  # MXNet takes a box that starts below 0 for a suppressed one, and leaves it as it is
        boxes = b.where(b.elementwise("less", b.narrow(boxes, 2, 0, 1), 0), boxes, _converted(b, boxes, wanted))
        rows = b.concat([b.slice(rows, 2, 0, start), boxes, b.slice(rows, 2, start + 4)], 2)
    _, kept_first = b.top_k(b.cast(kept, x.dtype), kept.shape[1], 1)
    rows = _reordered(b, b.where(b.unsqueeze(kept, [2]), rows, -1), kept_first)
    return b.reshape(b.pad(rows, [(0, 0), (0, count - rows.shape[1]), (0, 0)], fill=-1), x.shape)


def _survivors(b: Builder, corners: Tensor, groups: Tensor, candidates: Tensor, max_overlap: float) -> Tensor:
    """[images, boxes]. In turn, each box that is still alive removes the later ones of its group that it overlaps."""
    low, high = b.split(corners, 2, 2)
    areas, ranks = _area(b, low, high), b.arange(candidates.shape[1])

    def step(states: Sequence[Tensor], items: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        (alive,), (rank,) = states, items

        def own(values: Tensor) -> Tensor:
            return b.gather(values, b.reshape(rank, [1]), 1)

        shared = _area(b, b.maximum(low, own(low)), b.minimum(high, own(high)))
        goes = b.elementwise("greater", b.div(shared, b.sub(b.add(areas, own(areas)), shared)), max_overlap)
        for condition in own(alive), b.elementwise("greater", ranks, rank), b.elementwise("equal", groups, own(groups)):
            goes = b.elementwise("and", goes, condition)
        return [b.elementwise("and", alive, b.elementwise("not", goes))], []

    (survivors,), _ = b.scan(step, [candidates], [ranks])
    return survivors


def _area(b: Builder, low: Tensor, high: Tensor) -> Tensor:
    return b.reduce("prod", b.maximum(b.sub(high, low), 0), [2])


def _converted(b: Builder, boxes: Tensor, format: str) -> Tensor:
    first, second = b.split(boxes, 2, 2)
    if format == "corner":
        return b.concat([b.sub(first, b.div(second, 2)), b.add(first, b.div(second, 2))], 2)
    return b.concat([b.div(b.add(first, second), 2), b.sub(second, first)], 2)


def _column(b: Builder, rows: Tensor, index: int) -> Tensor:
    return b.squeeze(b.narrow(rows, 2, index, 1), [2])


def _reordered(b: Builder, x: Tensor, order: Tensor) -> Tensor:
    return b.apply(layers.GatherND(1), x, b.unsqueeze(order, [2]))
