"""The Python interface."""

from __future__ import annotations

import logging
import tempfile
import weakref
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

from converter.errors import ConverterError, explained, os_errors
from converter.loading import LoadedModel
from converter.manifest import is_package, write_manifest
from converter.output import check_replaceable, staged
from converter.plugins import EmitRequest
from converter.reading import PathLike, ReadOptions, read
from converter.registry import load_backend, refuse_foreign_options

if TYPE_CHECKING:
    from converter.ir import Graph

log = logging.getLogger("converter")
"""Each stage is logged as information, an empty one at the end; what the user should know of a result as warnings."""


def convert(
    model: PathLike,
    output: PathLike,
    *,
    to: str = "numpy",
    force: bool = False,
    optimize: bool = True,
    opset: int | None = None,
    dequantize: bool = False,
    weights_dtype: Literal["float16", "int8"] | None = None,
    prefix: str | None = None,
    precision: Literal["tf32", "fp16"] | None = None,
    **options: Unpack[ReadOptions],
) -> Path:
    """Converts `model`, and returns the path of what it wrote. The keywords are the flags of `converter convert`."""
    request = EmitRequest(
        path=Path(output),
        optimize=optimize,
        opset=opset,
        dequantize=dequantize,
        weights_dtype=weights_dtype,
        prefix=prefix,
        precision=precision,
    )
    optional = ("opset", "dequantize", "weights_dtype", "prefix", "precision")
    refuse_foreign_options(load_backend(to), {name: getattr(request, name) for name in optional})
    if request.path.resolve() in [Path(source).resolve() for source in (model, options.get("weights")) if source]:
        raise ConverterError(f"{output} is the model itself; choose another output")
    with os_errors(request.path):
        check_replaceable(request.path, force)
    log.info("reading %s", model)
    graph = read(model, **options)
    log.info("writing %s", output)
    with os_errors(request.path), explained(str(model)):
        emit(graph, to, request, force=force)
    if weights_dtype:
        from converter.shrinking import describe_error

        log.info("measuring the error of %s weights", weights_dtype)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            emit(graph, "numpy", EmitRequest(path=Path(folder, "whole")))
            for line in describe_error(graph, partial(load, Path(folder, "whole")), partial(load, output)):
                log.warning("%s weights: %s", weights_dtype, line)
    log.info("")
    return request.path


def emit(graph: Graph, to: str, request: EmitRequest, *, force: bool = False) -> None:
    from converter.report import describe_interface  # imports NumPy

    with staged(request.path, force) as path:
        remarks = list(load_backend(to).emit(graph, replace(request, path=path)) or ())
        if path.is_dir():
            write_manifest(path, {"backend": to, **describe_interface(graph)})
    for remark in remarks:
        log.warning("%s", remark)


def load(path: PathLike, *, threads: int | None = None) -> LoadedModel:
    """The model of an emitted package, whose code this runs; or of a model file, converted to NumPy on the spot."""
    load_again = partial(load, Path(path).resolve(), threads=threads)
    if is_package(Path(path)):
        return LoadedModel(Path(path), threads, load_again)
    folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    model = LoadedModel(convert(path, Path(folder.name, "model")), threads, load_again)
    weakref.finalize(model, folder.cleanup)
    return model
