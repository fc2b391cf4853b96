"""Making, decoding and sorting out boxes. A box is (left, top, right, bottom)."""

import math

import numpy as np

from converter.ir import Builder, Dim, Tensor
from converter.ir.boxes import (
    cell_grid,
    centre_and_size,
    corners,
    decode_deltas,
    decode_yolo,
    position_sensitive_pool,
    yolo_cells,
)
from converter_from_paddle.ops.shapes import owners
from converter_from_paddle.table import Call, lowers


def image_of_each(b: Builder, boxes: Tensor, counts: Tensor | None, images: Dim) -> Tensor:
    """The image that each box of a list belongs to. Old models have no `counts`, and then take one image."""
    if counts is None:
        b.check.equal(images, 1, "without RoisNum, the boxes must be those of one image")
        return b.full(boxes.shape[:1], 0, np.int64)
    return owners(b, counts, boxes.shape[0])


def decode(b: Builder, deltas: Tensor, priors: Tensor, pixel: int, max_growth: float = math.inf) -> Tensor:
    """`pixel` is 1 where a box includes its last pixel, and otherwise 0."""
    return corners(b, *decode_deltas(b, deltas, *centre_and_size(b, priors, pixel), max_growth), pixel)


def area(b: Builder, boxes: Tensor, pixel: int) -> Tensor:
    """0 for a box that is inside out."""
    low, high = b.split(boxes, 2, -1)
    sides = b.sub(high, low)
    return b.reduce("prod", b.where(b.elementwise("less", sides, 0), 0, b.add(sides, pixel)), [-1])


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
    centres, _ = _cell_centres(b, op, features, image)
    boxes = _in_fractions(b, corners(b, centres, b.tensor(_prior_sizes(op), features.dtype)), image)
    if op.attribute("clip", True):
        boxes = b.clip(boxes, 0, 1)
    return boxes, b.full(boxes.shape, op.numbers("variances"), boxes.dtype)


@lowers("density_prior_box", "Input Image -> Boxes Variances")
def density_prior_box(b: Builder, op: Call, features: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
    """A box of density d stands d by d times in each cell, a whole number of pixels apart."""
    sides, densities, ratios = op.numbers("fixed_sizes"), op.numbers("densities"), op.numbers("fixed_ratios")
    b.check.that(len(sides) == len(densities) > 0 and bool(ratios), "needs ratios, and a density for each size")
    b.check.that(min(ratios + densities) > 0, "ratios and densities must be positive")
    centres, steps = _cell_centres(b, op, features, image)
    cell_side = b.elementwise("floor", b.mul(b.reduce("sum", steps, [0]), 0.5))
    groups = []
    for side, density in zip(sides, densities):
        spacing = b.elementwise("floor", b.div(cell_side, density))
        places = b.as_matrix(cell_grid(b, density, density, features.dtype), 2)
        shifted = b.add(centres, b.sub(b.mul(b.add(places, 0.5), spacing), b.mul(cell_side, 0.5)))
        sizes = [b.tensor([side * math.sqrt(ratio), side / math.sqrt(ratio)], features.dtype) for ratio in ratios]
        groups += [corners(b, shifted, size) for size in sizes]
    boxes = _in_fractions(b, b.concat(groups, 2), image)
    if op.attribute("clip", True):
        boxes = b.clip(boxes, 0, 1)
    else:  # Paddle still keeps the low corner from 0 and the high one to 1
        boxes = b.clip(boxes, [0, 0, -math.inf, -math.inf], [math.inf, math.inf, 1, 1])
    if op.attribute("flatten_to_2d", False):
        boxes = b.as_matrix(boxes, 3)
    return boxes, b.full(boxes.shape, op.numbers("variances"), boxes.dtype)


def _cell_centres(b: Builder, op: Call, features: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
    """In pixels: the centres [rows, columns, 1, 2], and the steps between them along x and y."""
    b.check.that(features.rank == image.rank == 4, "needs a feature map and an image, with four axes each")
    dtype, (rows, columns) = features.dtype, features.shape[2:]
    given = [op.number("step_w", 0), op.number("step_h", 0)]
    steps = b.tensor(given, dtype) if all(given) else b.div(b.tensor(image.shape[:1:-1], dtype), [columns, rows])
    return b.unsqueeze(b.mul(b.add(cell_grid(b, rows, columns, dtype), op.number("offset", 0.5)), steps), [2]), steps


def _in_fractions(b: Builder, boxes: Tensor, image: Tensor) -> Tensor:
    return b.div(boxes, image.shape[:1:-1] * 2)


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
    listed = op.numbers("anchors")
    b.check.that(x.rank == 4 and len(listed) % 2 == 0, "needs an image, and a width and a height for each anchor")
    (batch, channels, rows, columns), count, classes = x.shape, len(listed) // 2, op.number("class_num")
    iou_aware, iou_weight = op.attribute("iou_aware", False), op.number("iou_aware_factor", 0.5)
    overlaps, x = b.split(x, [count, channels - count] if iou_aware else [0, channels], 1)
    offsets, growth, *logits = b.split(yolo_cells(b, x, count, 5 + classes), [2, 2, 1, classes], -1)
    confidence, scores = (b.elementwise("sigmoid", part) for part in logits)
    if iou_aware:
        overlaps = b.elementwise("pow", b.elementwise("sigmoid", yolo_cells(b, overlaps, count, 1)), iou_weight)
        confidence = b.mul(b.elementwise("pow", confidence, 1 - iou_weight), overlaps)

    stride = op.number("downsample_ratio")
    anchors = b.div(b.reshape(b.tensor(listed, x.dtype), (count, 2)), [columns * stride, rows * stride])
    offsets, factors = b.elementwise("sigmoid", offsets), b.elementwise("exp", growth)
    centre, size = decode_yolo(b, offsets, factors, anchors, op.number("scale_x_y", 1))
    image_size = b.unsqueeze(b.cast(b.slice(image_sizes, 1, step=-1), x.dtype), [1, 2, 3])
    boxes = corners(b, b.mul(centre, image_size), b.mul(size, image_size))
    if op.attribute("clip_bbox", True):
        low, high = b.split(boxes, 2, -1)
        boxes = b.concat([b.maximum(low, 0), b.minimum(high, b.sub(image_size, 1))], -1)

    doubtful, total = b.elementwise("less", confidence, op.number("conf_thresh")), count * rows * columns
    boxes, scores = (b.move_axis(b.where(doubtful, 0, y), 3, 1) for y in (boxes, b.mul(scores, confidence)))
    return b.reshape(boxes, [batch, total, 4]), b.reshape(scores, [batch, total, classes])


@lowers("psroi_pool", "X ROIs RoisNum? -> Out")
def psroi_pool(b: Builder, op: Call, x: Tensor, boxes: Tensor, counts: Tensor | None) -> Tensor:
    rows, columns = op.number("pooled_height", 1), op.number("pooled_width", 1)
    b.check.that(x.rank == 4 and min(rows, columns) > 0, "needs an image, and at least one bin")
    b.check.equal(x.shape[1], op.number("output_channels") * rows * columns, "needs a channel for each output and bin")
    images = image_of_each(b, boxes, counts, x.shape[0])
    return position_sensitive_pool(b, x, boxes, images, (rows, columns), op.number("spatial_scale", 1))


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
