"""`--layer-weights`: blobs from .npy files, for a net whose program sets them after loading the caffemodel."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from converter.errors import ConverterError
from converter.ir import Array, Shape
from converter.plugins import read_array


class GivenBlob(NamedTuple):
    array: Array
    description: str

    def shaped(self, shape: Shape) -> Array:
        """Axes of size 1 do not count. A matrix that fits only the other way round is transposed."""
        array, sizes = self.array.squeeze(), tuple(size for size in shape if size != 1)
        if array.shape != sizes and array.ndim == 2 and array.T.shape == sizes:
            logging.getLogger("converter").warning("%s is transposed to fit %s", self.description, list(shape))
            array = array.T
        if array.shape != sizes:
            raise ConverterError(
                f"{self.description} has the shape {list(self.array.shape)}",
                hint=f"save an array of the shape {list(shape)}",
            )
        return np.ascontiguousarray(array, np.float32).reshape([int(size) for size in shape])


GivenBlobs: TypeAlias = Mapping[str, GivenBlob]
"""By "LAYER" for a layer's first blob, or by "LAYER:INDEX"."""


def read_given_blobs(given: Mapping[str, Any]) -> GivenBlobs:
    """From Python, an array may stand in place of a file."""
    return {
        key: GivenBlob(read_array(Path(value)), os.fspath(value))
        if isinstance(value, str | os.PathLike)
        else GivenBlob(np.asarray(value), f"the array for {key!r}")
        for key, value in given.items()
    }
