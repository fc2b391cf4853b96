"""Slides a window over [batch, height, width, channels], one band of rows at a time."""

import bisect
import math
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from converter_to_numpy.kernels.common import Array, BoundCall, BoundCalls, Index, arrays_in, blocks, copy

Pads: TypeAlias = tuple[tuple[int, int], tuple[int, int]]


class Window(NamedTuple):
    kernel: tuple[int, int]
    strides: tuple[int, int] = (1, 1)
    dilations: tuple[int, int] = (1, 1)
    pads: Pads = ((0, 0), (0, 0))

    @property
    def is_padded(self) -> bool:
        return self.pads != ((0, 0), (0, 0))

    def span(self, axis: int, count: int) -> int:
        """The cells that `count` windows cover."""
        return (count - 1) * self.strides[axis] + (self.kernel[axis] - 1) * self.dilations[axis] + 1

    def band_shape(self, rows: int, width: int, channels: int) -> tuple[int, int, int]:
        """Of the padded input for some rows of the output; empty where the input itself will do."""
        return self.span(0, rows) if self.is_padded else 0, self.span(1, width), channels

    def slide(self, band: Array, rows: int, width: int) -> Array:
        """[batch, rows, width, *kernel, channels]: a view of each window."""
        image, row, cell, channel = band.strides
        steps = (row * self.strides[0], cell * self.strides[1], row * self.dilations[0], cell * self.dilations[1])
        return as_strided(band, (len(band), rows, width, *self.kernel, band.shape[3]), (image, *steps, channel))


def bands(
    size: tuple[int, ...], dtype: np.dtype[Any], scratch: Array, shapes: Callable[[int], Sequence[tuple[int, ...]]]
) -> Iterator[tuple[Index, list[Array]]]:
    """Cuts [batch, height, ...] into as few parts as the scratch space allows, and gives each its arrays there.

    `shapes(rows)` are those of the arrays for some rows of one image.
    """

    def nbytes(rows: int) -> int:
        return sum(map(math.prod, shapes(rows))) * dtype.itemsize

    batch, height = size[:2]
    limit = bisect.bisect(range(1, height + 1), len(scratch), key=nbytes)
    if limit == height:
        limit *= len(scratch) // nbytes(height) if nbytes(height) else batch
    for images, rows in blocks((batch, height), limit):
        count = images.stop - images.start
        yield (images, rows), arrays_in(scratch, dtype, *((count, *shape) for shape in shapes(rows.stop - rows.start)))


def inside(start: int, step: int, count: int, size: int) -> tuple[slice, slice]:
    """Of the `count` positions from `start` on, those in an axis of `size`: as a slice of them, and of the axis."""
    first = min(max(-(start // step), 0), count)
    stop = max(min(-((start - size) // step), count), first)
    cells = slice(start + first * step, start + (stop - 1) * step + 1, step) if stop > first else slice(0)
    return slice(first, stop), cells


def load_band(
    x: Array, window: Window, index: Index, fill: float, band: Array, column: int | None = None
) -> BoundCalls:
    """Fills `band` with the padded input for the output at `index`, or with what a `column` of the kernel sees."""
    images, part = index
    top, left, step = part.start * window.strides[0] - window.pads[0][0], -window.pads[1][0], 1
    if column is not None:
        left, step = left + column * window.dilations[1], window.strides[1]
    rows, from_rows = inside(top, 1, band.shape[1], x.shape[1])
    columns, from_columns = inside(left, step, band.shape[2], x.shape[2])
    margins = [band[:, : rows.start], band[:, rows.stop :]]
    if part.start == 0:  # an image's first band is its largest, so the others find their sides filled
        margins += [band[:, :, : columns.start], band[:, :, columns.stop :]]
    for margin in margins:
        if margin.size:  # a pixel at a time is quicker than a number at a time
            yield partial(np.copyto, margin, np.full(x.shape[3], fill, x.dtype))
    yield from copy(x[images, from_rows, from_columns], out=band[:, rows, columns])


def padded(x: Array, window: Window, index: Index, fill: float, band: Array) -> Generator[BoundCall, None, Array]:
    """The input for the output at `index`: in `band` if there is padding to add."""
    if not window.is_padded:
        return x[index[0], index[1].start * window.strides[0] :]
    yield from load_band(x, window, index, fill, band)
    return band
