"""Pooling with fixed and with adaptive windows."""

from collections.abc import Sequence

import numpy as np

from converter.ir import Builder, Dim, Shape, Tensor, adaptive_pool, bin_cells, layers
from converter.ir.dims import is_at_least, minimum, product
from converter.ir.windows import Pads, ceil_pads, split_channels
from converter_from_paddle.ops.convolution import window_pads, with_overhang
from converter_from_paddle.table import Call, lowers


@lowers("pool2d pool3d", "X | ksize -> Out")
def pool(b: Builder, op: Call, x: Tensor) -> Tensor:
    is_max = op.choice("pooling_type", {"max": True, "avg": False})
    exclusive, channel_axis = op.attribute("exclusive", True), op.channel_axis()
    _, _, sizes = split_channels(b.check, x.type, channel_axis)
    if bins := _bin_counts(op, sizes):
        return adaptive_pool(b, x, bins, channel_axis, is_max=is_max)
    kernel, strides, grown = _window(op, sizes)
    window = kernel, strides, (1,) * len(sizes), grown, channel_axis
    if not is_max:
        # An inclusive average takes the leading pad for the trailing one too.
        counted = tuple((before, minimum(before, after)) for before, after in grown)
        return b.apply(layers.AveragePool(*window, None if exclusive else counted), x)
    y = b.apply(layers.MaxPool(*window), x)
    if all(is_at_least(width, pad + 1) for width, pair in zip(kernel, grown) for pad in pair):
        return y
    return b.maximum(y, np.finfo(np.float32).min)  # the value of a window that lies wholly in the padding


@lowers("max_pool2d_with_index max_pool3d_with_index", "X -> Out Mask")
def max_pool_with_index(b: Builder, op: Call, x: Tensor) -> tuple[Tensor, Tensor]:
    if bins := _bin_counts(op, x.shape[2:]):
        y, positions = adaptive_pool(b, x, bins, 1, is_max=True), _adaptive_positions(b, x, bins)
    else:
        kernel, strides, grown = _window(op, x.shape[2:])
        window = kernel, strides, (1,) * len(kernel), grown
        y, positions = b.apply(layers.MaxPool(*window), x), b.apply(layers.ArgMaxPool(*window), x)
    return y, b.cast(positions, np.int32)


@lowers("unpool", "X Indices | output_size -> Out")
def unpool(b: Builder, op: Call, x: Tensor, positions: Tensor) -> Tensor:
    op.ignore("ksize strides padding paddings unpooling_type data_format")
    sizes, planes = b.as_sizes(op.sizes("output_size")), x.shape[0] * x.shape[1]
    starts = b.unsqueeze(b.mul(b.arange(planes), product(sizes)), [1])
    cells = b.add(b.cast(b.as_matrix(positions, 2), np.int64), starts)
    zeros = b.full([planes * product(sizes)], 0, x.dtype)
    y = b.apply(layers.ScatterND(), zeros, b.unsqueeze(cells, [2]), b.as_matrix(x, 2))
    return b.reshape(y, x.shape[:2] + sizes)


def _window(op: Call, sizes: Shape) -> tuple[Shape, Shape, Pads]:
    """The kernel, the strides, and pads that make room for every window."""
    kernel, strides = tuple(op.sizes("ksize kernel_size")), tuple(op.numbers("strides"))
    pads = window_pads(op, sizes, kernel, strides)
    if op.attribute("ceil_mode", False):
        return kernel, strides, ceil_pads(sizes, kernel, strides, pads, clip=False)
    return kernel, strides, with_overhang(sizes, kernel, strides, pads)


def _bin_counts(op: Call, sizes: Shape) -> list[Dim]:
    """The output's sizes if the pooling is global or adaptive, and otherwise nothing."""
    is_global, is_adaptive = op.attribute("global_pooling", False), op.attribute("adaptive", False)
    if not (is_global or is_adaptive):
        return []
    op.ignore("ksize kernel_size strides paddings padding_algorithm ceil_mode")
    return [1] * len(sizes) if is_global else op.sizes("ksize kernel_size")


def _adaptive_positions(b: Builder, x: Tensor, bins: Sequence[Dim]) -> Tensor:
    """Where each bin's first maximum lies. The last axis goes first, to keep the row-major order among equals."""
    positions = b.broadcast(b.reshape(b.arange(product(x.shape[2:])), x.shape[2:]), x.shape)
    for axis, count in reversed(list(enumerate(bins, 2))):
        cells, _ = bin_cells(b, x.shape[axis], count)
        x, positions = b.gather(x, cells, axis), b.gather(positions, cells, axis)
        best = b.arg_reduce("max", x, axis + 1, keep=True)
        x, positions = (
            b.squeeze(b.apply(layers.GatherElements(axis + 1), y, best), [axis + 1]) for y in (x, positions)
        )
    return positions
