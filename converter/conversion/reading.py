"""From what the user names to a layer graph."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from converter.conversion.files import check_readable, name_other_format
from converter.conversion.plugin_options import is_given
from converter.conversion.registry import (
    broken_plugins,
    claiming_formats,
    frontend_names,
    load_frontend,
    refuse_foreign_options,
    working_plugins,
)
from converter.conversion.sources import note_source
from converter.errors import ConverterError, InvalidModelError, UnsupportedError, explained, os_errors, unknown_name
from converter.importing.custom_operators import load_plugin_files, using
from converter.plugins import Frontend, ReadRequest

if TYPE_CHECKING:
    from converter.conversion.adapt import Adapter
    from converter.ir import Graph, TensorType

PathLike: TypeAlias = str | os.PathLike[str]


ReadOptions: TypeAlias = Mapping[str, Any]
"""The flags of `converter convert` that choose and adapt the model, as keywords; docs/usage.md explains them."""

_CHOOSING = ("weights", "format", "member", "plugins", "input_shapes", "input_names", "output_names")
_ADAPTING = ("input_layout", "output_layout", "channel_axis", "mean", "std", "swap_rb", "input_dtype")
COMMON_READ_OPTIONS = (*_CHOOSING, *_ADAPTING)
"""Any other option is a frontend's own."""


def read(model: PathLike, **options: Any) -> Graph:
    """The layer graph of a model: a file, a folder or an archive. The keywords are the flags of `converter inspect`."""
    return read_adapted(model, options)[0]


def read_adapted(model: PathLike, options: ReadOptions) -> tuple[Graph, Adapter | None]:
    """The graph, and what has changed its inputs and outputs if the options ask for that."""
    _check_keywords(options)
    custom = load_plugin_files(map(Path, options.get("plugins") or ()))
    with located(model, options) as (format, request):
        frontend = load_frontend(format)
        for other, _ in custom:
            load_frontend(other)  # refuses a misspelt format
        with using({type: lowering for (other, type), lowering in custom.items() if other == format}):
            graph = _read_cut(frontend, request, options.get("input_names") or ())
        if not any(is_given(options.get(name)) for name in _ADAPTING):
            return graph, None
        from converter.conversion.adapt import Adaptation, Adapter  # imports NumPy

        adapter = Adapter(graph, Adaptation.from_options(options), frontend.channel_axis)
        return adapter.adapted(), adapter


@contextmanager
def located(model: PathLike, options: ReadOptions) -> Iterator[tuple[str, ReadRequest]]:
    """The model's format and files, which last as long as the block. Refusals in the block name the model."""
    path, weights = Path(model), Path(given) if (given := options.get("weights")) else None
    for file in filter(None, (path, weights)):
        note_source(file)
        with os_errors(file), explained(str(file)):
            check_readable(file)
    with os_errors(path), explained(str(path)), _opened(path, options) as (format, inner):
        own = {name: value for name, value in options.items() if name not in COMMON_READ_OPTIONS}
        optional = {name: options.get(name) or None for name in ("weights", "input_names", "output_names")}
        refuse_foreign_options(load_frontend(format), optional | own)
        request = ReadRequest(
            path=inner,
            weights=weights,
            input_shapes=options.get("input_shapes") or {},
            output_names=options.get("output_names") or (),
            options=own,
            signature=own.get("signature"),
        )
        try:
            yield format, request
        except InvalidModelError as error:
            error.hint = error.hint or "check that the model's own framework runs it, or get it again"
            raise


def _check_keywords(options: ReadOptions) -> None:
    if others := options.keys() - {*COMMON_READ_OPTIONS}:
        known = {*COMMON_READ_OPTIONS, *(name for plugin in working_plugins("frontends") for name in plugin.options)}
        if unknown := others - known:
            raise TypeError(unknown_name("option", min(unknown), known))


@contextmanager
def _opened(path: Path, options: ReadOptions) -> Iterator[tuple[str, Path]]:
    format, member = options.get("format"), options.get("member")
    if not format:
        claims = claiming_formats(path)
    elif load_frontend(format).recognizes(path):
        claims = [format]
    else:
        claims = []
    if claims and member is None:
        yield _only_format(path, claims), path
        return
    from converter.conversion.archives import is_archive, unpacked  # most runs need neither zipfile nor tarfile

    if is_archive(path) and not name_other_format(path):
        with unpacked(path, member) as inner:
            yield format or _only_format(inner, claiming_formats(inner)), inner
    elif member is not None:
        raise ConverterError("--member is for an archive, and this is none", hint="leave it out")
    else:
        yield format or _only_format(path, claims), path


def _only_format(path: Path, claims: Sequence[str]) -> str:
    if len(claims) > 1:
        raise ConverterError(f"could be {' or '.join(claims)}", hint="name one file, or choose with --from")
    if not claims:
        what = "holds no model" if path.is_dir() else "is not a model"
        advice = "if it should be one, download it again, or name its format with --from"
        complaint = name_other_format(path) or f"{what} in a known format ({', '.join(frontend_names())}); {advice}"
        raise UnsupportedError("\n".join([complaint, *broken_plugins("frontends")]))
    return claims[0]


def _read_cut(frontend: Frontend, request: ReadRequest, input_names: Sequence[str]) -> Graph:
    return frontend.read(replace(request, cut_inputs={name: _type_at(frontend, request, name) for name in input_names}))


def _type_at(frontend: Frontend, request: ReadRequest, name: str) -> TensorType | None:
    """Reads the model up to the tensor, if that can be done. Sizes that the model computes become inputs' own."""
    from converter.ir import Expr, Symbol, TensorType

    try:
        with explained(""):
            (tensor,) = frontend.read(replace(request, output_names=[name], input_shapes={})).outputs.values()
    except ConverterError:
        return None
    dims = enumerate(tensor.shape)
    shape = [Symbol(f"{name}_{i}") if isinstance(dim, Expr) and not isinstance(dim, Symbol) else dim for i, dim in dims]
    return TensorType(tensor.dtype, shape, tensor.quantization)
