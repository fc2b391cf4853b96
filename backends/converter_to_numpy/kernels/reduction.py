"""Kernels that combine the elements along axes."""

import math
from functools import partial

import numpy as np

from converter_to_numpy.kernels.steps import Array, Steps, carve


def total(x: Array, *, axes: tuple[int, ...], mean: bool = False, out: Array) -> Steps:
    """The sum or the mean of floats. NumPy keeps rounding errors small along the last axis alone."""
    is_last = axes == tuple(range(x.ndim - len(axes), x.ndim))
    yield partial(np.add.reduce, x, axes, None if is_last else np.float64, out, keepdims=True)
    if mean:
        yield partial(np.divide, out, math.prod(x.shape[axis] for axis in axes), out)


def softmax(x: Array, *, axis: int, out: Array, scratch: Array) -> Steps:
    (summary,) = carve(scratch, x.dtype, (*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    yield from _along(np.maximum, x, axis, summary)
    yield partial(np.subtract, x, summary, out)
    yield partial(np.exp, out, out)
    yield from _along(np.add, out, axis, summary)
    yield partial(np.divide, out, summary, out)


def _along(combine: np.ufunc, x: Array, axis: int, out: Array) -> Steps:
    if 2 <= x.shape[axis] <= 4:  # a reduction would have too short an inner loop
        first, second, *others = np.split(x, x.shape[axis], axis)
        yield partial(combine, first, second, out=out)
        yield from (partial(combine, out, other, out=out) for other in others)
    else:
        yield partial(combine.reduce, x, axis, out=out, keepdims=True)
