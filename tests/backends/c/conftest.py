import pytest

from tests.backends.c.tools import need


@pytest.fixture(autouse=True)
def _compiler_and_cache(tmp_path_factory, monkeypatch):
    need("cc")
    monkeypatch.setenv("CONVERTER_CACHE", str(tmp_path_factory.getbasetemp() / "c-cache"))
