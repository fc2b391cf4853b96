"""The NumPy backend: emits a Python package that needs nothing but NumPy."""

from __future__ import annotations

from typing import TYPE_CHECKING

from converter.plugins import Backend, EmitRequest

if TYPE_CHECKING:
    from converter.ir import Graph
    from converter.memory import Plan


def _plan(graph: Graph, optimize: bool) -> Plan:
    from converter_to_numpy.planning import plan

    return plan(graph, optimize)


def _emit(graph: Graph, request: EmitRequest) -> None:
    from converter_to_numpy.model_writer import write_model

    write_model(_plan(graph, request.optimize), request)


BACKEND = Backend(interface=1, title="NumPy", emit=_emit, plan=_plan, options=frozenset(["weights_dtype"]))
