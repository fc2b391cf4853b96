"""Chooses how to store a weight in fewer bytes. The runtime widens it again when it loads the model."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from converter.ir import Array, DType

WeightsType: TypeAlias = Literal["float16", "int8"] | None
Axes: TypeAlias = int | tuple[int, ...]

_MIN_ELEMENTS = 1024


class Storage(NamedTuple):
    dtype: DType
    scales: Array | None = None
    """What the stored integers are to be multiplied by."""


@np.errstate(invalid="ignore")  # damaged weights may hold signalling NaNs
def narrow_storage(array: Array, channel_axis: Axes, wanted: WeightsType) -> Storage:
    """Whole numbers, which an integer model needs to stay exact, are narrowed only where that loses nothing."""
    if array.dtype.kind != "f" or array.size < _MIN_ELEMENTS:
        return Storage(array.dtype)
    if _holds_whole_numbers(array):
        low, high = array.min(), array.max()
        fitting = (type for type in (np.int8, np.int16) if np.iinfo(type).min <= low and high <= np.iinfo(type).max)
        return Storage(np.dtype(next(fitting, array.dtype)))
    if wanted is None or array.dtype != np.float32:
        return Storage(array.dtype)
    others = tuple(axis for axis in range(array.ndim) if axis not in np.mod(channel_axis, array.ndim).flat)
    largest = np.maximum(array.max(others, keepdims=True), -array.min(others, keepdims=True))
    if wanted == "int8" and np.isfinite(largest).all():
        return Storage(np.dtype(np.int8), np.maximum(largest / 127, np.finfo(np.float32).tiny))
    half = np.finfo(np.float16)
    fits = wanted == "float16" and half.tiny <= largest.max() <= half.max
    return Storage(np.dtype(np.float16) if fits else array.dtype)


def _holds_whole_numbers(array: Array) -> bool:
    """Stops at the first part that does not."""
    return all(np.array_equal(part, np.rint(part)) for part in np.nditer(array, ["external_loop", "buffered"]))
