"""The example page, used as a person would."""

import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from converter.conversion.api import emit
from converter.ir import Builder
from converter.plugins import EmitRequest

HOSTILE = "</script><img src=x onerror='window.hacked=1'>${x}`\"" + "w" * 80
LABELS = ["red", HOSTILE, "blue"]
SSD_ROWS = np.array([[[[0, 2, 0.9, 0.25, 0.25, 0.75, 0.75], [0, 1, 0.1, 0, 0, 1, 1]]]], np.float32)


def colours_graph():
    """Gives the mean of each colour, the green channel as a mask, two fixed boxes, and its second input."""
    b = Builder()
    picture, extra = b.input(HOSTILE, np.float32, [1, 3, 16, 16]), b.input("extra", np.float32, [1, 2, HOSTILE])
    outputs = {
        f"{HOSTILE} means": b.reshape(b.reduce("mean", picture, [2, 3]), [1, 3]),
        "mask": b.narrow(picture, 1, 1, 1),
        "boxes": b.constant(SSD_ROWS),
        "copy": b.add(extra, 0),
    }
    return replace(b.finish(outputs), metadata={"labels": "\n".join(LABELS)})


@pytest.fixture(scope="module")
def colours_package(tmp_path_factory):
    path = tmp_path_factory.mktemp("js") / "net"
    emit(colours_graph(), "js", EmitRequest(path=path))
    return path


@pytest.fixture
def example(colours_package, page, site, tmp_path):
    shutil.copytree(colours_package, tmp_path / "net")
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{site}/net/")
    wait_for(page, "Ready on WebAssembly")
    return page


def wait_for(page, status):
    expect(page.get_by_role("status")).to_contain_text(status, timeout=30_000)


def picture_bytes():
    """Green in the left three quarters, and blue in the rest."""
    picture, file = Image.new("RGB", (16, 16), (0, 255, 0)), io.BytesIO()
    picture.paste((0, 0, 255), (12, 0, 16, 16))
    picture.save(file, "PNG")
    return file.getvalue()


def npy_bytes(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def drop(page, name, content):
    transfer = page.evaluate_handle("new DataTransfer()")
    add = "(transfer, [name, bytes]) => void transfer.items.add(new File([new Uint8Array(bytes)], name))"
    transfer.evaluate(add, [name, list(content)])
    page.dispatch_event("#drop", "drop", {"dataTransfer": transfer})


def output(page, position):
    return page.locator("#outputs .card").nth(position)


def test_a_picture_gives_labels_a_mask_and_boxes_on_both_devices(example):
    drop(example, "photo.png", picture_bytes())
    wait_for(example, "Ran on WebAssembly in")
    expect(output(example, 0).locator("li")).to_have_text([f"{HOSTILE}191.3", "blue63.75", "red0"])
    example.select_option("#preset", "0 to 1")
    example.select_option("#device", "webgpu")
    wait_for(example, "Ran on WebGPU in")
    expect(output(example, 0).locator("li")).to_have_text([f"{HOSTILE}0.75", "blue0.25", "red0"])
    expect(output(example, 1).locator("li")).to_have_text([f"{HOSTILE}0.75", "red0.25"])
    expect(output(example, 2).locator("li")).to_have_text(["blue0.9"])
    colour_at = "(canvas, [x, y]) => [...canvas.getContext('2d').getImageData(x, y, 1, 1).data]"
    mask, boxes = (output(example, position).locator("canvas") for position in (1, 2))
    assert mask.evaluate(colour_at, [600, 320]) == [0, 0, 255, 255]
    assert mask.evaluate(colour_at, [100, 320]) != [0, 255, 0, 255]
    assert boxes.evaluate(colour_at, [160, 320]) != boxes.evaluate(colour_at, [170, 320]) == [0, 255, 0, 255]


def test_names_stay_text_and_fit_a_phone(example):
    example.set_input_files("#files", {"name": "<b>.png", "mimeType": "image/png", "buffer": picture_bytes()})
    wait_for(example, "Ran on")
    expect(example.locator("#inputs h3")).to_have_text([HOSTILE, "extra"])
    assert example.locator("img, b").count() == 0 and example.evaluate("window.hacked") is None
    assert example.evaluate("document.documentElement.scrollWidth") == 360


def test_arrays_as_people_save_them(example):
    values = np.arange(6).reshape(1, 2, 3)
    arrays = [values.astype("<f4"), values.astype(">f8"), np.asfortranarray(values), values[0].astype(np.float16)]
    for added, array in enumerate(arrays):
        drop(example, "values.npy", npy_bytes((array + added).astype(array.dtype)))
        expect(output(example, 3).locator("p.numbers")).to_have_text(", ".join(map(str, range(added, added + 6))))


def test_a_bad_file_is_named_and_the_page_goes_on(example):
    good = npy_bytes(np.ones((1, 2, 3), np.float32))
    for name, content, message in [
        ("notes.txt", b"hello", "notes.txt cannot be read: it is neither"),
        ("short.npy", good[:-1], "short.npy cannot be read: the file is cut short"),
        ("texts.npy", npy_bytes(np.array(["a"])), "does not hold plain numbers"),
        ("extra.png", picture_bytes(), "this input takes no picture"),
        ("extra.npy", npy_bytes(np.ones((1, 5, 3))), "but its shape is [1, 5, 3]"),
    ]:
        drop(example, name, content)
        expect(example.get_by_role("alert")).to_contain_text(message)
    drop(example, "good.npy", good)
    wait_for(example, "Ran on")
    expect(example.get_by_role("alert")).to_be_hidden()


def test_float16_is_rounded_as_numpy_rounds_it(example):
    halves = np.arange(0, 0x7C00, 7, np.uint16).view(np.float16)
    ties = (halves.astype(float) + np.nextafter(halves, np.float16(np.inf))) / 2
    values = np.concatenate([halves, ties, -ties, ties * 1.0001, [65519.9, 65520, np.inf]])
    convert = """async (text) => {
      const { fromFloat16, toFloat16 } = await import("./runtime/float16.js");
      return text.split(" ").map((number) => fromFloat16(toFloat16(Number(number)))).join(" ");
    }"""
    rounded = example.evaluate(convert, " ".join(map(str, values)).replace("inf", "Infinity"))
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(np.array(rounded.split(), float), values.astype(np.float16))


@pytest.mark.parametrize(
    "outputs",
    [
        [[[1, 0.5, 20, 10, 60, 40]]],
        [[[[20, 10, 60, 40, 0.5, 1]]]],
        [[[[0.1, 0.1, 0.4, 0.3]]], [[1]], [[0.5]], [1]],
        [[[[0.1, 0.1, 0.4, 0.3]]], [[0.5]], [[1]], [1]],
    ],
    ids=["Paddle", "YOLO", "TFLite", "TFLite with the scores first"],
)
def test_each_form_of_boxes(outputs, example):
    find = """async (outputs) => {
      const { findBoxes } = await import("./example/boxes.js");
      for (const output of outputs) output.values = new Float64Array(output.values);
      return findBoxes(outputs[0], outputs, { width: 200, height: 100 });
    }"""
    boxes = example.evaluate(find, [{"shape": list(np.shape(y)), "values": np.ravel(y).tolist()} for y in outputs])
    assert boxes == [{"label": 1, "score": 0.5, "corners": [0.1, 0.1, 0.3, 0.4]}]


def test_opened_as_a_file_it_says_how_to_serve_it(colours_package, page):
    page.goto((colours_package / "index.html").as_uri())
    wait_for(page, "python -m http.server")
