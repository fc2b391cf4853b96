"""What all kernels share."""

import itertools
import math
from collections.abc import Callable, Generator, Iterator
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
BoundCall: TypeAlias = Callable[[], object]
"""A NumPy call with all of its arguments filled in."""
BoundCalls: TypeAlias = Iterator[BoundCall]
Index: TypeAlias = tuple[slice, ...]

BLOCK = 1 << 15
"""The elements to work on at a time, so that the next pass finds them in the cache."""
NO_SCRATCH = np.empty(0, np.uint8)


def blocks(shape: tuple[int, ...], limit: int) -> Iterator[Index]:
    """Cuts `shape` into contiguous parts of like size, with at most `limit` elements each."""
    if math.prod(shape) <= limit:
        return iter([tuple(slice(0, size) for size in shape)])
    ranges = []
    for axis, size in enumerate(shape):
        most = max(limit // math.prod(shape[axis + 1 :]), 1)
        step = math.ceil(size / math.ceil(size / most))
        ranges.append([slice(start, min(start + step, size)) for start in range(0, size, step)])
    return itertools.product(*ranges)


def part_of(x: Array, *indices: Index) -> Array:
    """A view of `x` at one index after the other; plain indexing would make a number of an array without axes."""
    for index in filter(None, indices):
        x = x[index]
    return x


@lru_cache(1024)
def largest_divisor(number: int, limit: int) -> int:
    return next(divisor for divisor in range(max(min(number, limit), 1), 0, -1) if number % divisor == 0)


def arrays_in(scratch: Array, dtype: DTypeLike, *shapes: tuple[int, ...]) -> list[Array]:
    """Arrays that lie one after the other in `scratch`."""
    arrays, start = [], 0
    for shape in shapes:
        arrays.append(np.ndarray(shape, dtype, scratch, start))
        start += arrays[-1].nbytes
    return arrays


def contiguous(x: Array) -> Generator[BoundCall, None, Array]:
    """`x`, or a contiguous copy of it: made now if it is a constant, and otherwise by a call on each run."""
    if x.flags.c_contiguous:
        return x
    result = x.copy()
    if _is_computed(x):
        yield partial(np.copyto, result, x)
    return result


def repeated(x: Array, count: int) -> Generator[BoundCall, None, Array]:
    """`x` tiled along its last axis. NumPy is quick only where its inner loop is long."""
    if count == 1:
        return (yield from contiguous(x))
    copies = x[..., None, :].repeat(count, -2)
    if _is_computed(x):
        yield partial(np.copyto, copies, x[..., None, :])
    return copies.reshape(*x.shape[:-1], -1)


def copy(x: Array, *, out: Array) -> BoundCalls:
    """`out[...] = x`, for arrays of one type, with as long an inner loop as their layouts allow."""
    if x.size < 1024:
        yield partial(np.copyto, out, x)
        return
    x, out = x.squeeze(), out.squeeze()
    for axis in range(1, x.ndim):
        cells, places = x[(0,) * axis], out[(0,) * axis]
        if cells.flags.c_contiguous and places.flags.c_contiguous:
            if cells.nbytes <= 1024:  # a short run moves best as one wide element
                x, out = (y.reshape(*y.shape[:axis], -1).view(f"V{cells.nbytes}")[..., 0] for y in (x, out))
            break
    if x.ndim > 1 and x.shape[-1] <= 4 and x.itemsize <= 64:
        yield from (partial(np.copyto, out[..., cell], x[..., cell]) for cell in range(x.shape[-1]))
    else:
        yield partial(np.copyto, out, x)


def as_constant(x: Array) -> Any:
    """Marks an array that was worked out from constants, so that no run copies it again. One value becomes a number."""
    x = np.array(x)
    if x.size and x.min() == x.max():
        return x.flat[0]
    x.flags.writeable = False
    return x


def _is_computed(x: Array) -> bool:
    """Constants are the only arrays that cannot be written to."""
    return x.flags.writeable
