"""The JavaScript backend: emits an ES module that runs the model in browsers, workers and Node.js."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from converter.plugins import Backend, EmitRequest, option

if TYPE_CHECKING:
    from pathlib import Path

    from converter.ir import Graph
    from converter.memory import Plan


@dataclass(frozen=True)
class JsOptions:
    winograd: bool = option(True, "Do without Winograd's method, in which a huge value disturbs its neighbours.")


def _emit(graph: Graph, request: EmitRequest) -> list[str]:
    from converter_to_js.package import write_js_package

    return write_js_package(graph, request)


def _plan(graph: Graph, optimize: bool) -> Plan:
    from converter_to_js.wasm import plan_wasm

    return plan_wasm(graph, optimize=optimize)


def _load(package: Path) -> object:
    from converter_to_js.node import NodeModel

    return NodeModel(package)


BACKEND = Backend(
    interface=1,
    title="JavaScript",
    emit=_emit,
    options=frozenset({"weights_dtype"}),
    options_class=JsOptions,
    plan=_plan,
    load=_load,
)
