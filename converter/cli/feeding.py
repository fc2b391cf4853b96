"""Gets a model ready to run from the command line: its package, and its inputs from files or from a seed."""

import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

from converter import api
from converter.cli.pictures import SIGNATURES, read_picture
from converter.errors import ConverterError, os_errors, unknown_name
from converter.loading import LoadedModel
from converter.manifest import is_package, read_manifest
from converter.probing import random_array

Arrays = dict[str, NDArray[Any]]


@contextmanager
def prepared(
    path: Path, specs: Sequence[str], seed: int, threads: int | None, options: Mapping[str, Any]
) -> Iterator[tuple[LoadedModel, Arrays]]:
    """`options` are those of `model_options`; `specs` are the values of --input."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        shapes = {}
        if not is_package(path):
            path = api.convert(path, Path(folder, "model"), **options)
        elif any(value for name, value in options.items() if name != "input_shapes"):
            raise click.UsageError(
                "the options that choose and adapt a model are for a source model, not for a package"
            )
        else:
            shapes = options["input_shapes"]
        manifest = read_manifest(path)
        yield (
            api.load(path, threads=threads),
            read_inputs(specs, manifest) if specs else draw_inputs(manifest, shapes, seed),
        )


def read_inputs(specs: Sequence[str], manifest: Mapping[str, Any]) -> Arrays:
    names = [described["name"] for described in manifest["inputs"]]
    inputs: Arrays = {}
    for spec in specs:
        name, file = _split(spec, [*names, *manifest["input_aliases"]])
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
            raise ConverterError(f"input {min(twice)!r} is given twice; leave one out")
        inputs |= arrays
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
    with os_errors(file), file.open("rb") as stream:
        try:
            stored = np.load(stream)
            return {"": stored} if isinstance(stored, np.ndarray) else dict(stored)
        except (ValueError, EOFError, zipfile.BadZipFile) as error:
            raise ConverterError(
                f"{file} is neither a PNG, a JPEG nor numeric arrays; write it with numpy.save"
            ) from error


def draw_inputs(manifest: Mapping[str, Any], shapes: Mapping[str, Sequence[int | str]], seed: int) -> Arrays:
    described = {entry["name"]: entry for entry in manifest["inputs"]}
    shapes = {manifest["input_aliases"].get(name, name): shape for name, shape in shapes.items()}
    sizes = dict(manifest["typical_sizes"])
    for name, shape in shapes.items():
        if name not in described:
            raise ConverterError(unknown_name("input", name, described))
        if not all(isinstance(size, int) for size in shape):
            raise click.UsageError("for a package, --input-shape takes numbers only")
        sizes.update((dim, size) for dim, size in zip(described[name]["shape"], shape) if isinstance(dim, str))
    random = np.random.default_rng(seed)
    inputs = {}
    for name, entry in described.items():
        shape = shapes.get(name, entry["shape"])
        inputs[name] = random_array(random, np.dtype(entry["dtype"]), [sizes.get(dim, dim) for dim in shape])
        click.echo(f"input {name!r}: random {inputs[name].dtype}{list(inputs[name].shape)}, seed {seed}", err=True)
    return inputs
