"""Pooling into a given number of bins. Bin i covers floor(i * size / bins) up to ceil((i + 1) * size / bins)."""

from collections.abc import Sequence

from converter.ir import layers
from converter.ir.builder import Builder
from converter.ir.dims import Dim, ceil_div
from converter.ir.graph import Tensor


def adaptive_pool(b: Builder, x: Tensor, bins: Sequence[Dim], channel_axis: int, *, is_max: bool) -> Tensor:
    """The maximum or the average of each bin."""
    axes = range(2, x.rank) if channel_axis == 1 else range(1, x.rank - 1)
    if set(bins) == {1}:
        return b.reduce("max", x, axes, keep=True) if is_max else b.apply(layers.GlobalAveragePool(channel_axis), x)
    if all(x.shape[axis] % count == 0 for axis, count in zip(axes, bins)):
        kernel = tuple(x.shape[axis] // count for axis, count in zip(axes, bins))
        layer = layers.MaxPool if is_max else layers.AveragePool
        return b.apply(layer(kernel, kernel, (1,) * len(bins), ((0, 0),) * len(bins), channel_axis), x)
    for axis, count in zip(axes, bins):
        cells, inside = bin_cells(b, x.shape[axis], count)
        x = b.gather(x, cells, axis)
        if is_max:
            x = b.reduce("max", x, [axis + 1])
        else:
            inside = b.align(inside, x.rank, axis)
            total = b.reduce("sum", b.where(inside, x, 0), [axis + 1])
            x = b.div(total, b.reduce("sum", b.cast(inside, x.dtype), [axis + 1]))
    return x


def bin_cells(b: Builder, size: Dim, count: Dim) -> tuple[Tensor, Tensor]:
    """[count, widest]: the cells of each bin, the last one repeated to fill the row, and which are not repeats."""
    edges = b.unsqueeze(b.mul(b.arange(count), size), [1])
    last = b.div(b.add(edges, size - 1), count)
    cells = b.add(b.div(edges, count), b.arange(ceil_div(size, count) + 1))
    return b.minimum(cells, last), b.elementwise("less_equal", cells, last)
