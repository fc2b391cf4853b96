"""What a JavaScript program sees: loading, errors, turns and types."""

import importlib.util
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from converter import ConverterError
from converter.conversion.api import emit
from converter.ir import Builder
from converter.plugins import EmitRequest
from tests.backends.js.node import answers, emitted, run_script
from tests.support.needs import require

TSC = Path(__file__).parents[3] / "node_modules/.bin/tsc"
HELPERS = """
const tensor = (...values) => ({ data: Float32Array.from(values), shape: [values.length / 2, 2] });
const indices = (...values) => ({ data: Int32Array.from(values), shape: [values.length] });
const inputs = (x = tensor(1, 2), pick = indices(0)) => ({ x, pick });
const picked = async (model, given = inputs()) => [...(await model.run(given)).y.data];
"""
SERVER = """
import http from "node:http";
let answer = (name, response) => response.end(fs.readFileSync(name));
const server = http.createServer((request, response) => answer(request.url.replace("/net/", ""), response));
await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve).unref());
const url = `http://127.0.0.1:${server.address().port}/net`;
"""


def counting_graph(table=(10, 20, 30)):
    """y = x + table[pick] + the number of earlier runs."""
    b = Builder()
    x, pick = b.input("x", np.float32, ["n", 2], aliases=["picture"]), b.input("pick", np.int32, ["n"])
    runs = b.read_state("runs", np.zeros(1, np.float32))
    b.write_state("runs", b.add(runs, 1))
    rows = b.gather(b.constant(np.array(table, np.float32)[:, None]), pick, 0)
    return b.finish({"y": b.add(b.add(x, rows), runs)})


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return emitted(counting_graph(), tmp_path_factory.mktemp("js") / "My net")


def check(package, script, given=None):
    run_script(package, HELPERS + script, given)


def test_state_persists_until_reset_and_each_model_has_its_own(package):
    script = """
        const [model, other] = [await Model.load(), await Model.load()];
        assert.equal(model.device, "wasm");
        assert.deepEqual(await model.run(inputs()), { y: { ...tensor(11, 12), dtype: "float32" } });
        assert.deepEqual(await picked(model, { picture: tensor(1, 2), pick: indices(2) }), [32, 33]);
        assert.deepEqual(await picked(other), [11, 12]);
        model.reset();
        assert.deepEqual(await picked(model), [11, 12]);
    """
    check(package, script)


def test_overlapping_calls_take_turns_with_the_values_that_they_were_given(package):
    script = """
        const model = await Model.load();
        const x = tensor(0, 0);
        const start = (value) => picked(model, inputs({ ...x, data: x.data.fill(value) }));
        const calls = [start(100), start(200)];
        const failing = refuses(model.run(inputs(x, indices(3))), /an index is out of range/);
        calls.push(start(300));
        model.reset();
        calls.push(start(400));
        model.dispose();
        model.dispose();
        assert.deepEqual((await Promise.all(calls)).map(([first]) => first), [110, 211, 312, 410]);
        await failing;
        await refuses(model.run(inputs()), /disposed/);
    """
    check(package, script)


def test_wrong_inputs_are_told_what_was_expected(package):
    script = r"""
        const model = await Model.load();
        const takes = /takes "x" as float32\[n, 2\], "pick" as int32\[n\]/;
        const wrong = [undefined, [], tensor(1, 2), { x: tensor(1, 2) }, { ...inputs(), picture: tensor(1, 2) }];
        for (const given of wrong) await refuses(model.run(given), takes);
        const changed = (change) => model.run(inputs({ ...tensor(1, 2), ...change }));
        await refuses(model.run(inputs(new Float32Array(2))), /not of the form \{ data, shape \}/);
        await refuses(changed({ data: [1, 2] }), /"x" as float32\[n, 2\], but .* Array and not Float32Array/);
        await refuses(changed({ data: new Float64Array(2) }), /Float64Array and not Float32Array/);
        await refuses(changed({ dtype: "int32" }), /its dtype is int32/);
        await refuses(changed({ shape: [2] }), /its shape is \[2\]/);
        await refuses(changed({ shape: [2, 1] }), /its shape is \[2, 1\]/);
        await refuses(changed({ shape: [-1, 2] }), /whole numbers/);
        await refuses(changed({ shape: [2, 2] }), /has 2 numbers, where the shape \[2, 2\] needs 4/);
        await refuses(model.run(inputs(tensor(1, 2), indices(0, 1))), /"pick" .* its shape is \[2\], and n is 1/);
        const part = { data: Float32Array.of(9, 1, 2, 9).subarray(1, 3), shape: [1, 2] };
        assert.deepEqual(await picked(model, inputs(part)), [11, 12]);
    """
    check(package, script)


def test_wrong_options_are_named(package):
    script = """
        await refuses(Model.load({ device: "gpu" }), /no device "gpu"; choose from auto, wasm, webgpu/);
        await refuses(Model.load({ baseUrl: "." }), /no option "baseUrl"/);
        await refuses(Model.load("net"), /an object of options/);
        await refuses(Model.load({ files: { weights: new Uint8Array() } }), /no file "weights"/);
        await refuses(Model.load({ files: { "weights.bin": "text" } }), /must be an ArrayBuffer/);
        assert.throws(() => new Model(), /Model.load/);
    """
    check(package, script)


def test_files_come_from_a_server_a_folder_or_bytes_with_progress(package):
    script = """
        const files = { "model.wasm": fs.readFileSync("model.wasm") };
        files["weights.bin"] = new Uint8Array(fs.readFileSync("weights.bin")).buffer;
        const total = files["model.wasm"].length + files["weights.bin"].byteLength;
        for (const options of [{ url }, { url: new URL(`${url}/`) }, { url: "../My net" }, { files, url: "nowhere" }]) {
          const reports = [];
          const model = await Model.load({ ...options, onProgress: (report) => reports.push(report) });
          assert.deepEqual(await picked(model), [11, 12]);
          assert.deepEqual(reports.at(-1), { loaded: total, total });
          assert.deepEqual(reports, reports.toSorted((a, b) => a.loaded - b.loaded));
        }
        await assert.rejects(Model.load({ url, signal: AbortSignal.abort() }), { name: "AbortError" });
        server.closeAllConnections();
    """
    check(package, SERVER + script)


def test_a_wrong_file_is_named_with_its_cause(package, tmp_path):
    script = r"""
        const serving = (wanted, content, status = 200) => {
          answer = (name, response) => {
            response.statusCode = name === wanted ? status : 200;
            response.end(name === wanted ? content : fs.readFileSync(name));
          };
          return Model.load({ url });
        };
        for (const name of ["model.wasm", "weights.bin"]) {
          const told = (text) => new RegExp(`${name} ${text}`);
          await refuses(serving(name, "Not found", 404), told("cannot be read .HTTP status 404"));
          await refuses(serving(name, "\n<!DOCTYPE html><title>App</title>"), told("is a web page"));
          await refuses(serving(name, "version https://git-lfs.github.com/spec/v1\n"), told("is a Git LFS pointer"));
          await refuses(serving(name, fs.readFileSync(name).subarray(0, 70)), told("has 70 bytes"));
        }
        const [own, other] = ["model.wasm", `${given}/model.wasm`].map((path) => fs.readFileSync(path));
        const foreign = {
          // Another model's code may differ in length, which is noticed first. Its fingerprint is at its end.
          "model.wasm": Buffer.concat([own.subarray(0, -64), other.subarray(-64)]),
          "weights.bin": fs.readFileSync(`${given}/weights.bin`),
        };
        for (const [name, content] of Object.entries(foreign)) {
          await refuses(serving(name, content), new RegExp(`${name} is not from the conversion`));
        }
        await refuses(Model.load({ url: "nowhere" }), /nowhere\/\S+ cannot be read/);
        server.closeAllConnections();
    """
    check(package, SERVER + script, str(emitted(counting_graph((10, 20, 31)), tmp_path / "other")))


def test_too_much_memory_is_refused_and_the_model_goes_on(tmp_path):
    b = Builder()
    (count,) = b.sizes(b.input("count", np.int64, [1]))
    script = """
        const model = await Model.load();
        const run = (count) => model.run({ count: { data: BigInt64Array.of(count), shape: [1] } });
        for (const count of [2n ** 28n, 2n ** 29n, 2n ** 32n + 2n]) await refuses(run(count), /2 GiB/);
        assert.deepEqual((await run(2n)).y.data, BigInt64Array.of(0n, 1n));
    """
    check(emitted(b.finish({"y": b.arange(count)}), tmp_path / "net"), script)


def test_names_stay_text(tmp_path):
    names = ["__proto__", "constructor", '"`${x}*/</script>\\\n\u2028é']
    b = Builder()
    graph = b.finish({name: b.add(b.input(name, np.float32, [name]), 1) for name in names})
    package = emitted(graph, tmp_path / "net")
    (outputs,) = answers(package, [{name: np.zeros(n, np.float32) for n, name in enumerate(names)}])
    assert {name: y.tolist() for name, y in outputs.items()} == {name: [1] * n for n, name in enumerate(names)}
    assert_compiles(package, package / "model.d.ts")


def assert_compiles(folder, file):
    require(TSC.exists(), "TypeScript, from npm install")
    flags = ["--noEmit", "--strict", "--target", "es2022", "--module", "nodenext", "--skipDefaultLibCheck"]
    done = subprocess.run([TSC, *flags, file], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def test_typescript_knows_the_names_shapes_and_types(package, tmp_path):
    shutil.copytree(package, tmp_path / "node_modules/my-net")
    assert json.loads((package / "package.json").read_text())["name"] == "my-net"
    (tmp_path / "user.mts").write_text("""
        import { Model } from "my-net";
        const model = await Model.load({ device: "wasm" });
        const data = new Float32Array(2);
        const pick = { data: new Int32Array(1), shape: [1] } as const;
        const { y } = await model.run({ x: { data, shape: [1, 2] }, pick });
        export const result: [Float32Array, 2, "float32"] = [y.data, y.shape[1], y.dtype];
        // @ts-expect-error
        model.run({ z: { data, shape: [1, 2] }, pick });
        // @ts-expect-error
        model.run({ x: { data, shape: [1, 3] }, pick });
        // @ts-expect-error
        model.run({ x: { data: new Int32Array(2), shape: [1, 2] }, pick });
    """)
    assert_compiles(tmp_path, "user.mts")


def test_without_the_compiler_the_refusal_says_how_to_install_it(tmp_path, monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "ziglang" else find_spec(name))
    with pytest.raises(ConverterError, match=r"pip install 'nn-converter\[js\]'"):
        emit(counting_graph(), "js", EmitRequest(path=tmp_path / "net"))
