"""Writes safetensors: the length of a JSON header, the header, and the arrays' bytes without gaps."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Array, DType


def fingerprint_of(arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256()
    for name, array in arrays.items():
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def write_safetensors(file: Path, arrays: Mapping[str, Array], metadata: Mapping[str, str]) -> None:
    names = sorted(arrays, key=lambda name: -arrays[name].itemsize)  # widest first, so that each is aligned
    entries, end = {}, 0
    for name in names:
        array = arrays[name]
        entries[name] = {"dtype": _code(array.dtype), "shape": array.shape, "data_offsets": [end, end + array.nbytes]}
        end += array.nbytes
    header = json.dumps({"__metadata__": dict(metadata), **entries}).encode()
    header += b" " * (-len(header) % 8)
    with file.open("wb") as stream:
        stream.write(len(header).to_bytes(8, "little") + header)
        for name in names:
            stream.write(np.ascontiguousarray(arrays[name], arrays[name].dtype.newbyteorder("<")).data)


def _code(dtype: DType) -> str:
    if dtype == np.complex128:
        raise UnsupportedError("safetensors cannot hold a complex128 constant; choose another target")
    return "BOOL" if dtype.kind == "b" else f"{dtype.kind.upper()}{8 * dtype.itemsize}"
