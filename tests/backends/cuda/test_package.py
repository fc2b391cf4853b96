"""The driver, behind the stand-in for CuPy."""

import ctypes
import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import converter
from converter.ir import Builder, Interpreter, layers
from converter_to_cuda import BACKEND
from tests.backends.cuda import host, stand_in
from tests.support.products import Layers

X = np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4)


def squares_less_one():
    b = Builder()
    x = b.input("x", np.float32, ["n", 4])
    return b.finish({"y": b.sub(b.mul(x, x), 1)})


def test_a_run_replays_one_graph(on_host):
    model = on_host(squares_less_one())
    first, made, launched = model.run({"x": X})["y"], stand_in.Graph.made, stand_in.Graph.launched
    second = model.run({"x": X * 2})["y"]
    assert (stand_in.Graph.made, stand_in.Graph.launched) == (made, launched + 1)
    np.testing.assert_array_equal(first, X * X - 1)
    np.testing.assert_array_equal(second, 4 * X * X - 1)
    assert model.device == BACKEND.devices()[0] == "the host"


def test_inputs_of_any_size_layout_and_byte_order(on_host):
    model = on_host(squares_less_one())
    for x in (X, np.tile(X, (500, 1)), X[:0], np.asfortranarray(X), X[::-1].astype(">f4"), X):
        np.testing.assert_array_equal(model.run({"x": x})["y"], x * x - 1)


def test_with_an_input_on_the_device_the_outputs_stay_there(on_host):
    model = on_host(squares_less_one())
    first = model.run({"x": stand_in.asarray(X)})["y"]
    second = model.run({"x": first})["y"]
    np.testing.assert_array_equal(first.get(), X * X - 1)
    np.testing.assert_array_equal(second.get(), first.get() ** 2 - 1)
    assert isinstance(model.run({"x": X})["y"], np.ndarray)


def test_an_input_may_have_only_the_cuda_array_interface(on_host):
    array = stand_in.asarray(X)
    interface = {"shape": X.shape, "typestr": "<f4", "data": (array.data.ptr, False), "version": 3}
    y = on_host(squares_less_one()).run({"x": SimpleNamespace(__cuda_array_interface__=interface)})["y"]
    np.testing.assert_array_equal(y.get(), X * X - 1)


def test_a_broken_capture_falls_back_to_plain_launches(on_host, monkeypatch):
    def end_capture(stream):
        raise RuntimeError("cudaErrorStreamCaptureInvalidated")

    monkeypatch.setattr(stand_in.Stream, "end_capture", end_capture)
    model = on_host(squares_less_one())
    for x in (X, X * 2):
        np.testing.assert_array_equal(model.run({"x": x})["y"], x * x - 1)


def test_from_hopper_on_launches_go_through_the_drivers_library(on_host, monkeypatch):
    opened = []
    monkeypatch.setattr(stand_in.Device, "compute_capability", "90")
    model = on_host(squares_less_one())
    monkeypatch.setattr(ctypes, "CDLL", lambda name: opened.append(name) or stand_in)
    np.testing.assert_array_equal(model.run({"x": X})["y"], X * X - 1)
    assert opened == ["libcuda.so.1"]


def test_a_failed_pinned_allocation_is_a_refusal(on_host, monkeypatch):
    def allocate(nbytes):
        raise RuntimeError("cudaErrorMemoryAllocation")

    model = on_host(squares_less_one())
    monkeypatch.setattr(stand_in.cuda, "alloc_pinned_memory", allocate)
    with pytest.raises(converter.ConverterError, match="cannot pin"):
        model.run({"x": np.tile(X, (500, 1))})


def test_inputs_on_the_device_are_checked(on_host):
    model, elsewhere = on_host(squares_less_one()), stand_in.asarray(X)
    elsewhere.__dlpack_device__ = lambda: (2, 1)
    with pytest.raises(converter.ConverterError, match=r"but got float64\[3, 4\]"):
        model.run({"x": stand_in.asarray(X.astype(float))})
    with pytest.raises(converter.ConverterError, match="is on CUDA device 1, and the model on device 0"):
        model.run({"x": elsewhere})


def test_state_outlasts_a_larger_arena_and_a_pickle(on_host):
    b = Builder()
    total = b.read_state("total", np.zeros((1, 4), np.float32))
    following = b.add(total, b.apply(layers.Reduce("sum", (0,)), b.input("x", np.float32, ["n", 4])))
    b.write_state("total", following)
    model = on_host(b.finish({"y": following}))
    model.run({"x": np.ones((1, 4), np.float32)})
    assert (model.run({"x": np.ones((999, 4), np.float32)})["y"] == 1000).all()
    assert (pickle.loads(pickle.dumps(model)).run({"x": np.ones((1, 4), np.float32)})["y"] == 1001).all()
    model.reset()
    assert (model.run({"x": np.ones((2, 4), np.float32)})["y"] == 2).all()


@pytest.mark.parametrize("place", [np.asarray, stand_in.asarray])
def test_an_index_out_of_range_is_refused(place, on_host):
    b = Builder()
    model = on_host(b.finish({"y": b.apply(layers.Gather(0), b.constant(X), b.input("i", np.int64, [1]))}))
    with pytest.raises(converter.ConverterError, match="out of range"):
        model.run({"i": place(np.array([2**32]))})
    np.testing.assert_array_equal(model.run({"i": np.array([2])})["y"], X[2:])


def test_a_tensor_past_32_bit_indices_is_refused(on_host):
    b = Builder()
    x = b.input("x", np.float32, ["n", 0])
    model = on_host(b.finish({"y": b.cast(b.tensor([x.shape[0]], np.int64), np.float32)}))
    with pytest.raises(converter.ConverterError, match="past 32 bits"):
        model.run({"x": np.empty((2**31, 0), np.float32)})


@pytest.mark.parametrize(("dtype", "share"), [("float16", 0.55), ("int8", 0.3)])
def test_narrow_weights(dtype, share, on_host, tmp_path):
    d = Layers(0)
    d.product(layers.Conv((1, 1), (1, 1), ((1, 1), (1, 1)), 1, -1), d.input(1, 5, 5, 16), d.weights(24, 16, 3, 3))
    case = d.case()
    answer = on_host(case.graph, weights_dtype=dtype).run(case.runs[0])["y0"]
    np.testing.assert_allclose(answer, Interpreter(case.graph).run(case.runs[0])["y0"], atol=0.5)
    assert (tmp_path / "package0/weights.bin").stat().st_size < share * 24 * 16 * 9 * 4


def test_without_cupy_the_model_says_what_to_install(emitted, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    for attempt in (BACKEND.devices, lambda: converter.load(emitted(squares_less_one()))):
        with pytest.raises(converter.ConverterError, match="pip install"):
            attempt()


def test_without_a_device_the_model_names_the_way_out(emitted, monkeypatch):
    def count():
        raise RuntimeError("cudaErrorNoDevice")

    monkeypatch.setitem(sys.modules, "cupy", stand_in)
    monkeypatch.setattr(stand_in.cuda.runtime, "getDeviceCount", count)
    with pytest.raises(converter.ConverterError, match=r"no CUDA device \(cudaErrorNoDevice\).*--to webgpu"):
        converter.load(emitted(squares_less_one()))


@pytest.mark.usefixtures("on_host")
def test_the_shim_notices_a_barrier_that_some_threads_miss():
    source = 'extern "C" __global__ void __launch_bounds__(64) k(int n) {\nif (threadIdx.x < n) __syncthreads(); }'
    module = host.Module(source)
    module.launch("k", 2, 64, [ctypes.c_int32(64)])
    with pytest.raises(AssertionError, match="same barriers"):
        module.launch("k", 2, 64, [ctypes.c_int32(32)])
