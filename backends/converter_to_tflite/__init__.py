"""Writes a model as one TFLite file of built-in operators."""

from __future__ import annotations

from typing import TYPE_CHECKING

from converter.plugins import Backend, EmitRequest

if TYPE_CHECKING:
    from converter.ir import Graph


def _emit(graph: Graph, request: EmitRequest) -> list[str]:
    from .export import export  # imports NumPy

    return export(graph, request)


BACKEND = Backend(interface=1, title="TFLite", emit=_emit, suffix=".tflite", options=frozenset({"weights_dtype"}))
