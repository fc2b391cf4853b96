"""Operators that select boxes, and those that sample an image between its cells."""

from typing import Literal

import numpy as np

from converter.ir import Builder, Tensor, dims, layers, max_pool_regions
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators.operands import scalar, size
from converter_from_onnx.operators.resize import MODES

_OUTSIDE: dict[str, Literal["zeros", "border", "reflection"]] = {
    "zeros": "zeros",
    "border": "border",
    "reflection": "reflection",
}


@OPERATORS.register("NonMaxSuppression")
def non_max_suppression(
    b: Builder,
    op: Operator,
    boxes: Tensor,
    scores: Tensor,
    most: Tensor | None = None,
    max_overlap: Tensor | None = None,
    min_score: Tensor | None = None,
) -> Tensor:
    if op.flag("center_point_box"):
        centres, sides = b.split(boxes, 2, -1)
        boxes = b.concat([b.sub(centres, b.div(sides, 2)), b.add(centres, b.div(sides, 2))], -1)
    (limit,) = b.as_sizes([dims.maximum(size(b, most), 0) if most else 0])
    thresholds = (scalar(b, b.tensor(value, scores.dtype)) for value in (max_overlap or 0, min_score or -np.inf))
    return b.apply(layers.NonMaxSuppression(b.fresh_symbol(), limit), boxes, scores, *thresholds)


@OPERATORS.register("GridSample")
def grid_sample(b: Builder, op: Operator, x: Tensor, grid: Tensor) -> Tensor:
    mode, outside = op.choice("mode", "linear", MODES), op.choice("padding_mode", "zeros", _OUTSIDE)
    return b.apply(layers.GridSample(mode, outside, op.flag("align_corners")), x, b.cast(grid, x.dtype))


@OPERATORS.register("RoiAlign")
def roi_align(b: Builder, op: Operator, x: Tensor, boxes: Tensor, images: Tensor) -> Tensor:
    op.choice("mode", "avg", {"avg": None})
    default = "half_pixel" if op.opset >= 16 else "output_half_pixel"
    aligned = op.choice("coordinate_transformation_mode", default, {"half_pixel": True, "output_half_pixel": False})
    bins = op.option("output_height", 1), op.option("output_width", 1)
    layer = layers.RoiAlign(bins, op.option("spatial_scale", 1.0), op.option("sampling_ratio", 0), aligned)
    return b.apply(layer, x, boxes, images)


@OPERATORS.register("MaxRoiPool")
def max_roi_pool(b: Builder, op: Operator, x: Tensor, regions: Tensor) -> Tensor:
    bins = op.required("pooled_shape")
    b.check.that(len(bins) == 2, "pooled_shape must be a height and a width")
    return max_pool_regions(b, x, regions, (bins[0], bins[1]), op.option("spatial_scale", 1.0))
