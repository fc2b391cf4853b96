"""Writes the package's folder webgpu/: the program, shaders and weights that runtime/webgpu.js plays."""

from pathlib import Path
from typing import NamedTuple

from converter.codegen.device import DeviceProgram, write_program
from converter.errors import UnsupportedError
from converter.ir import Graph
from converter.plugins import EmitRequest
from converter_to_webgpu.target import webgpu_target

_WASM_ONLY = "the package runs on WebAssembly only, not on WebGPU"


class WebGpu(NamedTuple):
    fingerprint: str | None
    remarks: list[str]


def write_webgpu_files(graph: Graph, request: EmitRequest, folder: Path) -> WebGpu:
    """For a model that a browser's GPU cannot run, it writes nothing and gives a remark that says why."""
    try:
        program = DeviceProgram(graph, webgpu_target(), optimize=request.optimize, weights_dtype=request.weights_dtype)
    except UnsupportedError as error:
        return WebGpu(None, [f"{_WASM_ONLY}: {error.problem}"])
    if remarks := program.host_layers.remarks:
        return WebGpu(None, [f"{_WASM_ONLY}, where {remarks[0]}"])
    (path := folder / "webgpu").mkdir()
    fingerprint = program.weights.write(path, [program.text(fingerprint=""), *program.sources.values()])
    write_program(program, path, fingerprint)
    return WebGpu(fingerprint, [])
