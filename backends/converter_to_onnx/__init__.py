"""Writes a model as one ONNX file of standard operators."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from converter.plugins import Backend, EmitRequest, option

if TYPE_CHECKING:
    from converter.ir import Graph


@dataclass(frozen=True)
class OnnxOptions:
    opset: int | None = option(None, "The operator set to write.")
    dequantize: bool = option(False, "Write an integer model in plain floats.")
    signed_weights: bool = option(False, "Keep int8 weights: faster in ONNX Runtime, but wrong on x86 without VNNI.")


def _emit(graph: Graph, request: EmitRequest) -> None:
    from .export import export  # imports onnx

    export(graph, request)


BACKEND = Backend(
    interface=1,
    title="ONNX",
    emit=_emit,
    suffix=".onnx",
    options=frozenset({"weights_dtype"}),
    options_class=OnnxOptions,
)
