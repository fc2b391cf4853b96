"""R-FCN's pooling over regions of interest."""

from converter.ir.builder import Builder
from converter.ir.dims import Dim
from converter.ir.graph import Tensor

_SMALLEST_SIDE = 0.1


def position_sensitive_pool(
    b: Builder, x: Tensor, boxes: Tensor, images: Tensor, bins: tuple[int, int], scale: float
) -> Tensor:
    """R-FCN's pooling, in which each bin of a region is the average of a channel of its own, or 0 if it is empty.

    Takes x [batch, depth * rows * columns, height, width], boxes [regions, 4] in pixels that `scale` turns into cells,
    and the image of each box. Gives [regions, depth, rows, columns]. The sums are products with masks of the bins.
    """
    (batch, channels, height, width), (rows, columns), regions = x.shape, bins, boxes.shape[0]
    depth = channels // (rows * columns)
    b.check.equal(channels % (rows * columns), 0, f"{channels} channels do not divide among {rows}x{columns} bins")
    left, top, right, bottom = b.unstack(b.mul(b.add(b.elementwise("round_away", boxes), [0, 0, 1, 1]), scale), 1)
    in_row, in_column = _bin_masks(b, top, bottom, rows, height), _bin_masks(b, left, right, columns, width)

    # The images are stacked one above another, and each region's rows are masked out in all but its own.
    in_image = b.cast(b.one_hot(images, batch), x.dtype)
    in_stack = b.as_matrix(b.mul(b.unsqueeze(in_row, [2]), b.unsqueeze(in_image, [2])), 2)
    planes = b.transpose(b.reshape(x, (batch, depth, rows, columns, height, width)), [3, 5, 2, 1, 0, 4])
    lines = b.matmul(in_column, b.reshape(planes, (columns, width, rows * depth * batch * height)))
    lines = b.reshape(lines, (columns, regions, rows, depth, batch * height))
    in_stack = b.move_axis(b.reshape(in_stack, (rows, regions, 1, batch * height)), 0, 1)
    sums = b.transpose(b.reduce("sum", b.mul(lines, in_stack), [4]), [1, 3, 2, 0])

    heights, widths = (b.transpose(b.reduce("sum", mask, [2]), [1, 0]) for mask in (in_row, in_column))
    return b.div(sums, b.maximum(b.mul(b.unsqueeze(heights, [1, 3]), b.unsqueeze(widths, [1, 2])), 1))


def _bin_masks(b: Builder, start: Tensor, end: Tensor, bins: int, size: Dim) -> Tensor:
    """[bins, regions, size]: along one axis, 1 for the cells of each bin and 0 for the others."""
    step = b.div(b.maximum(b.sub(end, start), _SMALLEST_SIDE), bins)
    edges = b.unsqueeze(b.add(b.mul(b.unsqueeze(b.cast(b.arange(bins + 1), step.dtype), [1]), step), start), [2])
    cells = b.cast(b.arange(size), step.dtype)
    after_start = b.elementwise("greater_equal", cells, b.elementwise("floor", b.narrow(edges, 0, 0, bins)))
    before_end = b.elementwise("less", cells, b.narrow(edges, 0, 1, bins))
    return b.cast(b.elementwise("and", after_start, before_end), step.dtype)
