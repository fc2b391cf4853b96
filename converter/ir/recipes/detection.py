"""The tail that detectors share: the best boxes of each class, suppression, then the best of each image."""

import math
from typing import NamedTuple

import numpy as np

from converter.ir.builder import Builder
from converter.ir.dims import is_at_least, minimum
from converter.ir.graph import Tensor
from converter.ir.layers import NonMaxSuppression, ScatterND


class Candidates(NamedTuple):
    """Each is [images, classes, candidates, ...], by falling score in a class. No shape depends on the data."""

    scores: Tensor
    boxes: Tensor
    indices: Tensor
    """Where each box stands among those of its image."""
    kept: Tensor
    """1 for a detection and 0 for the rest, in the scores' type."""


def select_detections(
    b: Builder,
    boxes: Tensor,
    scores: Tensor,
    *,
    min_score: float,
    max_overlap: float,
    per_class: int | None,
    per_image: int | None,
    margin: float = 0,
) -> Candidates:
    """Takes boxes [images, 1 or classes, count, 4], low corner first, and scores [images, classes, count].

    Only the `per_class` best of a class enter suppression, and the `per_image` best that survive it are kept; None
    is no limit. A score must be above `min_score`. For overlaps, `margin` is added to each high corner, and a box
    that is inside out overlaps nothing.
    """
    images, box_sets, count, _ = boxes.shape
    scores, indices = b.top_k(scores, count if per_class is None else minimum(per_class, count), 2)
    starts = b.reshape(b.mul(b.arange(images * box_sets), count), (images, box_sets, 1))
    boxes = b.gather(b.as_matrix(boxes, 3), b.add(indices, starts), 0)

    # Each class of each image is suppressed as an image of its own, since it has boxes of its own.
    lists, length = scores.shape[0] * scores.shape[1], scores.shape[2]
    low, high = b.split(b.reshape(boxes, (lists, length, 4)), 2, -1)
    upright = b.concat([low, b.maximum(low, b.add(high, margin) if margin else high)], -1)
    thresholds = b.tensor(max_overlap, scores.dtype), b.tensor(min_score, scores.dtype)
    layer = NonMaxSuppression(b.fresh_symbol(), length)
    survivors = b.apply(layer, upright, b.reshape(scores, (lists, 1, length)), *thresholds)
    kept = _marked(b, scores, b.add(b.mul(b.narrow(survivors, 1, 0, 1), length), b.narrow(survivors, 1, 2, 1)))

    width = scores.shape[1] * length
    if per_image is not None and not is_at_least(per_image, width):
        rivals = b.where(b.elementwise("greater", kept, 0), scores, np.finfo(scores.dtype).min)
        _, best = b.top_k(b.as_matrix(rivals, 1), minimum(per_image, width), 1)
        kept = b.mul(kept, _marked(b, scores, b.add(best, b.unsqueeze(b.mul(b.arange(images), width), [1]))))
    return Candidates(scores, boxes, indices, kept)


def suppress(
    b: Builder,
    boxes: Tensor,
    scores: Tensor,
    *,
    max_overlap: float,
    min_score: float = -math.inf,
    limit: int | None = None,
) -> Tensor:
    """The indices of the boxes [count, 4] that survive suppression as one class, by falling score."""
    layer = NonMaxSuppression(b.fresh_symbol(), scores.size if limit is None else limit)
    thresholds = b.tensor(max_overlap, scores.dtype), b.tensor(min_score, scores.dtype)
    return b.gather(b.apply(layer, b.unsqueeze(boxes, [0]), b.unsqueeze(scores, [0, 1]), *thresholds), 2, 1)


def _marked(b: Builder, like: Tensor, positions: Tensor) -> Tensor:
    """Zeros in the shape of `like`, with ones at the row-major `positions`."""
    zeros, ones = b.full([like.size], 0, like.dtype), b.full([positions.size], 1, like.dtype)
    return b.reshape(b.apply(ScatterND(), zeros, b.reshape(positions, (positions.size, 1)), ones), like.shape)
