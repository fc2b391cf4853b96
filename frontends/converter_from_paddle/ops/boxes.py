"""Making, decoding and sorting out boxes. A box is (left, top, right, bottom)."""

import math

import numpy as np

from converter.ir import Builder, Dim, DType, Tensor
from converter_from_paddle.ops.shapes import owners
from converter_from_paddle.table import Call, lowers


def image_of_each(b: Builder, boxes: Tensor, counts: Tensor | None, images: Dim) -> Tensor:
    """The image that each box of a list belongs to. Old models have no `counts`, and then take one image."""
    if counts is None:
        b.check.equal(images, 1, "without RoisNum, the boxes must be those of one image")
        return b.full(boxes.shape[:1], 0, np.int64)
    return owners(b, counts, boxes.shape[0])


def centre_and_size(b: Builder, boxes: Tensor, pixel: int) -> tuple[Tensor, Tensor]:
    """`pixel` is 1 where a box includes its last pixel, and otherwise 0."""
    low, high = b.split(boxes, 2, -1)
    size = b.add(b.sub(high, low), pixel)
    return b.add(low, b.mul(size, 0.5)), size


def corners(b: Builder, centre: Tensor, size: Tensor, pixel: int = 0) -> Tensor:
    half = b.mul(size, 0.5)
    return b.concat([b.sub(centre, half), b.sub(b.add(centre, half), pixel)], -1)


def decode(b: Builder, deltas: Tensor, priors: Tensor, pixel: int, most_growth: float = math.inf) -> Tensor:
    (centre, size), (shift, growth) = centre_and_size(b, priors, pixel), b.split(deltas, 2, -1)
    factor = b.elementwise("exp", b.minimum(growth, most_growth))
    return corners(b, b.add(b.mul(shift, size), centre), b.mul(factor, size), pixel)


def area(b: Builder, boxes: Tensor, pixel: int) -> Tensor:
    """0 for a box that is inside out."""
    low, high = b.split(boxes, 2, -1)
    sides = b.sub(high, low)
    return b.reduce("prod", b.where(b.elementwise("less", sides, 0), 0, b.add(sides, pixel)), [-1])


def _grid(b: Builder, rows: Dim, columns: Dim, dtype: DType) -> Tensor:
    """[rows, columns, 2]: each cell's (x, y)."""
    x, y = b.broadcast(b.arange(columns), [rows, columns]), b.broadcast(b.arange(rows), [rows, columns], [1])
    return b.cast(b.stack([x, y], -1), dtype)


@lowers("box_coder", "PriorBox PriorBoxVar? TargetBox -> OutputBox")
def box_coder(b: Builder, op: Call, priors: Tensor, variances: Tensor | None, targets: Tensor) -> Tensor:
    pixel, axis = int(not op.attribute("box_normalized", True)), op.number("axis", 0)
    listed = b.tensor([op.numbers("variance", []) or [1] * 4], priors.dtype)
    variances = variances or listed
    if op.choice("code_type", {"decode_center_size": True, "encode_center_size": False}, "encode_center_size"):
        return decode(b, b.mul(targets, b.unsqueeze(variances, [axis])), b.unsqueeze(priors, [axis]), pixel)
    (prior_centre, prior_size), (centre, size) = (
        centre_and_size(b, x, pixel) for x in (priors, b.unsqueeze(targets, [1]))
    )
    shift = b.div(b.sub(b.sub(centre, pixel / 2), prior_centre), prior_size)
    growth = b.elementwise("log", b.elementwise("abs", b.div(size, prior_size)))
    return b.div(b.concat([shift, growth], -1), variances)


@lowers("prior_box", "Input Image -> Boxes Variances")
def prior_box(b: Builder, op: Call, features: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
    dtype, (rows, columns) = features.dtype, features.shape[2:]
    image_size = b.tensor(image.shape[:1:-1], dtype)
    given = [op.number("step_w", 0), op.number("step_h", 0)]
    steps = given if all(given) else b.div(image_size, [columns, rows])
    centres = b.unsqueeze(b.mul(b.add(_grid(b, rows, columns, dtype), op.number("offset", 0.5)), steps), [2])
    boxes = b.div(corners(b, centres, b.tensor(_prior_sizes(op), dtype)), b.tile(image_size, [2]))
    if op.attribute("clip", True):
        boxes = b.clip(boxes, 0, 1)
    return boxes, b.full(boxes.shape, op.numbers("variances"), dtype)


def _prior_sizes(op: Call) -> list[tuple[float, float]]:
    ratios, flip = [1.0], op.attribute("flip", True)
    for ratio in op.numbers("aspect_ratios", []):
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    sizes, largest = [], op.numbers("max_sizes", [])
    for index, smallest in enumerate(op.numbers("min_sizes")):
        group = [(smallest * math.sqrt(ratio), smallest / math.sqrt(ratio)) for ratio in ratios]
        place = 1 if op.attribute("min_max_aspect_ratios_order", False) else len(group)
        if largest:
            side = math.sqrt(smallest * largest[index])
            group.insert(place, (side, side))
        sizes += group
    return sizes


@lowers("yolo_box", "X ImgSize -> Boxes Scores")
def yolo_box(b: Builder, op: Call, x: Tensor, image_sizes: Tensor) -> tuple[Tensor, Tensor]:
    anchors = b.tensor(np.reshape(op.numbers("anchors"), (-1, 1, 1, 2)), x.dtype)
    (batch, _, rows, columns), count, classes = x.shape, anchors.shape[0], op.number("class_num")
    iou_aware, iou_weight = op.attribute("iou_aware", False), op.number("iou_aware_factor", 0.5)
    overlaps, x = b.split(x, [count * iou_aware, count * (5 + classes)], 1)
    cells = b.move_axis(b.reshape(x, [batch, count, 5 + classes, rows, columns]), 2, -1)
    shift, growth, *logits = b.split(cells, [2, 2, 1, classes], -1)
    confidence, scores = (b.elementwise("sigmoid", part) for part in logits)
    if iou_aware:
        overlaps = b.elementwise("pow", b.elementwise("sigmoid", b.unsqueeze(overlaps, [-1])), iou_weight)
        confidence = b.mul(b.elementwise("pow", confidence, 1 - iou_weight), overlaps)

    image_size = b.unsqueeze(b.cast(b.slice(image_sizes, 1, step=-1), x.dtype), [1, 2, 3])
    cell_size, stretch = b.div(image_size, [columns, rows]), op.number("scale_x_y", 1)
    shift = b.sub(b.mul(b.elementwise("sigmoid", shift), stretch), (stretch - 1) / 2)
    centre = b.mul(b.add(shift, _grid(b, rows, columns, x.dtype)), cell_size)
    size = b.mul(b.mul(b.elementwise("exp", growth), b.div(anchors, op.number("downsample_ratio"))), cell_size)
    boxes = corners(b, centre, size)
    if op.attribute("clip_bbox", True):
        low, high = b.split(boxes, 2, -1)
        boxes = b.concat([b.maximum(low, 0), b.minimum(high, b.sub(image_size, 1))], -1)

    doubtful, total = b.elementwise("less", confidence, op.number("conf_thresh")), count * rows * columns
    boxes, scores = b.where(doubtful, 0, boxes), b.where(doubtful, 0, b.mul(scores, confidence))
    return b.reshape(boxes, [batch, total, 4]), b.reshape(scores, [batch, total, classes])


@lowers("distribute_fpn_proposals", "FpnRois RoisNum? -> MultiFpnRois MultiLevelRoIsNum RestoreIndex")
def distribute_proposals(b: Builder, op: Call, boxes: Tensor, counts: Tensor | None) -> list[Tensor | None]:
    lowest, highest = op.number("min_level"), op.number("max_level")
    b.check.that(highest - lowest < len(op.operator.outputs), "needs an output for each level")
    side = b.elementwise("sqrt", area(b, boxes, int(op.attribute("pixel_offset", True))))
    octaves = b.div(b.elementwise("log", b.add(b.div(side, op.number("refer_scale")), 1e-6)), math.log(2))
    levels = b.clip(b.elementwise("floor", b.add(octaves, op.number("refer_level"))), lowest, highest)
    members = [b.squeeze(b.nonzero(b.elementwise("equal", levels, level)), [1]) for level in range(lowest, highest + 1)]
    _, places = b.top_k(b.concat(members, 0), boxes.shape[0], 0, largest=False)
    level_counts: list[Tensor | None] = [None]
    if counts:
        images = image_of_each(b, boxes, counts, counts.size)
        level_counts = [count_by_image(b, b.gather(images, rows, 0), counts.size) for rows in members]
    return [*(b.gather(boxes, rows, 0) for rows in members), *level_counts, b.cast(b.unsqueeze(places, [1]), np.int32)]


def count_by_image(b: Builder, image_of_row: Tensor, images: Dim) -> Tensor:
    return b.reduce("sum", b.cast(b.one_hot(image_of_row, images), np.int32), [0])
