"""Reads Paddle inference models: `inference.json`, `.pdmodel` and `__model__`."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from converter.plugins import Frontend, Oracle, ReadRequest
from converter_from_paddle.files import recognizes

if TYPE_CHECKING:
    from converter.ir import Graph


def _read(request: ReadRequest) -> Graph:
    from converter_from_paddle.reader import read

    return read(request)


def _operators() -> Iterable[str]:
    from converter_from_paddle.lod import MASK_OF_LENGTHS
    from converter_from_paddle.ops import TABLE

    return [type for type in TABLE.lowerings if type != MASK_OF_LENGTHS]


def _oracle_arguments(request: ReadRequest) -> dict[str, object]:
    from converter_from_paddle.reader import oracle_arguments

    return oracle_arguments(request)


FRONTEND = Frontend(
    interface=1,
    title="Paddle",
    recognizes=recognizes,
    read=_read,
    operators=_operators,
    options=frozenset({"weights", "input_names", "output_names"}),
    oracle=Oracle(frameworks="Paddle", script=Path(__file__).with_name("oracle.py"), arguments=_oracle_arguments),
)
