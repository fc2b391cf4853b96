"""Operators that make tensors or rearrange them. Where no input gives the output's shape, the declared one holds."""

from collections.abc import Sequence

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Tensor, normalize_axis
from converter_from_tflite.operation import Op, register
from converter_from_tflite.ops.common import dilated
from converter_from_tflite.ops.slicing import dynamic_update_slice


def per_axis(op: Op, name: str, rank: int, default: int | None = None) -> tuple[int, ...]:
    """An option with a number for each axis. One that has a `default` may be left out."""
    values = op.options.integers(name)
    if not values and default is not None:
        return (default,) * rank
    if len(values) != rank:
        raise InvalidModelError(f"its option {name} has {len(values)} numbers, and needs {rank}")
    return values


def padded(
    b: Builder, x: Tensor, dilations: Sequence[int], pads: Sequence[Sequence[int]], fill: Tensor | int
) -> Tensor:
    """Fills between the elements, and then around them. Negative pads crop what the positive ones have added to."""
    grown = b.pad(dilated(b, x, dilations, fill), [[max(side, 0) for side in pair] for pair in pads], fill=fill)
    return b.pad(grown, [[min(side, 0) for side in pair] for pair in pads])


@register("STABLEHLO_PAD")
def pad(b: Builder, op: Op, x: Tensor, fill: Tensor) -> Tensor:
    names = "edge_padding_low", "edge_padding_high", "interior_padding"
    low, high, gaps = (per_axis(op, name, x.rank) for name in names)
    return padded(b, x, [gap + 1 for gap in gaps], list(zip(low, high)), fill)


@register("STABLEHLO_RESHAPE")
def reshape(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.reshape(x, op.record.outputs[0].shape_signature)


@register("STABLEHLO_TRANSPOSE")
def transpose(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.transpose(x, per_axis(op, "permutation", x.rank))


@register("STABLEHLO_BROADCAST_IN_DIM")
def broadcast(b: Builder, op: Op, x: Tensor) -> Tensor:
    shape, places = _declared_shape(op), per_axis(op, "broadcast_dimensions", x.rank)
    b.check.axes(places, len(shape))
    in_order = b.transpose(x, sorted(range(x.rank), key=places.__getitem__))
    return b.broadcast(in_order, shape, [axis for axis in range(len(shape)) if axis not in places])


@register("STABLEHLO_IOTA")
def iota(b: Builder, op: Op) -> Tensor:
    shape = _declared_shape(op)
    axis = normalize_axis(op.options.integer("iota_dimension"), len(shape))
    return b.broadcast(b.align(b.cast(b.arange(shape[axis]), op.output_dtype()), len(shape), axis), shape)


@register("STABLEHLO_CONCATENATE")
def concatenate(b: Builder, op: Op, *parts: Tensor) -> Tensor:
    return b.concat(parts, op.options.integer("dimension"))


@register("STABLEHLO_SLICE")
def fixed_slice(b: Builder, op: Op, x: Tensor) -> Tensor:
    bounds = zip(*(per_axis(op, name, x.rank) for name in ("start_indices", "limit_indices", "strides")))
    for axis, (start, limit, stride) in enumerate(bounds):
        x = b.slice(b.narrow(x, axis, start, limit - start), axis, step=stride)
    return x


@register("STABLEHLO_DYNAMIC_SLICE")
def dynamic_slice(b: Builder, op: Op, x: Tensor, *starts: Tensor) -> Tensor:
    """The start moves so that the slice fits."""
    b.check.equal(len(starts), x.rank, "needs a start for each axis")
    for axis, (start, count) in enumerate(zip(starts, per_axis(op, "slice_sizes", x.rank))):
        b.check.at_least(x.shape[axis], count, "the slice is larger than the input")
        if count != x.shape[axis]:
            first = b.clip(b.cast(b.reshape(start, ()), np.int64), 0, x.shape[axis] - count)
            x = b.gather(x, b.add(b.arange(count), first), axis)
    return x


@register("STABLEHLO_DYNAMIC_UPDATE_SLICE")
def update_slice(b: Builder, op: Op, x: Tensor, update: Tensor, *starts: Tensor) -> Tensor:
    return dynamic_update_slice(b, op, x, update, b.stack(starts, 0)) if starts else update


def _declared_shape(op: Op) -> tuple[int, ...]:
    shape = op.record.outputs[0].shape_signature
    if min(shape, default=0) < 0:
        raise UnsupportedError("its output has a dynamic size that nothing gives", hint="export it with fixed sizes")
    return shape
