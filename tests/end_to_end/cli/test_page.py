"""The page of `inspect --html`, in Chromium."""

from pathlib import Path

import pytest

from tests.frontends.caffe.nets import declare, layer
from tests.support.browser import open_browser

LONG = "very/" * 80 + "long"
HOSTILE = "</template></script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with open_browser() as opened:
        yield opened


@pytest.fixture
def page(browser, cli):
    window = "convolution_param { num_output: 4 kernel_size: 3 stride: 2 weight_filler { value: 1 } }"
    text = (
        layer("Convolution", "x", "a", window, LONG) + layer("ReLU", "a", "b") + layer("TanH", "b", "y", name=HOSTILE)
    )
    Path("net.prototxt").write_text(declare(x=(1, 3, 9, 9)) + text)
    cli("inspect", "net.prototxt", "--html", "page.html")
    opened, errors = browser.new_page(viewport={"width": 1000, "height": 700}), []
    opened.on("pageerror", lambda error: errors.append(error))
    opened.goto(Path("page.html").resolve().as_uri())
    yield opened
    opened.close()
    assert not errors


def visible_layers(page):
    return page.locator("#layers tbody tr:visible td:nth-child(3)").all_inner_texts()


def test_layers_have_the_usual_names_and_can_be_searched_and_sorted(page):
    assert visible_layers(page) == ["Conv 3x3, stride 2", "ReLU", "Tanh"]
    page.fill("#search", "relu FLOAT32")
    assert (visible_layers(page), page.inner_text("#count")) == (["ReLU"], "1 of 3 layers.")
    page.fill("#search", "")
    page.click("#layers th:first-child")
    assert visible_layers(page) == ["Tanh", "ReLU", "Conv 3x3, stride 2"]


def test_a_click_in_the_table_or_in_the_graph_shows_the_details(page):
    page.click("#row0")
    assert "float32[4, 3, 3, 3]" in page.inner_text("dialog")
    page.keyboard.press("Escape")
    page.click('svg a[href="#row2"] tspan')
    assert f"TanH {HOSTILE}" in page.inner_text("dialog") and not page.locator("img").count()


def test_a_long_name_pushes_nothing_off_the_screen(page):
    box = page.locator("#layers").bounding_box()
    assert box["x"] + box["width"] <= 1000
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
