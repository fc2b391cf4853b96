"""The C backend: emits C11 that needs only libm, and a Python `Model` that builds and calls it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from converter.plugins import Backend, EmitRequest, option

if TYPE_CHECKING:
    from converter.ir import Graph
    from converter.memory import Plan


@dataclass(frozen=True)
class COptions:
    prefix: str = option("model", "What its symbols start with, in place of `model`.", metavar="NAME")
    winograd: bool = option(True, "Do without Winograd's method, in which a huge value disturbs its neighbours.")
    prebuilt: str | Sequence[str] = option(
        (),
        "Compile the package now, for some of linux-x86_64, linux-aarch64, windows-x86_64 and macos-arm64.",
        metavar="PLATFORM,...",
    )


def _emit(graph: Graph, request: EmitRequest) -> list[str]:
    from converter_to_c.package import write_c_package

    return write_c_package(graph, request, request.options_as(COptions))


def _plan(graph: Graph, optimize: bool) -> Plan:
    from converter_to_c.planning import plan
    from converter_to_c.processors import PLAIN, VECTORS

    return plan(graph, VECTORS if optimize else PLAIN, optimize=optimize)


BACKEND = Backend(
    interface=1, title="C", emit=_emit, options=frozenset({"weights_dtype"}), options_class=COptions, plan=_plan
)
