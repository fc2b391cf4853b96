"""The WebGPU engine, on Chromium's software adapter."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import Error

from converter.ir import Builder, Interpreter, layers
from converter_to_js import package
from converter_to_js.wasm import Wasm
from converter_to_webgpu import target
from tests.backends.js.browser.graphs import count, counting_graph, dense_graph
from tests.backends.js.browser.serving import BrowserModel
from tests.support.graphs import assert_same_answers
from tests.support.selections import narrow_types, non_zero

RANDOM = np.random.default_rng(0)


def numbers(*shape):
    return RANDOM.standard_normal(shape, np.float32)


@pytest.fixture
def on_gpu(page, publish, monkeypatch):
    """Compiling the WebAssembly takes seconds, and these tests do not use it."""
    monkeypatch.setattr(package, "write_wasm", lambda *_: Wasm("", 0, []))
    return lambda graph, **options: BrowserModel(page, publish(graph, **options), device="webgpu")


@pytest.mark.parametrize("make_case", [non_zero, narrow_types])
def test_sizes_that_kernels_find_and_packed_types(make_case, on_gpu):
    case = make_case()
    assert_same_answers(case, on_gpu(case.graph), tolerance=1e-6)


def test_a_branch_follows_the_data_at_one_shape(on_gpu):
    b = Builder()
    x = b.input("x", np.int32, [1])
    (y,) = b.branch(b.elementwise("less", x, 0), lambda: [b.mul(x, -1)], lambda: [b.add(x, 100)])
    model = on_gpu(b.finish({"y": y}))
    assert [model.run({"x": np.array([x], np.int32)})["y"].item() for x in (-3, 3, -4)] == [3, 103, 4]


def test_a_loop_may_outgrow_the_memory(on_gpu):
    b = Builder()
    rounds = b.input("rounds", np.int32, [])

    def body(index, values):
        longer = b.apply(layers.Concat(0), values, b.add(values, 1))
        return [b.elementwise("less", b.add(index, 1), rounds), b.add(index, 1), longer]

    _, values = b.loop(b.tensor(True, bool), [b.tensor(0, np.int32), b.constant(np.zeros(3, np.int32))], body)
    graph = b.finish({"y": values})
    model = on_gpu(graph)
    for count_of_rounds in (2, 9, 1):
        inputs = {"rounds": np.array(count_of_rounds, np.int32)}
        np.testing.assert_equal(model.run(inputs), Interpreter(graph).run(inputs))


def test_tensors_and_weights_may_lie_across_pages(on_gpu, monkeypatch):
    monkeypatch.setattr(target, "PAGE_BYTES", 4096)
    b, weights = Builder(), numbers(20, 64)
    model = on_gpu(b.finish({"y": b.add(b.input("x", np.float32, ["n", 1, 64]), b.constant(weights))}))
    for rows in (1, 3, 0, 1, 3):
        x = numbers(rows, 1, 64)
        np.testing.assert_array_equal(model.run({"x": x})["y"], x + weights)
    with pytest.raises(Error, match="use a smaller input"):
        model.run({"x": numbers(20, 1, 64)})


def test_state_survives_a_bad_index_and_can_be_reset(on_gpu):
    model = on_gpu(counting_graph())
    assert [count(model, 0), count(model, 1)] == [1, 11]
    with pytest.raises(Error, match="out of range"):
        count(model, 3)
    assert count(model, -1) == 111
    model.reset()
    assert count(model, 2) == 100


def test_sizes_that_the_model_cannot_take_are_named(on_gpu):
    b = Builder()
    model = on_gpu(b.finish({"y": b.reshape(b.add(b.input("x", np.float32, ["n"]), 1), [-1, 2])}))
    with pytest.raises(Error, match="but n is 3"):
        model.run({"x": numbers(3)})


@pytest.mark.parametrize(
    ("weights", "stored", "tolerance"),
    [
        (numbers(32, 32), "float16", 0.002),
        (numbers(32, 32) * np.arange(1, 33, dtype=np.float32)[:, None], "int8", 0.005),
        (np.rint(numbers(32, 32) * 200).astype(np.float16), None, 0),
    ],
    ids=["float16", "int8 with scales", "whole numbers"],
)
def test_weights_that_are_stored_in_fewer_bytes(weights, stored, tolerance, on_gpu, tmp_path):
    y = on_gpu(dense_graph(weights), weights_dtype=stored).run({"x": np.eye(32, dtype=weights.dtype)})["y"]
    assert (np.abs(y.T - weights) <= tolerance * np.abs(weights).max(axis=1, keepdims=True)).all()
    assert (tmp_path / "package0/webgpu/weights.bin").stat().st_size < weights.size * 2 + 512


@pytest.mark.parametrize("name", ["program.json", "shaders/add_1.wgsl", "weights.json", "weights.bin"])
def test_a_file_of_another_conversion_is_refused(name, on_gpu, page, publish, tmp_path):
    for _ in range(2):
        b = Builder()
        url = publish(b.finish({"y": b.add(b.input("x", np.float32, [4]), b.constant(numbers(4)))}))
    shutil.copy(tmp_path / "package0/webgpu" / name, tmp_path / "package1/webgpu" / name)
    with pytest.raises(Error, match=f"webgpu/{name} is not from the conversion"):
        BrowserModel(page, url, device="webgpu")


@pytest.mark.parametrize("when", ["before a run", "during a run"])
def test_a_lost_device_gives_an_error_and_no_numbers(when, on_gpu, page):
    model = on_gpu(counting_graph())
    lose = "device.destroy()" if when == "before a run" else "queueMicrotask(() => device.destroy())"
    page.evaluate(f"""() => {{
      const original = GPUDevice.prototype.createCommandEncoder;
      GPUDevice.prototype.createCommandEncoder = function () {{
        const device = this;
        {lose};
        return original.call(device);
      }};
    }}""")
    for _ in range(2):
        with pytest.raises(Error, match=r"the GPU device was lost .*; load the model again"):
            count(model, 0)


def test_a_command_that_webgpu_refuses_gives_an_error_and_no_numbers(on_gpu, page):
    model = on_gpu(counting_graph())
    page.evaluate("() => { GPUComputePassEncoder.prototype.setBindGroup = () => {}; }")
    with pytest.raises(Error, match="WebGPU failed"):
        count(model, 0)
