"""Writes the constants of a model into one file, which the runtime maps into memory."""

import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from converter.ir import Array
from converter.packaging.base import FINGERPRINT_BYTES
from converter.packaging.narrowing import Axes, Storage, WeightsType, narrow_storage
from converter.packaging.spelling import UniqueNames

_ALIGNMENT = 64
_CHUNK_ELEMENTS = 1 << 18


class _Entry(NamedTuple):
    array: Array
    transform: Callable[[Array], Array] | None
    channel_axis: Axes | None


class Weights:
    def __init__(self, dtype: WeightsType = None) -> None:
        """`dtype` is that of `--weights-dtype`."""
        self._dtype = dtype
        self._positions: dict[object, int] = {}
        self._entries: list[_Entry] = []
        self._names: dict[int, str] = {}
        self._unique_names = UniqueNames()

    def add(
        self, array: Array, transform: Callable[[Array], Array] | None = None, *, channel_axis: Axes | None = None
    ) -> int:
        """The position of `array` among the weights. A transform of it is made only while that is written.

        The weights of convolutions, matrix multiplications and embeddings name the axis or axes of their output
        channels (after the transform). Only those may be stored in a narrower type, which `load_weights` widens.
        """
        key = array.ctypes.data, array.dtype, array.shape, array.strides, transform, channel_axis
        if key not in self._positions:
            self._positions[key] = len(self._entries)
            self._entries.append(_Entry(array, transform, channel_axis))
        return self._positions[key]

    def name(self, position: int, wish: str) -> str:
        """What weights.json calls the weight at `position`: the first wish for it, with a number if that is taken."""
        if position not in self._names:
            self._names[position] = self._unique_names.take(wish)
        return self._names[position]

    def write(self, folder: Path, code: Iterable[str]) -> str:
        """Returns the fingerprint of the weights and of the `code` that reads them, with which weights.bin starts.

        A model without weights has an empty file, so that a C program need not load it.
        """
        positions = {name: position for position, name in self._names.items()}
        names = f', "names": {json.dumps(positions, indent=0)}' if positions else ""
        with (folder / "weights.bin").open("w+b") as file:
            file.write(bytes(FINGERPRINT_BYTES if self._entries else 0))
            rows = ",\n".join(json.dumps(self._write_entry(entry, file)) for entry in self._entries)
            size = file.tell()
            file.seek(0)
            digest = hashlib.file_digest(file, "sha256")
            for text in (rows, names, *code):
                digest.update(text.encode())
            fingerprint = digest.hexdigest()
            file.seek(0)
            file.write(fingerprint.encode()[:size])
        index = f'{{"fingerprint": "{fingerprint}", "bytes": {size}, "weights": [\n{rows}\n]{names}}}\n'
        (folder / "weights.json").write_bytes(index.encode())
        return fingerprint

    def _write_entry(self, entry: _Entry, file: BinaryIO) -> list[object]:
        """Gives the row of the index: [offset, type, shape], and for a narrowed weight its true type and scales."""
        array = entry.transform(entry.array) if entry.transform else entry.array
        storage = Storage(array.dtype)
        if entry.channel_axis is not None:
            storage = narrow_storage(array, entry.channel_axis, self._dtype)
        row = _append(array, storage, file)
        if storage.dtype != array.dtype:
            row.append(array.dtype.name)
        if storage.scales is not None:
            row.append(_append(storage.scales, Storage(array.dtype), file))
        return row


def _append(array: Array, storage: Storage, file: BinaryIO) -> list[object]:
    """Writes in chunks, since the copy of a transposed view may not fit in memory."""
    file.write(bytes(-file.tell() % _ALIGNMENT))
    start, dtype = file.tell(), storage.dtype.newbyteorder("<")
    operands = [array, np.ones(()) if storage.scales is None else storage.scales]
    flags = ["external_loop", "buffered", "zerosize_ok"]
    for chunk, scales in np.nditer(operands, flags, order="C", buffersize=_CHUNK_ELEMENTS):  # type: ignore[call-overload]
        file.write(np.ascontiguousarray(chunk if storage.scales is None else np.rint(chunk / scales), dtype).data)
    return [start, dtype.str, array.shape]
