"""Writes a model as one ONNX file of standard operators."""

from __future__ import annotations

from typing import TYPE_CHECKING

from converter.plugins import Backend, EmitRequest

if TYPE_CHECKING:
    from converter.ir import Graph


def _emit(graph: Graph, request: EmitRequest) -> None:
    from .export import export  # imports onnx

    export(graph, request)


BACKEND = Backend(
    interface=1, title="ONNX", emit=_emit, suffix=".onnx", options=frozenset({"opset", "dequantize", "weights_dtype"})
)
