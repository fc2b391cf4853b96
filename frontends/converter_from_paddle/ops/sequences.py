"""Paddle 1's operators on sequences. Most pad their rows to a batch, compute on that, and drop the padding again."""

import math

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, layers
from converter_from_paddle.lod import MASK_OF_LENGTHS, mask_slot
from converter_from_paddle.ops.convolution import patches
from converter_from_paddle.ops.padding import (
    check_fit,
    lengths_of,
    mask_from_lengths,
    mask_of,
    mask_of_batch,
    masks_of,
    padded,
    selected,
    unpadded,
)
from converter_from_paddle.table import Call, lowers


@lowers(MASK_OF_LENGTHS)
def input_mask(b: Builder, op: Call, lengths: Tensor) -> Tensor:
    return mask_from_lengths(b, lengths)


@lowers("im2sequence", "X -> Out Mask")
def image_to_sequence(b: Builder, op: Call, x: Tensor) -> tuple[Tensor, Tensor]:
    """Each image is a sequence, and each position of the window a step."""
    op.ignore("out_stride")  # it counts only beside the operand Y, which is refused
    columns = patches(
        b, x, op.numbers("kernels"), op.numbers("strides", [1, 1]), [1, 1], op.numbers("paddings", [0] * 4)
    )
    steps = b.move_axis(columns, 1, 2)
    return b.as_matrix(steps, 2), b.full(steps.shape[:2], True, bool)


@lowers("sequence_unpad", "X Length -> Out Mask")
def unpad(b: Builder, op: Call, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    mask = mask_of_batch(b, x, lengths)
    return unpadded(b, x if x.rank > 2 else b.unsqueeze(x, [2]), mask), mask


@lowers("sequence_pad", "X PadValue -> Out Length")
def pad(b: Builder, op: Call, x: Tensor, fill: Tensor) -> tuple[Tensor, Tensor]:
    lengths, steps = lengths_of(b, mask_of(op)), op.number("padded_length", -1)
    if steps != -1:
        check_fit(b, lengths, steps)
    mask = mask_from_lengths(b, lengths, None if steps == -1 else steps)
    return _fill_padding(b, padded(b, x, mask), mask, fill), lengths


@lowers("lod_reset", "X Y? -> Out Mask")
def reset_lengths(b: Builder, op: Call, x: Tensor, source: Tensor | None) -> tuple[Tensor, Tensor]:
    """The new lengths are those of Y, or else Y or `target_lod` gives the row at which each sequence starts."""
    op.ignore(f"{mask_slot('X')} target_lod")
    if op.tensors(mask_slot("Y")):
        return x, mask_of(op, "Y")
    starts = b.reshape(source or b.tensor(op.numbers("target_lod"), np.int64), [-1])
    return x, mask_from_lengths(b, b.sub(b.slice(starts, 0, 1), b.slice(starts, 0, stop=-1)))


@lowers("sequence_pool")
def pool(b: Builder, op: Call, x: Tensor) -> Tensor:
    kinds = "SUM", "AVERAGE", "SQRT", "MAX", "FIRST", "LAST"
    kind, mask = op.choice("pooltype", {kind: kind for kind in kinds}, "AVERAGE"), mask_of(op)
    steps, lengths = padded(b, x, mask), lengths_of(b, mask)
    counts = b.align(b.cast(lengths, x.dtype), x.rank, 0)
    if kind == "MAX":
        y = b.reduce("max", _fill_padding(b, steps, mask, b.tensor(-math.inf, x.dtype)), [1])
    elif kind == "FIRST":
        y = b.gather(steps, 0, 1)
    elif kind == "LAST":
        y = b.apply(layers.GatherND(1), steps, b.unsqueeze(b.maximum(b.sub(lengths, 1), 0), [1]))
    else:
        y = b.reduce("sum", steps, [1])
        if kind != "SUM":
            y = b.div(y, counts if kind == "AVERAGE" else b.elementwise("sqrt", counts))
    return b.where(b.elementwise("equal", counts, 0), op.number("pad_value", 0), y)


@lowers("sequence_softmax")
def softmax(b: Builder, op: Call, x: Tensor) -> Tensor:
    op.ignore("data_format")
    mask = mask_of(op)
    logits = b.where(mask, padded(b, b.reshape(x, x.shape[:1]), mask), -math.inf)
    return b.reshape(unpadded(b, b.apply(layers.Softmax(1), logits), mask), x.shape)


@lowers("sequence_reverse", "X -> Y")
def reverse(b: Builder, op: Call, x: Tensor) -> Tensor:
    mask = mask_of(op)
    return unpadded(b, b.slice(padded(b, x, mask), 1, step=-1), b.slice(mask, 1, step=-1), x.shape[0])


@lowers("sequence_conv", "X Filter -> Out")
def convolution(b: Builder, op: Call, x: Tensor, weights: Tensor) -> Tensor:
    op.choice("contextStride", {1: None}, 1)
    mask, width, start = mask_of(op), op.number("contextLength"), op.number("contextStart", 0)
    b.check.that(x.rank == weights.rank == 2, "needs two matrices")
    filters = b.transpose(b.reshape(weights, (width, x.shape[1], weights.shape[1])), [2, 1, 0])
    return unpadded(b, _convolve(b, padded(b, x, mask), filters, start, groups=1), mask, x.shape[0])


@lowers("row_conv", "X Filter -> Out")
def look_ahead(b: Builder, op: Call, x: Tensor, weights: Tensor) -> Tensor:
    """Each feature is mixed with its own next steps. Without lengths, x is a batch [sequences, steps, features]."""
    filters, features = b.unsqueeze(b.transpose(weights, [1, 0]), [1]), int(weights.shape[1])
    if x.rank == 3 and not op.tensors(mask_slot("X")):
        return _convolve(b, x, filters, 0, features)
    mask = mask_of(op)
    return unpadded(b, _convolve(b, padded(b, x, mask), filters, 0, features), mask, x.shape[0])


@lowers("sequence_expand sequence_expand_as", "X Y -> Out Mask")
def expand(b: Builder, op: Call, x: Tensor, like: Tensor) -> tuple[Tensor, Tensor]:
    """Repeats each row of x for each step of its sequence in Y."""
    op.choice("ref_level", {-1: None, 0: None}, -1)
    if op.tensors(mask_slot("X")) and op.type == "sequence_expand":
        raise UnsupportedError("repeating whole sequences is not supported", hint="cut before it with --output-name")
    mask = mask_of(op, "Y")
    b.check.equal(x.shape[0], mask.shape[0], "needs a row for each sequence")
    return unpadded(b, b.broadcast(x, (*mask.shape, *x.shape[1:]), [1]), mask, like.shape[0]), mask


@lowers("sequence_concat", "X* -> Out Mask")
def concat(b: Builder, op: Call, parts: list[Tensor]) -> tuple[Tensor, Tensor]:
    masks = masks_of(op, "X")
    return selected(b, b.concat([padded(b, x, mask) for x, mask in zip(parts, masks)], 1), b.concat(masks, 1))


@lowers("sequence_reshape", "X -> Out Mask")
def reshape(b: Builder, op: Call, x: Tensor) -> tuple[Tensor, Tensor]:
    width = op.number("new_dim")
    b.check.that(x.rank == 2 and width > 0, "needs a matrix and a positive new_dim")
    values = b.mul(lengths_of(b, mask_of(op)), x.shape[1])
    (left_over,) = b.sizes(b.reduce("max", b.elementwise("floor_mod", values, width), [0]))
    b.check.equal(left_over, 0, "each sequence must fill whole rows of new_dim values")
    return b.reshape(x, [-1, width]), mask_from_lengths(b, b.div(values, width))


@lowers("sequence_slice", "X Offset Length -> Out Mask")
def sliced(b: Builder, op: Call, x: Tensor, starts: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    mask = mask_of(op)
    starts, lengths = (b.cast(b.reshape(part, mask.shape[:1]), np.int64) for part in (starts, lengths))
    ends = b.add(starts, lengths)
    (room,) = b.sizes(b.reduce("min", b.minimum(starts, b.sub(lengths_of(b, mask), ends)), [0]))
    b.check.at_least(room, 0, "each slice must lie within its sequence")
    before_start, before_end = (mask_from_lengths(b, limits, mask.shape[1]) for limits in (starts, ends))
    return selected(b, padded(b, x, mask), b.elementwise("xor", before_start, before_end))


@lowers("sequence_erase", "X -> Out Mask")
def erase(b: Builder, op: Call, x: Tensor) -> tuple[Tensor, Tensor]:
    keep = mask = mask_of(op)
    tokens = padded(b, b.reshape(x, x.shape[:1]), mask)
    for token in op.numbers("tokens", []):
        keep = b.elementwise("and", keep, b.elementwise("not_equal", tokens, token))
    return selected(b, b.unsqueeze(tokens, [2]), keep)


@lowers("sequence_enumerate")
def enumerate_windows(b: Builder, op: Call, x: Tensor) -> Tensor:
    """Each step becomes itself and the steps that follow it."""
    mask, width, fill = mask_of(op), op.number("win_size"), op.number("pad_value", 0)
    tokens = b.where(mask, padded(b, b.reshape(x, x.shape[:1]), mask), fill)
    places = b.add(b.unsqueeze(b.arange(mask.shape[1]), [1]), b.arange(width))
    return unpadded(b, b.gather(b.pad(tokens, [(0, 0), (0, width)], fill=fill), places, 1), mask, x.shape[0])


def _fill_padding(b: Builder, x: Tensor, mask: Tensor, fill: Tensor) -> Tensor:
    return b.where(b.align(mask, x.rank, 0), x, fill)


def _convolve(b: Builder, x: Tensor, filters: Tensor, start: int, groups: int) -> Tensor:
    """Along the steps of a padded batch. The window of each step begins `start` steps after it."""
    before, after = -start, int(filters.shape[2]) - 1 + start
    layer = layers.Conv((1,), (1,), ((max(before, 0), max(after, 0)),), groups, -1)
    return b.narrow(b.apply(layer, x, filters), 1, max(start, 0), x.shape[1])
