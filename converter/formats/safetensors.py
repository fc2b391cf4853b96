"""Reads and writes safetensors: the length of a JSON header, the header, and the arrays' bytes."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from converter.errors import ConverterError, InvalidModelError, UnsupportedError
from converter.ir import Array, DType
from converter.plugins import note_source

_CODES = ("F16", "F32", "F64", "C64", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64")
_DTYPES = {"BOOL": "?"} | {code: f"<{code[0].lower()}{int(code[1:]) // 8}" for code in _CODES}


def read_safetensors(file: Path) -> tuple[dict[str, Array], dict[str, str]]:
    """The arrays and the metadata."""
    note_source(file)
    if not file.is_file():
        raise ConverterError("the weights are missing", hint=f"put {file.name} beside the graph, or give --weights")
    content = memoryview(file.read_bytes())
    header_end = 8 + int.from_bytes(content[:8], "little")
    try:
        entries = json.loads(bytes(content[8:header_end]))
        metadata = dict(entries.pop("__metadata__", None) or {})
        return {name: _array(content[header_end:], **entry) for name, entry in entries.items()}, metadata
    except (ValueError, TypeError, KeyError) as error:
        raise InvalidModelError(
            f"{file.name} is cut short or damaged ({error!r})", hint="save the graph again"
        ) from error


def _array(data: memoryview, dtype: str, shape: list[int], data_offsets: list[int]) -> Array:
    start, end = data_offsets
    return np.require(np.frombuffer(data[start:end], _DTYPES[dtype]).reshape(shape), requirements="A")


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
        raise UnsupportedError("safetensors cannot hold a complex128 constant", hint="choose another target")
    return "BOOL" if dtype.kind == "b" else f"{dtype.kind.upper()}{8 * dtype.itemsize}"
