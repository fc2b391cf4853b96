"""Tells Darknet's files by their content, and finds those that belong together."""

import re
import struct
from pathlib import Path
from typing import NamedTuple

from converter.errors import ConverterError

_HEAD_BYTES = 1 << 16
_WEIGHT_SUFFIXES = (".weights", ".backup")


class Files(NamedTuple):
    cfg: Path
    weights: list[Path]
    """Several if the choice is open, and empty if none were found."""


def recognizes(path: Path) -> bool:
    if path.is_dir():
        return bool(_cfgs(path))
    return _is_cfg(path) or _is_weights(path)


def find_files(path: Path, other: Path | None) -> Files:
    """`path` is either file or their folder, and `other` is the second file if the user named it."""
    if other is not None and other.is_dir():
        raise ConverterError(f"--weights names the folder {other.name}", hint="name the .weights file")
    if other is not None and _is_cfg(other):
        if path.is_dir() or _is_cfg(path):
            raise ConverterError(f"{other.name} is a cfg", hint="give the .weights file with --weights")
        return Files(other, [path])
    if path.is_dir():
        weights = [other] if other else _with_suffix(path, *_WEIGHT_SUFFIXES)
        cfg = _only_cfg(_belonging_to(weights[0], _cfgs(path)) if len(weights) == 1 else _cfgs(path))
    elif other is None and not _is_cfg(path) and (_is_weights(path) or ".weights" in path.suffixes):
        return Files(_only_cfg(_belonging_to(path, _cfgs(path.parent))), [path])
    else:
        cfg = path
    if other is not None:
        return Files(cfg, [other])
    others = {_stem(file) for file in _cfgs(cfg.parent)} - {_stem(cfg)}
    candidates = [file for file in _with_suffix(cfg.parent, *_WEIGHT_SUFFIXES) if _stem(file) not in others]
    return Files(cfg, _belonging_to(cfg, candidates))


def find_names(cfg: Path) -> list[Path]:
    """The .names files that could hold the net's labels."""
    return _belonging_to(cfg, _with_suffix(cfg.parent, ".names"))


def _belonging_to(file: Path, candidates: list[Path]) -> list[Path]:
    return [other for other in candidates if _stem(other) == _stem(file)] or candidates


def _only_cfg(files: list[Path]) -> Path:
    advice = "name the .cfg, and the weights with --weights"
    if not files:
        raise ConverterError("Darknet's weights hold no network, and no .cfg was found", hint=advice)
    if len(files) > 1:
        raise ConverterError(f"could mean any of {', '.join(file.name for file in files)}", hint=advice)
    return files[0]


def _stem(file: Path) -> str:
    return re.sub(r"\.(cfg|weights|backup|names).*", "", file.name.lower())


def _cfgs(folder: Path) -> list[Path]:
    return list(filter(_is_cfg, _with_suffix(folder, ".cfg")))


def _with_suffix(folder: Path, *suffixes: str) -> list[Path]:
    """Browsers add `.txt` after a suffix, and macOS leaves a `._` twin beside each file."""
    files = (file for file in sorted(folder.iterdir()) if not file.name.startswith("._"))
    return [file for file in files if file.name.lower().removesuffix(".txt").endswith(suffixes) and file.is_file()]


def _head(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(_HEAD_BYTES)


def _is_cfg(file: Path) -> bool:
    """Its first line that is no comment opens [net]. Without its zero bytes, UTF-16 is recognized too."""
    lines = _head(file).lstrip(b"\xef\xbb\xbf\xfe\xff").translate(None, b" \t\0").splitlines()
    first = next((line for line in lines if line and not line.startswith((b"#", b";"))), b"")
    return first.startswith((b"[net]", b"[network]"))


def _is_weights(file: Path) -> bool:
    """They have no signature but a version, from 0.1.0 to 0.2.5 so far."""
    head = _head(file)
    if len(head) < 16:
        return False
    major, minor, revision = struct.unpack_from("<3I", head)
    return major == 0 and minor in (1, 2) and revision < 10 and file.name.lower().endswith(_WEIGHT_SUFFIXES)
