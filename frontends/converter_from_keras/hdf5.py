"""Reads HDF5 through h5py, without leaving the file: no link is followed, and no filter plugin is loaded."""

import io
import mmap
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from converter.errors import ConverterError, InvalidModelError, UnsupportedError
from converter.ir import Array

_BUILT_IN_FILTERS = {1, 2, 3, 32000}  # gzip, shuffle, Fletcher's checksum and LZF
_MAX_COMPRESSION = 2000
_MAX_OBJECTS = 200_000
_SAVE_AGAIN = "load the model in Keras and save it again"


class Group:
    def __init__(self, group: Any) -> None:
        self._group = group

    def __contains__(self, name: str) -> bool:
        with _reading():
            return name in list(self._group)

    def text(self, attribute: str) -> str | None:
        with _reading():
            value = self._group.attrs.get(attribute)
        return None if value is None else _decoded(value)

    def texts(self, attribute: str) -> list[str] | None:
        """Keras cuts a long list into attributes that end in 0, 1, 2 and so on."""
        parts: list[Any] = []
        with _reading():
            attributes = self._group.attrs
            while f"{attribute}{len(parts)}" in attributes:
                parts.append(attributes[f"{attribute}{len(parts)}"])
            if attribute in attributes:
                parts = [attributes[attribute]]
        return [_decoded(value) for part in parts for value in np.ravel(part)] if parts else None

    def group(self, path: str) -> "Group":
        return Group(self._find(path, "Group"))

    def array(self, path: str) -> Array:
        dataset = self._find(path, "Dataset")
        with _reading():
            properties = dataset.id.get_create_plist()
            filters = {properties.get_filter(index)[0] for index in range(properties.get_nfilters())}
            if dataset.is_virtual or properties.get_external_count():
                raise UnsupportedError(f"the weight {path!r} is stored in another file", hint=_SAVE_AGAIN)
            if not filters <= _BUILT_IN_FILTERS:
                raise UnsupportedError(f"the weight {path!r} is compressed by a plugin of HDF5", hint=_SAVE_AGAIN)
            if dataset.shape is None or dataset.nbytes > dataset.id.get_storage_size() * _MAX_COMPRESSION:
                raise InvalidModelError(f"the weight {path!r} is larger than what the file holds of it")
            if dataset.dtype.kind not in "biuf" and dataset.dtype != "V2":
                raise UnsupportedError(f"the weight {path!r} holds no numbers", hint="cut after its layer")
            array = np.asarray(dataset[()])
        if array.dtype.kind == "V":  # bfloat16, which is the upper half of a float32
            return (array.view("<u2").astype(np.uint32) << 16).view(np.float32)
        return array.astype(array.dtype.newbyteorder("="), copy=False)

    def array_paths(self) -> list[str]:
        """Of all arrays below this group, whatever the depth."""
        paths: list[str] = []
        groups, count = [""], 0
        while groups:
            folder = groups.pop()
            with _reading():
                names = [f"{folder}/{name}".lstrip("/") for name in self._find(folder, "Group")]
            for path in names:
                (groups if type(self._find(path)).__name__ == "Group" else paths).append(path)
            if (count := count + len(names)) > _MAX_OBJECTS or folder.count("/") > 100:
                raise InvalidModelError("its groups are too many, or contain themselves")
        return paths

    def _find(self, path: str, kind: str | None = None) -> Any:
        found = self._group
        for name in filter(None, path.split("/")):
            with _reading():
                link = found.get(name, getlink=True) if hasattr(found, "keys") else None
                if link is None:
                    raise InvalidModelError(f"{path!r} is missing from the weights")
                if type(link).__name__ != "HardLink":
                    raise UnsupportedError(f"{path!r} is a link, and links are not followed", hint=_SAVE_AGAIN)
                found = found[name]
        if path and kind and type(found).__name__ != kind:
            raise InvalidModelError(f"{path!r} among the weights is no {kind.lower()}")
        return found


@contextmanager
def opened(file: Path | io.BytesIO) -> Iterator[Group]:
    try:
        import h5py  # type: ignore[import-untyped, import-not-found, unused-ignore]
    except ImportError as error:
        raise ConverterError("reading Keras's files needs h5py", hint="run `pip install h5py`") from error
    with _reading():
        if isinstance(file, Path):
            with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
                _check_heaps(content)
        else:
            _check_heaps(file.getvalue())
        root = h5py.File(file, "r", locking=False) if isinstance(file, Path) else h5py.File(file, "r")
    with root:
        yield Group(root)


def _check_heaps(content: bytes | mmap.mmap) -> None:
    """Strings lie in heaps, as a chain of objects. The HDF5 library never returns from one whose chain is broken."""
    for start in [found.start() for found in re.finditer(b"GCOL\1\0\0\0", content)]:
        end = min(start + int.from_bytes(content[start + 8 : start + 16], "little"), len(content))
        position = start + 16
        while position + 16 <= end:
            number, size = struct.unpack_from("<H6xQ", content, position)
            length = 16 + (size + 7) // 8 * 8 if number else size  # number 0 is the free space, with its header
            if length < 16 or position + length > end:
                raise ValueError("a heap of strings is broken")
            position += length


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, KeyError, ValueError, TypeError, OverflowError) as error:
        raise InvalidModelError(f"Keras's HDF5 data is cut short or damaged ({error})", hint="get it again") from error


def _decoded(value: object) -> str:
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)
