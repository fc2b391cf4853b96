"""Reads a `.params` file: a list of arrays, then a list of their names."""

import math
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError, explained
from converter.ir import Array, DType
from converter.plugins import note_source
from converter_from_mxnet.files import ZIP_START, is_params

_DTYPES = ("<f4", "<f8", "<f2", "u1", "<i4", "i1", "<i8", "?", "<i2", "<u2", "<u4", "<u8")
_LONG_SIZES, _WITH_STORAGE, _NUMPY_SHAPES = 0xF993FAC8, 0xF993FAC9, 0xF993FACA  # what each generation added
_DENSE, _ROW_SPARSE, _CSR = range(3)
_DAMAGED = "the file is cut short or damaged; download it again"


def element_type(flag: int) -> DType:
    if flag not in range(len(_DTYPES)):
        raise UnsupportedError(f"element type {flag} is not supported", hint="save the model as float32")
    return np.dtype(_DTYPES[flag])


def read_params(file: Path) -> dict[str, Array]:
    note_source(file)
    with explained(file.name):
        if not is_params(file):
            raise InvalidModelError("is no MXNet parameter file", hint="name the .params file")
        content = file.read_bytes()
        arrays = _read_npz(file) if content.startswith(ZIP_START) else _read_list(_Stream(content))
    return {name.removeprefix("arg:").removeprefix("aux:"): array for name, array in arrays.items()}


class _Stream:
    def __init__(self, content: bytes) -> None:
        self._rest = memoryview(content)

    def take(self, count: int) -> memoryview:
        if not 0 <= count <= len(self._rest):
            raise InvalidModelError(_DAMAGED)
        taken, self._rest = self._rest[:count], self._rest[count:]
        return taken

    def integer(self, code: str) -> int:
        return int(struct.unpack(f"<{code}", self.take(struct.calcsize(code)))[0])

    def shape(self) -> list[int]:
        return [self.integer("q") for _ in range(self.integer("i"))]

    def array(self, dtype: DType, shape: list[int]) -> Array:
        return np.frombuffer(self.take(math.prod(shape) * dtype.itemsize), dtype).reshape(shape).copy()  # aligns it


def _read_npz(file: Path) -> dict[str, Array]:
    try:
        with np.load(file) as archive:
            return dict(archive)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InvalidModelError(_DAMAGED) from error


def _read_list(stream: _Stream) -> dict[str, Array]:
    stream.take(16)  # the magic number, and a reserved one
    arrays = [_read_array(stream) for _ in range(stream.integer("Q"))]
    names = [str(stream.take(stream.integer("Q")), "utf-8") for _ in range(stream.integer("Q"))]
    if len(names) != len(arrays):
        raise InvalidModelError("the arrays have no names", hint="save the model with `export` or `save_checkpoint`")
    return {name: array for name, array in zip(names, arrays) if array is not None}


def _read_array(stream: _Stream) -> Array | None:
    """None for an array that was never given a value."""
    magic = stream.integer("I")
    storage = stream.integer("i") if magic in (_WITH_STORAGE, _NUMPY_SHAPES) else _DENSE
    stored_shape = stream.shape() if storage in (_ROW_SPARSE, _CSR) else []
    if magic in (_LONG_SIZES, _WITH_STORAGE, _NUMPY_SHAPES):
        shape = stream.shape()
    else:  # the first generation has no magic number, and starts with the rank
        shape = [stream.integer("I") for _ in range(magic)]
    if not shape and magic != _NUMPY_SHAPES:
        return None
    stream.take(8)  # the device
    dtype = element_type(stream.integer("i"))
    if storage == _DENSE:
        return stream.array(dtype, shape)
    if storage not in (_ROW_SPARSE, _CSR):
        raise InvalidModelError(_DAMAGED)
    index_types = [(element_type(stream.integer("i")), stream.shape()) for _ in range(2 if storage == _CSR else 1)]
    values, dense = stream.array(dtype, stored_shape), np.zeros(shape, dtype)
    indices = [stream.array(*index_type) for index_type in index_types]
    if storage == _CSR:
        indices[0] = np.searchsorted(indices[0], np.arange(len(values)), "right") - 1  # from row starts to rows
    dense[tuple(indices)] = values
    return dense
