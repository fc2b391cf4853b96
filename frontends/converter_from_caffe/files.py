"""Tells Caffe's files by their content, and finds the prototxt and the caffemodel that belong together."""

import re
from pathlib import Path
from typing import Literal, NamedTuple

from converter.errors import ConverterError
from converter.plugins import check_download

_HEAD_BYTES = 1 << 16
_NET_TEXT = re.compile(rb"\blayers?[\s:]*[{<\[]|^[^\S\n]*input(_dim|_shape)?\s*[:{]", re.MULTILINE)
_SOLVER_TEXT = re.compile(rb"^[^\S\n]*(net|train_net|net_param|base_lr|lr_policy|max_iter)\s*[:{]", re.MULTILINE)
_FIRST_FIELD = re.compile(rb"\s*\w+\s*[:{<]")
# After the net's name come perhaps its settings and then a layer of any generation, or else an input's name.
_NET_BINARY = re.compile(
    rb"(\x28[\0\1])?(\x32\x02\x08[\0\1])?(\xa2\x06|\x12)[\x80-\xff]{0,4}[\x00-\x7f][\x0a\x12\x1a\x22]"
    rb"|\x1a[\x01-\x7f][ -~]"
)


class Files(NamedTuple):
    prototxt: Path | None
    caffemodels: list[Path]
    """Several where the choice is open."""
    is_guess: bool = False
    """The caffemodels only lie beside the prototxt, so they matter only if the net has weights."""


def recognizes(path: Path) -> bool:
    if path.is_dir():
        return bool(_caffemodels(path)) or any(map(_kind, _with_suffix(path, ".prototxt")))
    return _kind(path) is not None


def find_files(path: Path, other: Path | None) -> Files:
    """`path` is either file or their folder, and `other` is the second file if the user named it."""
    if other is not None and path.is_dir():
        return Files(_choose_prototxt(_prototxts(path), other), [other])
    if other is not None:
        return _pair(path, other)
    if path.is_dir():
        path = _only(_caffemodels(path) or _prototxts(path) or _with_suffix(path, ".prototxt"))
    if _is_text(path):
        return Files(path, _companions(path, _caffemodels(path.parent), _prototxts(path.parent)), is_guess=True)
    prototxts = _companions(path, _prototxts(path.parent), _caffemodels(path.parent))
    for file in [] if prototxts else _with_suffix(path.parent, ".prototxt"):
        check_download(file)  # rather than do without it, and convert the net as it was trained
    return Files(_choose_prototxt(prototxts, path), [path])


def _pair(one: Path, other: Path) -> Files:
    if other.is_dir() or _is_text(one) == _is_text(other):
        raise ConverterError(f"needs one prototxt and one caffemodel, but got {one.name} and {other.name}")
    return Files(one, [other]) if _is_text(one) else Files(other, [one])


def _companions(file: Path, candidates: list[Path], rivals: list[Path]) -> list[Path]:
    """The candidates that are named like `file`, or else those that are not named like another of its kind."""
    taken = set(map(_stem, rivals))
    namesakes = [other for other in candidates if _stem(other) == _stem(file)]
    return namesakes or [other for other in candidates if _stem(other) not in taken]


def _choose_prototxt(candidates: list[Path], caffemodel: Path) -> Path | None:
    namesakes = [file for file in candidates if _stem(file) == _stem(caffemodel)]
    deployed = [file for file in candidates if "deploy" in file.name.lower()]
    return _only(namesakes or deployed or candidates) if candidates else None


def _only(files: list[Path]) -> Path:
    if not files:
        raise ConverterError("holds no .prototxt or .caffemodel file")
    if len(files) > 1:
        names = ", ".join(file.name for file in files)
        raise ConverterError(f"could mean any of {names}", hint="name the prototxt, and the caffemodel with --weights")
    return files[0]


def _stem(file: Path) -> str:
    return re.sub(r"\.(prototxt|caffemodel).*", "", file.name.lower())


def _prototxts(folder: Path) -> list[Path]:
    return [file for file in _with_suffix(folder, ".prototxt") if _kind(file) == "net"]


def _caffemodels(folder: Path) -> list[Path]:
    return [file for file in _with_suffix(folder, ".caffemodel") if file.suffix.lower() in (".caffemodel", ".h5")]


def _with_suffix(folder: Path, suffix: str) -> list[Path]:
    """Browsers add `.txt` after a suffix, and macOS leaves a `._` twin beside each file."""
    files = (file for file in sorted(folder.iterdir()) if not file.name.startswith("._"))
    return [file for file in files if suffix in map(str.lower, file.suffixes) and file.is_file()]


def _is_text(file: Path) -> bool:
    """Whether to read the file as a prototxt. One that shows nothing by its content goes by its name."""
    kind = _kind(file)
    if kind == "solver":
        raise ConverterError(
            f"{file.name} is a solver file, which sets up training",
            hint="give the net's own prototxt (often deploy.prototxt) and its caffemodel",
        )
    return kind == "net" if kind else ".prototxt" in file.name.lower()


def _kind(file: Path) -> Literal["net", "solver", "weights"] | None:
    with file.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    # Without its byte order mark and its zero bytes, UTF-16 is recognised too, and then refused with advice.
    text = re.sub(rb"#[^\r\n]*", b"", head.lstrip(b"\xef\xbb\xbf\xfe\xff").replace(b"\0", b""))
    if _FIRST_FIELD.match(text) and not re.search(rb"[\x01-\x08]", text):
        if _NET_TEXT.search(text) and b"net_param" not in text.partition(b"layer")[0]:
            return "net"
        if _SOLVER_TEXT.search(text):
            return "solver"
    name_end = 2 + head[1] if head.startswith(b"\x0a") and len(head) > 1 else 0
    return "weights" if min(head[2:name_end], default=32) >= 32 and _NET_BINARY.match(head, name_end) else None
