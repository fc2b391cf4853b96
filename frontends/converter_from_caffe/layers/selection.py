"""Layers that pick elements by value or by index. Caffe holds indices as floats."""

import numpy as np

from converter.ir import Builder, Tensor, normalize_axis

from ..table import LAYERS, Operator


@LAYERS.register("ArgMax")
def argmax(b: Builder, op: Operator, x: Tensor) -> Tensor:
    options = op.options("argmax")
    count, with_values = options.integer("top_k", 1, least=1), options.flag("out_max_val", False)
    if "axis" in options:
        values, indices = _largest(b, x, count, normalize_axis(options.integer("axis"), x.rank))
        return values if with_values else indices
    values, indices = _largest(b, b.as_matrix(x, 1), count, 1)
    return b.unsqueeze(b.stack([indices, values] if with_values else [indices], 1), range(3, x.rank))


@LAYERS.register("BatchReindex")
def batch_reindex(b: Builder, op: Operator, x: Tensor, indices: Tensor) -> Tensor:
    b.check.that(indices.rank == 1, "the indices must have one axis")
    return b.gather(x, b.cast(indices, np.int64), 0)


@LAYERS.register("Filter")
def filter_batch(b: Builder, op: Operator, *bottoms: Tensor) -> list[Tensor]:
    b.check.that(len(bottoms) > 1, "needs a blob and a selector")
    *blobs, selector = bottoms
    for blob in blobs:
        b.check.same_shape(blob.shape[:1], (selector.size,), "the batch of a bottom")
    kept = b.squeeze(b.nonzero(b.reshape(selector, [-1])), [1])
    return [b.gather(blob, kept, 0) for blob in blobs]


def _largest(b: Builder, x: Tensor, count: int, axis: int) -> tuple[Tensor, Tensor]:
    """The largest values and their indices. Of equal ones, the later comes first."""
    if count == 1:
        values, indices = b.reduce("max", x, [axis], keep=True), b.arg_reduce("max", x, axis, keep=True, last=True)
    else:
        values, from_end = b.top_k(b.slice(x, axis, step=-1), count, axis)
        indices = b.sub(x.shape[axis] - 1, from_end)
    return values, b.cast(indices, np.float32)
