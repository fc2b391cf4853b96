"""Kernels that move elements without looking at them."""

from functools import partial
from typing import Any

import numpy as np

from converter_to_numpy.kernels.common import Array, BoundCalls, arrays_in, copy, part_of


def reshape(x: Array, *, out: Array) -> BoundCalls:
    yield from copy(x, out=out.reshape(x.shape))


def transpose(x: Array, *, order: tuple[int, ...], out: Array) -> BoundCalls:
    yield from copy(x.transpose(order), out=out)


def broadcast(x: Array, *, out: Array) -> BoundCalls:
    yield from copy(np.broadcast_to(x, out.shape), out=out)


def strided_slice(x: Array, *, starts: tuple[int, ...], steps: tuple[int, ...], out: Array) -> BoundCalls:
    from_starts = tuple(slice(start, None, step) for start, step in zip(starts, steps))
    yield from copy(part_of(x, from_starts, tuple(map(slice, out.shape))), out=out)


def concat(*parts: Array, axis: int, out: Array) -> BoundCalls:
    """Copies the parts that their producers have not written into place."""
    places = np.split(out, np.cumsum([part.shape[axis] for part in parts[:-1]], dtype=int), axis)
    for part, place in zip(parts, places):
        if (part.ctypes.data, part.strides) != (place.ctypes.data, place.strides):
            yield from copy(part, out=place)


def pad(x: Array, fill: Array, *, before: tuple[int, ...], out: Array) -> BoundCalls:
    yield partial(np.copyto, out, fill)
    yield from copy(x, out=part_of(out, tuple(slice(start, start + size) for start, size in zip(before, x.shape))))


def pad_axis(x: Array, *, axis: int, pad: tuple[int, int], mode: Any, out: Array) -> BoundCalls:
    """Pads one axis with cells of its own, in a mode of `np.pad`."""
    yield partial(x.take, np.pad(np.arange(x.shape[axis]), pad, mode), axis, out, "clip")


def gather(x: Array, indices: Array, *, axis: int, out: Array, scratch: Array) -> BoundCalls:
    """`take` makes hidden copies, unless its indices are of type intp and it need not check them."""
    (positions,) = arrays_in(scratch, np.intp, indices.shape)
    size = x.shape[axis]

    def check() -> None:
        for index in (int(indices.min()), int(indices.max())):
            if not -size <= index < size:
                raise IndexError(f"index {index} is out of bounds for axis {axis} with size {size}")

    yield check
    yield partial(np.copyto, positions, indices, "unsafe")
    yield partial(x.take, positions, axis, out, "wrap")
