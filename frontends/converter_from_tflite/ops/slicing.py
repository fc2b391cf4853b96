"""Operators that take or replace ranges of a tensor."""

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Dim, Tensor, layers, normalize_axis
from converter_from_tflite.operation import Op, register
from converter_from_tflite.ops.common import fixed, fixed_axis, if_negative


@register("SLICE")
def plain_slice(b: Builder, op: Op, x: Tensor, begin: Tensor, size: Tensor) -> Tensor:
    """A size of -1 takes all that is left."""
    b.check.that(begin.size == size.size == x.rank, "needs a start and a size for each axis")
    for axis, (whole, start, count) in enumerate(zip(x.shape, b.sizes(begin), b.sizes(size), strict=True)):
        x = b.narrow(x, axis, start, if_negative(count, whole - start + count + 1))
    return x


@register("STRIDED_SLICE")
def strided_slice(b: Builder, op: Op, x: Tensor, begin: Tensor, end: Tensor, strides: Tensor) -> Tensor:
    b.check.that(begin.size == end.size == strides.size, "its starts, ends and strides differ in number")
    entries = list(zip(b.sizes(begin), b.sizes(end), fixed(b, strides, "stride"), strict=True))
    open_starts, open_ends, ellipses, new_axes, shrunk = (
        {index for index in range(len(entries)) if op.options.integer(f"{name}_mask") >> index & 1}
        for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    )
    b.check.that(len(ellipses) <= 1, "it has more than one ellipsis")
    skipped = x.rank - (len(entries) - len(ellipses | new_axes))
    ends_are_lengths, axis = op.options.flag("offset"), 0
    for index, (start, stop, step) in enumerate(entries):
        first, last = None if index in open_starts else start, None if index in open_ends else stop
        if index in ellipses:
            axis += skipped - 1
        elif index in new_axes:
            x = b.unsqueeze(x, [axis])
        elif index in shrunk:
            x = b.squeeze(_run_from(b, x, axis, first, 1, step), [axis])
            axis -= 1
        elif ends_are_lengths and last is not None:
            x = b.slice(_run_from(b, x, axis, first, last, step), axis, step=step)
        else:
            x = b.slice(x, axis, first, last, step)
        axis += 1
    return x


def _run_from(b: Builder, x: Tensor, axis: int, start: Dim | None, count: Dim, step: int) -> Tensor:
    if step < 0:
        raise UnsupportedError("a negative stride is not supported together with a shrunk axis or an offset")
    start = 0 if start is None else start
    return b.narrow(x, axis, if_negative(start, start + x.shape[normalize_axis(axis, x.rank)]), count)


@register("SPLIT")
def split(b: Builder, op: Op, axis: Tensor, x: Tensor) -> list[Tensor]:
    op.options.ignore("num_splits")
    return b.split(x, len(op.outputs), fixed_axis(b, axis))


@register("SPLIT_V")
def split_by_sizes(b: Builder, op: Op, x: Tensor, sizes: Tensor, axis: Tensor) -> list[Tensor]:
    """One size may be -1."""
    op.options.ignore("num_splits")
    along, given = normalize_axis(fixed_axis(b, axis), x.rank), b.sizes(sizes)
    missing = x.shape[along] - sum(given)
    return b.split(x, [if_negative(size, size + missing) for size in given], along)


@register("UNPACK")
def unpack(b: Builder, op: Op, x: Tensor) -> list[Tensor]:
    op.options.ignore("num")
    axis = op.options.integer("axis")
    return [b.squeeze(part, [axis]) for part in b.split(x, [1] * len(op.outputs), axis)]


@register("REVERSE_V2")
def reverse(b: Builder, op: Op, x: Tensor, axes: Tensor) -> Tensor:
    for axis in fixed(b, axes, "list of axes"):
        x = b.slice(x, axis, step=-1)
    return x


@register("REVERSE_SEQUENCE")
def reverse_sequence(b: Builder, op: Op, x: Tensor, lengths: Tensor) -> Tensor:
    axis, batch_axis = (normalize_axis(op.options.integer(name), x.rank) for name in ("seq_dim", "batch_dim"))
    times, ends = b.align(b.arange(x.shape[axis]), x.rank, axis), b.align(b.cast(lengths, np.int64), x.rank, batch_axis)
    sources = b.where(b.elementwise("less", times, ends), b.sub(b.sub(ends, 1), times), times)
    return b.apply(layers.GatherElements(axis), x, b.broadcast(sources, x.shape))


@register("DYNAMIC_UPDATE_SLICE")
def dynamic_update_slice(b: Builder, op: Op, x: Tensor, update: Tensor, starts: Tensor) -> Tensor:
    """The start moves so that the update fits. Trailing axes that it covers whole need no coordinates."""
    b.check.equal(update.rank, x.rank, "the update has the wrong rank")
    slack = [size - covered for size, covered in zip(x.shape, update.shape, strict=True)]
    depth = max((axis + 1 for axis, room in enumerate(slack) if room != 0), default=0)
    if depth == 0:
        return update
    positions = [b.align(b.arange(size), depth, axis) for axis, size in enumerate(update.shape[:depth])]
    grid = b.stack([b.broadcast(position, update.shape[:depth]) for position in positions], -1)
    corner = b.clip(b.cast(b.narrow(starts, 0, 0, depth), np.int64), 0, b.as_sizes(slack[:depth]))
    return b.apply(layers.ScatterND(), x, b.add(grid, corner), update)
