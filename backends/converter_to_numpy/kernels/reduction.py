"""Kernels that combine the elements along axes."""

import math
from functools import partial

import numpy as np

from converter_to_numpy.kernels.common import Array, BoundCalls, arrays_in, copy, largest_divisor

MIN_RUN = 16
_MAX_RUN = 128


def sum_or_mean(x: Array, *, axes: tuple[int, ...], mean: bool = False, out: Array) -> BoundCalls:
    """The sum or the mean of floats. NumPy keeps rounding errors small along the last axis alone."""
    is_last = axes == tuple(range(x.ndim - len(axes), x.ndim))
    yield partial(np.add.reduce, x, axes, None if is_last else np.float64, out, keepdims=True)
    if mean:
        yield partial(np.divide, out, math.prod(x.shape[axis] for axis in axes), out)


def sum_or_mean_of_rows(
    x: Array, *, axes: tuple[int, ...], mean: bool = False, out: Array, scratch: Array
) -> BoundCalls:
    """Over the axes just before the last, as in pooling. BLAS sums short runs of rows, and float64 sums those."""
    rows, width = math.prod(x.shape[axis] for axis in axes), x.shape[-1]
    run = largest_divisor(rows, _MAX_RUN)
    if run < MIN_RUN:
        yield from sum_or_mean(x, axes=axes, mean=mean, out=out)
        return
    runs = x.reshape(-1, rows // run, run, width)
    (sums,) = arrays_in(scratch, x.dtype, (*runs.shape[:2], width))
    yield partial(np.matmul, np.ones(run, x.dtype), runs, sums)
    yield from sum_or_mean(sums, axes=(1,), out=out.reshape(-1, 1, width))
    if mean:
        yield partial(np.divide, out, rows, out)


def softmax(x: Array, *, axis: int, out: Array, scratch: Array) -> BoundCalls:
    (summary,) = arrays_in(scratch, x.dtype, (*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    yield from reduce_axis(np.maximum, x, axis, summary.squeeze(axis))
    yield partial(np.subtract, x, summary, out)
    yield partial(np.exp, out, out)
    yield from reduce_axis(np.add, out, axis, summary.squeeze(axis))
    yield partial(np.divide, out, summary, out)


def reduce_axis(combine: np.ufunc, x: Array, axis: int, out: Array) -> BoundCalls:
    """A reduction. A short one goes element by element, which saves a pass and lengthens the inner loop."""
    if not 1 <= x.shape[axis] <= 5:
        yield partial(combine.reduce, x, axis, out=out)
        return
    first, *others = (x[(slice(None),) * axis + (position, ...)] for position in range(x.shape[axis]))
    if not others:
        yield from copy(first, out=out)
    for position, other in enumerate(others):
        yield partial(combine, out if position else first, other, out=out)
