"""Cropping by boxes, and non-maximum suppression."""

import numpy as np

from converter.ir import Builder, Dim, Tensor, dims, layers
from converter_from_tflite.flex.attributes import flex
from converter_from_tflite.operation import Op
from converter_from_tflite.ops.common import fixed, one_size, pad_end


@flex("CropAndResize", method="bilinear", extrapolation_value=0)
def crop_and_resize(b: Builder, op: Op, image: Tensor, boxes: Tensor, owners: Tensor, size: Tensor) -> Tensor:
    """A box is (top, left, bottom, right), where 0 and 1 are the centres of the image's outer cells."""
    b.check.that(image.rank == 4 and boxes.shape[1:] == (4,) and size.size == 2, "its inputs have the wrong shapes")
    edges, is_nearest = b.unstack(boxes, 1), op.options.text("method") == "nearest"
    rows, columns = (
        b.unsqueeze(_crop_positions(b, edges[axis], edges[axis + 2], image.shape[axis + 1], count), [2 - axis])
        for axis, count in enumerate(fixed(b, size, "size"))
    )
    _, height, width, channels = image.shape
    y, x = b.clip(rows, 0, height - 1), b.clip(columns, 0, width - 1)
    pixels = b.reshape(b.cast(image, np.float32), [-1, channels])
    first_rows = b.align(b.mul(b.cast(owners, np.int64), height), 3, 0)

    def read(row_rounding: str, column_rounding: str) -> Tensor:
        row = b.add(first_rows, b.cast(b.elementwise(row_rounding, y), np.int64))
        return b.gather(pixels, b.add(b.mul(row, width), b.cast(b.elementwise(column_rounding, x), np.int64)), 0)

    def between(before: Tensor, after: Tensor, positions: Tensor) -> Tensor:
        shares = b.unsqueeze(b.sub(positions, b.elementwise("floor", positions)), [3])
        return b.add(before, b.mul(b.sub(after, before), shares))

    if is_nearest:
        crops = read("round_away", "round_away")
    else:
        top, bottom = (between(read(row, "floor"), read(row, "ceil"), x) for row in ("floor", "ceil"))
        crops = between(top, bottom, y)
    is_inside = b.elementwise("and", b.elementwise("equal", rows, y), b.elementwise("equal", columns, x))
    return b.where(b.unsqueeze(is_inside, [3]), crops, op.options.number("extrapolation_value"))


def _crop_positions(b: Builder, start: Tensor, end: Tensor, size: Dim, count: int) -> Tensor:
    """[boxes, count], in cells of the image."""
    start, end = b.unsqueeze(start, [1]), b.unsqueeze(end, [1])
    if count == 1:
        return b.mul(b.mul(b.add(start, end), 0.5), size - 1)
    step = b.div(b.mul(b.sub(end, start), size - 1), count - 1)
    return b.add(b.mul(start, size - 1), b.mul(b.cast(b.arange(count), np.float32), step))


@flex("NonMaxSuppressionV2", "NonMaxSuppressionV3")
def suppress(
    b: Builder, op: Op, boxes: Tensor, scores: Tensor, limit: Tensor, overlap: Tensor, min_score: Tensor | None = None
) -> Tensor:
    layer = layers.NonMaxSuppression(b.fresh_symbol(), *b.as_sizes([one_size(b, limit)]))
    thresholds = overlap, min_score or b.tensor(-np.inf, scores.dtype)
    kept = b.apply(layer, b.unsqueeze(boxes, [0]), b.unsqueeze(scores, [0, 1]), *thresholds)
    return b.cast(b.gather(kept, 2, 1), np.int32)


@flex("CombinedNonMaxSuppression", pad_per_class=False, clip_boxes=True)
def suppress_by_class(
    b: Builder,
    op: Op,
    boxes: Tensor,
    scores: Tensor,
    per_class: Tensor,
    per_image: Tensor,
    overlap: Tensor,
    min_score: Tensor,
) -> list[Tensor]:
    """Gives each image's best boxes, their scores, their classes and their number. Unused rows are zero."""
    b.check.that((boxes.rank, scores.rank) == (4, 3), "its inputs have the wrong ranks")
    images, count, classes = scores.shape
    class_limit, limit = b.as_sizes([one_size(b, per_class), one_size(b, per_image)])
    if op.options.flag("pad_per_class"):
        limit = dims.minimum(limit, class_limit * classes)
    by_class, box_sets = b.move_axis(scores, 2, 1), boxes.shape[2]
    # Where the classes have boxes of their own, each is suppressed as an image of its own.
    lists = b.reshape(b.move_axis(boxes, 2, 1), [images * box_sets, count, 4])
    list_scores = b.reshape(by_class, [images * box_sets, classes // dims.maximum(box_sets, 1), count])
    kept = b.apply(layers.NonMaxSuppression(b.fresh_symbol(), class_limit), lists, list_scores, overlap, min_score)
    nothing = b.full(list_scores.shape, -np.inf, scores.dtype)
    survivors = b.apply(layers.ScatterND(), nothing, kept, b.apply(layers.GatherND(), list_scores, kept))

    best_scores, best = b.top_k(
        b.reshape(survivors, [images, classes * count]), dims.minimum(limit, classes * count), 1
    )
    is_used = b.elementwise("greater", best_scores, -np.inf)
    places = b.unsqueeze(b.elementwise("floor_mod", best, box_sets * count), [2])
    best_boxes = b.apply(layers.GatherND(1), b.reshape(lists, [images, box_sets * count, 4]), places)
    if op.options.flag("clip_boxes"):
        best_boxes = b.clip(best_boxes, 0, 1)
    columns = [best_boxes, best_scores, b.cast(b.div(best, count), np.float32)]
    padded = [pad_end(b, b.where(b.align(is_used, x.rank, 0), x, 0), 1, limit) for x in columns]
    return [*padded, b.reduce("sum", b.cast(is_used, np.int32), [1])]
