"""Writes the constants of a model into one file, which the runtime maps into memory."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from converter.ir import Array

_ALIGNMENT = 64
_CHUNK_ELEMENTS = 1 << 18


def write_weights(weights: Iterable[Array], folder: Path) -> None:
    """In chunks, since a weight may be a transposed view whose copy would not fit in memory."""
    rows = []
    with (folder / "weights.bin").open("wb") as file:
        for array in weights:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            dtype = array.dtype.newbyteorder("<")
            rows.append(json.dumps([file.tell(), dtype.str, array.shape]))
            chunks = np.nditer(
                array, ["external_loop", "buffered", "zerosize_ok"], None, [dtype], "C", buffersize=_CHUNK_ELEMENTS
            )
            for chunk in chunks:
                file.write(np.ascontiguousarray(chunk).data)
        index = f'{{"bytes": {file.tell()}, "weights": [\n' + ",\n".join(rows) + "\n]}\n"
    (folder / "weights.json").write_bytes(index.encode())
