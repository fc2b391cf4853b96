import itertools

import pytest

from converter.conversion.api import emit
from converter.plugins import EmitRequest
from tests.backends.js.browser.serving import SOFTWARE_GPU, serve
from tests.support.browser import open_browser


@pytest.fixture(scope="package")
def browser():
    with open_browser(*SOFTWARE_GPU) as browser:
        yield browser


@pytest.fixture
def site(tmp_path):
    """The address of `tmp_path`."""
    with serve(tmp_path) as url:
        yield url


@pytest.fixture
def page(browser, site):
    """A page of the site. An exception that nothing catches fails the test."""
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(site)
    yield page
    page.close()
    assert not errors


@pytest.fixture
def publish(site, tmp_path):
    """Emits a graph into the site, as package0, package1 and so on, and gives its address."""
    numbers = itertools.count()

    def write(graph, **options):
        name = f"package{next(numbers)}"
        emit(graph, "js", EmitRequest(path=tmp_path / name, **options))
        return f"{site}/{name}"

    return write
