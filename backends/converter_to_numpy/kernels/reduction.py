"""Kernels that combine the elements along axes."""

import math
from functools import partial

import numpy as np

from converter_to_numpy.kernels.steps import Array, Steps, carve, copy


def total(x: Array, *, axes: tuple[int, ...], mean: bool = False, out: Array) -> Steps:
    """The sum or the mean of floats. NumPy keeps rounding errors small along the last axis alone."""
    is_last = axes == tuple(range(x.ndim - len(axes), x.ndim))
    yield partial(np.add.reduce, x, axes, None if is_last else np.float64, out, keepdims=True)
    if mean:
        yield partial(np.divide, out, math.prod(x.shape[axis] for axis in axes), out)


def softmax(x: Array, *, axis: int, out: Array, scratch: Array) -> Steps:
    (summary,) = carve(scratch, x.dtype, (*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    yield from fold(np.maximum, x, axis, summary.squeeze(axis))
    yield partial(np.subtract, x, summary, out)
    yield partial(np.exp, out, out)
    yield from fold(np.add, out, axis, summary.squeeze(axis))
    yield partial(np.divide, out, summary, out)


def fold(combine: np.ufunc, x: Array, axis: int, out: Array) -> Steps:
    """A reduction. A short one goes element by element, which saves a pass and lengthens the inner loop."""
    if not 1 <= x.shape[axis] <= 5:
        yield partial(combine.reduce, x, axis, out=out)
        return
    first, *others = (x[(slice(None),) * axis + (position, ...)] for position in range(x.shape[axis]))
    if not others:
        yield from copy(first, out=out)
    for position, other in enumerate(others):
        yield partial(combine, out if position else first, other, out=out)
