"""Operators that rearrange, repeat and pad tensors."""

import functools

import numpy as np

from converter.ir import Builder, Dim, Expr, Tensor, layers, normalize_axis, with_dim
from converter.ir.dims import is_negative, is_read_at_run_time, is_zero, maximum, product
from converter_from_paddle.table import Call, lowers

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "edge": "edge", "circular": "wrap"}


@lowers("assign assign_array share_data memcpy memcpy_d2h memcpy_h2d", "X* -> Out")
@lowers("assign_out", "X* _ -> Out")
def assign(b: Builder, op: Call, tensors: list[Tensor]) -> list[Tensor]:
    op.ignore("dst_place_type")
    return tensors


@lowers("reshape reshape2 legacy_reshape", "X | shape -> Out")
def reshape(b: Builder, op: Call, x: Tensor) -> Tensor:
    shape = op.sizes("ShapeTensor Shape shape")
    for axis, (old, new) in enumerate(zip(x.shape, shape)):
        if x.size != 0 and (new == 0 or is_read_at_run_time(new)):
            shape[axis] = new + is_zero(new) * old
    return b.reshape(x, shape)


@lowers("flatten flatten_contiguous_range")
def flatten(b: Builder, op: Call, x: Tensor) -> Tensor:
    start, stop = op.axis("start_axis", max(x.rank, 1), 1), op.axis("stop_axis", max(x.rank, 1), 1) + 1
    return b.reshape(x, [*x.shape[:start], product(x.shape[start:stop]), *x.shape[stop:]])


@lowers("flatten2")
def flatten_to_matrix(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.as_matrix(x, op.number("axis", 1))


@lowers("squeeze squeeze2", "X | axes -> Out")
def squeeze(b: Builder, op: Call, x: Tensor) -> Tensor:
    """An axis that is not 1 stays. Since the rank must be known, a dynamic axis goes only if it is named."""
    if axes := op.numbers("axes", []):
        return b.squeeze(
            x, [axis for axis in axes if x.rank and (x.shape[axis] == 1 or isinstance(x.shape[axis], Expr))]
        )
    for size in x.shape:
        if size != 1:
            b.check.equal(is_zero(size - 1), 0, "a dynamic size of 1 would change the rank; fix it with --input-shape")
    return b.reshape(x, [size for size in x.shape if size != 1])


@lowers("unsqueeze unsqueeze2", "X | axes -> Out")
def unsqueeze(b: Builder, op: Call, x: Tensor) -> Tensor:
    shape = list(x.shape)
    for axis in op.numbers("AxesTensor AxesTensorList axes"):
        shape.insert(normalize_axis(axis, len(shape) + 1), 1)
    return b.reshape(x, shape)


@lowers("transpose transpose2")
def transpose(b: Builder, op: Call, x: Tensor) -> Tensor:
    op.ignore("data_format")
    return b.transpose(x, op.numbers("axis perm"))


@lowers("expand expand_v2", "X | shape -> Out")
def expand(b: Builder, op: Call, x: Tensor) -> Tensor:
    shape = op.sizes("Shape expand_shapes_tensor shape")
    for axis in range(-x.rank, 0):
        if shape[axis] == -1 or is_read_at_run_time(shape[axis]):
            shape[axis] = maximum(shape[axis], 0) + is_negative(shape[axis]) * x.shape[axis]
    return b.broadcast(x, shape)


@lowers("expand_as expand_as_v2", "X Y? -> Out")
def expand_as(b: Builder, op: Call, x: Tensor, like: Tensor | None) -> Tensor:
    declared = op.sizes("target_shape", [])
    return b.broadcast(x, like.shape if like else declared)


@lowers("expand_as_v1", "X target_tensor -> Out")
def tile_as(b: Builder, op: Call, x: Tensor, like: Tensor) -> Tensor:
    return b.tile(x, [new // old for old, new in zip(x.shape, like.shape)])


@lowers("broadcast_tensors", "X* -> Out")
def broadcast_tensors(b: Builder, op: Call, tensors: list[Tensor]) -> list[Tensor]:
    return broadcast_together(b, tensors)


def broadcast_together(b: Builder, tensors: list[Tensor]) -> list[Tensor]:
    b.check.that(bool(tensors), "has no inputs")
    widest = functools.reduce(lambda x, y: b.expand(x, y.shape), tensors)
    return [b.broadcast(x, widest.shape) for x in tensors]


@lowers("tile expand_v1 legacy_expand", "X | repeat_times -> Out")
def tile(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.tile(
        x, op.sizes("RepeatTimes repeat_times_tensor ExpandTimes expand_times_tensor expand_times repeat_times")
    )


@lowers("repeat_interleave repeat_interleave_with_tensor_index", "X RepeatsTensor? -> Out")
def repeat_interleave(b: Builder, op: Call, x: Tensor, counts: Tensor | None) -> Tensor:
    op.ignore("output_size")
    axis, count = op.axis("dim axis", x.rank), op.number("Repeats repeats", 1)
    if counts is None:
        return b.repeat(x, count, axis)
    return b.gather(x, owners(b, b.broadcast(b.reshape(counts, [counts.size]), [x.shape[axis]])), axis)


def owners(b: Builder, counts: Tensor, total: Dim | None = None) -> Tensor:
    """0 as often as the first count says, then 1 as often as the second says, and so on."""
    counts = b.cast(counts, np.int64)
    if total is None:
        (total,) = b.sizes(b.reduce("sum", counts, [0]))
    passed = b.elementwise("greater_equal", b.unsqueeze(b.arange(total), [1]), b.apply(layers.CumSum(0), counts))
    return b.reduce("sum", b.cast(passed, np.int64), [1])


@lowers("concat", "X* | axis -> Out")
def concat(b: Builder, op: Call, parts: list[Tensor]) -> Tensor:
    return b.concat([part for part in parts if part.size != 0] or parts, op.number("AxisTensor axis", 0))


@lowers("stack", "X* -> Y")
def stack(b: Builder, op: Call, parts: list[Tensor]) -> Tensor:
    return b.stack(parts, op.number("axis", 0))


@lowers("unstack", "X -> Y")
@lowers("unbind")
def unstack(b: Builder, op: Call, x: Tensor) -> list[Tensor]:
    op.ignore("num")
    axis = op.axis("axis", x.rank, 0)
    return [b.squeeze(part, [axis]) for part in b.split(x, [1] * len(op.operator.outputs), axis)]


@lowers("split", "X | sections axis -> Out")
@lowers("split_with_num", "X | axis -> Out")
def split(b: Builder, op: Call, x: Tensor) -> list[Tensor]:
    axis, count = op.axis("AxisTensor axis", x.rank, 0), op.number("num", 0)
    sections = op.sizes("SectionsTensorList sections", [])
    rest = x.shape[axis] - sum(size for size in sections if size != -1)
    return b.split(x, [rest if size == -1 else size for size in sections] or count, axis)


@lowers("flip reverse", "X | axis -> Out")
def flip(b: Builder, op: Call, x: Tensor) -> Tensor:
    for axis in op.numbers("axis"):
        x = b.slice(x, axis, step=-1)
    return x


@lowers("roll", "X | shifts -> Out")
def roll(b: Builder, op: Call, x: Tensor) -> Tensor:
    axes = op.numbers("axis", [])
    y = x if axes else b.reshape(x, [x.size])
    for axis, shift in zip(axes or [0], op.sizes("ShiftsTensor shifts")):
        size = y.shape[axis]
        if isinstance(size, int) and isinstance(shift, int):
            y = b.concat(
                [part for part in b.split(y, [-shift % size, size - -shift % size], axis)[::-1] if part.size != 0], axis
            )
        else:
            y = b.gather(y, b.elementwise("floor_mod", b.sub(b.arange(size), shift), size), axis)
    return b.reshape(y, x.shape)


@lowers("pad", "X | pad_value -> Out")
def pad(b: Builder, op: Call, x: Tensor) -> Tensor:
    amounts = op.numbers("paddings")
    return b.pad(x, zip(amounts[::2], amounts[1::2]), fill=op.scalar("pad_value", x.dtype, 0))


@lowers("pad2d pad3d", "X | paddings -> Out")
def pad_image(b: Builder, op: Call, x: Tensor) -> Tensor:
    amounts = op.sizes("Paddings paddings")
    pairs = list(zip(amounts[::2], amounts[1::2]))[:: -1 if op.type == "pad3d" else 1]
    pairs = [(0, 0), (0, 0), *pairs] if op.channel_axis() == 1 else [(0, 0), *pairs, (0, 0)]
    return b.pad(x, pairs, op.choice("mode", _PAD_MODES, "constant"), op.scalar("pad_value value", x.dtype, 0))


@lowers("pixel_shuffle")
def pixel_shuffle(b: Builder, op: Call, x: Tensor) -> Tensor:
    factor = op.number("upscale_factor")
    batch, channels, height, width = (x := b.move_axis(x, op.channel_axis(), 1)).shape
    depth = channels // factor**2
    cells = b.transpose(b.reshape(x, [batch, depth, factor, factor, height, width]), [0, 1, 4, 2, 5, 3])
    return b.move_axis(b.reshape(cells, [batch, depth, height * factor, width * factor]), 1, op.channel_axis())


@lowers("pixel_unshuffle")
def pixel_unshuffle(b: Builder, op: Call, x: Tensor) -> Tensor:
    factor = op.number("downscale_factor")
    batch, channels, height, width = (x := b.move_axis(x, op.channel_axis(), 1)).shape
    rows, columns = height // factor, width // factor
    cells = b.transpose(b.reshape(x, [batch, channels, rows, factor, columns, factor]), [0, 1, 3, 5, 2, 4])
    return b.move_axis(b.reshape(cells, [batch, channels * factor**2, rows, columns]), 1, op.channel_axis())


@lowers("channel_shuffle shuffle_channel")
def channel_shuffle(b: Builder, op: Call, x: Tensor) -> Tensor:
    axis, groups = op.channel_axis() % x.rank, op.number("group groups")
    grouped = b.reshape(x, with_dim(x.shape, axis, groups, x.shape[axis] // groups))
    return b.reshape(b.move_axis(grouped, axis, axis + 1), x.shape)


@lowers("temporal_shift")
def temporal_shift(b: Builder, op: Call, x: Tensor) -> Tensor:
    """A share of the channels comes from the frame before, and as many from the frame after."""
    axis, ratio = op.channel_axis() % x.rank, np.float32(op.number("shift_ratio", 0.25))
    first, second = int(int(x.shape[axis]) * ratio), int(2 * int(x.shape[axis]) * ratio)
    clips = b.reshape(x, [-1, op.number("seg_num"), *x.shape[1:]])
    parts = b.split(clips, [first, second - first, x.shape[axis] - second], axis + 1)
    shifted = [b.pad(part, [(0, 0), (by, -by), *[(0, 0)] * (x.rank - 1)]) for part, by in zip(parts, (1, -1, 0))]
    return b.reshape(b.concat(shifted, axis + 1), x.shape)
