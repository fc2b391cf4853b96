"""Faster R-CNN's region proposals, as the Proposal layer of the C++ ports and as the original Python layer."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor
from converter.ir.boxes import cell_grid, centre_and_size, corners, decode_deltas, suppress
from converter.ir.dims import is_at_least, minimum

from ..net import PYTHON_PROPOSAL
from ..table import LAYERS, Operator
from .spatial import image_size

_SETTING = re.compile(r"""['"]?(\w+)['"]?\s*:\s*(?:!!python/tuple\s*)?(\[[-+.\deE,\s]*\]|[-+.\deE]+)[\s,]*""")


class _Settings(NamedTuple):
    """The defaults are those of py-faster-rcnn's configuration for testing."""

    feat_stride: float = 16
    base_size: float = 16
    ratios: Sequence[float] = (0.5, 1, 2)
    scales: Sequence[float] = (8, 16, 32)
    min_size: float = 16
    pre_nms_topn: int = 6000
    post_nms_topn: int = 300
    nms_thresh: float = 0.7


@LAYERS.register("Proposal")
def proposal(b: Builder, op: Operator, scores: Tensor, deltas: Tensor, image_info: Tensor) -> list[Tensor]:
    """As in PVANet's and Intel's forks, where a box that is too small stays, with the score 0."""
    options, usual = op.options("proposal"), _Settings()
    settings = _Settings(
        feat_stride=options.number("feat_stride", usual.feat_stride),
        base_size=options.number("base_size", usual.base_size),
        ratios=options.numbers("ratio") or usual.ratios,
        scales=options.numbers("scale") or usual.scales,
        min_size=options.number("min_size", usual.min_size),
        pre_nms_topn=options.integer("pre_nms_topn", usual.pre_nms_topn, least=1),
        post_nms_topn=options.integer("post_nms_topn", usual.post_nms_topn, least=1),
        nms_thresh=options.number("nms_thresh", usual.nms_thresh),
    )
    anchors = _anchor_sizes(b, settings, rounded=lambda side: math.floor(side + 0.5))
    places = (3, 2) if is_at_least(image_info.size, 4) else (2, 2)
    rois, scores = _propose(b, settings, anchors, scores, deltas, image_info, small_score=0, scale_places=places)
    return [rois, scores]


@LAYERS.register(PYTHON_PROPOSAL)
def python_proposal(b: Builder, op: Operator, scores: Tensor, deltas: Tensor, image_info: Tensor) -> list[Tensor]:
    """The layer is recognized by its name. No Python is run, and its settings are read as plain numbers."""
    options = op.options("python")
    options.ignore("module", "layer")
    settings = _read_settings(options.text("param_str", ""))
    anchors = _anchor_sizes(b, settings, rounded=round)
    rois, scores = _propose(b, settings, anchors, scores, deltas, image_info, small_score=-math.inf)
    return [rois, b.unsqueeze(scores, [1])]


def _read_settings(text: str) -> _Settings:
    advice = "write the layer as a Proposal layer, with a proposal_param"
    try:
        given = {key: [float(n) for n in re.findall(r"[^][,\s]+", value)] for key, value in _SETTING.findall(text)}
    except ValueError:
        given = {}
    if _SETTING.sub("", text).strip("{} \t\r\n") or len(given.get("feat_stride", [])) != 1:
        raise UnsupportedError(f"param_str must give one feat_stride, and only numbers: {text[:80]!r}", hint=advice)
    if unknown := sorted(given.keys() - {"feat_stride", "scales", "ratios"}):
        raise UnsupportedError(f"param_str has settings that are not known: {', '.join(unknown)}", hint=advice)
    usual = _Settings()
    return _Settings(
        given["feat_stride"][0], ratios=given.get("ratios", usual.ratios), scales=given.get("scales", usual.scales)
    )


def _anchor_sizes(b: Builder, settings: _Settings, rounded: Callable[[float], int]) -> list[tuple[float, float]]:
    """The width and the height of each anchor of a cell."""
    numbers = [settings.base_size, *settings.ratios, *settings.scales]
    b.check.that(all(0 < number < math.inf for number in numbers), "base_size, ratios and scales must be positive")
    sizes = []
    for ratio in settings.ratios:
        width = rounded(settings.base_size / math.sqrt(ratio))
        sizes += [(width * scale, rounded(width * ratio) * scale) for scale in settings.scales]
    return sizes


def _propose(
    b: Builder,
    settings: _Settings,
    anchors: list[tuple[float, float]],
    scores: Tensor,
    deltas: Tensor,
    image_info: Tensor,
    small_score: float,
    scale_places: Sequence[int] = (2, 2),
) -> tuple[Tensor, Tensor]:
    """Rows of (0, box) by falling score, and their scores.

    `image_info` holds the height and the width, and at `scale_places` the scales along x and along y.
    """
    count, (rows, columns) = len(anchors), image_size(scores)
    b.check.equal(scores.shape[0], 1, "proposals are made for one image at a time")
    b.check.same_shape(scores.shape, (1, 2 * count, rows, columns), f"with {count} anchors, the first bottom")
    b.check.same_shape(deltas.shape, (1, 4 * count, rows, columns), f"with {count} anchors, the second bottom")
    b.check.at_least(image_info.size, 3, "the third bottom must hold the image's height, width and scale")
    image_info = b.reshape(image_info, [-1])

    centres = b.add(b.mul(cell_grid(b, rows, columns, np.float32), settings.feat_stride), settings.base_size / 2)
    deltas = b.reshape(b.move_axis(deltas, 1, -1), (rows, columns, count, 4))
    boxes = corners(b, *decode_deltas(b, deltas, b.unsqueeze(centres, [2]), b.tensor(anchors, np.float32)))
    boxes = b.maximum(b.minimum(b.as_matrix(boxes, 3), b.sub(b.gather(image_info, [1, 0, 1, 0], 0), 1)), 0)

    least = b.mul(b.gather(image_info, scale_places, 0), settings.min_size)
    is_small = b.reduce("max", b.elementwise("less", centre_and_size(b, boxes, pixel=1)[1], least), [1])
    scores = b.reshape(b.move_axis(b.narrow(scores, 1, count, count), 1, -1), [-1])
    scores, best = b.top_k(b.where(is_small, small_score, scores), minimum(settings.pre_nms_topn, scores.size), 0)
    boxes = b.gather(boxes, best, 0)
    whole_pixels = b.add(boxes, [0, 0, 1, 1])
    kept = suppress(b, whole_pixels, scores, max_overlap=settings.nms_thresh, limit=settings.post_nms_topn)
    return b.gather(b.pad(boxes, [(0, 0), (1, 0)]), kept, 0), b.gather(scores, kept, 0)
