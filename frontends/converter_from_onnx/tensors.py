"""Element types, and the contents of stored tensors: in the file, beside it, or sparse."""

import math
from pathlib import Path

import numpy as np
from onnx import SparseTensorProto, TensorProto, helper, numpy_helper

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Array, DType
from converter.plugins import note_source

PLAIN_DTYPES = frozenset(map(np.dtype, ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]))
"""NumPy's own types. The others (bfloat16, float8, 4-bit and so on) serve only for weights that get widened."""


def stored_dtype(code: int) -> DType:
    if code not in helper.get_all_tensor_dtypes():
        raise UnsupportedError(f"element type {code} is unknown", hint="upgrade the onnx package if the model is sound")
    return np.dtype(helper.tensor_dtype_to_np_dtype(code))


def plain_dtype(code: int) -> DType:
    if (dtype := stored_dtype(code)) not in PLAIN_DTYPES:
        name = TensorProto.DataType.Name(code).lower()
        raise UnsupportedError(
            f"elements of type {name} are not supported", hint="export the model with float32 or integers"
        )
    return dtype


def wide_dtype(dtype: DType) -> DType:
    """One of NumPy's own types that holds each value of `dtype`."""
    if dtype in PLAIN_DTYPES:
        return dtype
    if "float" not in dtype.name and "int" not in dtype.name:
        raise UnsupportedError(
            "strings and complex numbers are not supported", hint="cut them off with --input-name or --output-name"
        )
    return np.dtype(np.float32 if "float" in dtype.name else np.int8)


def read_array(stored: TensorProto | SparseTensorProto, model: Path) -> Array:
    if min(stored.dims, default=0) < 0:
        raise InvalidModelError(f"shape {list(stored.dims)} has a negative size")
    if isinstance(stored, SparseTensorProto):
        return _dense(read_array(stored.values, model), read_array(stored.indices, model), tuple(stored.dims))
    dtype = stored_dtype(stored.data_type)
    if stored.data_location == TensorProto.EXTERNAL:
        data = _external_bytes(stored, model, math.prod(stored.dims) * dtype.itemsize)
        if dtype in PLAIN_DTYPES and data.size == math.prod(stored.dims) * dtype.itemsize:
            return data.view(dtype).reshape(stored.dims)
        stored = TensorProto(data_type=stored.data_type, dims=stored.dims, raw_data=data.tobytes())
    try:
        return numpy_helper.to_array(stored)
    except ValueError as error:
        raise InvalidModelError(
            f"its data do not fit {dtype}{list(stored.dims)}", hint="get the model again"
        ) from error


def _dense(values: Array, indices: Array, shape: tuple[int, ...]) -> Array:
    dense = np.zeros(shape, values.dtype)
    np.put(dense, indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), shape), values)
    return dense


def _lies_with(model: Path, location: Path) -> bool:
    """In a download cache the model and its data are both links into a store, wherever that lies."""
    if model.is_symlink() and not location.anchor and ".." not in location.parts:
        return True
    file = (model.parent / location).resolve()
    return any(file.is_relative_to(folder) for folder in (model.parent.resolve(), model.resolve().parent))


def _external_bytes(stored: TensorProto, model: Path, most: int) -> Array:
    entries = {entry.key: entry.value for entry in stored.external_data}
    location = entries.get("location", "")
    file = model.parent / location
    if not _lies_with(model, Path(location)):
        raise InvalidModelError(
            f"its data file {location!r} lies outside the model's folder, and is not read",
            hint="copy both into one folder",
        )
    note_source(file)
    if not file.is_file():
        raise InvalidModelError(f"its data file {location!r} is missing", hint="put that beside the model")
    offset, size = int(entries.get("offset", 0)), file.stat().st_size
    length = int(entries.get("length", min(most, size - offset)))
    if not 0 <= offset <= offset + length <= size:
        raise InvalidModelError(f"its data lie past the end of {location!r}", hint="get that file again")
    return np.fromfile(file, np.uint8, length, offset=offset)
