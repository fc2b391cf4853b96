"""The WebGPU backend: emits a Python package that runs on any GPU, and needs only NumPy and wgpu."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from converter.errors import ConverterError
from converter.plugins import Backend, EmitRequest, option

if TYPE_CHECKING:
    from converter.ir import Graph
    from converter.memory import Plan


@dataclass(frozen=True)
class WebGpuOptions:
    tunable: bool = option(False, "Emit several tilings of each product, for Model.tune to choose among.")


def _plan(graph: Graph, optimize: bool) -> Plan:
    from converter_to_webgpu.target import webgpu_target

    return webgpu_target().plan(graph, optimize)


def _emit(graph: Graph, request: EmitRequest) -> list[str]:
    from converter.codegen.device import write_device_package
    from converter_to_webgpu.target import webgpu_target

    return write_device_package(graph, request, webgpu_target(tunable=request.options_as(WebGpuOptions).tunable))


def _devices() -> list[str]:
    from converter.packaging.base import RunError
    from converter_to_webgpu.driver import adapter_name, find_adapters

    try:
        return list(map(adapter_name, find_adapters()))
    except RunError as error:
        raise ConverterError(str(error)) from error


BACKEND = Backend(
    interface=1,
    title="WebGPU",
    emit=_emit,
    plan=_plan,
    options=frozenset(["weights_dtype"]),
    options_class=WebGpuOptions,
    devices=_devices,
)
