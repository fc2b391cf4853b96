"""The detection heads. Each gives rows of (x, y, width, height, objectness, scores), by row, column and anchor."""

from collections.abc import Sequence

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, layers
from converter.ir.boxes import decode_yolo, yolo_cells
from converter.ir.dims import product

from ..table import SECTIONS, Operator, as_image

_DEFAULT_ANCHOR_SIDE = 0.5


@SECTIONS.register("yolo")
def yolo(b: Builder, op: Operator, x: Tensor) -> Tensor:
    """The anchors are pixels of the net's input. With `new_coords`, the convolution before it has the logistic."""
    section, total = op.section, op.section.integer("num", 1, least=1)
    mask = section.integers("mask", ends_at_comment=True) if "mask" in section.options else range(total)
    offsets, growth, objectness, scores = _fields(b, op, x, len(mask))
    b.check.that(min(mask) >= 0 and max(mask) < total, f"mask must choose among the {total} anchors that num counts")
    if section.flag("new_coords"):
        factors = b.mul(b.mul(growth, growth), 4)
    else:
        factors = b.elementwise("exp", growth)
        offsets, objectness, scores = (b.elementwise("sigmoid", part) for part in (offsets, objectness, scores))
    anchors = b.div(_anchors(b, op, mask), op.net.image_size[::-1])
    return _rows(b, *decode_yolo(b, offsets, factors, anchors, section.number("scale_x_y", 1)), objectness, scores)


@SECTIONS.register("region")
def region(b: Builder, op: Operator, x: Tensor) -> Tensor:
    """The anchors are cells of the grid."""
    section, count = op.section, op.section.integer("num", 1, least=1)
    if section.integer("coords", 4) != 4 or section.integer("classfix", 0) == -1:
        raise UnsupportedError("coords other than 4, and classfix=-1, are not supported", hint="cut before this layer")
    offsets, growth, objectness, scores = _fields(b, op, x, count)
    if section.flag("softmax"):
        scores = b.apply(layers.Softmax(4), scores)
    rows, columns = offsets.shape[1:3]
    anchors = b.div(_anchors(b, op, range(count)), [columns, rows])
    centres, sizes = decode_yolo(b, b.elementwise("sigmoid", offsets), b.elementwise("exp", growth), anchors)
    return _rows(b, centres, sizes, b.elementwise("sigmoid", objectness), scores)


def _fields(b: Builder, op: Operator, x: Tensor, anchors: int) -> list[Tensor]:
    """The offsets, the growth, the objectness and the class scores, each [batch, rows, columns, anchors, ...]."""
    classes = op.section.integer("classes", 20, least=0)
    return b.split(yolo_cells(b, as_image(b, x), anchors, 5 + classes), [2, 2, 1, classes], -1)


def _anchors(b: Builder, op: Operator, chosen: Sequence[int]) -> Tensor:
    sides = dict(enumerate(op.section.numbers("anchors")))
    pairs = [[sides.get(2 * index + axis, _DEFAULT_ANCHOR_SIDE) for axis in (0, 1)] for index in chosen]
    return b.tensor(pairs, np.float32)


def _rows(b: Builder, centres: Tensor, sizes: Tensor, objectness: Tensor, scores: Tensor) -> Tensor:
    cells = b.concat([centres, sizes, objectness, b.mul(scores, objectness)], -1)
    return b.reshape(cells, (cells.shape[0], product(cells.shape[1:4]), cells.shape[4]))
