"""Reads ONNX models. Format detection imports this module for every model, so it imports neither onnx nor NumPy."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from converter.plugins import Frontend, Oracle, ReadRequest

if TYPE_CHECKING:
    from converter.ir import Graph

_IR_VERSION_TAG = 0x08
_IR_VERSIONS = range(3, 64)
_TAGS_AFTER_IR_VERSION = b"\x12\x1a\x22\x28\x32\x3a\x42\x72"


def _is_model(path: Path) -> bool:
    """A ModelProto starts with its IR version, where Caffe's and Paddle's messages start with a name or a block."""
    if path.suffix.lower() == ".mlmodel":  # Core ML's files start alike
        return False
    with path.open("rb") as file:
        tag, version, next_tag = file.read(3).ljust(3, b"\0")
    return tag == _IR_VERSION_TAG and version in _IR_VERSIONS and next_tag in _TAGS_AFTER_IR_VERSION


def _candidates(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.iterdir() if file.suffix.lower() == ".onnx" and file.is_file())


def _read(request: ReadRequest) -> Graph:
    from converter_from_onnx.reader import read

    return read(_candidates(request.path), request)


def _operators() -> Iterable[str]:
    from converter_from_onnx.operators import OPERATORS

    return OPERATORS.lowerings


def _oracle_arguments(request: ReadRequest) -> dict[str, object]:
    from converter_from_onnx.reader import oracle_arguments

    return oracle_arguments(_candidates(request.path)[0], request)


FRONTEND = Frontend(
    interface=1,
    title="ONNX",
    recognizes=lambda path: any(map(_is_model, _candidates(path))),
    read=_read,
    operators=_operators,
    options=frozenset({"input_names", "output_names"}),
    oracle=Oracle(frameworks="ONNX Runtime", script=Path(__file__).with_name("oracle.py"), arguments=_oracle_arguments),
)
