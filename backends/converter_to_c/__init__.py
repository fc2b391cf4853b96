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
    cpu: str | None = option(
        None,
        "Write firmware, for cortex-m0plus, cortex-m4, cortex-m7, cortex-m33, cortex-m55, rv32imc or generic.",
        metavar="NAME",
    )
    ram_budget: int | None = option(None, "Run layers row by row, until the arena fits in this.", metavar="BYTES")


def _emit(graph: Graph, request: EmitRequest) -> list[str]:
    options = request.options_as(COptions)
    if options.cpu is not None or options.ram_budget is not None:
        from converter_to_c.firmware.package import write_firmware_package

        return write_firmware_package(graph, request, options)
    from converter_to_c.package import write_c_package

    return write_c_package(graph, request, options)


def _plan(graph: Graph, optimize: bool) -> Plan:
    from converter_to_c.planning import plan
    from converter_to_c.processors import PLAIN, VECTORS

    return plan(graph, VECTORS if optimize else PLAIN, optimize=optimize)


BACKEND = Backend(
    interface=1, title="C", emit=_emit, options=frozenset({"weights_dtype"}), options_class=COptions, plan=_plan
)
