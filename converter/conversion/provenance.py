"""What a package records of where it came from. It holds no folder and no time, so every run gives the same."""

import hashlib
import os
from collections.abc import Collection, Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

_MOST_NUMBERS = 16  # of an array that is recorded as it is


def describe_origin(model: Path, files: Collection[Path], options: Mapping[str, object]) -> dict[str, Any]:
    """`options` are keywords of `convert`."""
    return {
        "version": version("nn-converter"),
        "source": describe_source(model, files),
        "options": {name: _plain(value, files) for name, value in sorted(options.items())},
    }


def describe_source(model: Path, files: Iterable[Path]) -> dict[str, Any]:
    """`files` are all that were read with the model. The hash of a folder is that of their hashes."""
    hashes = {file: _file_hash(file) for file in dict.fromkeys(files) if file.is_file()}
    whole = hashes.get(model) or hashlib.sha256("".join(sorted(hashes.values())).encode()).hexdigest()
    by_name = dict(sorted((file.name, digest) for file, digest in hashes.items()))
    return {"name": model.resolve().name if model.is_dir() else model.name, "sha256": whole, "files": by_name}


def _file_hash(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _plain(value: Any, files: Collection[Path]) -> object:
    """As data that JSON can hold. A text may be the path of one of the `files` that were read."""
    if isinstance(value, os.PathLike) or (isinstance(value, str) and Path(value) in files):
        return {"file": Path(value).name}
    if isinstance(value, Mapping):
        return {name: _plain(item, files) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, files) for item in value]
    if hasattr(value, "tolist"):  # an array or a scalar of NumPy
        is_small = value.size <= _MOST_NUMBERS
        return value.tolist() if is_small else {"array": f"sha256 {hashlib.sha256(value.tobytes()).hexdigest()}"}
    return value if value is None or isinstance(value, str | int | float) else str(value)
