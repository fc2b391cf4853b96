"""The C backend: emits C11 that needs only libm, and a Python `Model` that builds and calls it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from converter.plugins import Backend, EmitRequest

if TYPE_CHECKING:
    from converter.ir import Graph
    from converter.memory import Plan


def _emit(graph: Graph, request: EmitRequest) -> None:
    from converter_to_c.package import write_c_package

    write_c_package(graph, request)


def _plan(graph: Graph, optimize: bool) -> Plan:
    from converter_to_c.planning import plan

    return plan(graph, optimize)


BACKEND = Backend(interface=1, title="C", emit=_emit, options=frozenset({"prefix", "weights_dtype"}), plan=_plan)
