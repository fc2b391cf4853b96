"""Compiles what the C backend writes into WebAssembly."""

import importlib.util
import json
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from converter.errors import ConverterError
from converter.ir import Graph
from converter.memory import Plan
from converter.plugins import EmitRequest
from converter_to_c import COptions
from converter_to_c.package import write_c_package
from converter_to_c.planning import plan
from converter_to_c.processor import Processor
from converter_to_c.processors import PLAIN, WEBASSEMBLY
from converter_to_js import JsOptions

_MAX_BYTES = 2**31  # Offsets are signed 32-bit integers.
_STACK_BYTES = 1 << 20
_EXPORTS = ("model_arena_bytes", "model_init", "model_reset", "model_run", "__heap_base")
_FLAGS = (
    *("-target", "wasm32-wasi", "-mcpu=lime1+simd128", "-std=c11", "-O2", "-g0", "-s"),
    "-fno-unroll-loops",  # V8 would do the loads of all the unrolled rounds first, and run out of registers.
    *("-mexec-model=reactor", f"-Wl,-z,stack-size={_STACK_BYTES}"),
    *(f"-Wl,--export={name}" for name in _EXPORTS),
)


class Wasm(NamedTuple):
    fingerprint: str
    state_bytes: int
    remarks: list[str]


def plan_wasm(graph: Graph, *, optimize: bool) -> Plan:
    return plan(graph, _processor(optimize), optimize=optimize)


def write_wasm(graph: Graph, request: EmitRequest, folder: Path) -> Wasm:
    """Writes model.wasm, and weights.bin if the model has weights."""
    if not importlib.util.find_spec("ziglang"):
        raise ConverterError("--to js needs Zig's C compiler", hint="pip install 'nn-converter[js]'")
    options = COptions(winograd=request.options_as(JsOptions).winograd)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        source = Path(scratch, "c").absolute()
        remarks = write_c_package(graph, replace(request, path=source), options, _processor(request.optimize))
        fingerprint = json.loads((source / "weights.json").read_bytes())["fingerprint"]
        macros = re.findall(r"^#define MODEL_(\w+)_BYTES (\d+)$", (source / "model.h").read_text("utf-8"), re.MULTILINE)
        sizes = {name: int(value) for name, value in macros}
        if (total := sum(sizes.values())) >= _MAX_BYTES:
            raise ConverterError(
                f"the model needs {total:,} bytes of memory, and in WebAssembly it can have 2 GiB",
                hint="make it smaller with --quantize int8 or --input-shape, or convert it --to c",
            )
        code = _compile(source, ["-DINDEX_TYPE=int64_t"] if _computes_sizes(graph) else [])
        (folder / "model.wasm").write_bytes(code + _custom_section("fingerprint", fingerprint))
        if sizes["WEIGHTS"]:
            shutil.move(source / "weights.bin", folder)
    # NumPy is no way out for a web page.
    return Wasm(fingerprint, sizes["STATE"], [remark.partition("; --to numpy")[0] for remark in remarks])


def _processor(optimize: bool) -> Processor:
    return WEBASSEMBLY if optimize else replace(PLAIN, has_clock=False)


def _computes_sizes(graph: Graph) -> bool:
    """Such sizes need 64 bits: the end of a slice, for one, is often the largest int64."""
    return bool(graph.symbols) or any(node.layer.defines for node in graph.walk())


def _compile(source: Path, flags: list[str]) -> bytes:
    result = source / "model.wasm"
    command = [sys.executable, "-m", "ziglang", "cc", *_FLAGS, *flags, str(source / "model.c"), "-o", str(result)]
    # Zig's cache names files relative to the current folder, so each new folder would rebuild its C library.
    done = subprocess.run(command, cwd=sys.prefix, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        raise ConverterError(
            f"Zig's compiler failed: {done.stderr.strip()[:2000]}",
            hint="if it cannot write its cache, set ZIG_GLOBAL_CACHE_DIR to a folder that it can write",
        )
    return result.read_bytes()


def _custom_section(name: str, text: str) -> bytes:
    """Lengths below 128 take one byte each."""
    content = bytes([len(name)]) + name.encode() + text.encode()
    return bytes([0, len(content)]) + content
