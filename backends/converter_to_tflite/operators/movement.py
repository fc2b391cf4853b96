"""Layers that rearrange elements, in at most four axes where that is possible."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from converter.ir import Builder, Dim, Expr, Tensor, TensorType, layers, with_dim
from converter.ir.dims import is_at_least, maximum, product

from ..builtin import builtin
from ..table import Op, exporter, rule
from .common import MAX_RANK, MOVABLE, NARROW, around_axis, scalar_of, zero_of

_MAX_TRANSPOSE_RANK = 5


@exporter(layers.Reshape)
def reshape(b: Builder, op: Op[layers.Reshape], x: Tensor) -> Tensor:
    shape = op.layer.shape
    if shape == x.shape:
        return x
    # One dynamic size can be a -1, which keeps the shape a constant, as delegates want it.
    if sum(isinstance(dim, Expr) for dim in shape) == 1:
        shape = tuple(-1 if isinstance(dim, Expr) else dim for dim in shape)
    return op.builtin(b, "RESHAPE", x, shape)


@rule(layers.Transpose)
def transpose_fewer_axes(b: Builder, op: Op[layers.Transpose], x: Tensor) -> Tensor | None:
    """Drops axes of size 1, and merges those that stay neighbours."""
    if x.rank <= MAX_RANK:
        return None
    long_axes = [axis for axis in range(x.rank) if x.shape[axis] != 1]
    runs: list[list[int]] = []
    for axis in filter(long_axes.__contains__, op.layer.order):
        if runs and long_axes.index(axis) == long_axes.index(runs[-1][-1]) + 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    if len(runs) == x.rank:
        return None
    merged = b.reshape(x, [product(x.shape[axis] for axis in run) for run in sorted(runs)])
    return b.reshape(b.transpose(merged, map(sorted(runs).index, runs)), op.result.shape)


@rule(layers.Transpose)
def transpose_one_axis_at_a_time(b: Builder, op: Op[layers.Transpose], x: Tensor) -> Tensor | None:
    if x.rank <= _MAX_TRANSPOSE_RANK:
        return None
    axes = list(range(x.rank))
    for place, axis in enumerate(op.layer.order):
        x = b.move_axis(x, axes.index(axis), place)
        axes.insert(place, axes.pop(axes.index(axis)))
    return x


@exporter(layers.Transpose)
def transpose(b: Builder, op: Op[layers.Transpose], x: Tensor) -> Tensor | None:
    if op.layer.order == tuple(range(x.rank)):
        return x
    return op.builtin(b, "TRANSPOSE", x, op.layer.order) if x.dtype.itemsize <= 8 else None


def _axis_by_axis(b: Builder, x: Tensor, axes: Sequence[int], change: Callable[[Tensor, int], Tensor]) -> Tensor:
    """`change(view, axis)` works on the middle axis of a view with three, which stands for `axis` of x."""
    for axis in axes:
        changed = change(around_axis(b, x, axis), axis)
        x = b.reshape(changed, with_dim(x.shape, axis, changed.shape[1]))
    return x


@rule(layers.Broadcast)
def broadcast_in_three_axes(b: Builder, op: Op[layers.Broadcast], x: Tensor) -> Tensor | None:
    if x.rank <= MAX_RANK:
        return None
    shape = op.layer.shape
    axes = [axis for axis in range(x.rank) if x.shape[axis] != shape[axis]]
    return _axis_by_axis(b, x, axes, lambda view, axis: b.broadcast(view, with_dim(view.shape, 1, shape[axis])))


@exporter(layers.Broadcast)
def broadcast(b: Builder, op: Op[layers.Broadcast], x: Tensor) -> Tensor:
    return x if x.shape == op.layer.shape else op.builtin(b, "BROADCAST_TO", x, op.layer.shape)


def _sliced_axes(layer: layers.Slice, x: Tensor) -> list[int]:
    ranges = zip(layer.starts, layer.shape, layer.steps)
    return [axis for axis, taken in enumerate(ranges) if taken != (0, x.shape[axis], 1)]


@rule(layers.Slice)
def slice_in_three_axes(b: Builder, op: Op[layers.Slice], x: Tensor) -> Tensor | None:
    if x.rank <= MAX_RANK:
        return None
    layer = op.layer

    def slice_view(view: Tensor, axis: int) -> Tensor:
        shape = with_dim(view.shape, 1, layer.shape[axis])
        return b.apply(layers.Slice((0, layer.starts[axis], 0), shape, (1, layer.steps[axis], 1)), view)

    return _axis_by_axis(b, x, _sliced_axes(layer, x), slice_view)


@exporter(layers.Slice)
def slice_(b: Builder, op: Op[layers.Slice], x: Tensor) -> Tensor | None:
    """A slice that runs backwards is taken forwards, and then reversed."""
    layer = op.layer
    if x.dtype.name not in MOVABLE:
        return None
    starts = [
        start if step > 0 else maximum(start + (count - 1) * step, 0)
        for start, count, step in zip(layer.starts, layer.shape, layer.steps)
    ]
    forwards = layers.Slice(tuple(starts), layer.shape, tuple(map(abs, layer.steps)))
    if not (axes := _sliced_axes(forwards, x)):
        y = x
    elif set(forwards.steps) == {1} and x.type.is_static and op.result.is_static:
        y = op.builtin(b, "SLICE", x, starts, layer.shape)
    else:
        ends = [start + count * step for start, count, step in zip(starts, layer.shape, forwards.steps)]
        open_ended = [axis for axis in range(x.rank) if axis not in axes or is_at_least(ends[axis], x.shape[axis])]
        ends = [0 if axis in open_ended else end for axis, end in enumerate(ends)]
        mask = sum(1 << axis for axis in open_ended)
        y = op.builtin(b, "STRIDED_SLICE", x, starts, ends, forwards.steps, end_mask=mask)
    for axis, step in enumerate(layer.steps):
        if step < 0 and layer.shape[axis] != 1:
            y = op.builtin(b, "REVERSE_V2", y, [axis])
    return y


@rule(layers.Concat)
def drop_empty_parts(b: Builder, op: Op[layers.Concat], *parts: Tensor) -> Tensor | None:
    filled = [part for part in parts if 0 not in part.shape]
    return b.concat(filled, op.layer.axis) if len(filled) < len(parts) or len(parts) == 1 else None


@rule(layers.Concat, integer=True)
def concat_in_three_axes(b: Builder, op: Op[layers.Concat], *parts: Tensor) -> Tensor | None:
    if op.result.rank <= MAX_RANK:
        return None
    views = [around_axis(b, part, op.layer.axis) for part in parts]
    return b.reshape(op.apply(b, layers.Concat(1), *views), op.result.shape)


@exporter(layers.Concat, integer=True)
def concatenation(b: Builder, op: Op[layers.Concat], *parts: Tensor) -> Tensor | None:
    changes_scales = op.integer and any(part.quantization != op.result.quantization for part in parts)
    if changes_scales and op.result.dtype != np.uint8:  # only that kernel can
        return None
    return op.builtin(b, "CONCATENATION", *parts, axis=op.layer.axis) if op.result.dtype.itemsize <= 8 else None


@rule(layers.Pad)
def pad_by_gathering(b: Builder, op: Op[layers.Pad], x: Tensor, fill: Tensor) -> Tensor | None:
    """MIRROR_PAD reflects only once, and nothing repeats an edge or wraps around."""
    mode, skipped = op.layer.mode, int(op.layer.mode == "reflect")
    padded = {axis: pair for axis, pair in enumerate(op.layer.pads) if pair != (0, 0)}
    reflects_once = all(is_at_least(x.shape[axis] - skipped, maximum(*pair)) for axis, pair in padded.items())
    if mode == "constant" or (mode in ("reflect", "symmetric") and reflects_once):
        return None
    for axis, (before, _) in padded.items():
        size = x.shape[axis]
        cells = b.sub(b.cast(b.arange(op.result.shape[axis]), np.int32), before)
        if mode == "edge":
            cells = b.clip(cells, 0, size - 1)
        elif mode == "wrap":
            cells = b.elementwise("floor_mod", cells, size)
        else:
            period: Dim = maximum(2 * (size - skipped), 1)
            cells = b.elementwise("floor_mod", cells, period)
            cells = b.minimum(cells, b.sub(period - 1 + skipped, cells))
        x = b.gather(x, cells, axis)
    return x


@rule(layers.Pad)
def pad_in_three_axes(b: Builder, op: Op[layers.Pad], x: Tensor, fill: Tensor) -> Tensor | None:
    if x.rank <= MAX_RANK:
        return None
    pads = op.layer.pads
    axes = [axis for axis in range(x.rank) if pads[axis] != (0, 0)]
    return _axis_by_axis(
        b, x, axes, lambda view, axis: b.apply(replace(op.layer, pads=((0, 0), pads[axis], (0, 0))), view, fill)
    )


@exporter(layers.Pad)
def pad(b: Builder, op: Op[layers.Pad], x: Tensor, fill: Tensor) -> Tensor | None:
    pads = b.tensor(np.array(op.layer.pads, object).reshape(-1, 2), np.int32)
    if op.layer.is_identity(x):
        return x
    if x.dtype.name not in MOVABLE:
        return None
    if op.layer.mode != "constant":
        return op.builtin(b, "MIRROR_PAD", x, pads, mode=op.layer.mode.upper())
    if x.dtype.name not in NARROW:
        return op.builtin(b, "PAD", x, pads) if scalar_of(fill) == 0 else op.builtin(b, "PADV2", x, pads, fill)
    if op.result.quantization and scalar_of(fill) == zero_of(x):  # PAD fills with the zero point
        return builtin(b, "PAD", x, pads, gives=op.result, encodings=[x.quantization, None])
    return op.builtin(b, "PADV2", x, pads, fill)


@exporter(layers.Iota)
def count_up(b: Builder, op: Op[layers.Iota]) -> Tensor:
    numbers = builtin(b, "RANGE", 0, op.layer.count, 1, gives=TensorType(np.int32, op.result.shape))
    return b.cast(numbers, np.int64)
