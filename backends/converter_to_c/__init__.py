"""The C backend: emits C11 that needs only libm, and a Python `Model` that builds and calls it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from converter.plugins import Backend, EmitRequest

if TYPE_CHECKING:
    from converter.ir import Graph


def _emit(graph: Graph, request: EmitRequest) -> None:
    from converter_to_c.package import write_c_package

    write_c_package(graph, request)


BACKEND = Backend(interface=1, title="C", emit=_emit, options=frozenset({"prefix"}))
