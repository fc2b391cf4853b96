"""Layers that read a channels-first image at computed positions between its cells."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from converter.ir.checks import Checks
from converter.ir.dims import Dim, maximum, minimum
from converter.ir.layer import FixedAxes
from converter.ir.types import TensorType
from converter.ir.windows import split_channels

if TYPE_CHECKING:
    from converter.ir.builder import Builder
    from converter.ir.graph import Tensor

# Keys' kernel with a = -0.75, as polynomials in the distance, highest power first.
_INNER_CUBIC, _OUTER_CUBIC = (1.25, -2.25, 0, 1), (-0.75, 3.75, -6, 3)


@dataclass(frozen=True, eq=False, repr=False)
class GridSample(FixedAxes):
    """Reads x [batch, channels, *sizes] at the points of a grid [batch, *counts, len(sizes)], last axis first.

    -1 and 1 are the image's edges, or with `align_corners` the centres of its outer cells. "nearest" rounds halves
    to the even cell. `outside` says what the cells beyond the image hold.
    """

    mode: Literal["nearest", "linear", "cubic"] = "linear"
    outside: Literal["zeros", "border", "reflection"] = "zeros"
    align_corners: bool = False

    def infer(self, check: Checks, x: TensorType, grid: TensorType) -> TensorType:
        batch, channels, sizes = split_channels(check, x, 1)
        check.that(grid.rank == x.rank, f"the grid {grid} does not fit the image {x}")
        check.same_shape(grid.shape, (batch, *grid.shape[1:-1], len(sizes)), "the grid")
        check.at_least(functools.reduce(minimum, sizes), 1, "an empty image cannot be sampled")
        return TensorType(check.same_dtype(x, grid, kinds="f"), (batch, channels, *grid.shape[1:-1]))

    def decompose(self, b: Builder, x: Tensor, grid: Tensor) -> Tensor:
        rows = b.as_matrix(b.move_axis(x, 1, -1), x.rank - 1)
        taps = [self._taps(b, points, size) for points, size in zip(b.unstack(grid, -1)[::-1], x.shape[2:])]
        terms = []
        for corner in itertools.product(*taps):
            cells, weights = zip(*corner)
            row = b.align(b.arange(x.shape[0]), x.rank - 1, 0)
            for size, cell in zip(x.shape[2:], cells):
                row = b.add(b.mul(row, size), cell)
            terms.append(b.mul(b.gather(rows, row, 0), b.unsqueeze(functools.reduce(b.mul, weights), [-1])))
        return b.move_axis(functools.reduce(b.add, terms), -1, 1)

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        taps: int = {"nearest": 1, "linear": 2, "cubic": 4}[self.mode] ** (inputs[0].rank - 2)
        return 2 * taps * outputs[0].size

    def _taps(self, b: Builder, points: Tensor, size: Dim) -> list[tuple[Tensor, Tensor]]:
        """The cells that the points read along one axis, each with its weight."""
        span = size - 1 if self.align_corners else size
        positions = b.mul(b.add(points, 1), b.mul(b.tensor(span, points.dtype), 0.5))
        if not self.align_corners:
            positions = b.sub(positions, 0.5)
        nearby = b.elementwise("round" if self.mode == "nearest" else "floor", positions)
        taps = []
        for offset in {"nearest": [0], "linear": [0, 1], "cubic": [-1, 0, 1, 2]}[self.mode]:
            cells = b.add(nearby, offset) if offset else nearby
            weights = self._weights(b, b.elementwise("abs", b.sub(positions, cells)), inner=offset in (0, 1))
            if self.outside == "reflection":
                period = maximum(2 * span, 1)
                cells = b.elementwise("floor_mod", cells, period)
                cells = b.minimum(cells, b.sub(period if self.align_corners else period - 1, cells))
            inside = b.clip(cells, 0, size - 1)
            if self.outside == "zeros":
                weights = b.where(b.elementwise("equal", inside, cells), weights, 0)
            taps.append((b.maximum(b.cast(inside, np.int64), 0), weights))  # a NaN must not leave the image
        return taps

    def _weights(self, b: Builder, distances: Tensor, *, inner: bool) -> Tensor:
        if self.mode == "cubic":
            coefficients = _INNER_CUBIC if inner else _OUTER_CUBIC
            return functools.reduce(
                lambda y, c: b.add(b.mul(y, distances), c), coefficients, b.tensor(0, distances.dtype)
            )
        return b.sub(1, distances) if self.mode == "linear" else b.full(distances.shape, 1, distances.dtype)


@dataclass(frozen=True, eq=False, repr=False)
class RoiAlign(FixedAxes):
    """[boxes, channels, *bins]: the average of `samples` by `samples` bilinear samples in each bin of each box.

    Takes the image, boxes [count, 4] as (left, top, right, bottom), and each box's place in the batch. With 0 for
    `samples`, a bin takes one for each cell that it spans. Boxes are multiplied by `scale`; then `aligned` ones move
    half a cell back, and others grow to at least one cell.
    """

    bins: tuple[int, int]
    scale: float = 1.0
    samples: int = 0
    aligned: bool = True

    def infer(self, check: Checks, x: TensorType, boxes: TensorType, images: TensorType) -> TensorType:
        check.that((x.rank, images.rank) == (4, 1), "needs a 4-D image, and one place in its batch for each box")
        check.that(min(self.bins) > 0 and self.samples >= 0, "the numbers of bins and samples must be positive")
        check.same_dtype(images, kinds="iu")
        count, _ = check.same_shape(boxes.shape, (*images.shape, 4), "the box tensor")
        return TensorType(check.same_dtype(x, boxes, kinds="f"), (count, x.shape[1], *self.bins))

    def decompose(self, b: Builder, x: Tensor, boxes: Tensor, images: Tensor) -> Tensor:
        """A loop in which a box is the part of the image that it covers, between two matrices of weights."""
        starts, ends = b.split(b.sub(b.mul(boxes, self.scale), 0.5 if self.aligned else 0), 2, 1)
        extents = b.sub(ends, starts) if self.aligned else b.maximum(b.sub(ends, starts), 1)

        def pool_box(_: Sequence[Tensor], items: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
            image, start, extent = items
            patch, weights = b.narrow(x, 0, b.sizes(image)[0], 1), []
            for axis, count in enumerate(self.bins):
                span = b.gather(start, 1 - axis, 0), b.gather(extent, 1 - axis, 0)
                first, shares = self._shares(b, *span, x.shape[2 + axis], count)
                patch = b.narrow(patch, 2 + axis, first, shares.shape[1])
                weights.append(shares)
            return [], [b.squeeze(b.matmul(weights[0], b.matmul(patch, b.transpose(weights[1], [1, 0]))), [0])]

        return b.scan(pool_box, [], [images, starts, extents])[1][0]

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return 8 * max(self.samples, 1) ** 2 * outputs[0].size

    def _shares(self, b: Builder, start: Tensor, extent: Tensor, size: Dim, bins: int) -> tuple[Dim, Tensor]:
        """The first cell that a box reads along one axis, and [bins, cells]: each cell's share in each bin."""

        def whole(x: Tensor) -> Dim:
            return maximum(b.sizes(b.cast(x, np.int64))[0], 0)

        def counting(count: Dim) -> Tensor:
            return b.cast(b.arange(count), start.dtype)

        width = b.div(extent, bins)
        samples = self.samples or whole(b.elementwise("ceil", width))
        steps = b.add(b.unsqueeze(counting(bins), [1]), b.div(b.add(counting(samples), 0.5), samples))
        points = b.add(start, b.mul(width, steps))
        ends = b.clip(b.stack([start, b.add(start, extent)], 0), 0, size - 1)
        first, last = whole(b.reduce("min", ends, [0])), whole(b.reduce("max", ends, [0]))
        cells = b.slice(counting(size), 0, first, last + 2)
        distances = b.elementwise("abs", b.sub(b.unsqueeze(b.clip(points, 0, size - 1), [2]), cells))
        is_near = b.unsqueeze(b.elementwise("equal", points, b.clip(points, -1, size)), [2])
        shares = b.where(is_near, b.maximum(b.sub(1, distances), 0), 0)
        return first, b.div(b.reduce("sum", shares, [1]), maximum(samples, 1))
