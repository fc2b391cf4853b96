"""Gets a model ready to run from the command line: its package, and its inputs from files or from a seed."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import numpy as np

from converter.conversion import api
from converter.conversion.feeding.arrays import Arrays, read_inputs
from converter.conversion.feeding.probing import random_array
from converter.conversion.sources import note_source
from converter.errors import ConverterError, unknown_name
from converter.packaging.loading import LoadedModel
from converter.packaging.manifest import FILE_NAME, is_package, read_manifest


@contextmanager
def prepared(
    path: Path, specs: Sequence[str], seed: int, threads: int | None, options: Mapping[str, Any]
) -> Iterator[tuple[LoadedModel, Arrays]]:
    """`options` are those of `model_options`; `specs` are the values of --input."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        if is_package(path):
            refuse_model_options({name: value for name, value in options.items() if name != "input_shapes"})
            for name in [FILE_NAME, *read_manifest(path)["files"]]:
                note_source(path / name)
            model, shapes = api.load(path, threads=threads), options["input_shapes"]
        else:
            path = api.convert(path, Path(folder, "model"), **options)
            model, shapes = api.load_temporary(path, threads=threads), {}
        manifest = read_manifest(path)
        yield model, read_inputs(specs, manifest) if specs else draw_inputs(manifest, shapes, seed)


def refuse_model_options(options: Mapping[str, Any]) -> None:
    if any(options.values()):
        raise click.UsageError("the options that choose and adapt a model are for a source model, not for a package")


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
