"""Builds packages for other systems, and runs them under emulators. It is slow, so pytest takes it only by name:

pytest tests/backends/c/other_systems.py
"""

import sys
from pathlib import Path

import pytest

from converter_to_c.prebuilt import PLATFORMS
from tests.backends.c import kernel_graphs
from tests.backends.c.tools import STRICT, ExampleProgram, emitted, need, need_module, run
from tests.support.graphs import assert_same_answers

ZIG = [sys.executable, "-m", "ziglang", "cc"]
WINE = ["env", "WINEDEBUG=-all", "wine"]
QEMU_ARM = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
WASI = ["node", "--no-warnings", Path(__file__).with_name("wasi.mjs")]
SOURCE_BUILDS = {
    "i386": (["gcc", "-m32"], ["env"]),
    "mingw": (["x86_64-w64-mingw32-gcc"], WINE),
    "wasi": ([*ZIG, "-target", "wasm32-wasi"], WASI),
}
PREBUILT_RUNS = [
    ("linux-x86_64", ["qemu-x86_64", "-cpu", "Nehalem"], "baseline"),
    ("linux-x86_64", ["qemu-x86_64", "-cpu", "Haswell"], "avx2"),
    ("linux-aarch64", [*QEMU_ARM, "-cpu", "cortex-a53"], "baseline"),
    ("linux-aarch64", [*QEMU_ARM, "-cpu", "neoverse-n1"], "dotprod"),
    ("windows-x86_64", WINE, ""),
]


@pytest.fixture(scope="module")
def case():
    return kernel_graphs.small_network()


@pytest.fixture(scope="module")
def package(case, tmp_path_factory):
    """Its example runs on three threads, and names the variant where there is one."""
    need_module("ziglang")
    folder = emitted(case.graph, tmp_path_factory.mktemp("systems") / "net", options={"prebuilt": list(PLATFORMS)})
    start = """static thread_pool pool;
    thread_pool_start(&pool, 3);
    context.share = thread_pool_share, context.pool = &pool;
#ifdef PREBUILT
    const char *model_variant(void);
    FILE *variant = fopen("variant.txt", "w");
    fputs(model_variant(), variant), fclose(variant);
#endif
    model_init"""
    text = (folder / "example.c").read_text().replace("model_init", start)
    text = text.replace("    return 0;", "    thread_pool_stop(&pool);\n    return 0;")
    (folder / "threaded.c").write_text(f'#include "thread_pool.h"\n{text}')
    return folder


@pytest.mark.parametrize("system", SOURCE_BUILDS)
def test_the_sources_build_from_another_folder(system, case, package):
    compiler, runner = SOURCE_BUILDS[system]
    need(compiler[0], "wine" if runner is WINE else runner[0])
    sources = [f"net/{name}.c" for name in ("threaded", "model", "weights", "thread_pool")]
    run(*compiler, "-O2", *STRICT, *sources, "-o", f"net/{system}.exe", "-lm", cwd=package.parent)
    assert_same_answers(case, ExampleProgram(case.graph, package, *runner, f"./{system}.exe"), 2e-5)


@pytest.mark.parametrize(("platform", "runner", "variant"), PREBUILT_RUNS)
def test_a_prebuilt_library_chooses_its_variant_and_answers_right(platform, runner, variant, case, package):
    need("wine" if runner is WINE else runner[0])
    (library,) = (package / "prebuilt").glob(f"{platform}-*")
    program, target = f"prebuilt/for-{platform}.exe", PLATFORMS[platform].zig_target
    sources = ["threaded.c", "weights.c", library]
    run(*ZIG, "-target", target, "-O2", "-DPREBUILT", *sources, "-o", program, cwd=package)
    assert_same_answers(case, ExampleProgram(case.graph, package, *runner, program), 2e-5)
    assert variant in ("", (package / "variant.txt").read_text())


def test_the_macos_library_is_for_arm64_and_has_the_functions(package):
    content = next((package / "prebuilt").glob("macos-arm64-*.dylib")).read_bytes()
    assert content[:8] == bytes.fromhex("cffaedfe0c000001")
    assert b"model_" in content and b"thread_pool_" in content
