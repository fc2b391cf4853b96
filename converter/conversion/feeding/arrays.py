"""A model's inputs from .npy, .npz and picture files."""

import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from converter.conversion.feeding.pictures import SIGNATURES, read_picture
from converter.conversion.sources import note_source
from converter.errors import ConverterError, os_errors, unknown_name
from converter.ir import Array
from converter.packaging.base import shape_advice

Arrays = dict[str, Array]

_DAMAGE = (
    *(ValueError, EOFError, zipfile.BadZipFile, zlib.error),
    *(SyntaxError, TypeError, OverflowError, tokenize.TokenError),  # from the header of an array
    *(RuntimeError, OSError),  # a password, an unknown compression, an offset before the start
)


def read_inputs(specs: Sequence[str], manifest: Mapping[str, Any]) -> Arrays:
    """`specs` are the values of --input, and `manifest` describes the model's interface."""
    names = [described["name"] for described in manifest["inputs"]]
    inputs: Arrays = {}
    for spec in specs:
        name, file = _split(spec, [*names, *manifest["input_aliases"]])
        note_source(file)
        with os_errors(file), file.open("rb") as stream:
            start = stream.read(8)
        if name is None and not start.startswith(b"PK"):  # only a .npz has names of its own
            if len(names) != 1:
                raise ConverterError(f"say which of {names} {file} is, as in --input NAME={file}")
            name = names[0]
        if name is not None and start.startswith(SIGNATURES):
            described = manifest["inputs"][names.index(manifest["input_aliases"].get(name, name))]
            arrays = {name: read_picture(file, described)}
        else:
            arrays = read_arrays(file)
        if name is not None:
            if name not in arrays and len(arrays) != 1:
                raise ConverterError(f"{file}: {unknown_name('array', name, arrays)}")
            arrays = {name: arrays[name] if name in arrays else arrays.popitem()[1]}
        if twice := inputs.keys() & arrays.keys():
            raise ConverterError(f"input {min(twice)!r} is given twice", hint="leave one out")
        inputs |= arrays
    return inputs


def fit_inputs(given: Mapping[str, Array], manifest: Mapping[str, Any]) -> Arrays:
    """The inputs under their own names, with floats in the model's precision. Refuses those that do not fit."""
    inputs = {manifest["input_aliases"].get(name, name): np.asarray(array) for name, array in given.items()}
    described = {entry["name"]: entry for entry in manifest["inputs"]}
    if unknown := inputs.keys() - described.keys():
        raise ConverterError(unknown_name("input", min(unknown), described))
    if missing := described.keys() - inputs.keys():
        raise ConverterError(f"input {min(missing)!r} is missing", hint="give it with --input")
    for name, array in inputs.items():
        dtype, shape = np.dtype(described[name]["dtype"]), described[name]["shape"]
        if array.dtype.kind == dtype.kind == "f":
            inputs[name] = array = array.astype(dtype)
        fits = array.ndim == len(shape) and all(isinstance(dim, str) or dim == n for dim, n in zip(shape, array.shape))
        if not fits or array.dtype.name != dtype.name:
            raise ConverterError(
                f"expected input {name!r} as {dtype}[{', '.join(map(str, shape))}], "
                f"but got {array.dtype.name}{list(array.shape)}{shape_advice(name, shape, array.shape)}"
            )
    return inputs


def _split(spec: str, names: Sequence[str]) -> tuple[str | None, Path]:
    """NAME=FILE or FILE, where either may hold an equals sign."""
    for name in sorted(names, key=len, reverse=True):
        if spec.startswith(f"{name}="):
            return name, Path(spec.removeprefix(f"{name}="))
    if "=" in spec and not Path(spec).exists():
        raise ConverterError(unknown_name("input", spec.partition("=")[0], names))
    return None, Path(spec)


def read_arrays(file: Path) -> Arrays:
    """The one array of a .npy file has the empty name."""
    note_source(file)
    with os_errors(file), file.open("rb") as stream, refusing_damage(file):
        stored = np.load(stream)
        arrays = {"": stored} if isinstance(stored, np.ndarray) else dict(stored)
    if not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise _no_arrays(file)
    return arrays


def read_array(file: Path) -> Array:
    """The one array of real numbers that a file holds."""
    arrays = list(read_arrays(file).values())
    if len(arrays) != 1 or arrays[0].dtype.kind not in "biuf":
        raise ConverterError(f"{file} must hold one array of real numbers", hint="write it with numpy.save")
    return arrays[0]


@contextmanager
def refusing_damage(file: Path | str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise _no_arrays(file) from error


def _no_arrays(file: Path | str) -> ConverterError:
    return ConverterError(
        f"{file} is damaged, or holds no numeric arrays", hint="write it again with numpy.save or numpy.savez"
    )
