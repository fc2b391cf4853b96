"""Reads safetensors: the length of a JSON header, the header, and the arrays' bytes."""

import json
from pathlib import Path

import numpy as np

from converter.errors import ConverterError, InvalidModelError
from converter.ir import Array
from converter.plugins import note_source

_CODES = ("F16", "F32", "F64", "C64", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64")
_DTYPES = {"BOOL": "?"} | {code: f"<{code[0].lower()}{int(code[1:]) // 8}" for code in _CODES}


def read_safetensors(file: Path) -> tuple[dict[str, Array], dict[str, str]]:
    """The arrays and the metadata."""
    note_source(file)
    if not file.is_file():
        raise ConverterError(f"the weights are missing; put {file.name} beside the graph, or give --weights")
    content = memoryview(file.read_bytes())
    header_end = 8 + int.from_bytes(content[:8], "little")
    try:
        entries = json.loads(bytes(content[8:header_end]))
        metadata = dict(entries.pop("__metadata__", None) or {})
        return {name: _array(content[header_end:], **entry) for name, entry in entries.items()}, metadata
    except (ValueError, TypeError, KeyError) as error:
        raise InvalidModelError(f"{file.name} is cut short or damaged ({error!r}); save the graph again") from error


def _array(data: memoryview, dtype: str, shape: list[int], data_offsets: list[int]) -> Array:
    start, end = data_offsets
    return np.require(np.frombuffer(data[start:end], _DTYPES[dtype]).reshape(shape), requirements="A")
