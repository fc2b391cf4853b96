"""Reads a caffemodel: its blobs and, where no prototxt comes with it, its definition of the net."""

import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet
from numpy.typing import NDArray

from converter.errors import InvalidModelError, UnsupportedError
from converter.lowering import check_count
from converter.plugins import check_download
from converter.protobuf import message_classes

from .hdf5 import read_hdf5_blobs
from .options import Options, Quoted
from .prototxt import decode_name
from .schema import field_table

Blob = NDArray[np.float32]
MAX_AXES = 32  # Caffe's own limit
_LEGACY_AXES = ("num", "channels", "height", "width")
_RAW_TYPES = {0: "<f8", 1: "<f4", 2: "<f2"}


def read_blobs(file: Path) -> list[tuple[str, list[Blob]]]:
    """The name and the blobs of each layer that has any, in the file's order."""
    if _is_hdf5(file):
        return read_hdf5_blobs(file)
    stored = []
    for layer in _layers(_parse(file, with_definition=False)):
        name = decode_name(layer.name)
        try:
            stored.append((name, [_array(blob) for blob in layer.blobs]))
        except ValueError as error:
            raise InvalidModelError(
                f"{file.name} is damaged: a blob of layer {name!r} {error}", hint="get it again"
            ) from None
    return [(name, blobs) for name, blobs in stored if blobs]


def read_definition(file: Path) -> Options:
    """The net as a prototxt would give it, without blobs."""
    net = _parse(file, with_definition=True)
    if any(_c3d_width(blob) is not None for layer in _layers(net) for blob in layer.blobs):
        raise UnsupportedError(
            f"{file.name} is from C3D 1.0, which numbers layers and options in its own way", hint="give its prototxt"
        )
    return _options(net)


def _is_hdf5(file: Path) -> bool:
    check_download(file)
    with file.open("rb") as stream:
        return stream.read(4) == b"\x89HDF"


@cache
def _net_class(with_definition: bool) -> Any:
    return message_classes(field_table(with_definition=with_definition))["Net"]


def _parse(file: Path, *, with_definition: bool) -> Any:
    if _is_hdf5(file):
        raise UnsupportedError(f"{file.name} holds weights as HDF5, without the net", hint="give its prototxt")
    content = file.read_bytes()
    try:
        net = _net_class(with_definition).FromString(content)
    except DecodeError:
        raise InvalidModelError(f"{file.name} is cut short, damaged or not a caffemodel", hint="get it again") from None
    if not net.layer and not net.layers:
        raise InvalidModelError(f"{file.name} holds no layers: it is empty or not a caffemodel", hint="get it again")
    check_count(len(net.layer) + len(net.layers))
    return net


def _layers(net: Any) -> Iterator[Any]:
    yield from net.layer
    yield from (layer.layer if layer.HasField("layer") else layer for layer in net.layers)


def _array(blob: Any) -> Blob:
    legacy = any(map(blob.HasField, _LEGACY_AXES))
    shape = [getattr(blob, axis) for axis in _LEGACY_AXES] if legacy else list(blob.shape.dim)
    if (width := _c3d_width(blob)) is not None:
        shape.append(width)
    if len(shape) > MAX_AXES or min(shape, default=0) < 0:
        raise ValueError("has an impossible shape")
    content, dtype = _content(blob)
    if len(content) != math.prod(shape) * dtype.itemsize:
        raise ValueError(f"has the shape {shape} but {len(content) // dtype.itemsize} values")
    with np.errstate(over="ignore", invalid="ignore"):
        return np.frombuffer(content, dtype).reshape(shape).astype(np.float32, copy=False)


def _c3d_width(blob: Any) -> int | None:
    """A blob of C3D 1.0 has a fifth size in the field of the values, and its values in the field of the gradients."""
    unknown = UnknownFieldSet(blob)
    fields = (unknown[index] for index in range(len(unknown)))
    return next((field.data for field in fields if field.field_number == 5 and isinstance(field.data, int)), None)


def _content(blob: Any) -> tuple[bytes, np.dtype[Any]]:
    if _c3d_width(blob) is not None:
        return b"".join(blob.diff), np.dtype("<f4")
    if blob.double_data:
        return b"".join(blob.double_data), np.dtype("<f8")
    if blob.data or not blob.HasField("raw_data"):
        return b"".join(blob.data), np.dtype("<f4")
    if blob.raw_data_type not in _RAW_TYPES:
        raise ValueError(f"has the unknown raw_data_type {blob.raw_data_type}")
    return blob.raw_data, np.dtype(_RAW_TYPES[blob.raw_data_type])


def _options(message: Message) -> Options:
    options = Options()
    for field, content in message.ListFields():
        if field.name != "blobs":
            values = [content] if isinstance(content, Message | bytes | int | float) else content
            options.add(field.name, *map(_option_value, values))
    unknown = UnknownFieldSet(message)
    for index in range(len(unknown)):
        options.add(f"field {unknown[index].field_number}", "")
    return options


def _option_value(value: Message | bytes | float) -> str | Options:
    if isinstance(value, Message):
        return _options(value)
    return Quoted(decode_name(value)) if isinstance(value, bytes) else str(value)
