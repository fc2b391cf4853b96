"""The data of `--calibration`: many inputs of a model, of which only one is in memory at a time."""

import hashlib
import os
import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from converter.conversion.feeding.arrays import Arrays, refusing_damage
from converter.conversion.feeding.pictures import SIGNATURES, picture_array
from converter.conversion.sources import note_source
from converter.errors import ConverterError, explained, os_errors, unknown_name
from converter.ir import Array
from converter.packaging.base import shape_advice

_PICTURES = (".jpg", ".jpeg", ".png", ".bmp", ".webp")
_ARRAYS = (".npy", ".npz")


class _Part(NamedTuple):
    """Where one input of one sample lies: a picture, or a selection from a .npy file."""

    file: Path
    selection: int | slice | tuple[()] | None = ()
    is_picture: bool = False


class SampleSet:
    """Arrays that do not lie in .npy files already are copied to such files in the `scratch` folder."""

    def __init__(self, data: object, interface: Mapping[str, Any], scratch: Path) -> None:
        self._inputs = {entry["name"]: entry for entry in interface["inputs"]}
        self._aliases = interface["input_aliases"]
        self._scratch_files = (scratch / f"{number}.npy" for number in count())
        self._samples: list[tuple[str, dict[str, _Part]]] = []
        if isinstance(data, str | os.PathLike):
            self._add_path(Path(data))
        elif isinstance(data, Mapping | np.ndarray):
            self._add_item(data, "the calibration data")
        elif isinstance(data, Iterable):
            for number, item in enumerate(data):
                self._add_item(item, f"calibration sample {number}")
        else:
            raise ConverterError("`calibration` must be a path, or an iterable of inputs")
        if not self._samples:
            name = data if isinstance(data, str | os.PathLike) else "the calibration data"
            raise ConverterError(f"{name} holds no samples", hint="give pictures, or .npy or .npz files of inputs")

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int) -> Arrays:
        origin, parts = self._samples[index]
        return {name: self._load(origin, name, part) for name, part in parts.items()}

    def __iter__(self) -> Iterator[Arrays]:
        return (self[index] for index in range(len(self)))

    def _add_path(self, path: Path) -> None:
        with os_errors(path):
            files = _data_files(path) if path.is_dir() else [path]
        for file in files:
            note_source(file)
            with os_errors(file), file.open("rb") as stream:
                start = stream.read(8)
            if start.startswith(b"PK"):
                self._add_arrays(self._unpack(file), str(file))
            elif start.startswith(SIGNATURES) or file.suffix.lower() in _PICTURES:
                self._samples.append((str(file), {self._only_input(str(file)): _Part(file, is_picture=True)}))
            else:
                self._add_arrays({self._only_input(str(file)): file}, str(file))

    def _unpack(self, archive: Path) -> dict[str, Path]:
        files = {}
        with refusing_damage(archive), zipfile.ZipFile(archive) as opened:
            for member in opened.namelist():
                files[member.removesuffix(".npy")] = file = next(self._scratch_files)
                with opened.open(member) as source, file.open("wb") as copy:
                    shutil.copyfileobj(source, copy)
        return files

    def _add_item(self, item: Any, origin: str) -> None:
        """An item is a path, the inputs by name, the inputs in order, or the only input."""
        if isinstance(item, str | os.PathLike):
            self._add_path(Path(item))
            return
        if isinstance(item, list | tuple) and len(item) == len(self._inputs) and hasattr(item[0], "shape"):
            item = dict(zip(self._inputs, item))
        files = {}
        for name, values in (item if isinstance(item, Mapping) else {self._only_input(origin): item}).items():
            files[name] = next(self._scratch_files)
            try:
                np.save(files[name], np.asarray(values), allow_pickle=False)
            except ValueError as error:
                raise ConverterError(
                    f"{origin} is no array of numbers", hint="give the model's inputs alone"
                ) from error
        self._add_arrays(files, origin)

    def _add_arrays(self, files: Mapping[str, Path], origin: str) -> None:
        """Each array is one sample's input, or those of several samples stacked."""
        files = {self._aliases.get(name, name): file for name, file in files.items()}
        if len(self._inputs) == 1 and self._inputs.keys().isdisjoint(files):  # the arrays' names say nothing
            for file in files.values():
                self._add_arrays(dict.fromkeys(self._inputs, file), origin)
            return
        if missing := [name for name in self._inputs if name not in files]:
            raise ConverterError(f"{origin}: {unknown_name('array', missing[0], files)}", hint="name each as its input")
        parts = {name: self._split(files[name], name, origin) for name in self._inputs}
        if len({len(each) for each in parts.values()}) > 1:
            counts = ", ".join(f"{len(each)} of {name!r}" for name, each in parts.items())
            raise ConverterError(f"{origin} holds different numbers of samples: {counts}", hint="give as many of each")
        self._samples += [(origin, dict(zip(parts, sample))) for sample in zip(*parts.values())]

    def _split(self, file: Path, name: str, origin: str) -> list[_Part]:
        with refusing_damage(origin):
            shape = np.load(file, mmap_mode="r").shape
        wanted = self._inputs[name]["shape"]
        takes_one = bool(wanted) and _fits((1,), wanted[:1])
        if _fits(shape, wanted) and not (takes_one and self._can_split_batches()):
            return [_Part(file)]
        if takes_one and shape and _fits(shape[1:], wanted[1:]):
            return [_Part(file, slice(row, row + 1)) for row in range(shape[0])]
        if shape and _fits(shape[1:], wanted):
            return [_Part(file, row) for row in range(shape[0])]
        if takes_one and _fits(shape, wanted[1:]):
            return [_Part(file, None)]
        raise ConverterError(
            f"{origin}: input {name!r} is [{', '.join(map(str, wanted))}], but the array is {list(shape)}"
            f"{shape_advice(name, wanted, shape)}"
        )

    def _can_split_batches(self) -> bool:
        """Whether every input has the same first size, and further axes, so that the first is surely a batch."""
        shapes = [entry["shape"] for entry in self._inputs.values()]
        return all(len(shape) > 1 and shape[0] == shapes[0][0] for shape in shapes)

    def _only_input(self, origin: str) -> str:
        if len(self._inputs) != 1:
            raise ConverterError(
                f"{origin} holds one input, and the model takes {list(self._inputs)}",
                hint="give .npz files, or in Python dictionaries, with an array for each",
            )
        return str(next(iter(self._inputs)))

    def _load(self, origin: str, name: str, part: _Part) -> Array:
        described = self._inputs[name]
        if part.is_picture:
            pixels = picture_array(part.file, described)[0]
            batch = described["shape"][0]
            return pixels.repeat(batch, 0) if pixels.ndim == 4 and isinstance(batch, int) else pixels
        with refusing_damage(origin):
            stored = np.array(np.load(part.file, mmap_mode="r")[part.selection])
        with explained(f"{origin}: input {name!r}"):
            return _converted(stored, np.dtype(described["dtype"]))


class Survey(NamedTuple):
    fingerprint: str
    different: int
    """How many samples differ from all earlier ones."""
    are_alike: bool


def survey(samples: SampleSet) -> Survey:
    """Reads every sample once, so that a bad one is refused before any work is done."""
    first, whole, digests, are_alike = samples[0], hashlib.sha256(), set(), True
    for sample in samples:
        digest = hashlib.sha256(b"".join(values.tobytes() for values in sample.values())).digest()
        whole.update(digest)
        digests.add(digest)
        are_alike = are_alike and all(_is_near(values, first[name]) for name, values in sample.items())
    return Survey(whole.hexdigest(), len(digests), are_alike)


def _is_near(one: Array, other: Array) -> bool:
    return one.shape == other.shape and bool(np.abs(one * 1.0 - other).mean() <= 0.05 * other.std())


def _data_files(folder: Path) -> list[Path]:
    """In the folder and those beneath it, without hidden files. Numbers in names sort by their value."""
    files = []
    for file in folder.rglob("*"):
        is_hidden = any(part.startswith((".", "__MACOSX")) for part in file.relative_to(folder).parts)
        if file.suffix.lower() in (*_PICTURES, *_ARRAYS) and not is_hidden and not file.is_dir():
            files.append(file)
    return sorted(files, key=lambda file: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.as_posix()), file))


def _fits(shape: Sequence[int], wanted: Sequence[int | str]) -> bool:
    return len(shape) == len(wanted) and all(isinstance(dim, str) or dim == size for size, dim in zip(shape, wanted))


def _converted(values: Array, dtype: np.dtype[Any]) -> Array:
    if values.dtype.kind not in "biuf" and values.dtype.kind != dtype.kind:
        raise ConverterError(f"holds {values.dtype}", hint=f"save it as {dtype}")
    if not values.size:
        raise ConverterError("is empty", hint="leave this sample out")
    with np.errstate(all="ignore"):
        converted = values.astype(dtype)
    if not (np.isfinite(values).all() and np.isfinite(converted).all()):
        raise ConverterError("holds NaN or infinite values", hint="leave this sample out")
    if dtype.kind not in "fc" and not np.array_equal(converted, values):
        raise ConverterError(f"holds values that {dtype} cannot", hint=f"save it as {dtype}")
    return converted
