"""The forms of a box. Its last axis holds (left, top, right, bottom), and that of a centre or a size holds (x, y).

`pixel` is 1 where a box includes its last pixel, and otherwise 0.
"""

import math

from numpy.typing import DTypeLike

from converter.ir.builder import Builder
from converter.ir.dims import Dim
from converter.ir.graph import Tensor


def cell_grid(b: Builder, rows: Dim, columns: Dim, dtype: DTypeLike) -> Tensor:
    """[rows, columns, 2]: each cell's (x, y)."""
    x, y = b.broadcast(b.arange(columns), [rows, columns]), b.broadcast(b.arange(rows), [rows, columns], [1])
    return b.cast(b.stack([x, y], -1), dtype)


def centre_and_size(b: Builder, boxes: Tensor, pixel: int = 0) -> tuple[Tensor, Tensor]:
    low, high = b.split(boxes, 2, -1)
    size = b.add(b.sub(high, low), pixel)
    return b.add(low, b.mul(size, 0.5)), size


def corners(b: Builder, centre: Tensor, size: Tensor, pixel: int = 0) -> Tensor:
    half = b.mul(size, 0.5)
    high = b.add(centre, half)
    return b.concat([b.sub(centre, half), b.sub(high, pixel) if pixel else high], -1)


def decode_deltas(
    b: Builder, deltas: Tensor, centre: Tensor, size: Tensor, max_growth: float = math.inf
) -> tuple[Tensor, Tensor]:
    """The centre and the size that R-CNN's deltas make of an anchor's.

    Two deltas shift the centre, in units of the size. The other two are logarithms of the factors for the size.
    """
    shift, growth = b.split(deltas, 2, -1)
    if max_growth < math.inf:
        growth = b.minimum(growth, max_growth)
    return b.add(b.mul(shift, size), centre), b.mul(b.elementwise("exp", growth), size)
