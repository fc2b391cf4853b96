"""Runs a JavaScript package in Node.js, for `converter.load` and the commands that use it."""

import json
import shutil
import subprocess
import threading
import time
import weakref
from base64 import b64decode, b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from converter.errors import ConverterError
from converter.ir import Array
from converter.packaging.manifest import read_manifest

_SERVER = Path(__file__).with_name("node_server.mjs")


class NodeModel:
    """The package runs on WebAssembly, in a process that ends when this object does."""

    def __init__(self, package: Path) -> None:
        node, manifest = shutil.which("node"), read_manifest(package)
        if node is None:
            raise ConverterError("running a JavaScript package needs Node.js", hint="install Node.js 20 or later")
        self.inputs = {x["name"]: (x["dtype"], tuple(x["shape"])) for x in manifest["inputs"]}
        self.outputs = tuple(y["name"] for y in manifest["outputs"])
        self.aliases, self.metadata = manifest["input_aliases"], manifest["metadata"]
        self._lock = threading.Lock()
        command = [node, str(_SERVER), (package.resolve() / "model.js").as_uri()]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        weakref.finalize(self, _stop, self._process)
        self._ask("load")

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        outputs = dict(self._ask("run", [(name, _packed(np.asarray(x))) for name, x in inputs.items()]))
        return {name: _unpacked(**outputs[name]) for name in self.outputs}

    def profile(self, inputs: Mapping[str, Array]) -> list[tuple[str, str, float]]:
        """WebAssembly has no clock for its layers, so there is one row for all."""
        start = time.perf_counter()
        self.run(inputs)
        return [("all layers", "Node.js, with the transfer of the tensors", time.perf_counter() - start)]

    def reset(self) -> None:
        self._ask("reset")

    def _ask(self, action: str, argument: object = None) -> Any:
        assert self._process.stdin and self._process.stdout
        with self._lock:
            self._process.stdin.write(f"{json.dumps([action, argument])}\n".encode())
            self._process.stdin.flush()
            answer = json.loads(self._process.stdout.readline() or '{"error": "Node.js has ended"}')
        if "error" in answer:
            raise ValueError(answer["error"])
        return answer.get("result")


def _packed(x: Array) -> dict[str, object]:
    data = x.astype(x.dtype.newbyteorder("<")).tobytes()
    return {"dtype": x.dtype.name, "shape": x.shape, "data": b64encode(data).decode()}


def _unpacked(dtype: str, shape: list[int], data: str) -> Array:
    return np.frombuffer(b64decode(data), dtype).reshape(shape).copy()


def _stop(process: "subprocess.Popen[bytes]") -> None:
    with process:  # This closes the pipes, and waits.
        process.kill()
