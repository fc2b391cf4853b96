"""Finds and opens the architecture and the weights of a saved model."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from converter.errors import ConverterError, InvalidModelError, UnsupportedError, explained
from converter.plugins import check_download, note_source
from converter_from_keras import hdf5
from converter_from_keras.architecture import Release
from converter_from_keras.files import Kind, files_in, kind_of

_MAX_CONFIG_BYTES = 256 << 20
_MAX_WEIGHTS_BYTES = 16 << 30


@dataclass(frozen=True)
class Saved:
    file: Path
    weights_file: Path
    config: Any
    release: Release
    backend: str

    @contextmanager
    def weights(self) -> Iterator[hdf5.Group]:
        with explained("" if self.weights_file == self.file else self.weights_file.name):
            kind = kind_of(self.weights_file)
            if kind not in (Kind.HDF5, Kind.ARCHIVE):
                raise ConverterError("holds no Keras weights", hint="name an .h5 or .keras file with --weights")
            source: Path | io.BytesIO = self.weights_file
            if kind is Kind.ARCHIVE:
                source = io.BytesIO(_member(self.weights_file, "model.weights.h5", _MAX_WEIGHTS_BYTES))
            with hdf5.opened(source) as root:
                yield root


def open_model(path: Path, weights: Path | None) -> Saved:
    file = _only_model(path) if path.is_dir() else path
    note_source(file)
    kind, version, backend = kind_of(file), None, None
    if kind is Kind.HDF5 and not _has_architecture(file):
        file, weights, kind = _architecture_beside(file), weights or file, Kind.JSON
    if kind is Kind.HDF5:
        with hdf5.opened(file) as root:
            config = _parse(root.text("model_config") or "")
            version, backend = root.text("keras_version") or "2", root.text("backend")
    elif kind is Kind.ARCHIVE:
        config = _parse(_member(file, "config.json", _MAX_CONFIG_BYTES))
        version = _parse(_member(file, "metadata.json", _MAX_CONFIG_BYTES)).get("keras_version")
    elif kind is Kind.JSON:
        config, weights = _parse(file.read_bytes()), weights or _weights_beside(file)
        version, backend = config.get("keras_version"), config.get("backend")
        if file.name == "config.json" and (metadata := file.with_name("metadata.json")).is_file():
            version = _parse(metadata.read_bytes()).get("keras_version")  # a .keras file that was unpacked
    else:
        raise ConverterError("it is no Keras model", hint="name an .h5, .keras or .json file")
    if "class_name" not in config:
        raise InvalidModelError("its JSON describes no Keras model")
    # The JSON of Keras 3 names no version, and is taken to be from the newest that is known here.
    found = re.match(r"([23])(?:\.(\d{1,3})|$)", str(version or ("3.16" if "module" in config else "2")))
    if not found:
        raise UnsupportedError(f"it is from Keras {version!s:.40}", hint="load it in Keras 2 or 3, and save it again")
    return Saved(file, weights or file, config, Release(int(found[1]), int(found[2] or 0)), str(backend))


def read_labels(folder: Path) -> list[str]:
    """Those of labels.txt. Teachable Machine puts its number before each, which is dropped."""
    if not (file := folder / "labels.txt").is_file():
        return []
    note_source(file)
    lines = [line.strip() for line in file.read_text("utf-8-sig", "replace").strip().split("\n")]
    parts = [line.partition(" ") for line in lines]
    if all(number == str(index) and label for index, (number, _, label) in enumerate(parts)):
        return [label for _, _, label in parts]
    return lines


def _only_model(folder: Path) -> Path:
    files = files_in(folder)
    models = [file for file, kind in files.items() if kind is not Kind.HDF5 or _has_architecture(file)] or list(files)
    if not models:
        raise ConverterError("the folder holds no Keras model", hint="name an .h5, .keras or .json file")
    if len(models) > 1:
        raise ConverterError("the folder holds several models", hint=f"name one of {_names(models)}")
    return models[0]


def _has_architecture(file: Path) -> bool:
    with hdf5.opened(file) as root:
        return root.text("model_config") is not None


def _architecture_beside(weights: Path) -> Path:
    with hdf5.opened(weights) as root:
        if root.texts("layer_names") is None and "vars" not in root and "model_weights" not in root:
            raise UnsupportedError("this HDF5 file holds no Keras model", hint="name the file that model.save() wrote")
    found = [file for file, kind in files_in(weights.parent).items() if kind is Kind.JSON]
    if len(matching := [file for file in found if _belong_together(file, weights)]) == 1:
        note_source(matching[0])
        return matching[0]
    raise ConverterError(
        "the file holds weights alone, without the architecture",
        hint=f"name {_names(found) or 'the file from model.to_json()'} and give this one with --weights, "
        "or save the whole model with model.save()",
    )


def _weights_beside(architecture: Path) -> Path:
    found = [file for file, kind in files_in(architecture.parent).items() if kind is Kind.HDF5]
    matching = [file for file in found if _belong_together(architecture, file)]
    is_only_architecture = list(files_in(architecture.parent).values()).count(Kind.JSON) == 1
    if len(candidates := matching or (found if is_only_architecture else [])) == 1:
        note_source(candidates[0])
        return candidates[0]
    for file in architecture.parent.glob("*.h5"):
        check_download(file)
    problem = f"its weights could be {_names(found)}" if found else "the file holds the architecture alone"
    raise ConverterError(problem, hint="name the file from model.save_weights() with --weights")


def _belong_together(architecture: Path, weights: Path) -> bool:
    """As model.json does with model.h5, model.weights.h5 and model_weights.h5."""
    stem = weights.stem.removesuffix(".weights").removesuffix("_weights").removesuffix("-weights")
    return stem == architecture.stem or (architecture.name, weights.name) == ("config.json", "model.weights.h5")


def _names(files: list[Path]) -> str:
    return ", ".join(file.name for file in files)


def _member(file: Path, name: str, limit: int) -> bytes:
    try:
        with zipfile.ZipFile(file) as archive:
            if archive.getinfo(name).file_size > limit:
                raise UnsupportedError(f"its {name} is past the limit of {limit >> 20:,} MiB")
            return archive.read(name)
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, ValueError, OSError) as error:
        raise InvalidModelError(f"the archive is cut short or damaged ({error})", hint="get it again") from error


def _parse(text: str | bytes) -> dict[str, Any]:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidModelError(f"its JSON is cut short or damaged ({error})", hint="get it again") from error
    if not isinstance(parsed, dict):
        raise InvalidModelError("its JSON describes no model")
    return parsed
