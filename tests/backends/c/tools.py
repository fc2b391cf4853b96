"""Emits packages, and builds them as a C user would."""

import importlib.util
import json
import platform
import subprocess
import sys

import numpy as np
import pytest

from converter.conversion.api import emit
from converter.ir import Symbol
from converter.plugins import EmitRequest
from tests.support.needs import need, require

STRICT = ["-Wall", "-Wextra", "-Werror"]
BUILDS = {
    "gcc": (["gcc", "-O2", "-march=native"], []),
    "clang": (["clang", "-O2", "-march=native"], []),
    "zig": ([sys.executable, "-m", "ziglang", "cc", "-O2", "-march=native"], []),
    "avx2": (["gcc", "-O2", "-mavx2", "-mfma"], []),
    "plain": (["gcc", "-O2"], []),
    "sanitized": (["gcc", "-Og", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"], []),
    "neon": (["aarch64-linux-gnu-gcc", "-O2", "-static"], ["qemu-aarch64"]),
    "neon_dot": (["aarch64-linux-gnu-gcc", "-O2", "-static", "-march=armv8.2-a+dotprod"], ["qemu-aarch64"]),
}


def need_module(*modules):
    for module in modules:
        require(importlib.util.find_spec(module), module)


def emitted(graph, folder, **options):
    emit(graph, "c", EmitRequest(path=folder, **options))
    return folder


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[:4000]
    return done.stdout


def built(graph, folder, build):
    compiler, emulator = BUILDS[build]
    need(compiler[0], *emulator)
    if build == "zig":
        need_module("ziglang")
    if build in ("gcc", "clang", "zig", "avx2") and platform.machine() != "x86_64":
        pytest.skip("needs an x86 processor")
    run(*compiler, *STRICT, "-o", "example", "example.c", "model.c", "weights.c", "-lm", cwd=emitted(graph, folder))
    return ExampleProgram(graph, folder, *emulator, "./example")


class ExampleProgram:
    """A package's example.c, with the interface of a model. `command` starts it."""

    def __init__(self, graph, folder, *command):
        self.graph, self.folder, self.command = graph, folder, command

    def run(self, inputs):
        sizes, files = {}, []
        for number, x in enumerate(self.graph.inputs):
            sizes |= {dim: size for dim, size in zip(x.shape, inputs[x.name].shape) if isinstance(dim, Symbol)}
            files.append(f"input{number}.bin")
            inputs[x.name].tofile(self.folder / files[-1])
        lines = run(*self.command, *sizes.values(), *files, cwd=self.folder).splitlines()
        outputs = {}
        for (name, y), line in zip(self.graph.outputs.items(), lines, strict=True):
            file, shape = line.split(" ", 1)
            outputs[name] = np.fromfile(self.folder / file, y.dtype).reshape(json.loads(shape))
        return outputs
