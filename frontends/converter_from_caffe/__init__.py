"""Reads Caffe models. Everything but the recognition of files is imported on first use."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from converter.plugins import Frontend, Oracle, ReadRequest

from .files import recognizes

if TYPE_CHECKING:
    from converter.ir import Graph


def _read(request: ReadRequest) -> Graph:
    from .reader import read

    return read(request)


def _operators() -> list[str]:
    from .reader import layer_types

    return layer_types()


def _oracle_arguments(request: ReadRequest) -> dict[str, object]:
    from .reader import oracle_arguments

    return oracle_arguments(request)


FRONTEND = Frontend(
    interface=1,
    title="Caffe",
    recognizes=recognizes,
    read=_read,
    operators=_operators,
    options=frozenset({"weights", "input_names", "output_names"}),
    oracle=Oracle(
        frameworks="pycaffe or OpenCV 4", script=Path(__file__).with_name("oracle.py"), arguments=_oracle_arguments
    ),
)
