"""Builds model.c with the system's compiler, once for each source, set of flags and processor."""

import hashlib
import os
import platform
import shlex
import subprocess
import tempfile
from pathlib import Path

from converter.emitting.base import RunError

_FLAGS = "-O2 -march=native"


def build_library(folder: Path) -> Path:
    """CC and CFLAGS choose the compiler and its flags, and CONVERTER_CACHE where libraries are kept."""
    compiler = [*shlex.split(os.environ.get("CC", "cc")), "-std=c11", *shlex.split(os.environ.get("CFLAGS", _FLAGS))]
    key = hashlib.sha256(_run([*compiler, "-dM", "-E", "-x", "c", os.devnull]))  # tells the version and the processor
    key.update(
        repr((compiler, platform.machine(), [path.read_bytes() for path in sorted(folder.glob("*.[ch]"))])).encode()
    )
    cache = Path(os.environ.get("CONVERTER_CACHE") or Path.home() / ".cache" / "converter")
    library = cache / f"{key.hexdigest()[:32]}.so"
    if not library.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            built = Path(scratch, library.name)
            _run([*compiler, "-shared", "-fPIC", "-o", str(built), str(folder / "model.c"), "-lm"])
            built.replace(library)
    return library


def _run(command: list[str]) -> bytes:
    try:
        return subprocess.run(command, capture_output=True, check=True).stdout
    except OSError as error:
        raise RunError(
            f"cannot start the C compiler {command[0]!r}; install gcc or clang, or name one in CC"
        ) from error
    except subprocess.CalledProcessError as error:
        raise RunError(f"`{shlex.join(command)}` failed:\n{error.stderr.decode(errors='replace')[:4000]}") from error
