"""Cross-compiles a package's libraries with `zig cc`, so that it runs where there is no compiler."""

import importlib.util
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from string import Template
from typing import NamedTuple

from converter.errors import ConverterError, unknown_name
from converter_to_c.runtime.build import prebuilt_path

_FUNCTIONS = ("arena_bytes", "init", "reset", "run")
_DISPATCH = Path(__file__).parent / "dispatch.c.in"


class Variant(NamedTuple):
    """One build of model.c. dispatch.c.in has a test for each name."""

    name: str
    cpu: str
    only_helps_integers: bool = False


class Platform(NamedTuple):
    zig_target: str
    variants: Sequence[Variant]
    """The fastest comes first, and the last runs on every processor."""


_X86 = (
    Variant("avx512_vnni", "x86_64_v4+avx512vnni", only_helps_integers=True),
    Variant("avx512", "x86_64_v4"),
    Variant("avx2_vnni", "x86_64_v3+avxvnni", only_helps_integers=True),
    Variant("avx2", "x86_64_v3"),
    Variant("baseline", "x86_64"),
)
_ARM = (Variant("dotprod", "generic+dotprod", only_helps_integers=True), Variant("baseline", "generic"))
PLATFORMS = {
    "linux-x86_64": Platform("x86_64-linux-gnu.2.17", _X86),
    "linux-aarch64": Platform("aarch64-linux-gnu.2.17", _ARM),
    "windows-x86_64": Platform("x86_64-windows-gnu", _X86),
    "macos-arm64": Platform("aarch64-macos.11.0", [Variant("baseline", "apple_m1")]),
}


def chosen_platforms(chosen: str | Sequence[str]) -> list[str]:
    """Checks the value of `--prebuilt`, and that the compiler is there."""
    names = chosen if isinstance(chosen, list | tuple) else str(chosen).split(",")
    platforms = list(dict.fromkeys(str(name).strip() for name in names if name))
    for name in platforms:
        if name not in PLATFORMS:
            raise ConverterError(f"--prebuilt: {unknown_name('platform', name, PLATFORMS)}")
    if platforms and not importlib.util.find_spec("ziglang"):
        raise ConverterError("--prebuilt needs Zig's C compiler", hint="pip install 'nn-converter[prebuilt]'")
    return platforms


def build_library(package: Path, platform_name: str, prefix: str, fingerprint: str, *, has_integers: bool) -> None:
    """The library has the functions of model.h and of thread_pool.h, and no weights."""
    platform, package = PLATFORMS[platform_name], package.absolute()
    variants = [variant for variant in platform.variants if has_integers or not variant.only_helps_integers]
    compiler = [
        sys.executable,
        "-m",
        "ziglang",
        "cc",
        "-target",
        platform.zig_target,
        "-std=c11",
        "-O2",
        "-fPIC",
        "-g0",
    ]
    library = prebuilt_path(package, platform_name, fingerprint)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)

        def compiled(variant: Variant) -> Path:
            renamed = [f"-D{prefix}_{function}={prefix}_{function}_{variant.name}" for function in _FUNCTIONS]
            result = scratch / f"{variant.name}.o"
            _run([*compiler, f"-mcpu={variant.cpu}", *renamed, "-c", package / "model.c", "-o", result], platform_name)
            return result

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            inputs = [*pool.map(compiled, variants), scratch / "dispatch.c", *package.glob("thread_pool.c")]
        listed = " ".join(f"each({variant.name})" for variant in variants)
        (scratch / "dispatch.c").write_text(Template(_DISPATCH.read_text()).substitute(prefix=prefix, variants=listed))
        flags = [f"-mcpu={variants[-1].cpu}", "-shared", "-s", "-DTHREAD_POOL_LINKAGE=", "-iquote", str(package)]
        _run([*compiler, *flags, *inputs, "-o", scratch / library.name, "-lm"], platform_name)
        library.parent.mkdir(exist_ok=True)
        library.write_bytes((scratch / library.name).read_bytes())


def _run(command: Sequence[str | Path], platform_name: str) -> None:
    # Zig names its own files relative to the current folder if it can, and would rebuild its C library for each one.
    done = subprocess.run(
        command, cwd=tempfile.gettempdir(), capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode != 0:
        raise ConverterError(
            f"Zig's compiler failed for {platform_name}: {done.stderr.strip()[:2000]}",
            hint="without --prebuilt, the package is compiled where it runs",
        )
