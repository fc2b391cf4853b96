"""What every frontend owes its users."""

import random
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from converter.conversion.reading import PathLike, ReadOptions, read
from converter.conversion.registry import claiming_formats, load_frontend
from converter.errors import ConverterError
from converter.ir import validate

_CHANGED_BYTES = 12
_FOREIGN = {
    "an empty file": b"",
    "a text": b"The model will follow.\n",
    "a JSON object": b'{"name": "model", "version": 1, "nodes": [], "layers": []}',
    "a JSON list": b"[1, 2, 3]",
    "a YAML file": b"name: model\nlayers: 3\n",
    "an XML file": b'<?xml version="1.0"?><model/>',
    "zeros": bytes(512),
    "noise": random.Random(0).randbytes(512),
    "a picture": b"\x89PNG\r\n\x1a\n" + bytes(64),
    "a NumPy array": b"\x93NUMPY\x01\x00" + bytes(64),
}


def check_frontend(name: str, model: PathLike, **options: Any) -> None:
    """Holds the frontend `name` to its contract, on a small model: one file, or a folder with all of its files.

    It alone recognizes the model, and claims no foreign file. The graph is well formed. A damaged copy gives a
    ConverterError or a well-formed graph, and one whose files are all cut in half gives the error.
    """
    path = Path(model)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        _check_detection(name, path, Path(folder, "foreign"))
        options["format"] = name
        validate(read(path, **options))
        copy = Path(folder, "damaged", path.resolve().name)
        copy.parent.mkdir()
        if path.is_dir():
            shutil.copytree(path, copy, copy_function=shutil.copyfile)
        else:
            shutil.copyfile(path, copy)
        _check_damage(copy, options)


def _check_detection(name: str, model: Path, folder: Path) -> None:
    recognizes = load_frontend(name).recognizes
    if (claims := claiming_formats(model)) != [name]:
        raise AssertionError(f"{model} should be recognized by {name} alone, and is by {claims}")
    folder.mkdir()
    for what, content in _FOREIGN.items():
        (file := folder / "foreign").write_bytes(content)
        if recognizes(file) or recognizes(folder):
            raise AssertionError(f"{name} claims {what}, or a folder with one")


def _check_damage(model: Path, options: ReadOptions) -> None:
    contents = {file: file.read_bytes() for file in sorted([model, *model.rglob("*")]) if file.is_file()}
    for file, content in contents.items():
        for what, damaged in _damaged(content):
            file.write_bytes(damaged)
            _is_refused(model, options, f"{file.name} {what}")
        file.write_bytes(content)
    for file, content in contents.items():
        file.write_bytes(content[: len(content) // 2])
    if not _is_refused(model, options, "files that are cut in half"):
        raise AssertionError("a model whose files are cut in half is read without a complaint")


def _damaged(content: bytes) -> Iterator[tuple[str, bytes]]:
    for length in (0, 9, len(content) // 2, len(content) - 1):
        yield f"cut to {length} bytes", content[:length]
    draw = random.Random(0)
    for _ in range(_CHANGED_BYTES if content else 0):
        place = int(len(content) * draw.random() ** 3)  # most of a file's structure is near its start
        yield f"changed at byte {place}", content[:place] + draw.randbytes(1) + content[place + 1 :]


def _is_refused(model: Path, options: ReadOptions, damage: str) -> bool:
    try:
        graph = read(model, **options)
    except ConverterError:
        return True
    except Exception as error:
        raise AssertionError(f"{damage}: {error!r} is no ConverterError") from error
    validate(graph)
    return False
