"""Reads a layer graph that was saved with `--to graph`, or written by another tool: see docs/graph-format.md."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

from converter.errors import ConverterError
from converter.plugins import Frontend, ReadRequest

if TYPE_CHECKING:
    from converter.ir import Graph

_SNIFFED_BYTES = 4096


def _is_graph(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return bool(re.search(rb'"format"\s*:\s*"converter-graph"', stream.read(_SNIFFED_BYTES)))


def _graphs_at(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(filter(_is_graph, path.glob("*.json")))
    file = path.with_suffix(".json") if path.suffix == ".safetensors" else path
    return [file] if _is_graph(file) else []


def _read(request: ReadRequest) -> Graph:
    from converter_from_graph.reader import read

    file, *others = _graphs_at(request.path) or [request.path]
    if others:
        raise ConverterError(f"could mean {file.name} or {others[0].name}", hint="name one")
    return read(file, request.weights or file.with_suffix(".safetensors"), request.input_shapes)


def _operators() -> list[str]:
    from converter_from_graph.values import LAYERS

    return list(LAYERS)


FRONTEND = Frontend(
    interface=1,
    title="Layer graph",
    recognizes=lambda path: bool(_graphs_at(path)),
    read=_read,
    operators=_operators,
    options=frozenset({"weights"}),
)
