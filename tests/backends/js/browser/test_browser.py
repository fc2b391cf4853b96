"""A package in Chromium: both devices, the choice between them, a worker, and a bundler."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import Error

from converter.conversion.api import emit
from converter.ir import Builder
from converter.plugins import EmitRequest
from tests.backends.js.browser.graphs import count, counting_graph
from tests.backends.js.browser.serving import BrowserModel
from tests.support.needs import require

VITE = Path(__file__).parents[4] / "node_modules/.bin/vite"
DEVICES = ["wasm", "webgpu"]

COUNT = """
async function countOn(device) {
  const model = await Model.load({ device });
  const i = { data: new Int32Array(1), shape: [1] };
  const runs = [0, 1, 2].map((index) => {
    i.data[0] = index;
    return model.run({ i });
  });
  const totals = (await Promise.all(runs)).map(({ total }) => total.data[0]);
  model.dispose();
  return [model.device, totals];
}
"""
WORKER = f"""import {{ Model }} from "./net/model.js";
{COUNT}
onmessage = async ({{ data }}) => postMessage(await countOn(data).catch(String));
"""
MAIN = f"""import {{ Model }} from "./net/model.js";
{COUNT}
window.countOn = countOn;
window.countInWorker = (device) => new Promise((resolve, reject) => {{
  const worker = new Worker(new URL("./worker.js", import.meta.url), {{ type: "module" }});
  worker.onmessage = ({{ data }}) => resolve(data);
  worker.onerror = ({{ message }}) => reject(new Error(message));
  worker.postMessage(device);
}});
"""
LOOKS_REAL = """() => Object.defineProperty(GPUAdapter.prototype, "info", {
  get: () => ({ vendor: "nvidia", architecture: "ampere", description: "", isFallbackAdapter: false }),
})"""


@pytest.fixture(scope="module")
def counting_package(tmp_path_factory):
    path = tmp_path_factory.mktemp("js") / "net"
    emit(counting_graph(), "js", EmitRequest(path=path))
    return path


@pytest.fixture
def app(counting_package, tmp_path):
    """A site that uses the package on its page and in a worker."""
    shutil.copytree(counting_package, tmp_path / "net")
    (tmp_path / "index.html").write_text('<!doctype html><script type="module" src="./main.js"></script>')
    (tmp_path / "main.js").write_text(MAIN)
    (tmp_path / "worker.js").write_text(WORKER)
    return tmp_path


def assert_counts_everywhere(page):
    for device in DEVICES:
        for function in ("countOn", "countInWorker"):
            assert page.evaluate(f"{function}({device!r})") == [device, [1, 11, 111]]


def test_overlapping_runs_take_turns_on_both_devices_and_in_a_worker(app, page):
    assert_counts_everywhere(page)


def test_a_vite_build_needs_no_configuration(app, page, site):
    require(VITE.exists(), "Vite: npm install")
    subprocess.run([VITE, "build", "--base=./", "--logLevel=warn"], cwd=app, check=True)
    shutil.rmtree(app / "net")
    page.goto(f"{site}/dist/")
    assert_counts_everywhere(page)


@pytest.mark.parametrize(
    ("setup", "device", "unread"),
    [
        ("() => {}", "wasm", "webgpu"),
        ("() => { delete Navigator.prototype.gpu; }", "wasm", "webgpu"),
        (LOOKS_REAL, "webgpu", "model.wasm"),
    ],
    ids=["software adapter", "no WebGPU", "real adapter"],
)
def test_auto_takes_only_a_real_gpu_and_fetches_only_that_device_s_files(setup, device, unread, app, page, site):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.evaluate(setup)
    model = BrowserModel(page, f"{site}/net")
    assert (model.device, count(model, 1)) == (device, 10)
    assert requests and not any(unread in url for url in requests)


def test_auto_falls_back_and_says_why_when_webgpu_fails(app, page, site):
    (app / "net/webgpu/weights.bin").unlink()
    page.evaluate(LOOKS_REAL)
    with page.expect_console_message(lambda message: "since WebGPU failed" in message.text) as warning:
        model = BrowserModel(page, f"{site}/net")
    assert (model.device, count(model, 1)) == ("wasm", 10)
    assert "webgpu/weights.bin" in warning.value.text


def test_asking_for_a_gpu_that_is_not_there(app, page, site):
    page.evaluate("() => { GPU.prototype.requestAdapter = async () => null; }")
    with pytest.raises(Error, match="there is no WebGPU adapter"):
        BrowserModel(page, f"{site}/net", device="webgpu")


def test_a_model_that_computes_in_float64_has_webassembly_only(page, publish, caplog):
    b = Builder()
    url = publish(b.finish({"y": b.mul(b.input("x", np.float64, [1]), 3)}))
    assert "WebAssembly only" in caplog.text and "float64" in caplog.text
    page.evaluate(LOOKS_REAL)
    assert BrowserModel(page, url).run({"x": np.array([0.1])})["y"] == 0.1 * 3
    with pytest.raises(Error, match="cannot run on WebGPU"):
        BrowserModel(page, url, device="webgpu")
