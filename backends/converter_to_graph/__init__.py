"""Saves the layer graph as JSON, with its weights in safetensors: see docs/graph-format.md."""

from __future__ import annotations

from typing import TYPE_CHECKING

from converter.plugins import Backend, EmitRequest

if TYPE_CHECKING:
    from converter.ir import Graph


def _emit(graph: Graph, request: EmitRequest) -> None:
    from converter_to_graph.writer import save

    save(graph, request.path)


BACKEND = Backend(interface=1, title="Layer graph", emit=_emit, suffix=".graph.json")
