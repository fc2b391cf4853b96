"""Tells Keras's files by their first bytes."""

import re
from enum import Enum, auto
from pathlib import Path

_SNIFFED_BYTES = 4096
_JSON_MODEL = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"(module|class_name|config|keras_version|backend)"\s*:')


class Kind(Enum):
    HDF5 = auto()
    """A whole model, or weights alone."""
    ARCHIVE = auto()
    """A .keras file."""
    JSON = auto()
    """An architecture without weights."""


def recognizes(path: Path) -> bool:
    return bool(files_in(path)) if path.is_dir() else kind_of(path) is not None


def files_in(folder: Path) -> dict[Path, Kind]:
    """An HDF5 file that lies beside another format's model is more likely its weights or its data."""
    kinds = {file: kind for file in sorted(folder.glob("[!.]*")) if file.is_file() and (kind := kind_of(file))}
    if any(folder.glob("*.prototxt")):
        return {file: kind for file, kind in kinds.items() if kind is not Kind.HDF5}
    return kinds


def kind_of(file: Path) -> Kind | None:
    with file.open("rb") as stream:
        start = stream.read(_SNIFFED_BYTES)
    if start.startswith(b"\x89HDF\r\n\x1a\n"):
        return None if ".caffemodel" in file.name.lower() else Kind.HDF5
    if start.startswith(b"PK\3\4"):
        return Kind.ARCHIVE if _is_keras_archive(file, start) else None
    return Kind.JSON if _JSON_MODEL.match(start) and b'"class_name"' in start else None


def _is_keras_archive(file: Path, start: bytes) -> bool:
    import zipfile

    try:
        with zipfile.ZipFile(file) as archive:
            return {"config.json", "model.weights.h5"}.issubset(archive.namelist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):  # it may be cut short, which the reader will say
        return b"keras_version" in start
