"""Emits packages, and builds them as a C user would."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest

from converter.conversion.api import emit
from converter.ir import Symbol
from converter.plugins import EmitRequest

STRICT = ["-Wall", "-Wextra", "-Werror"]


def need(*tools):
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {' and '.join(missing)}")


def emitted(graph, folder, **options):
    emit(graph, "c", EmitRequest(path=folder, **options))
    return folder


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[:4000]
    return done.stdout


class ExampleProgram:
    """A package's example.c, with the interface of a model. `command` starts it."""

    def __init__(self, graph, folder, *command):
        self.graph, self.folder, self.command = graph, folder, command

    def run(self, inputs):
        sizes, files = {}, []
        for number, x in enumerate(self.graph.inputs):
            sizes |= {dim: size for dim, size in zip(x.shape, inputs[x.name].shape) if isinstance(dim, Symbol)}
            files.append(self.folder / f"input{number}.bin")
            inputs[x.name].tofile(files[-1])
        lines = run(*self.command, *sizes.values(), *files, cwd=self.folder).splitlines()
        outputs = {}
        for (name, y), line in zip(self.graph.outputs.items(), lines, strict=True):
            file, shape = line.split(" ", 1)
            outputs[name] = np.fromfile(self.folder / file, y.dtype).reshape(json.loads(shape))
        return outputs
