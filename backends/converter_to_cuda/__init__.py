"""The CUDA backend: emits a package that needs only NumPy and CuPy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from converter.errors import ConverterError
from converter.plugins import Backend, EmitRequest, option

if TYPE_CHECKING:
    from converter.ir import Graph
    from converter.memory import Plan


@dataclass(frozen=True)
class CudaOptions:
    precision: Literal["tf32", "fp16"] | None = option(None, "Let tensor cores round their operands.")
    half_storage: bool = option(False, "Store the weights and results of products as float16.")
    tunable: bool = option(False, "Emit several tilings of each product, for Model.tune to choose among.")


def _emit(graph: Graph, request: EmitRequest) -> list[str]:
    from converter.codegen.device import write_device_package
    from converter_to_cuda.target import cuda_target

    options = request.options_as(CudaOptions)
    target = cuda_target(options.precision, half_storage=options.half_storage, tunable=options.tunable)
    return write_device_package(graph, request, target)


def _plan(graph: Graph, optimize: bool) -> Plan:
    from converter_to_cuda.target import cuda_target

    return cuda_target().plan(graph, optimize)


def _devices() -> list[str]:
    from converter.packaging.base import RunError
    from converter_to_cuda.driver import device_names

    try:
        return device_names()
    except RunError as error:
        raise ConverterError(str(error)) from error


BACKEND = Backend(
    interface=1,
    title="CUDA",
    emit=_emit,
    plan=_plan,
    options=frozenset({"weights_dtype"}),
    options_class=CudaOptions,
    devices=_devices,
)
