"""Emits a graph as a package, and loads it."""

import importlib.util
import itertools
import sys
import tempfile
from pathlib import Path

from converter.plugins import EmitRequest
from converter_to_numpy import BACKEND

_FOLDER = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
_NUMBERS = itertools.count()


def emit(graph, **options):
    path = Path(_FOLDER.name, f"numpy_package_{next(_NUMBERS)}")
    BACKEND.emit(graph, EmitRequest(path=path, **options))
    return path


def load(path):
    spec = importlib.util.spec_from_file_location(path.name, path / "__init__.py")
    sys.modules[path.name] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    return package


def model_of(graph, optimize=True):
    return load(emit(graph, optimize=optimize)).Model()


class Poisoned:
    """A model that is run twice, with its arena full of NaN the second time."""

    def __init__(self, graph, optimize=True):
        self.model = model_of(graph, optimize)

    def run(self, inputs):
        states = self.model._read_states()
        self.model.run(inputs)
        self.model._write_states(states)
        self.model._arena.memory.fill(0xFF)
        return self.model.run(inputs)
