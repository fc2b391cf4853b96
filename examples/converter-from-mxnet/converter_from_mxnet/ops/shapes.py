"""Operators that rearrange a tensor or make one. Only those named `_np...` can give a tensor of rank 0."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from converter.ir import Builder, Dim, Shape, Tensor, normalize_axis, with_dim
from converter_from_mxnet.operator import TABLE, Operator

_CODES = {0: "keep", -2: "keep the rest", -3: "merge", -4: "split"}
_NUMPY_CODES = {-2: "keep", -3: "drop", -4: "keep the rest", -5: "merge", -6: "split"}


def no_scalar(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return x if x.rank or op.type.startswith("_np") else b.reshape(x, [1])


@TABLE.register("Reshape", "reshape")
def reshape(b: Builder, op: Operator, x: Tensor) -> Tensor:
    old_style: list[Dim] = [size or -1 for size in op.integers("target_shape")]
    if op.flag("keep_highest"):
        old_style[:1] = x.shape[:1]
    return b.reshape(x, _decode(x.shape, op.integers("shape"), _CODES, op.flag("reverse")) or old_style)


@TABLE.register("_npx_reshape", "_np_reshape", "_npi_reshape")
def numpy_reshape(b: Builder, op: Operator, x: Tensor) -> Tensor:
    op.choice("order", ["C"], "C")
    return b.reshape(x, _decode(x.shape, op.integers("newshape"), _NUMPY_CODES, op.flag("reverse")))


def _decode(shape: Shape, codes: Sequence[int], meanings: Mapping[int, str], reverse: bool) -> list[Dim]:
    """The new shape, with a -1 left in it. Each code uses up axes of the old one."""
    step = -1 if reverse else 1
    old, pending = list(shape[::step]), list(codes[::step])
    new: list[Dim] = []
    while pending:
        match meanings.get(code := pending.pop(0)):
            case "keep":
                new.append(old.pop(0))
            case "keep the rest":
                new, old = new + old, []
            case "merge":
                new.append(old.pop(0) * old.pop(0))
            case "split":
                whole, first, second = old.pop(0), pending.pop(0), pending.pop(0)
                new += [whole // second if first == -1 else first, whole // first if second == -1 else second]
            case "drop":
                del old[0]
            case _:
                new.append(code)
                del old[:1]
    return new[::step]


@TABLE.register("reshape_like")
def reshape_like(b: Builder, op: Operator, x: Tensor, like: Tensor) -> Tensor:
    start, stop, like_start, like_stop = (
        op.integer(f"{side}_{end}", default)
        for side, rank in (("lhs", x.rank), ("rhs", like.rank))
        for end, default in (("begin", 0), ("end", rank))
    )
    return b.reshape(x, (*x.shape[:start], *like.shape[like_start:like_stop], *x.shape[stop:]))


@TABLE.register("Flatten", "flatten")
def flatten(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.as_matrix(x, 1)


@TABLE.register("expand_dims")
def expand_dims(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.unsqueeze(x, [op.integer("axis")])


@TABLE.register("squeeze", "_np_squeeze", "_npi_squeeze")
def squeeze(b: Builder, op: Operator, x: Tensor) -> Tensor:
    axes = op.integers("axis") if op.has("axis") else [axis for axis, size in enumerate(x.shape) if int(size) == 1]
    return no_scalar(b, op, b.squeeze(x, axes))


@TABLE.register("transpose", "_np_transpose", "_npi_transpose")
def transpose(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.transpose(x, op.integers("axes", reversed(range(x.rank))))


@TABLE.register("SwapAxis", "swapaxes")
def swap_axes(b: Builder, op: Operator, x: Tensor) -> Tensor:
    order, first, second = list(range(x.rank)), op.integer("dim1", 0), op.integer("dim2", 0)
    order[first], order[second] = order[second], order[first]
    return b.transpose(x, order)


@TABLE.register("depth_to_space")
def depth_to_space(b: Builder, op: Operator, x: Tensor) -> Tensor:
    block, (batch, _, height, width) = op.integer("block_size"), x.shape
    blocks = b.transpose(b.reshape(x, [batch, block, block, -1, height, width]), [0, 3, 4, 1, 5, 2])
    return b.reshape(blocks, [batch, -1, height * block, width * block])


@TABLE.register("space_to_depth")
def space_to_depth(b: Builder, op: Operator, x: Tensor) -> Tensor:
    block, (batch, channels, height, width) = op.integer("block_size"), x.shape
    blocks = b.reshape(x, [batch, channels, height // block, block, width // block, block])
    return b.reshape(b.transpose(blocks, [0, 3, 5, 1, 2, 4]), [batch, -1, height // block, width // block])


@TABLE.register("Concat", "concat", "_rnn_param_concat", "_npi_concatenate")
def concat(b: Builder, op: Operator, *parts: Tensor) -> Tensor:
    if op.type != "_npi_concatenate":
        return b.concat(parts, op.integer("dim", 1))
    name = "dim" if "dim" in op.options else "axis"
    return b.concat(parts if op.has(name) else [b.reshape(part, [-1]) for part in parts], op.integer(name, 0))


@TABLE.register("stack", "_npi_stack")
def stack(b: Builder, op: Operator, *parts: Tensor) -> Tensor:
    return b.stack(parts, op.integer("axis", 0))


@TABLE.register("repeat")
def repeat(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.repeat(x if op.has("axis") else b.reshape(x, [-1]), op.integer("repeats"), op.integer("axis", 0))


@TABLE.register("tile")
def tile(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.tile(x, op.integers("reps"))


@TABLE.register("broadcast_to")
def broadcast_to(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.broadcast(x, [size or old for size, old in zip(op.integers("shape"), x.shape, strict=True)])


@TABLE.register("broadcast_axis", "broadcast_axes")
def broadcast_axis(b: Builder, op: Operator, x: Tensor) -> Tensor:
    shape = x.shape
    for axis, size in zip(op.integers("axis"), op.integers("size"), strict=True):
        shape = with_dim(shape, normalize_axis(axis, x.rank), size)
    return b.broadcast(x, shape)


@TABLE.register("broadcast_like")
def broadcast_like(b: Builder, op: Operator, x: Tensor, like: Tensor) -> Tensor:
    return b.broadcast_like(x, like, list(zip(op.integers("lhs_axes"), op.integers("rhs_axes"), strict=True)) or None)


@TABLE.register("shape_array")
def shape_array(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.shape_of(x)


@TABLE.register("size_array")
def size_array(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.tensor([x.size], np.int64)


@TABLE.register("zeros_like", "ones_like")
def filled_like(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.full(x.shape, int(op.type == "ones_like"), x.dtype)


@TABLE.register("_zeros", "_ones", "_full")
def filled(b: Builder, op: Operator) -> Tensor:
    """A size of 0, such as the batch of a recurrent layer's first state, is left to broadcasting."""
    value = op.number("value") if op.type == "_full" else int(op.type == "_ones")
    return b.full([max(size, 1) for size in op.integers("shape")], value, op.text("dtype", "float32"))


@TABLE.register("_arange")
def arange(b: Builder, op: Operator) -> Tensor:
    b.check.that(not op.flag("infer_range"), "infer_range is not supported")
    start, stop = (op.number("start"), op.number("stop")) if op.has("stop") else (0, op.number("start"))
    count = math.ceil((np.float32(stop) - np.float32(start)) / np.float32(op.number("step", 1))) * op.integer(
        "repeat", 1
    )
    return b.cast(_ramp(b, op, start, count), op.text("dtype", "float32"))


@TABLE.register("_contrib_arange_like")
def arange_like(b: Builder, op: Operator, x: Tensor) -> Tensor:
    ramp = _ramp(b, op, op.number("start", 0), x.shape[op.integer("axis")] if op.has("axis") else x.size)
    return b.cast(ramp if op.has("axis") else b.reshape(ramp, x.shape), x.dtype)


def _ramp(b: Builder, op: Operator, start: float, count: Dim) -> Tensor:
    steps = b.cast(b.div(b.arange(count), op.integer("repeat", 1)), np.float32)
    return b.add(b.mul(steps, op.number("step", 1)), start)
