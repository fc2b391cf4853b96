import itertools
import os
import shutil
import sys

import pytest

import converter
from converter.conversion.api import emit
from converter.plugins import EmitRequest
from tests.backends.cuda import host, nvrtc, stand_in


def _require(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


@pytest.fixture
def needs_nvrtc():
    _require(nvrtc.library(), f"the package {nvrtc.WHEEL}")


@pytest.fixture
def emitted(tmp_path):
    """`emitted(graph, **options)` gives the folder of its package."""
    numbers = itertools.count()

    def write(graph, **options):
        emit(graph, "cuda", EmitRequest(path=(path := tmp_path / f"package{next(numbers)}"), **options))
        return path

    return write


@pytest.fixture
def on_host(emitted, monkeypatch):
    """`on_host(graph, **options)` gives its CUDA model, which runs through the shim."""
    _require(sys.platform == "linux" and shutil.which(host.COMPILER), "Linux and a C++ compiler")
    monkeypatch.setitem(sys.modules, "cupy", stand_in)
    return lambda graph, **options: converter.load(emitted(graph, **options))
