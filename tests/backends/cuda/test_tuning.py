"""Tuning, with a clock that only the kernels of the stand-in advance."""

import time

import numpy as np
import pytest

import converter
from converter.ir import Builder, layers
from tests.backends.cuda import host

X = np.arange(40 * 64, dtype=np.float32).reshape(40, 64) % 5
WEIGHTS = np.arange(48 * 64, dtype=np.float32).reshape(48, 64) % 3


def summing_graph():
    b = Builder()
    y = b.apply(layers.FullyConnected(), b.input("x", np.float32, X.shape), b.constant(WEIGHTS))
    b.write_state("total", total := b.add(b.read_state("total", np.zeros((40, 48), np.float32)), y))
    return b.finish({"total": total})


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CONVERTER_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_the_quickest_tiling_is_taken_and_kept(on_host, tmp_path, cache, monkeypatch):
    def tilings_in_a_run(model):
        return [kernel for _, kernel, _ in model.profile({"x": X}) if kernel.startswith("fully_connected")]

    def launch(module, name, *arguments):
        clock[0] += 1 if name == "fully_connected_3" else 5
        real_launch(module, name, *arguments)

    clock, real_launch, model = [0], host.Module.launch, on_host(summing_graph(), options={"tunable": True})
    monkeypatch.setattr(host.Module, "launch", launch)
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    model.run({"x": X})
    model.tune({"x": X})
    np.testing.assert_array_equal(model.run({"x": X})["total"], 2 * X @ WEIGHTS.T)
    assert tilings_in_a_run(model) == tilings_in_a_run(converter.load(tmp_path / "package0")) == ["fully_connected_3"]
    next(cache.glob("tuning/*")).write_text("[damaged")
    assert tilings_in_a_run(converter.load(tmp_path / "package0")) == ["fully_connected_1"]


def test_a_package_without_choices_names_the_flag(on_host):
    with pytest.raises(ValueError, match="--tunable"):
        on_host(summing_graph()).tune({"x": X})
