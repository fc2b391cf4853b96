"""Builds C with the system's compiler, once for each source, set of flags and processor."""

import ctypes
import hashlib
import os
import platform
import shlex
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from converter.packaging.base import RunError

_FLAGS = "-O2 -ftree-vectorize" + " -march=native" * (platform.machine() == "x86_64")


def load_library(source: Path, headers: Iterable[Path]) -> ctypes.CDLL:
    """CC and CFLAGS choose the compiler and its flags, and CONVERTER_CACHE where libraries are kept."""
    compiler = [*shlex.split(os.environ.get("CC") or "cc"), "-std=c11", *shlex.split(os.environ.get("CFLAGS", _FLAGS))]
    key = hashlib.sha256(_run([*compiler, "-dM", "-E", "-x", "c", os.devnull]))  # tells the version and the processor
    key.update(repr((compiler, [path.read_bytes() for path in (source, *sorted(headers))])).encode())
    library = _cache() / f"{key.hexdigest()[:32]}.so"
    if os.access(library, os.R_OK):
        return _open(library)
    try:
        library.parent.mkdir(parents=True, exist_ok=True)
        scratch, is_kept = tempfile.TemporaryDirectory(dir=library.parent), True
    except OSError:  # without a cache, each process builds its own
        scratch, is_kept = tempfile.TemporaryDirectory(), False
    with scratch as folder:
        built = Path(folder, library.name)
        _run([*compiler, "-shared", "-fPIC", "-pthread", "-o", str(built), str(source), "-lm"])
        return _open(built.replace(library) if is_kept else built)


def _cache() -> Path:
    general = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    return Path(os.environ.get("CONVERTER_CACHE") or Path(general, "converter")).absolute()


def _open(library: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(library))
    except OSError as error:
        raise RunError(f"cannot load the compiled model ({error}); delete it, or set CONVERTER_CACHE") from error


def _run(command: list[str]) -> bytes:
    try:
        return subprocess.run(command, capture_output=True, check=True).stdout
    except OSError as error:
        raise RunError(
            f"cannot start the C compiler {command[0]!r}; install gcc or clang, or name one in CC"
        ) from error
    except subprocess.CalledProcessError as error:
        raise RunError(f"`{shlex.join(command)}` failed:\n{error.stderr.decode(errors='replace')[:4000]}") from error
