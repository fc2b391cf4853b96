"""Operators that rearrange, cut, join and pad tensors."""

from typing import Literal

import numpy as np

from converter.ir import Builder, Dim, Tensor, dims, normalize_axis
from converter_from_onnx.decisions import Condition, Fork
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators.operands import check_rank, fixed_axes, other_axes, per_axis, put

_PAD_MODES: dict[str, Literal["constant", "edge", "reflect", "wrap"]] = {
    "constant": "constant",
    "edge": "edge",
    "reflect": "reflect",
    "wrap": "wrap",
}


@OPERATORS.register("Reshape")
def reshape(b: Builder, op: Operator, x: Tensor, shape: Tensor) -> Tensor:
    sizes = list(b.sizes(shape))
    if not op.flag("allowzero"):
        for axis, (new, old) in enumerate(zip(sizes, x.shape)):
            if new == 0 or any(symbol.signed for symbol in dims.symbols_of([new])):
                b.check.at_least(new, -1, "a size is negative")
                sizes[axis] = dims.maximum(new + dims.is_zero(new) * old, -1)  # one term, so that products stay short
    return b.reshape(x, sizes)


@OPERATORS.register("Flatten")
def flatten(b: Builder, op: Operator, x: Tensor) -> Tensor:
    axis = op.option("axis", 1)
    b.check.that(abs(axis) <= x.rank, f"axis {axis} does not fit a tensor of rank {x.rank}")
    return b.as_matrix(x, axis)


@OPERATORS.register("Squeeze")
def squeeze(b: Builder, op: Operator, x: Tensor, axes: Tensor | None = None) -> Tensor:
    axes = op.input_or_option(b, axes, "axes")
    if axes and axes.size != 0:
        return drop_axes(b, x, axes)
    return b.squeeze(x, [axis for axis in range(x.rank) if _has_size_one(b, op, x, axis)])


def _has_size_one(b: Builder, op: Operator, x: Tensor, axis: int) -> bool:
    size, decisions = x.shape[axis], op.context.decisions
    condition = Condition.of(b, b.tensor(dims.is_zero(size - 1), bool))
    if (known := decisions.value_of(condition)) is not None:
        return known
    reasons = {
        True: f"axis {axis} is dropped only if its size is 1, and the converted model drops it",
        False: f"axis {axis} would be dropped for its size of 1, and the converted model keeps it",
    }
    advice = {value: f"{reason}; for these sizes, convert with --input-shape" for value, reason in reasons.items()}
    raise Fork(f"axis {axis} of Squeeze {op.name!r}", condition, size in decisions.batch_sizes, advice)


def drop_axes(b: Builder, x: Tensor, axes: Tensor) -> Tensor:
    if (fixed := fixed_axes(axes, x.rank)) is not None:
        return b.squeeze(x, fixed)
    return b.reshape(x, b.as_sizes(b.sizes(b.gather(b.shape_of(x), other_axes(b, axes, x.rank), 0))))


@OPERATORS.register("Unsqueeze")
def unsqueeze(b: Builder, op: Operator, x: Tensor, axes: Tensor | None = None) -> Tensor:
    axes = axes or b.tensor(op.required("axes"), np.int64)
    rank = x.rank + int(axes.size)
    if (fixed := fixed_axes(axes, rank)) is not None:
        return b.unsqueeze(x, fixed)
    shape = put(b, b.full([rank], 1, np.int64), other_axes(b, axes, rank), b.shape_of(x))
    return b.reshape(x, b.as_sizes(b.sizes(shape)))


@OPERATORS.register("Transpose")
def transpose(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.transpose(x, op.option("perm", range(x.rank)[::-1]))


@OPERATORS.register("Expand")
def expand(b: Builder, op: Operator, x: Tensor, shape: Tensor) -> Tensor:
    return b.expand(x, b.sizes(shape))


@OPERATORS.register("Tile")
def tile(b: Builder, op: Operator, x: Tensor, counts: Tensor) -> Tensor:
    b.check.equal(counts.size, x.rank, "needs a count for each axis")
    return b.tile(x, b.sizes(counts))


@OPERATORS.register("Concat")
def concat(b: Builder, op: Operator, *parts: Tensor) -> Tensor:
    return b.concat(parts, op.required("axis"))


@OPERATORS.register("Split")
def split(b: Builder, op: Operator, x: Tensor, sizes: Tensor | None = None) -> list[Tensor]:
    axis, count = normalize_axis(op.option("axis", 0), x.rank), len(op.outputs)
    b.check.that(op.option("num_outputs", count) == count, "num_outputs is not the number of outputs")
    if (sizes := op.input_or_option(b, sizes, "split")) and sizes.size != 0:
        b.check.equal(sizes.size, count, "needs a size for each output")
        return b.split(x, b.sizes(sizes), axis)
    if op.opset < 18:
        return b.split(x, count, axis)
    most = dims.ceil_div(x.shape[axis], count)
    return b.split(x, [most] * (count - 1) + [x.shape[axis] - most * (count - 1)], axis)


@OPERATORS.register("Slice")
def slice_(
    b: Builder,
    op: Operator,
    x: Tensor,
    starts: Tensor | None = None,
    ends: Tensor | None = None,
    axes: Tensor | None = None,
    steps: Tensor | None = None,
) -> Tensor:
    axes = op.input_or_option(b, axes, "axes")
    ranges = zip(
        per_axis(b, axes, b.sizes(starts) if starts else op.required("starts"), [0] * x.rank),
        per_axis(b, axes, b.sizes(ends) if ends else op.required("ends"), [np.iinfo(np.int64).max] * x.rank),
        per_axis(b, axes, b.sizes(steps), [1] * x.rank) if steps else [1] * x.rank,
    )
    for axis, (start, end, step) in enumerate(ranges):
        if not isinstance(step, int):
            x = b.gather(x, _stepped_positions(b, x.shape[axis], start, end, step), axis)
        else:  # going backwards from before the first element takes that element, where Python takes none
            x = b.slice(x, axis, start if step > 0 else dims.maximum(start, -x.shape[axis]), end, step)
    return x


def _stepped_positions(b: Builder, size: Dim, start: Dim, end: Dim, step: Dim) -> Tensor:
    """The positions of a slice whose step, and so whose direction, comes at run time."""
    backwards = dims.is_negative(step)
    b.check.equal(dims.is_zero(step), 0, "a step is zero")
    first = b.clip(b.tensor(start + dims.is_negative(start) * size, np.int64), 0, size - backwards)
    last = b.clip(b.tensor(end + dims.is_negative(end) * size, np.int64), -backwards, size - backwards)
    (count,) = b.sizes(b.maximum(b.elementwise("neg", b.elementwise("floor_div", b.sub(first, last), step)), 0))
    return b.add(first, b.mul(b.arange(count), step))


@OPERATORS.register("Pad")
def pad(
    b: Builder,
    op: Operator,
    x: Tensor,
    pads: Tensor | None = None,
    fill: Tensor | None = None,
    axes: Tensor | None = None,
) -> Tensor:
    sides = b.sizes(pads) if pads else op.required("pads")
    count = int(axes.size) if axes else x.rank
    b.check.that(len(sides) == 2 * count, "needs two pads for each axis")
    before, after = (per_axis(b, axes, half, [0] * x.rank) for half in (sides[:count], sides[count:]))
    value = fill if fill and fill.size != 0 else op.option("value", 0.0)
    mode, pairs = op.choice("mode", "constant", _PAD_MODES), list(zip(before, after))
    if mode != "constant":
        return b.pad(x, pairs, mode)
    # A crop may reach into the padding, so it comes last.
    y = b.pad(x, ([dims.maximum(side, 0) for side in pair] for pair in pairs), fill=value)
    for axis, (start, end) in enumerate(pairs):
        y = b.narrow(y, axis, dims.maximum(-start, 0), x.shape[axis] + start + end)
    return y


@OPERATORS.register("DepthToSpace")
def depth_to_space(b: Builder, op: Operator, x: Tensor) -> Tensor:
    check_rank(b, x, 4, 4)
    (batch, channels, height, width), block = x.shape, op.count("blocksize")
    depth = channels // block**2
    forms = {"DCR": ((block, block, depth), (0, 3, 4, 1, 5, 2)), "CRD": ((depth, block, block), (0, 1, 4, 2, 5, 3))}
    parts, order = op.choice("mode", "DCR", forms)
    blocks = b.transpose(b.reshape(x, (batch, *parts, height, width)), order)
    return b.reshape(blocks, (batch, depth, height * block, width * block))


@OPERATORS.register("SpaceToDepth")
def space_to_depth(b: Builder, op: Operator, x: Tensor) -> Tensor:
    check_rank(b, x, 4, 4)
    (batch, channels, height, width), block = x.shape, op.count("blocksize")
    order = op.choice("mode", "DCR", {"DCR": (0, 3, 5, 1, 2, 4), "CRD": (0, 1, 3, 5, 2, 4)})
    blocks = b.transpose(b.reshape(x, (batch, channels, height // block, block, width // block, block)), order)
    return b.reshape(blocks, (batch, channels * block**2, height // block, width // block))
