"""The Python interface."""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from converter.errors import ConverterError, explained, os_errors
from converter.loading import LoadedModel
from converter.manifest import is_package, write_manifest
from converter.output import check_replaceable, staged
from converter.plugins import EmitRequest, ReadRequest
from converter.registry import detect_format, load_backend, load_frontend

if TYPE_CHECKING:
    from converter.ir import Graph

PathLike: TypeAlias = str | os.PathLike[str]
InputShapes: TypeAlias = Mapping[str, Sequence[int | str]]


def read(
    model: PathLike,
    *,
    weights: PathLike | None = None,
    input_shapes: InputShapes | None = None,
    format: str | None = None,
    signature: str | None = None,
) -> Graph:
    """The layer graph of a model file or folder."""
    path = Path(model)
    request = ReadRequest(
        path=path,
        weights=None if weights is None else Path(weights),
        input_shapes=input_shapes or {},
        signature=signature,
    )
    for given in filter(None, (request.path, request.weights)):
        _check_readable(given)
    with os_errors(path), explained(str(path)):
        frontend = load_frontend(format or detect_format(path))
        _refuse_foreign_options(frontend.title, frontend.options, weights=weights, signature=signature)
        return frontend.read(request)


def convert(
    model: PathLike,
    output: PathLike,
    *,
    to: str = "numpy",
    weights: PathLike | None = None,
    input_shapes: InputShapes | None = None,
    format: str | None = None,
    signature: str | None = None,
    optimize: bool = True,
    opset: int | None = None,
    dequantize: bool = False,
    force: bool = False,
) -> Path:
    """Converts `model`, and returns the path of what it wrote. The keywords are the flags of `converter convert`."""
    from converter.report import describe_interface  # imports NumPy

    output, backend = Path(output), load_backend(to)
    _refuse_foreign_options(backend.title, backend.options, opset=opset, dequantize=dequantize or None)
    if any(source is not None and Path(source).resolve() == output.resolve() for source in (model, weights)):
        raise ConverterError(f"{output} is the model itself; choose another output")
    with os_errors(output):
        check_replaceable(output, force)
    graph = read(model, weights=weights, input_shapes=input_shapes, format=format, signature=signature)
    with os_errors(output), staged(output, force) as path, explained(str(model)):
        backend.emit(graph, EmitRequest(path=path, optimize=optimize, opset=opset, dequantize=dequantize))
        if path.is_dir():
            write_manifest(path, {"backend": to, **describe_interface(graph)})
    return output


def load(path: PathLike, *, threads: int | None = None) -> LoadedModel:
    """The model of an emitted package, whose code this runs; or of a model file, converted to NumPy on the spot."""
    load_again = partial(load, Path(path).resolve(), threads=threads)
    if is_package(Path(path)):
        return LoadedModel(Path(path), threads, load_again)
    folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    model = LoadedModel(convert(path, Path(folder.name, "model")), threads, load_again)
    weakref.finalize(model, folder.cleanup)
    return model


def _check_readable(path: Path) -> None:
    with os_errors(path), explained(str(path)):
        if not path.exists():
            raise ConverterError("there is no such file or folder; check the path")
        if path.is_dir():
            return
        if not path.is_file():
            raise ConverterError("is not a plain file; save the model to one")
        with path.open("rb") as file:
            start = file.read(64).lstrip().lower()
        if not path.stat().st_size:
            raise ConverterError("the file is empty; download it again")
        if start.startswith(b"version https://git-lfs"):
            raise ConverterError("this is a Git LFS pointer, not the model; fetch that with `git lfs pull`")
        if start.startswith((b"<!doctype html", b"<html")):
            raise ConverterError("this is a web page, not the model; download the raw file")


def _refuse_foreign_options(title: str, accepted: frozenset[str], **given: Any) -> None:
    for name, value in given.items():
        if value is not None and name not in accepted:
            raise ConverterError(f"--{name} means nothing for {title}; leave it out")
