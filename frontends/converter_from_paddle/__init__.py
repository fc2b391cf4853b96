"""Reads Paddle inference models: `inference.json`, `.pdmodel` and `__model__`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from converter.plugins import Frontend, ReadRequest
from converter_from_paddle.files import recognizes

if TYPE_CHECKING:
    from converter.ir import Graph


def _read(request: ReadRequest) -> Graph:
    from converter_from_paddle.reader import read

    return read(request)


def _operators() -> Iterable[str]:
    from converter_from_paddle.ops import TABLE

    return TABLE.lowerings


FRONTEND = Frontend(
    interface=1,
    title="Paddle",
    recognizes=recognizes,
    read=_read,
    operators=_operators,
    options=frozenset({"weights", "input_names", "output_names"}),
)
