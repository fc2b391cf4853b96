"""Tells Paddle's files by their first bytes, and finds those that belong together."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from pathlib import Path

from converter.errors import ConverterError, InvalidModelError
from converter.plugins import check_download


class Kind(Enum):
    PIR = auto()
    PROGRAM_DESC = auto()
    PARAMETERS = auto()
    CHECKPOINT = auto()


_PROGRAMS = Kind.PIR, Kind.PROGRAM_DESC
_STARTS = {
    Kind.PIR: rb'(\xef\xbb\xbf)?\s*\{\s*("base_code"\s*:|"program"\s*:\s*\{\s*"regions")',
    # A length, then block 0, whose parent is -1.
    Kind.PROGRAM_DESC: rb"\x0a.{1,5}\x08\x00\x10\xff{9}\x01",
    # Version 0, no sequence offsets, version 0, a short length, and an element type.
    Kind.PARAMETERS: rb"\x00{16}.\x00{3}\x08",
}
_PICKLE = rb"\x80[\x02-\x05]"
_CHECKPOINT_SUFFIXES = ".pdparams", ".pdopt", ".pdema", ".pdstates"
_PROGRAM_SUFFIXES = ".json", ".pdmodel"
_EXPORT = "export an inference model with paddle.jit.save, or with the toolkit's export_model.py"


def kind_of(file: Path) -> Kind | None:
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        head = stream.read(256)
    if re.match(_PICKLE, head) and file.suffix.lower() in _CHECKPOINT_SUFFIXES:
        return Kind.CHECKPOINT
    return next((kind for kind, start in _STARTS.items() if re.match(start, head, re.DOTALL)), None)


def recognizes(path: Path) -> bool:
    return any(map(kind_of, path.iterdir() if path.is_dir() else [path]))


def locate(path: Path, weights: Path | None) -> tuple[Path, Path | None]:
    """The program's file and the weights that the user named, from either file, both in any order, or a folder."""
    for file in filter(None, (path, weights)):
        if kind_of(file) is Kind.CHECKPOINT:
            raise ConverterError(f"{file.name} is a training checkpoint, which holds no network", hint=f"{_EXPORT}")
    if path.is_dir():
        return _only_program(path.iterdir(), path), weights
    if kind_of(path) in _PROGRAMS:
        return path, weights
    if kind_of(path) is not Kind.PARAMETERS:
        raise InvalidModelError("is neither a Paddle program nor its weights", hint="download or export it again")
    if weights:
        return locate(weights, None)[0], path
    namesakes = [file for file in _namesakes(path, _PROGRAM_SUFFIXES) if kind_of(file) in _PROGRAMS]
    return _only_program(namesakes or path.parent.iterdir(), path.parent), path


def find_weights(program: Path, named: Path | None, parameters: Iterable[str]) -> Path:
    """The file that holds all `parameters`, or the folder that has a file for each."""
    if named and named.name not in parameters:
        return named
    folder = (named or program).parent
    if named or any(file.name in parameters for file in folder.iterdir()):
        return folder
    found = _namesakes(program, [".pdiparams"])
    found = found or sorted(file for file in folder.iterdir() if kind_of(file) is Kind.PARAMETERS)
    if len(found) > 1:
        raise ConverterError(f"the weights could be {_listed(found)}", hint="name one with --weights")
    if not found:
        expected = f"{program.stem}.pdiparams" if program.suffix else "__params__"
        raise ConverterError("the weights are missing", hint=f"put {expected} beside {program.name}, or give --weights")
    return found[0]


def _only_program(files: Iterable[Path], folder: Path) -> Path:
    kinds = {file: kind_of(file) for file in sorted(files)}
    programs = [file for file, kind in kinds.items() if kind in _PROGRAMS]
    if not programs and Kind.CHECKPOINT in kinds.values():
        raise ConverterError("holds a training checkpoint, but no network", hint=f"{_EXPORT}")
    if not programs:
        for file in (file for file in kinds if file.suffix.lower() in _PROGRAM_SUFFIXES or file.name == "__model__"):
            check_download(file)
        raise ConverterError(f"the network is missing: {folder} has no sound inference.json, .pdmodel or __model__")
    if len({file.stem for file in programs}) > 1:  # one model may come in both formats
        raise ConverterError(f"the network could be {_listed(programs)}", hint="name one")
    return programs[0]


def _namesakes(file: Path, suffixes: Iterable[str]) -> list[Path]:
    names = {file.stem.lower() + suffix for suffix in suffixes}
    return sorted(other for other in file.parent.iterdir() if other.name.lower() in names)


def _listed(files: list[Path]) -> str:
    return " or ".join(file.name for file in files[:8])
