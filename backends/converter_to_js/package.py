"""Puts the JavaScript package together."""

import json
import re
import shutil
from pathlib import Path

from converter.ir import Graph
from converter.plugins import EmitRequest
from converter_to_js.declarations import declarations
from converter_to_js.module import model_module
from converter_to_js.page import write_page
from converter_to_js.wasm import write_wasm
from converter_to_js.webgpu import write_webgpu_files

_RUNTIME = Path(__file__).parent / "runtime"
_MAX_NPM_NAME = 214


def write_js_package(graph: Graph, request: EmitRequest) -> list[str]:
    """Returns remarks for the user."""
    folder = request.path
    folder.mkdir(parents=True)
    wasm = write_wasm(graph, request, folder)
    webgpu = write_webgpu_files(graph, request, folder)

    # All that has been written so far is data, which the runtime reads by name.
    data_files = {
        path.relative_to(folder).as_posix(): path.stat().st_size for path in sorted(folder.rglob("*")) if path.is_file()
    }
    texts = {
        "model.js": model_module(graph, wasm, webgpu, data_files),
        "model.d.ts": declarations(graph),
        "package.json": _package_json(folder.name),
    }
    for name, text in texts.items():
        (folder / name).write_bytes(text.encode())
    (folder / "runtime").mkdir()
    for path in _RUNTIME.glob("*.js"):
        shutil.copyfile(path, folder / "runtime" / path.name)
    write_page(folder)
    return [*wasm.remarks, *webgpu.remarks]


def _package_json(folder_name: str) -> str:
    content = {
        "name": re.sub("[^a-z0-9]+", "-", folder_name.lower()).strip("-")[:_MAX_NPM_NAME] or "model",
        "version": "1.0.0",
        "type": "module",
        "main": "./model.js",
        "types": "./model.d.ts",
        "sideEffects": False,
        "engines": {"node": ">=20"},
    }
    return json.dumps(content, indent=2) + "\n"
