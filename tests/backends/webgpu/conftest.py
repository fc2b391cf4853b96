import itertools
import os

import pytest

import converter
from converter.conversion.api import emit
from converter.plugins import EmitRequest
from converter_to_webgpu import BACKEND, target


@pytest.fixture(scope="session")
def adapter():
    try:
        return BACKEND.devices()[0]
    except converter.ConverterError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


@pytest.fixture
def model_of(adapter, tmp_path, monkeypatch):
    """Emits a graph and loads it. `page_bytes` stands in for the 128 MiB of a binding."""
    numbers = itertools.count()

    def load(graph, page_bytes=None, **options):
        path = tmp_path / f"package{next(numbers)}"
        if page_bytes:
            monkeypatch.setattr(target, "PAGE_BYTES", page_bytes)
        emit(graph, "webgpu", EmitRequest(path=path, **options))
        return converter.load(path)

    return load
