"""Tells MXNet's two files by their first bytes, and finds the one that belongs to the other."""

import re
from collections.abc import Callable
from pathlib import Path

from converter.errors import ConverterError

ZIP_START = b"PK"
_PARAMS_START = (0x112).to_bytes(8, "little")
_SNIFFED_BYTES = 4096


def is_symbol(file: Path) -> bool:
    start = _start(file)
    return bool(re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"(arg_)?nodes"', start) and re.search(rb'"op"\s*:\s*"', start))


def is_params(file: Path) -> bool:
    """MXNet 2 writes NumPy's .npz under the old suffix."""
    start = _start(file)
    return start.startswith(_PARAMS_START) or (start.startswith(ZIP_START) and file.suffix.lower() == ".params")


def recognizes(path: Path) -> bool:
    return any(is_symbol(file) or is_params(file) for file in (path.iterdir() if path.is_dir() else [path]))


def locate(path: Path, weights: Path | None) -> tuple[Path, Path | None]:
    """The symbol and the parameters, if there are any: from either file, both in any order, or their folder."""
    if is_params(path):
        path, weights = weights or path, path
    symbol = path if path.is_file() and not is_params(path) else _find(path, is_symbol, "name one")
    if symbol is None:
        raise ConverterError("the network is missing", hint="put the -symbol.json beside the .params file")
    return symbol, weights or _find(symbol, is_params, "name one with --weights")


def _find(path: Path, is_wanted: Callable[[Path], bool], advice: str) -> Path | None:
    """The only wanted file in a folder or beside a file. Beside a file, those with its prefix come first."""
    found = sorted(filter(is_wanted, (path if path.is_dir() else path.parent).iterdir()))
    if path.is_file():
        found = [file for file in found if _prefix(file) == _prefix(path)] or found
    if len(found) > 1:
        raise ConverterError(f"could mean {' or '.join(file.name for file in found[:8])}", hint=f"{advice}")
    return found[0] if found else None


def _prefix(file: Path) -> str:
    return re.sub(r"-(symbol|\d+)$", "", file.stem.lower())


def _start(file: Path) -> bytes:
    if not file.is_file():
        return b""
    with file.open("rb") as stream:
        return stream.read(_SNIFFED_BYTES)
