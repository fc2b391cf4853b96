"""Fast R-CNN's pooling of regions of an image."""

import numpy as np

from converter.ir.builder import Builder
from converter.ir.dims import Dim
from converter.ir.graph import Tensor


def max_pool_regions(b: Builder, x: Tensor, regions: Tensor, bins: tuple[int, int], scale: float) -> Tensor:
    """[regions, channels, *bins]: the maximum of each bin, or 0 for a bin outside the image.

    x is [images, channels, height, width], and a region is (image, left, top, right, bottom). The corners are
    multiplied by `scale` and rounded, and belong to the region. Each round of a loop reads one more cell of each bin.
    """
    b.check.that(x.rank == 4 and regions.rank == 2, "needs images with 4 axes, and regions with 2")
    b.check.equal(regions.shape[1], 5, "a region must be an image's number and four coordinates")
    b.check.that(min(bins) > 0, "the numbers of bins must be positive")
    height, width = x.shape[2:]
    corners = b.elementwise("round_away", b.mul(b.cast(b.narrow(regions, 1, 1, 4), np.float32), scale))
    left, top, right, bottom = b.split(corners, 4, 1)
    first_row, heights = (b.unsqueeze(part, [2]) for part in _bins(b, top, bottom, bins[0], height))
    first_column, widths = (b.unsqueeze(part, [1]) for part in _bins(b, left, right, bins[1], width))
    images = b.unsqueeze(b.cast(b.narrow(regions, 1, 0, 1), np.int64), [2])
    corner = b.add(b.mul(b.add(b.mul(images, height), first_row), width), first_column)
    areas, cells = b.mul(heights, widths), b.as_matrix(b.move_axis(x, 1, -1), 3)

    def cell(number: Tensor) -> Tensor:
        """[regions, rows, columns, channels]. A bin that has no more cells repeats its last one."""
        number, step = b.maximum(b.minimum(number, b.sub(areas, 1)), 0), b.maximum(widths, 1)
        row = b.div(number, step)
        return b.gather(cells, b.add(corner, b.add(b.mul(row, width), b.sub(number, b.mul(row, step)))), 0)

    def look_further(number: Tensor, best: Tensor) -> list[Tensor]:
        following = b.add(number, 1)
        return [b.elementwise("less", following, largest), following, b.maximum(best, cell(number))]

    largest, zero, one = b.reduce("max", areas, range(3)), b.tensor(0, np.int64), b.tensor(1, np.int64)
    _, best = b.loop(b.elementwise("less", one, largest), [one, cell(zero)], look_further)
    return b.move_axis(b.where(b.unsqueeze(b.elementwise("greater", areas, 0), [3]), best, 0), -1, 1)


def _bins(b: Builder, first: Tensor, last: Tensor, count: int, size: Dim) -> tuple[Tensor, Tensor]:
    """Along one axis, [regions, count]: where each bin starts in the image, and how many of its cells lie there."""
    step = b.div(b.maximum(b.add(b.sub(last, first), 1), 1), count)
    edges = b.mul(b.cast(b.arange(count + 1), np.float32), step)
    starts = b.clip(b.add(b.elementwise("floor", b.narrow(edges, 1, 0, count)), first), 0, size)
    ends = b.clip(b.add(b.elementwise("ceil", b.narrow(edges, 1, 1, count)), first), 0, size)
    return b.cast(b.minimum(starts, size - 1), np.int64), b.cast(b.sub(ends, starts), np.int64)
