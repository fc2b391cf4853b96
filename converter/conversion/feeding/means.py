"""The file of `--mean`: a NumPy array, or the .binaryproto that Caffe's tools write."""

import math
from pathlib import Path

import numpy as np

from converter.conversion.feeding.arrays import read_array
from converter.conversion.files import check_readable
from converter.conversion.sources import note_source
from converter.errors import ConverterError, explained, os_errors
from converter.ir import Array

_BLOB = {
    "Shape": {"dim": (1, "int64[]")},
    "Blob": {
        "num": (1, "int32"),
        "channels": (2, "int32"),
        "height": (3, "int32"),
        "width": (4, "int32"),
        "data": (5, "float[]"),
        "shape": (7, "Shape"),
        "double_data": (8, "double[]"),
    },
}


def read_mean(file: Path) -> Array:
    note_source(file)
    with os_errors(file), explained(f"--mean {file}"):
        check_readable(file)
        content = file.read_bytes()
    return read_array(file) if content.startswith((b"\x93NUMPY", b"PK")) else _read_blob(file, content)


def _read_blob(file: Path, content: bytes) -> Array:
    from google.protobuf.message import DecodeError

    from converter.protobuf import message_classes

    complaint = f"{file} is no whole .binaryproto or .npy file; get it again, or give --mean as numbers"
    try:
        blob = message_classes(_BLOB)["Blob"].FromString(content)
    except DecodeError as error:
        raise ConverterError(complaint) from error
    values = np.array(blob.data or blob.double_data)
    shape = list(blob.shape.dim) or [max(blob.num, 1), blob.channels, blob.height, blob.width]
    if min(shape) < 1 or math.prod(shape) != values.size:
        raise ConverterError(complaint)
    return values.reshape(shape)
