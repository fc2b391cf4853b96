"""Operators that make tensors, or change their shapes."""

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Dim, Tensor, broadcasting, dims, layers
from converter_from_tflite.operation import Op, register
from converter_from_tflite.ops.common import dilated, fixed, fixed_axis, one_size, pad_end, pairs_of, zero_of


@register("SHAPE")
def shape_of(b: Builder, op: Op, x: Tensor) -> Tensor:
    op.options.ignore("out_type")
    return b.shape_of(x, op.output_dtype())


@register("RANK")
def rank_of(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.tensor(x.rank, np.int32)


@register("RESHAPE")
def reshape(b: Builder, op: Op, x: Tensor, shape: Tensor | None = None) -> Tensor:
    new_shape = op.options.vector("new_shape")
    if shape and shape.rank == 1 and shape.dtype == np.int32:
        return b.reshape(x, b.sizes(shape))
    return b.reshape(x, () if new_shape == (0,) else new_shape)  # old files spell a scalar [0]


@register("EXPAND_DIMS")
def expand_dims(b: Builder, op: Op, x: Tensor, axis: Tensor) -> Tensor:
    return b.unsqueeze(x, [fixed_axis(b, axis)])


@register("TRANSPOSE")
def transpose(b: Builder, op: Op, x: Tensor, order: Tensor) -> Tensor:
    return b.transpose(x, fixed(b, order, "order of axes"))


@register("CONCATENATION")
def concatenation(b: Builder, op: Op, *parts: Tensor) -> Tensor:
    return b.concat(parts, op.options.integer("axis"))


@register("PACK")
def pack(b: Builder, op: Op, *parts: Tensor) -> Tensor:
    op.options.ignore("values_count")
    return b.stack(parts, op.options.integer("axis"))


@register("PAD", "PADV2")
def pad(b: Builder, op: Op, x: Tensor, pads: Tensor, fill: Tensor | None = None) -> Tensor:
    return b.pad(x, pairs_of(b, pads), fill=fill or zero_of(op))


@register("MIRROR_PAD")
def mirror_pad(b: Builder, op: Op, x: Tensor, pads: Tensor) -> Tensor:
    pairs, skips_edge = pairs_of(b, pads), op.options.choice("mode") == "REFLECT"
    for size, pair in zip(x.shape, pairs):
        if pair != (0, 0):
            b.check.at_least(
                size - 1 if skips_edge else size, dims.maximum(*pair), "a pad is wider than what it mirrors"
            )
    return b.pad(x, pairs, "reflect" if skips_edge else "symmetric")


@register("DILATE")
def dilate(b: Builder, op: Op, x: Tensor, dilations: Tensor, fill: Tensor) -> Tensor:
    return dilated(b, x, fixed(b, dilations, "dilation"), fill)


@register("TILE")
def tile(b: Builder, op: Op, x: Tensor, counts: Tensor) -> Tensor:
    return b.tile(x, b.sizes(counts))


@register("BROADCAST_TO")
def broadcast_to(b: Builder, op: Op, x: Tensor, shape: Tensor) -> Tensor:
    return b.broadcast(x, b.sizes(shape))


@register("BROADCAST_ARGS")
def broadcast_args(b: Builder, op: Op, left: Tensor, right: Tensor) -> Tensor:
    def joint(one: Dim, other: Dim) -> Dim:
        b.check.equal((one - 1) * (other - 1) * (one - other), 0, "the shapes do not broadcast")
        if one == other or (isinstance(other, int) and other != 1):
            return other
        return dims.maximum(one, other) * dims.minimum(dims.minimum(one, other), 1)  # 1 against 0 gives 0

    rank = max(int(left.size), int(right.size))
    shapes = [broadcasting.align_right(b.sizes(shape), rank) for shape in (left, right)]
    return b.tensor(list(map(joint, *shapes)), left.dtype)


@register("FILL")
def fill(b: Builder, op: Op, shape: Tensor, value: Tensor) -> Tensor:
    return b.broadcast(b.reshape(value, ()), b.sizes(shape))


@register("ZEROS_LIKE")
def zeros_like(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.full(x.shape, 0, x.dtype)


@register("RANGE")
def number_range(b: Builder, op: Op, start: Tensor, limit: Tensor, step: Tensor) -> Tensor:
    start, limit, step = (b.reshape(bound, ()) for bound in (start, limit, step))
    if step.value is not None and step.value == 0:
        raise UnsupportedError("its step is zero")
    if start.dtype.kind != "f":
        count = -((one_size(b, start) - one_size(b, limit)) // one_size(b, step))
        return b.add(b.mul(b.cast(b.arange(count), start.dtype), step), start)
    count = one_size(b, b.cast(b.elementwise("ceil", b.div(b.sub(limit, start), step)), np.int64))
    # LiteRT adds step after step, and the roundings pile up.
    return b.apply(layers.CumSum(0), b.where(b.elementwise("equal", b.arange(count), 0), start, step))


@register("MATRIX_DIAG")
def matrix_diag(b: Builder, op: Op, diagonal: Tensor) -> Tensor:
    b.check.at_least(diagonal.rank, 1, "its input must hold vectors")
    size = diagonal.shape[-1]
    return b.where(b.one_hot(b.arange(size), size), b.unsqueeze(diagonal, [-1]), 0)


@register("MATRIX_SET_DIAG")
def matrix_set_diag(b: Builder, op: Op, x: Tensor, diagonal: Tensor) -> Tensor:
    b.check.at_least(x.rank, 2, "its input must hold matrices")
    rows, columns = x.shape[-2:]
    return b.where(b.one_hot(b.arange(rows), columns), b.unsqueeze(pad_end(b, diagonal, -1, rows), [-1]), x)
