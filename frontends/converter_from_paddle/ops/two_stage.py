"""What Paddle 1's Faster R-CNN needs beyond today's. Each row of `ImInfo` is an image's height, width and scale."""

import math

from converter.ir import Builder, Tensor
from converter.ir.boxes import cell_grid, corners
from converter.ir.dims import minimum
from converter_from_paddle.ops.padding import mask_from_lengths, masks_of
from converter_from_paddle.ops.suppression import generate_proposals
from converter_from_paddle.table import Call, lowers

_ONE_IMAGE = "this operator is converted for one image at a time"


@lowers("anchor_generator", "Input -> Anchors Variances")
def anchor_generator(b: Builder, op: Call, features: Tensor) -> tuple[Tensor, Tensor]:
    strides, sides, ratios = op.numbers("stride", [16, 16]), op.numbers("anchor_sizes"), op.numbers("aspect_ratios")
    b.check.that(features.rank == 4 and len(strides) == 2, "needs a feature map and two strides")
    is_positive = all(0 < number < 2**31 for number in strides + sides + ratios)
    b.check.that(bool(sides and ratios) and is_positive, "needs positive strides, sizes and ratios")
    sizes = []
    for ratio in ratios:
        width = math.floor(math.sqrt(strides[0] * strides[1] / ratio) + 0.5)
        height = math.floor(width * ratio + 0.5)
        sizes += [(side / strides[0] * width - 1, side / strides[1] * height - 1) for side in sides]
    grid = cell_grid(b, features.shape[2], features.shape[3], features.dtype)
    centres = b.add(b.mul(grid, strides), [op.number("offset", 0.5) * (stride - 1) for stride in strides])
    anchors = corners(b, b.unsqueeze(centres, [2]), b.tensor(sizes, features.dtype))
    return anchors, b.full(anchors.shape, op.numbers("variances"), anchors.dtype)


@lowers("generate_proposals_v1", "Scores BboxDeltas ImInfo Anchors Variances -> RpnRois RpnRoiProbs RpnRoisNum Mask")
def proposals(
    b: Builder, op: Call, scores: Tensor, deltas: Tensor, image_info: Tensor, anchors: Tensor, variances: Tensor
) -> list[Tensor]:
    image_sizes, scales = b.split(image_info, [2, 1], 1)
    boxes, scores, counts = generate_proposals(b, op, scores, deltas, image_sizes, anchors, variances, scales)
    return [boxes, scores, counts, mask_from_lengths(b, counts)]


@lowers("collect_fpn_proposals", "MultiLevelRois* MultiLevelScores* -> FpnRois Mask")
def collect_proposals(b: Builder, op: Call, boxes: list[Tensor], scores: list[Tensor]) -> tuple[Tensor, Tensor]:
    for mask in masks_of(op, "MultiLevelScores"):
        b.check.equal(mask.shape[0], 1, _ONE_IMAGE)
    rivals = b.reshape(b.concat(scores, 0), [-1])
    _, best = b.top_k(rivals, minimum(rivals.size, op.number("post_nms_topN")), 0)
    return b.gather(b.concat(boxes, 0), best, 0), b.full([1, best.size], True, bool)


@lowers("box_clip", "Input ImInfo -> Output")
def box_clip(b: Builder, op: Call, boxes: Tensor, image_info: Tensor) -> Tensor:
    """To the size that the image had before it was scaled."""
    b.check.equal(image_info.size, 3, _ONE_IMAGE)
    image_info = b.reshape(image_info, [3])
    sizes = b.elementwise("round_away", b.div(b.gather(image_info, [1, 0, 1, 0], 0), b.gather(image_info, 2, 0)))
    return b.reshape(b.maximum(b.minimum(b.reshape(boxes, [-1, 4]), b.sub(sizes, 1)), 0), boxes.shape)
