import shutil
import subprocess
import sys

import numpy as np
import pytest

import converter
from converter.codegen.device import prefix_sums
from converter.ir import Builder, Interpreter, Origin, layers
from converter.plugins import EmitRequest
from converter_to_webgpu import BACKEND

RANDOM = np.random.default_rng(0)


def numbers(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def dense_graph(weights):
    b = Builder()
    x = b.input("x", np.float32, ["n", weights.shape[1]])
    with b.source(Origin("Dense", "dense '\n*/ é")):
        return b.finish({"y": b.elementwise("relu", b.apply(layers.FullyConnected(), x, b.constant(weights)))})


def counting_graph():
    """Adds the chosen entry of a table to its state."""
    b = Builder()
    entry = b.apply(layers.Gather(0), b.constant(np.array([1, 10, 100], np.int8)), b.input("i", np.int64, [1]))
    total = b.add(b.read_state("total", np.zeros(1, np.int8)), entry)
    b.write_state("total", total)
    return b.finish({"total": total})


def test_tensors_and_weights_may_lie_across_pages(model_of):
    weights = numbers(40, 64)
    model = model_of(dense_graph(weights), page_bytes=4096)
    for count in (1, 30, 0, 1, 30):
        x = numbers(count, 64)
        np.testing.assert_allclose(model.run({"x": x})["y"], np.maximum(x @ weights.T, 0), atol=1e-4)
    with pytest.raises(ValueError, match="use a smaller input"):
        model.run({"x": numbers(200, 64)})


def test_a_launch_may_have_more_workgroups_than_one_axis(model_of):
    b = Builder()
    model = model_of(b.finish({"y": b.add(b.input("x", np.int32, ["n"]), 1)}))
    x = np.arange(65536 * 128 + 5, dtype=np.int32)
    np.testing.assert_array_equal(model.run({"x": x})["y"], x + 1)


def test_a_long_loop_in_one_thread_is_never_cut_short_in_silence(model_of, monkeypatch):
    monkeypatch.setattr(prefix_sums, "_RUN", 2**17)
    monkeypatch.setattr(prefix_sums, "_MOST_LEVELS", 1)
    b = Builder()
    model = model_of(b.finish({"y": b.apply(layers.CumSum(0), b.input("x", np.int32, ["n"]))}))
    assert model.run({"x": np.ones(60_000, np.int32)})["y"][-1] == 60_000
    if "llvmpipe" in model.device:
        with pytest.raises(ValueError, match="65,535 rounds"):
            model.run({"x": np.ones(70_000, np.int32)})


def test_state_survives_a_bad_index(model_of):
    model = model_of(counting_graph())

    def add(model, index):
        return model.run({"i": np.array([index])})["total"].item()

    assert [add(model, 0), add(model, 1)] == [1, 11]
    for index in (3, 2**32):
        with pytest.raises(ValueError, match="out of range"):
            add(model, index)
    assert add(model, -1) == 111
    model.reset()
    assert add(model, 2) == 100


def test_float64_moves_on_the_device_and_is_computed_on_the_host(model_of, caplog):
    b, dtype = Builder(), "float64"
    x = b.input("x", dtype, [2, 3])
    graph = b.finish(
        {
            "y": b.elementwise("sigmoid", b.transpose(x, [1, 0])),
            "large": b.elementwise("greater", x, 0.5),
            "half": b.tensor(0.5, dtype),
        }
    )
    inputs = {"x": numbers(2, 3).astype(dtype)}
    np.testing.assert_equal(model_of(graph).run(inputs), Interpreter(graph).run(inputs))
    assert f"runs sigmoid, greater on the host: the target has no {dtype}" in caplog.text


def test_a_model_names_its_device_and_profiles_its_layers(model_of, adapter):
    model = model_of(dense_graph(numbers(4, 8)))
    [(name, _, seconds)] = model.profile({"x": numbers(2, 8)})
    assert (model.device, name) == (adapter, "dense '\n*/ é") and seconds > 0


@pytest.mark.parametrize(("dtype", "itemsize"), [("float16", 2), ("int8", 1)])
def test_weights_can_be_stored_in_fewer_bytes(dtype, itemsize, model_of, tmp_path):
    weights, x = numbers(64, 64), numbers(2, 64)
    y = model_of(dense_graph(weights), weights_dtype=dtype).run({"x": x})["y"]
    np.testing.assert_allclose(y, np.maximum(x @ weights.T, 0), atol=0.3)
    assert next(tmp_path.glob("*/weights.bin")).stat().st_size < weights.size * itemsize + 512


def test_finding_a_device_prints_no_complaint_about_the_display(adapter, monkeypatch):
    monkeypatch.delenv("XDG_RUNTIME_DIR", raising=False)
    code = "import os, converter_to_webgpu as x; x.BACKEND.devices(); print('XDG_RUNTIME_DIR' in os.environ)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert result.stdout == "False\n" and "XDG_RUNTIME_DIR" not in result.stderr


@pytest.mark.parametrize("name", ["program.json", "shaders/fully_connected_1.wgsl"])
def test_a_file_of_another_conversion_is_refused(name, model_of, tmp_path):
    for _ in range(2):
        model_of(dense_graph(numbers(8, 8)))
    shutil.copy(tmp_path / "package1" / name, tmp_path / "package0" / name)
    with pytest.raises(converter.ConverterError, match="is not from the conversion"):
        converter.load(tmp_path / "package0")


def test_without_wgpu_a_package_says_what_to_install(tmp_path):
    BACKEND.emit(counting_graph(), EmitRequest(path=tmp_path / "counting"))
    code = "import sys; sys.modules['wgpu'] = sys.modules['converter'] = None; import counting; counting.Model()"
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert result.stderr.splitlines()[-1].endswith("RunError: WebGPU needs the wgpu package: pip install wgpu")
