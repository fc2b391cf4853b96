"""Finds the model's library: in the package, in the cache, or else by compiling it."""

import ctypes
import hashlib
import importlib.util
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from converter.packaging.base import RunError

_SUFFIXES = {"windows": ".dll", "macos": ".dylib"}


def this_platform() -> str:
    """As `--prebuilt` names it."""
    system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
    machine = platform.machine().lower().replace("amd64", "x86_64")
    return f"{system}-{machine}" if sys.maxsize > 2**32 else f"{system}-{machine}-32bit"


def prebuilt_path(package: Path, platform_name: str, fingerprint: str) -> Path:
    """The name holds the fingerprint, since a process that has loaded a library never reads that path again."""
    return package / "prebuilt" / f"{platform_name}-{fingerprint[:16]}{_suffix(platform_name)}"


def open_library(library: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(library.absolute()))
    except OSError as error:
        raise RunError(f"cannot load the compiled model ({error}); delete {library} to have it built anew") from error


def load_library(source: Path, headers: Iterable[Path]) -> ctypes.CDLL:
    """CC and CFLAGS choose the compiler and its flags, and CONVERTER_CACHE where libraries are kept."""
    flags = ["-std=c11", *shlex.split(os.environ.get("CFLAGS", _default_flags()))]
    texts = [path.read_bytes() for path in (source, *sorted(headers))]
    key = hashlib.sha256(repr((os.environ.get("CC"), flags, _processor(), texts)).encode())
    library = _cache() / f"{key.hexdigest()[:32]}{_suffix(this_platform())}"
    if os.access(library, os.R_OK):
        return open_library(library)
    command = [*_compiler(), *flags, "-shared", "-fPIC", "-pthread", "-DTHREAD_POOL_LINKAGE="]
    try:
        library.parent.mkdir(parents=True, exist_ok=True)
        scratch, is_kept = tempfile.TemporaryDirectory(dir=library.parent), True
    except OSError:  # Without a cache, each process builds its own. Windows cannot delete it while it is loaded.
        scratch, is_kept = tempfile.TemporaryDirectory(ignore_cleanup_errors=True), False
    with scratch as folder:
        built = Path(folder, library.name)
        _run([*command, "-o", str(built), str(source), "-lm"])
        return open_library(built.replace(library) if is_kept else built)


def _suffix(platform_name: str) -> str:
    return _SUFFIXES.get(platform_name.partition("-")[0], ".so")


def _default_flags() -> str:
    """Tuned for AMD's processors, gcc keeps addresses in vector registers, which slows the kernels down."""
    native = " -march=native -mtune=generic" if this_platform().endswith("x86_64") else ""
    return f"-O2 -ftree-vectorize{native}"


def _compiler() -> list[str]:
    if chosen := os.environ.get("CC"):
        return shlex.split(chosen, posix=os.name == "posix")
    if installed := next(filter(shutil.which, ("cc", "gcc", "clang")), None):
        return [installed]
    if importlib.util.find_spec("ziglang"):
        return [sys.executable, "-m", "ziglang", "cc"]
    raise RunError(
        f"the package has no library for {this_platform()}, and there is no C compiler to build one; install gcc or "
        "clang, or run `pip install ziglang`, or convert the model with --prebuilt"
    )


def _processor() -> list[str]:
    """What tells apart the machines that share a cache, whose libraries may need different instructions."""
    try:
        with Path("/proc/cpuinfo").open() as lines:
            features = next((line for line in lines if line.startswith(("flags", "Features"))), "")
    except OSError:
        features = os.environ.get("PROCESSOR_IDENTIFIER") or platform.node()
    return [this_platform(), *platform.libc_ver(), features]


def _cache() -> Path:
    general = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    return Path(os.environ.get("CONVERTER_CACHE") or Path(general, "converter")).absolute()


def _run(command: list[str]) -> None:
    try:
        subprocess.run(command, capture_output=True, check=True)
    except OSError as error:
        raise RunError(
            f"cannot start the C compiler {command[0]!r}; install gcc or clang, or name one in CC"
        ) from error
    except subprocess.CalledProcessError as error:
        raise RunError(f"`{shlex.join(command)}` failed:\n{error.stderr.decode(errors='replace')[:4000]}") from error
