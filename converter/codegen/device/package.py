"""Writes the Python package of a GPU backend."""

from collections.abc import Iterator
from pathlib import Path

from converter.codegen.device.program_writer import DeviceProgram
from converter.codegen.device.target import DeviceTarget
from converter.ir import Graph
from converter.packaging.package import indent, model_attributes, write_package
from converter.plugins import EmitRequest


def write_device_package(graph: Graph, request: EmitRequest, target: DeviceTarget) -> list[str]:
    """Gives a remark for each layer that runs on the host."""
    program = DeviceProgram(graph, target, optimize=request.optimize, weights_dtype=request.weights_dtype)
    driver = target.driver.read_text("utf-8").replace("from converter.codegen.device.runtime.", "from .")
    files = {
        "model.py": "\n".join(_model_module(program)) + "\n",
        "program.json": program.text(fingerprint=""),
        "runtime/device.py": driver.replace("from converter.packaging.base ", "from .base "),
        **program.sources,
    }
    if program.host_layers.definitions:
        files["layers.py"] = program.host_layers.definitions.text()
    for name in program.sources:
        (request.path / name).parent.mkdir(parents=True, exist_ok=True)
    fingerprint = write_package(request.path, files, Path(__file__).with_name("runtime"), program.weights)
    write_program(program, request.path, fingerprint)
    return program.host_layers.remarks


def write_program(program: DeviceProgram, folder: Path, fingerprint: str) -> None:
    """Writes program.json and the kernels, each with the fingerprint that ties it to the weights."""
    (folder / "program.json").write_bytes(program.text(fingerprint).encode())
    for name, text in program.sources.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(f"{text}\n// Fingerprint: {fingerprint}\n".encode())


def _model_module(program: DeviceProgram) -> Iterator[str]:
    host = program.host_layers
    yield '"""What the model takes and gives. Its steps are in program.json."""\n'
    if any("np." in function for function in host.functions.values()):
        yield "import numpy as np\n"
    if host.definitions:
        yield "from . import layers"
    yield "from .runtime.device import GpuModel\n\n\nclass Model(GpuModel):"
    yield from indent(model_attributes(program.graph, program.weights))
    if host.functions:
        entries = (f"{name!r}: {function}," for name, function in host.functions.items())
        yield from indent(["_host_functions = {", *indent(entries), "}"])
