"""A .weights file: a header, and then each layer's numbers in turn, without names or shapes."""

import math
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from converter.errors import ConverterError, InvalidModelError
from converter.ir import Array, Builder, Dim, Tensor, TensorType
from converter.plugins import check_download

_ADVICE = "give the weights that belong to this cfg with --weights"


class Place(NamedTuple):
    """Where an array lies among the file's numbers."""

    start: int
    shape: tuple[int, ...]


class WeightsFile(NamedTuple):
    path: Path
    header_bytes: int
    is_transposed: bool
    """The oldest files have no version, and store a connected layer's matrix the other way round."""

    def check_size(self, count: int, *, is_exact: bool) -> None:
        """`count` numbers are needed. More may follow only where that count is of a part of the net."""
        size, needed = self.path.stat().st_size, self.header_bytes + 4 * count
        if size < needed or (is_exact and size > needed):
            raise InvalidModelError(
                f"{self.path.name} is too {'short' if size < needed else 'long'} for this cfg: it has {size:,} bytes, "
                f"and the layers need {'' if is_exact else 'at least '}{needed:,}",
                hint=f"download it again, or {_ADVICE}; `classes` and `filters` must be those of the training",
            )

    def numbers(self, count: int) -> Array:
        return np.fromfile(self.path, "<f4", count, offset=self.header_bytes)


def open_weights(candidates: list[Path]) -> WeightsFile:
    if len(candidates) != 1:
        names = ", ".join(file.name for file in candidates)
        raise ConverterError(f"the weights could be any of {names}" if names else "no weights were found", hint=_ADVICE)
    (path,) = candidates
    check_download(path)
    with path.open("rb") as stream:
        major, minor = struct.unpack("<2i", stream.read(8).ljust(8, b"\0"))
    has_no_version = max(major, minor) > 1000
    # The three parts of the version come first. The count of images seen has 64 bits from version 0.2.
    return WeightsFile(path, 20 if major * 10 + minor >= 2 and not has_no_version else 16, has_no_version)


class Weights:
    """Hands out the file's arrays. A net is lowered twice, since each place depends on all shapes before it.

    The first time, `take` notes the places and gives tensors without values. After `load` it gives the numbers.
    """

    def __init__(self) -> None:
        self.count = 0
        self.places: dict[tuple[int, str], Place] = {}
        """By the layer's index and the array's name."""
        self.is_transposed = False
        self._numbers: Array | None = None

    def load(self, file: WeightsFile, *, is_whole_net: bool) -> None:
        file.check_size(self.count, is_exact=is_whole_net)
        self._numbers, self.is_transposed = file.numbers(self.count), file.is_transposed

    def take(self, b: Builder, layer: int, name: str, shape: Sequence[Dim]) -> Tensor:
        sizes = tuple(map(int, shape))
        if self._numbers is None and (layer, name) not in self.places:
            self.places[layer, name] = Place(self.count, sizes)
            self.count += math.prod(sizes)
        place = self.places[layer, name]
        b.check.same_shape(sizes, place.shape, f"the {name} array")
        if self._numbers is None:
            return Tensor(TensorType(np.float32, sizes))
        return b.constant(self._numbers[place.start : place.start + math.prod(sizes)].reshape(sizes), f"{layer}.{name}")
