"""A package runs without a compiler, installs as a wheel, and builds with CMake."""

import ctypes
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import converter
from converter.ir import Builder, Origin, layers
from converter_to_c.prebuilt import PLATFORMS
from converter_to_c.runtime.build import this_platform
from tests.backends.c.tools import emitted, need, need_module, run

RUN_IT = "import numpy, net; print(net.Model(threads=2).run({'x': numpy.ones((64, 64), 'f')})['y'].sum())"


def dense(factor=1):
    """It is long enough for threads to share. On ones, every output is 64 * factor."""
    b = Builder()
    weights = b.constant(np.full((64, 64), factor, np.float32))
    return b.finish({"y": b.apply(layers.FullyConnected(), b.input("x", np.float32, [64, 64]), weights)})


def without_programs(program, path, **variables):
    """Runs Python where it finds no compiler, not even Zig's."""
    program = f"import sys; sys.modules['ziglang'] = sys.modules['converter'] = None; {program}"
    environment = {"PATH": "", "PYTHONPATH": str(path), "PYTHONDONTWRITEBYTECODE": "1", **variables}
    return subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=False)


def test_a_cached_library_needs_no_compiler(tmp_path, monkeypatch):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.delenv("CFLAGS", raising=False)
    folder = emitted(dense(), tmp_path / "net")
    refused = without_programs(RUN_IT, tmp_path, CONVERTER_CACHE=str(tmp_path / "empty"))
    assert "no C compiler" in refused.stderr and "--prebuilt" in refused.stderr
    converter.load(folder, threads=2)
    assert without_programs(RUN_IT, tmp_path, CONVERTER_CACHE=os.environ["CONVERTER_CACHE"]).stdout == "262144.0\n"


def test_a_prebuilt_package_installs_as_a_wheel_and_needs_only_numpy(tmp_path):
    need_module("ziglang", "pip", "setuptools")
    if this_platform() not in PLATFORMS:
        pytest.skip("nothing is prebuilt for this platform")
    folder = emitted(dense(), tmp_path / "net", options={"prebuilt": this_platform()})
    files = sorted(folder.rglob("*"))
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    run(sys.executable, "-m", "pip", "wheel", *offline, "-w", "dist", "./net", cwd=tmp_path)
    assert sorted(folder.rglob("*")) == files
    (wheel,) = (tmp_path / "dist").iterdir()
    zipfile.ZipFile(wheel).extractall(site := tmp_path / "site")
    before = sorted(tmp_path.rglob("*"))
    ran = without_programs(RUN_IT, site, CONVERTER_CACHE=str(tmp_path / "cache"))
    assert ran.stdout == "262144.0\n", ran.stderr
    assert sorted(tmp_path.rglob("*")) == before
    assert converter.load(site / "net").outputs == ("y",)

    if this_platform() == "linux-x86_64":
        variant = ctypes.CDLL(str(*(folder / "prebuilt").iterdir())).model_variant
        variant.restype, features = ctypes.c_char_p, run("cat", "/proc/cpuinfo", cwd=".").split()
        assert variant() == (b"avx512" if "avx512bw" in features else b"avx2" if "avx2" in features else b"baseline")


def test_an_unknown_platform_is_refused_with_the_known_ones(tmp_path):
    with pytest.raises(converter.ConverterError, match=r"no platform 'linux-arm64'.*'linux-aarch64'"):
        emitted(dense(), tmp_path / "net", options={"prebuilt": "linux-arm64"})
    assert not (tmp_path / "net").exists()


CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(program CXX)
add_subdirectory(one)
add_subdirectory(two)
add_executable(program main.cpp)
target_link_libraries(program one two)
"""
CPP_PROGRAM = """
#include <cstdio>
#include "one/model.h"
#include "two/model.h"
#include "two/thread_pool.h"

#define RUN(name, NAME) { \\
    alignas(64) static char arena[NAME##_ARENA_BYTES]; \\
    name##_context context = {name##_embedded_weights, nullptr, arena, sizeof arena, thread_pool_share, &pool}; \\
    name##_inputs inputs = {x}; \\
    name##_outputs outputs; \\
    name##_init(&context); \\
    if (name##_run(&context, &inputs, &outputs) == NAME##_DONE) std::printf("%g ", outputs.out_y.data[4095]); }

int main() {
    static float x[4096];
    static thread_pool pool;
    for (float &value : x) value = 1;
    thread_pool_start(&pool, 2);
    RUN(one, ONE) RUN(two, TWO)
    thread_pool_stop(&pool);
}
"""


def test_cmake_builds_two_models_into_a_cpp_program_and_follows_new_weights(tmp_path):
    need("cmake", "make", "c++")
    (root := tmp_path / "a project").mkdir()
    for name, factor in ("one", 1), ("two", 2):
        emitted(dense(factor), root / name, prefix=name)
    (root / "CMakeLists.txt").write_text(CMAKE_PROJECT)
    (root / "main.cpp").write_text(CPP_PROGRAM)
    run("cmake", "-S", root, "-B", "build", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    assert run("build/program", cwd=tmp_path) == "64 128 "

    weights = root / "two" / "weights.bin"
    weights.write_bytes(weights.read_bytes().replace(np.float32(2).tobytes(), np.float32(3).tobytes()))
    run("cmake", "--build", "build", cwd=tmp_path)
    assert run("build/program", cwd=tmp_path) == "64 192 "


def test_a_heavy_layer_on_a_generic_kernel_is_named(tmp_path, caplog):
    b = Builder()
    x, layer = b.input("x", np.float32, [1, 16, 16, 16, 8]), layers.Conv((1,) * 3, (1,) * 3, ((0, 0),) * 3, 1, -1)
    with b.source(Origin("Conv3D", "volume")):
        y = b.apply(layer, x, b.constant(np.ones((8, 8, 3, 3, 3), np.float32)))
    emitted(dense(), tmp_path / "tuned")
    assert not caplog.text
    emitted(b.finish({"y": y}), tmp_path / "generic")
    assert "layer 'volume' (Conv 3x3x3) runs on a generic C kernel" in caplog.text
