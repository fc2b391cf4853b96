"""Operators that rearrange, pick or count elements."""

from typing import Literal

import numpy as np

from converter.ir import Builder, Tensor, dims, layers, normalize_axis
from converter_from_tflite.flex.attributes import flex
from converter_from_tflite.operation import Op
from converter_from_tflite.ops.common import fixed, fixed_axis, one_size
from converter_from_tflite.ops.indexing import gather_in_batches

SCATTERS: dict[str, Literal["replace", "add", "min", "max"]] = {
    "TensorScatterAdd": "add",
    "TensorScatterMax": "max",
    "TensorScatterMin": "min",
    "TensorScatterSub": "add",
    "TensorScatterUpdate": "replace",
}


@flex("CheckNumerics", "EnsureShape", "Identity", "PreventGradient", "Snapshot", "StopGradient")
def identity(b: Builder, op: Op, x: Tensor) -> Tensor:
    op.options.ignore("message", "shape")
    return x


@flex("Size")
def size_of(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.tensor(x.size, op.output_dtype())


@flex("OnesLike")
def ones_like(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.full(x.shape, 1, x.dtype)


@flex("Reshape")
def reshape(b: Builder, op: Op, x: Tensor, shape: Tensor) -> Tensor:
    return b.reshape(x, b.sizes(shape))


@flex("ConcatV2")
def concat(b: Builder, op: Op, first: Tensor, *others: Tensor) -> Tensor:
    op.options.ignore("N")
    *parts, axis = first, *others
    return b.concat(parts, fixed_axis(b, axis))


@flex("GatherV2", batch_dims=0)
def gather(b: Builder, op: Op, x: Tensor, indices: Tensor, axis: Tensor) -> Tensor:
    return gather_in_batches(b, x, indices, fixed_axis(b, axis), op.options.integer("batch_dims"))


@flex(*SCATTERS, bad_indices_policy="")
def scatter(b: Builder, op: Op, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    if op.type == "TensorScatterSub":
        updates = b.elementwise("neg", updates)
    return b.apply(layers.ScatterND(SCATTERS[op.type]), x, indices, updates)


@flex("Roll")
def roll(b: Builder, op: Op, x: Tensor, shifts: Tensor, axes: Tensor) -> Tensor:
    b.check.equal(shifts.size, axes.size, "needs a shift for each axis")
    for shift, axis in zip(b.unstack(b.reshape(shifts, [-1]), 0), fixed(b, axes, "list of axes")):
        size = x.shape[normalize_axis(axis, x.rank)]
        sources = b.sub(b.arange(size), b.cast(shift, np.int64))
        x = b.gather(x, b.elementwise("floor_mod", sources, dims.maximum(size, 1)), axis)
    return x


@flex("MatrixBandPart")
def band_part(b: Builder, op: Op, x: Tensor, below: Tensor, above: Tensor) -> Tensor:
    """A negative number of diagonals keeps all on that side."""
    b.check.at_least(x.rank, 2, "the input must hold matrices")
    depths = b.sub(b.unsqueeze(b.arange(x.shape[-2]), [1]), b.arange(x.shape[-1]))

    def is_within(distances: Tensor, count: Tensor) -> Tensor:
        count = b.cast(count, np.int64)
        return b.elementwise("or", b.elementwise("less", count, 0), b.elementwise("less_equal", distances, count))

    return b.where(b.elementwise("and", is_within(depths, below), is_within(b.elementwise("neg", depths), above)), x, 0)


@flex("InvertPermutation")
def invert_permutation(b: Builder, op: Op, x: Tensor) -> Tensor:
    return b.apply(layers.ScatterND(), x, b.unsqueeze(x, [1]), b.cast(b.arange(x.size), x.dtype))


@flex("LowerBound", "UpperBound")
def search_sorted(b: Builder, op: Op, rows: Tensor, values: Tensor) -> Tensor:
    comparison = "less" if op.type == "LowerBound" else "less_equal"
    precedes = b.elementwise(comparison, b.unsqueeze(rows, [1]), b.unsqueeze(values, [2]))
    return b.reduce("sum", b.cast(precedes, op.output_dtype()), [2])


@flex("ListDiff")
def list_difference(b: Builder, op: Op, x: Tensor, removed: Tensor) -> tuple[Tensor, Tensor]:
    matches = b.cast(b.elementwise("equal", b.unsqueeze(x, [1]), removed), np.int32)
    kept = b.squeeze(b.nonzero(b.elementwise("equal", b.reduce("sum", matches, [1]), 0)), [1])
    return b.gather(x, kept, 0), b.cast(kept, op.output_dtype(1))


@flex("Bincount")
def count_values(b: Builder, op: Op, x: Tensor, count: Tensor, weights: Tensor) -> Tensor:
    """Empty weights count as ones. Values past the last bin go to a spare one, which is dropped."""
    (bins,) = b.as_sizes([one_size(b, count)])
    terms = b.full([x.size], 1, weights.dtype) if weights.size == 0 else b.reshape(weights, [x.size])
    places = b.reshape(b.minimum(x, bins), [x.size, 1])
    return b.narrow(b.apply(layers.ScatterND("add"), b.full([bins + 1], 0, terms.dtype), places, terms), 0, 0, bins)
