"""Writes the constants of a model into one file, which the runtime maps into memory."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from converter.ir import Array

_ALIGNMENT = 64
_CHUNK_ELEMENTS = 1 << 18


class Weights:
    def __init__(self) -> None:
        self._positions: dict[object, int] = {}
        self._entries: list[tuple[Array, Callable[[Array], Array] | None]] = []

    def add(self, array: Array, transform: Callable[[Array], Array] | None = None) -> int:
        """The position of `array` among the weights. A transform of it is made only while that is written."""
        key = array.ctypes.data, array.dtype, array.shape, array.strides, transform
        if key not in self._positions:
            self._positions[key] = len(self._entries)
            self._entries.append((array, transform))
        return self._positions[key]

    def write(self, folder: Path) -> None:
        with (folder / "weights.bin").open("wb") as file:
            rows = [_append(transform(array) if transform else array, file) for array, transform in self._entries]
            index = f'{{"bytes": {file.tell()}, "weights": [\n' + ",\n".join(rows) + "\n]}\n"
        (folder / "weights.json").write_bytes(index.encode())


def _append(array: Array, file: BinaryIO) -> str:
    """Gives the row of the index. It writes in chunks, since the copy of a transposed view may not fit in memory."""
    file.write(bytes(-file.tell() % _ALIGNMENT))
    start, dtype = file.tell(), array.dtype.newbyteorder("<")
    chunks = np.nditer(
        array, ["external_loop", "buffered", "zerosize_ok"], op_dtypes=[dtype], order="C", buffersize=_CHUNK_ELEMENTS
    )
    for chunk in chunks:
        file.write(np.ascontiguousarray(chunk).data)
    return json.dumps([start, dtype.str, array.shape])
