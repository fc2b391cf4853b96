"""Kernels that move elements without looking at them."""

from functools import partial

import numpy as np

from converter_to_numpy.kernels.steps import Array, Steps


def concat(*parts: Array, out: Array, axis: int) -> Steps:
    """Copies the parts that their producers have not written into place."""
    places = np.split(out, np.cumsum([part.shape[axis] for part in parts[:-1]], dtype=int), axis)
    for part, place in zip(parts, places):
        if (part.ctypes.data, part.strides) != (place.ctypes.data, place.strides):
            yield partial(np.copyto, place, part)
