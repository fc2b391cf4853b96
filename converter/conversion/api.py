"""The Python interface."""

from __future__ import annotations

import keyword
import logging
import os
import re
import sys
import tempfile
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from converter.conversion.output import check_replaceable, staged, tidying_up_when_ended
from converter.conversion.plugin_options import is_given
from converter.conversion.provenance import describe_origin
from converter.conversion.quantize_options import split_quantize_options
from converter.conversion.reading import COMMON_READ_OPTIONS, PathLike, read
from converter.conversion.registry import backend_for_suffix, load_backend, refuse_foreign_options, working_plugins
from converter.conversion.sources import note_source, noting_sources
from converter.errors import ConverterError, explained, os_errors
from converter.packaging.loading import LoadedModel
from converter.packaging.manifest import is_package, write_manifest
from converter.plugins import EmitRequest

if TYPE_CHECKING:
    from converter.ir import Array, Graph

log = logging.getLogger("converter")
"""Each stage is logged as information, an empty one at the end; what the user should know of a result as warnings."""

_REQUEST_FIELDS = {field.name for field in fields(EmitRequest)} - {"path", "options"}


@overload
def convert(model: PathLike, output: PathLike | None = None, **options: Any) -> Path: ...
@overload
def convert(model: list[Any] | tuple[PathLike, ...], **options: Any) -> list[dict[str, Any]]: ...
def convert(
    model: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    *,
    to: str | None = None,
    output_dir: PathLike | None = None,
    jobs: int = 1,
    **options: Any,
) -> Path | list[dict[str, Any]]:
    """Converts `model`, and returns the path of what it wrote. The keywords are the flags of `converter convert`.

    Given a list of models, it goes on past failures, and returns the list that `--json` prints.
    """
    if output is not None and (output_dir is not None or not isinstance(model, str | os.PathLike)):
        raise ConverterError("`output` names the result of one model", hint="for several, give only `output_dir`")
    folder = Path(output_dir or ".")
    if not isinstance(model, str | os.PathLike):
        from converter.conversion.batch import convert_all

        return convert_all(list(map(Path, model)), folder, {"to": to, **options}, jobs)
    path = folder / default_name(Path(model).resolve().stem, to or "numpy") if output is None else Path(output)
    with tidying_up_when_ended(), noting_sources():
        _convert_one(Path(model), path, to or backend_for_suffix(path) or "numpy", **options)
    log.info("")
    return path


def _convert_one(
    model: Path,
    output: Path,
    to: str,
    *,
    force: bool = False,
    input: PathLike | Sequence[PathLike] | Mapping[str, Array] | None = None,
    labels: PathLike | None = None,
    print_after: Collection[str] = (),
    **options: Any,
) -> None:
    quantizing, options = split_quantize_options(options)
    request, read_options = split_options(to, output, options)
    if quantizing.quantize and request.weights_dtype:
        raise ConverterError("--quantize stores the weights as int8 by itself", hint="leave out --weights-dtype")
    if input and not request.weights_dtype:
        raise ConverterError("--input is for measuring the error of --weights-dtype", hint="give both, or neither")
    for source in filter(None, (model, options.get("weights"))):
        note_source(Path(source))
    with os_errors(output):
        check_replaceable(output, force)
    log.info("reading %s", model)
    with noting_sources() as files:
        graph = read(model, **read_options)
    if labels:
        graph = _with_labels(graph, Path(labels))
    recorded = recorded_options(request, {**read_options, "labels": labels and Path(labels)})
    if quantizing.changes_graph:
        from converter.conversion.quantizing import apply_quantization  # imports NumPy

        quantized = apply_quantization(graph, quantizing, model)
        graph, recorded = quantized.graph, recorded | quantized.recorded
    if request.weights_dtype:
        from converter.conversion.weight_error import choose_inputs, describe_error  # imports NumPy

        probe = choose_inputs(graph, input)
    log.info("writing %s", output)
    with os_errors(output), explained(str(model)):
        origin = partial(describe_origin, model, files, recorded)
        emit(graph, to, request, force=force, origin=origin, print_after=print_after)
    _check_importable(output)
    if request.weights_dtype:
        log.info("measuring the error of %s weights", request.weights_dtype)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            emit(graph, "numpy", EmitRequest(path=(whole := Path(folder, "whole"))))
            for line in describe_error(probe, partial(load_temporary, whole), partial(load, output)):
                log.warning("%s weights: %s", request.weights_dtype, line)


def split_options(to: str, output: Path, options: Mapping[str, Any]) -> tuple[EmitRequest, dict[str, Any]]:
    """The request to the backend, and the options that are left for reading the model."""
    backend = load_backend(to)
    names = _REQUEST_FIELDS | backend.options
    if options.keys() - names - {*COMMON_READ_OPTIONS}:
        names |= {name for other in working_plugins("backends") for name in other.options}
    written = {name: value for name, value in options.items() if name in names and value is not None}
    refuse_foreign_options(backend, written | {"optimize": None})
    own = {name: value for name, value in written.items() if name in backend.options}
    request = EmitRequest(
        path=output, options=own, **{name: written[name] for name in _REQUEST_FIELDS & written.keys()}
    )
    if backend.options_class:
        request.options_as(backend.options_class)  # refuses a wrong value before the model is read
    return request, {name: value for name, value in options.items() if name not in names}


def recorded_options(request: EmitRequest, read_options: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that make the same package again."""
    recorded = {name: value for name, value in read_options.items() if is_given(value)} | dict(request.options)
    return recorded if request.optimize else recorded | {"optimize": False}


def default_name(stem: str, to: str) -> str:
    """Of the output for a model with that stem."""
    if suffix := load_backend(to).suffix:
        return stem + suffix
    name = re.sub(r"\W", "_", f"{stem}_{to}")
    return name if name.isidentifier() else f"model_{name}"


def emit(
    graph: Graph,
    to: str,
    request: EmitRequest,
    *,
    force: bool = False,
    origin: Callable[[], dict[str, Any]] = dict,
    print_after: Collection[str] = (),
) -> None:
    """`origin` gives what a package records of its source."""
    from converter.passes.pipeline import watching_passes  # these import NumPy
    from converter.tools.report import describe_interface

    with staged(request.path, force) as path:
        with watching_passes(print_after=[print_after] if isinstance(print_after, str) else print_after):
            remarks = list(load_backend(to).emit(graph, replace(request, path=path)) or ())
        if path.is_dir():
            write_manifest(path, {"backend": to, **origin(), **describe_interface(graph)})
    for remark in remarks:
        log.warning("%s", remark)


def load(path: PathLike, *, threads: int | None = None) -> LoadedModel:
    """The model of an emitted package, whose code this runs; or of a model file, converted to NumPy on the spot."""
    load_again = partial(load, Path(path).resolve(), threads=threads)
    if is_package(Path(path)):
        return LoadedModel(Path(path), threads, load_again)
    folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    model = LoadedModel(convert(path, Path(folder.name, "model")), threads, load_again, is_temporary=True)
    weakref.finalize(model, folder.cleanup)
    return model


def load_temporary(package: Path, *, threads: int | None = None) -> LoadedModel:
    """The model of a package that will be deleted while it is still loaded."""
    return LoadedModel(package, threads, partial(load_temporary, package, threads=threads), is_temporary=True)


def _with_labels(graph: Graph, file: Path) -> Graph:
    from converter.conversion.feeding.labels import read_labels

    if not (text := read_labels(file)):
        raise ConverterError(f"{file} holds no labels", hint="give one a line")
    count = text.count("\n") + 1
    if not any(count in y.shape for y in graph.outputs.values()):
        log.warning("%s has %d labels, and no output has that many classes", file, count)
    return replace(graph, metadata={**graph.metadata, "labels": text})


def _check_importable(output: Path) -> None:
    name = output.resolve().name
    if not (output / "__init__.py").is_file():
        return
    if not name.isidentifier() or keyword.iskeyword(name):
        log.warning("Python cannot import a package named %r; choose a name of letters, digits and underscores", name)
    elif name in sys.stdlib_module_names or name == "numpy":
        log.warning("a package named %r clashes with the module of that name; choose another name to import it", name)
