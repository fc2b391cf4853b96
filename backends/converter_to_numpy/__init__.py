"""The NumPy backend: emits a Python package that needs nothing but NumPy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from converter.plugins import Backend, EmitRequest, option

if TYPE_CHECKING:
    from converter.ir import Graph
    from converter.memory import Plan


@dataclass(frozen=True)
class NumpyOptions:
    winograd: bool = option(True, "Do without Winograd's method, in which a huge value disturbs its neighbours.")


def _plan(graph: Graph, optimize: bool) -> Plan:
    from converter_to_numpy.planning import plan

    return plan(graph, optimize)


def _emit(graph: Graph, request: EmitRequest) -> None:
    from converter_to_numpy.model_writer import write_model
    from converter_to_numpy.planning import plan

    winograd = request.optimize and request.options_as(NumpyOptions).winograd
    planned = plan(graph, request.optimize, winograd=winograd, rounds_weights=bool(request.weights_dtype))
    write_model(planned, request, winograd=winograd)


BACKEND = Backend(
    interface=1, title="NumPy", emit=_emit, plan=_plan, options=frozenset(["weights_dtype"]), options_class=NumpyOptions
)
