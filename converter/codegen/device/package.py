"""Writes the package of a GPU backend."""

from pathlib import Path

from converter.codegen.device.model_writer import ModelWriter
from converter.codegen.device.target import DeviceTarget
from converter.ir import Graph
from converter.packaging.package import write_package
from converter.plugins import EmitRequest


def write_device_package(graph: Graph, request: EmitRequest, target: DeviceTarget) -> list[str]:
    """Gives a remark for each layer that runs on the host."""
    program = target.program(graph, request.optimize, rounds_weights=bool(request.weights_dtype))
    writer = ModelWriter(program, target, request)
    driver = target.driver.read_text("utf-8").replace("from converter.codegen.device.runtime.", "from .")
    files = {
        "model.py": writer.text(),
        "plan.py": writer.plan_text(),
        target.source_name: "\n\n".join([target.prelude.rstrip(), *writer.kernels.values()]) + "\n",
        "runtime/device.py": driver.replace("from converter.packaging.base ", "from .base "),
    }
    if writer.host_layers:
        files["layers.py"] = writer.host_layers.text()
    fingerprint = write_package(request.path, files, Path(__file__).with_name("runtime"), writer.weights)
    with (request.path / target.source_name).open("ab") as source:
        source.write(f"\n// Fingerprint: {fingerprint}\n".encode())
    return writer.remarks
