"""Operators that read an image between its cells."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from converter.ir import Builder, Dim, Tensor
from converter.ir.dims import maximum, product
from converter_from_paddle.ops.boxes import image_of_each
from converter_from_paddle.ops.convolution import window_cells
from converter_from_paddle.program import PADDLE_3
from converter_from_paddle.table import Call, lowers


@lowers("grid_sample grid_sampler", "X Grid -> Output")
def grid_sample(b: Builder, op: Call, x: Tensor, grid: Tensor) -> Tensor:
    aligned, outside = op.attribute("align_corners", True), op.choice("padding_mode", _OUTSIDE, "zeros")
    positions = []
    for size, coordinates in zip(x.shape[2:], b.unstack(grid, -1)[::-1], strict=True):
        span = b.tensor(size - 1 if aligned else size, x.dtype)
        from_edge = outside(b, b.mul(b.add(coordinates, 1), b.mul(span, 0.5)), span)
        position = from_edge if aligned else b.sub(from_edge, 0.5)
        positions.append(position if outside is _OUTSIDE["zeros"] else b.clip(position, 0, size - 1))
    if op.choice("mode", {"bilinear": True, "nearest": False}, "bilinear"):
        return b.move_axis(_interpolate(b, x, positions), -1, 1)
    rounding = "round" if op.version >= PADDLE_3 else "round_away"
    return b.move_axis(_read_cells(b, x, [b.elementwise(rounding, position) for position in positions]), -1, 1)


def _reflect(b: Builder, position: Tensor, span: Tensor) -> Tensor:
    period = b.maximum(b.mul(span, 2), 1)
    folded = b.elementwise("floor_mod", b.elementwise("abs", position), period)
    return b.minimum(folded, b.sub(period, folded))


_OUTSIDE = {
    "zeros": lambda b, position, span: position,
    "border": lambda b, position, span: position,
    "reflection": _reflect,
}


def _read_cells(b: Builder, x: Tensor, cells: Sequence[Tensor]) -> Tensor:
    """[batch, ..., channels]: x at whole positions, one tensor [batch, ...] for each spatial axis; 0 outside."""
    index, inside = b.align(b.arange(x.shape[0]), cells[0].rank, 0), []
    for size, cell in zip(x.shape[2:], cells):
        inside.append(b.elementwise("equal", cell, b.clip(cell, 0, size - 1)))
        index = b.add(b.mul(index, size), b.cast(b.where(inside[-1], cell, 0), np.int64))
    found = b.gather(b.as_matrix(b.move_axis(x, 1, -1), x.rank - 1), index, 0)
    return b.where(b.unsqueeze(functools.reduce(functools.partial(b.elementwise, "and"), inside), [-1]), found, 0)


def _interpolate(b: Builder, x: Tensor, positions: Sequence[Tensor]) -> Tensor:
    """As `_read_cells`, linearly between the cells."""
    neighbours = []
    for position in positions:
        low = b.elementwise("floor", position)
        fraction = b.sub(position, low)
        neighbours.append([(low, b.sub(1, fraction)), (b.add(low, 1), fraction)])
    terms = []
    for corner in itertools.product(*neighbours):
        cells, weights = zip(*corner)
        terms.append(b.mul(_read_cells(b, x, cells), b.unsqueeze(functools.reduce(b.mul, weights), [-1])))
    return functools.reduce(b.add, terms)


@lowers("affine_grid", "Theta | output_shape -> Output")
def affine_grid(b: Builder, op: Call, theta: Tensor) -> Tensor:
    sizes, aligned = b.as_sizes(op.sizes("OutputShape output_shape")[2:]), op.attribute("align_corners", True)
    columns = [b.full(sizes, 1, theta.dtype)]
    for axis, size in enumerate(sizes):
        doubled = b.cast(b.sub(b.mul(b.arange(size), 2), maximum(size - 1, int(aligned))), theta.dtype)
        line = b.div(doubled, maximum(size - 1, 1) if aligned else size)
        columns.insert(0, b.broadcast(b.align(line, len(sizes), axis), sizes))
    points = b.reshape(b.stack(columns, -1), [product(sizes), len(columns)])
    return b.reshape(b.matmul(points, b.transpose(theta, [0, 2, 1])), [theta.shape[0], *sizes, len(sizes)])


@lowers("deformable_conv deformable_conv_v1", "Input Offset Filter Mask? -> Output")
def deformable_conv(b: Builder, op: Call, x: Tensor, offsets: Tensor, weights: Tensor, mask: Tensor | None) -> Tensor:
    strides, pads, dilations = op.numbers("strides"), op.numbers("paddings"), op.numbers("dilations")
    groups, offset_groups = op.number("groups", 1), op.number("deformable_groups", 1)
    (batch, channels, *sizes), (outputs, depth, *kernel), counts = x.shape, weights.shape, offsets.shape[2:]
    images = b.reshape(x, [batch * offset_groups, channels // offset_groups, *sizes])
    shifts = b.unstack(b.reshape(offsets, [batch * offset_groups, *kernel, 2, *counts]), 3)
    positions = []
    for axis, shift in enumerate(shifts):
        cells = b.sub(window_cells(b, counts[axis], kernel[axis], strides[axis], dilations[axis]), pads[axis])
        positions.append(b.add(shift, b.unsqueeze(b.cast(cells, x.dtype), [1 - axis, 3 - axis])))
    samples = _interpolate(b, images, positions)
    if mask:
        samples = b.mul(samples, b.reshape(mask, [*shifts[0].shape, 1]))
    patches = b.reshape(b.move_axis(samples, -1, 1), [batch, groups, depth * product(kernel), product(counts)])
    y = b.matmul(b.reshape(weights, [groups, outputs // groups, depth * product(kernel)]), patches)
    return b.reshape(y, [batch, outputs, *counts])


@lowers("roi_align", "X ROIs RoisNum? -> Out")
def roi_align(b: Builder, op: Call, x: Tensor, boxes: Tensor, counts: Tensor | None) -> Tensor:
    """A loop over the boxes. Each is a product: weights of the rows, the part of the image it covers, columns."""
    bins, ratio = (op.number("pooled_height"), op.number("pooled_width")), op.number("sampling_ratio", -1)
    aligned = op.attribute("aligned", False)
    corners = b.sub(b.mul(boxes, op.number("spatial_scale", 1)), 0.5 if aligned else 0)
    starts, ends = b.split(corners, 2, 1)
    extents = b.sub(ends, starts) if aligned else b.maximum(b.sub(ends, starts), 1)

    def pool_box(_: Sequence[Tensor], items: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        image, start, extent = items
        patch, weights = b.narrow(x, 0, *b.sizes(image), 1), []
        for axis, count in enumerate(bins):
            span = b.gather(start, 1 - axis, 0), b.gather(extent, 1 - axis, 0)
            first, matrix = _bin_weights(b, *span, x.shape[2 + axis], count, ratio)
            patch = b.narrow(patch, 2 + axis, first, matrix.shape[1])
            weights.append(matrix)
        return [], [b.squeeze(b.matmul(weights[0], b.matmul(patch, b.transpose(weights[1], [1, 0]))), [0])]

    _, (pooled,) = b.scan(pool_box, [], [image_of_each(b, boxes, counts, x.shape[0]), starts, extents])
    return pooled


def _bin_weights(b: Builder, start: Tensor, extent: Tensor, size: Dim, bins: int, ratio: int) -> tuple[Dim, Tensor]:
    """The first cell that a box reads along one axis, and [bins, cells]: each cell's share in each bin's average."""
    width = b.div(extent, bins)
    (samples,) = [ratio] if ratio > 0 else b.sizes(b.cast(b.elementwise("ceil", width), np.int64))
    samples = maximum(samples, 0)
    within = b.div(b.add(b.cast(b.arange(samples), start.dtype), 0.5), samples)
    points = b.add(start, b.mul(width, b.add(b.unsqueeze(b.cast(b.arange(bins), start.dtype), [1]), within)))
    is_near = b.elementwise("equal", points, b.clip(points, -1, size))
    ends = b.clip(b.stack([start, b.add(start, extent)], 0), 0, size - 1)
    (first,), (last,) = (b.sizes(b.cast(b.reduce(extreme, ends, [0]), np.int64)) for extreme in ("min", "max"))
    cells = b.slice(b.cast(b.arange(size), start.dtype), 0, maximum(first, 0), maximum(last, 0) + 2)
    distances = b.elementwise("abs", b.sub(b.unsqueeze(b.clip(points, 0, size - 1), [2]), cells))
    shares = b.where(b.unsqueeze(is_near, [2]), b.maximum(b.sub(1, distances), 0), 0)
    return first, b.div(b.reduce("sum", shares, [1]), samples)
