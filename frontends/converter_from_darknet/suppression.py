"""`--nms`: from the rows of all heads to the final boxes."""

import numpy as np

from converter.ir import Builder, Tensor, layers
from converter.ir.boxes import corners

from . import DarknetOptions

# What `darknet detector test` uses.
_MIN_SCORE, _MAX_OVERLAP = 0.25, 0.45


def final_boxes(b: Builder, heads: list[Tensor], options: DarknetOptions) -> dict[str, Tensor]:
    """Each class is suppressed by itself. The boxes are (left, top, right, bottom), by falling score."""
    rows = b.concat(heads, 1)
    b.check.equal(rows.shape[0], 1, "--nms takes one image at a time")
    centres, sizes, _, scores = b.split(rows, [2, 2, 1, rows.shape[2] - 5], 2)
    boxes, scores = corners(b, centres, sizes), b.move_axis(scores, 2, 1)
    max_overlap = b.tensor(_MAX_OVERLAP if options.nms_overlap is None else options.nms_overlap, np.float32)
    min_score = b.tensor(_MIN_SCORE if options.nms_score is None else options.nms_score, np.float32)
    found = b.apply(layers.NonMaxSuppression(b.fresh_symbol(), rows.shape[1]), boxes, scores, max_overlap, min_score)
    scores, order = b.top_k(b.apply(layers.GatherND(), scores, found), found.shape[0], 0)
    _, classes, indices = b.unstack(b.gather(found, order, 0), 1)
    return {"boxes": b.gather(b.squeeze(boxes, [0]), indices, 0), "scores": scores, "classes": classes}
