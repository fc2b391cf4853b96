"""Reads MXNet models: `-symbol.json` with `.params`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from converter.plugins import Frontend, ReadRequest
from converter_from_mxnet.files import recognizes

if TYPE_CHECKING:
    from converter.ir import Graph


def _read(request: ReadRequest) -> Graph:
    from converter_from_mxnet.reader import read  # imports NumPy, which detection does not need

    return read(request)


def _operators() -> Iterable[str]:
    from converter_from_mxnet.ops import TABLE

    return TABLE.lowerings


FRONTEND = Frontend(
    interface=1,
    title="MXNet",
    recognizes=recognizes,
    read=_read,
    operators=_operators,
    options=frozenset({"weights", "input_names", "output_names"}),
)
