"""Reads Darknet models: a .cfg with its .weights. Everything but the recognition of files is imported on first use."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from converter.plugins import Frontend, Oracle, ReadRequest, option

from .files import recognizes

if TYPE_CHECKING:
    from converter.ir import Graph


@dataclass(frozen=True)
class DarknetOptions:
    nms: bool = option(False, "Append non-maximum suppression, and give the final boxes, scores and classes.")
    nms_score: float | None = option(
        None, "With --nms, the score that a box must exceed; 0.25 by default.", metavar="X"
    )
    nms_overlap: float | None = option(
        None, "With --nms, the most that boxes may overlap; 0.45 by default.", metavar="X"
    )


def _read(request: ReadRequest) -> Graph:
    from .reader import read

    return read(request)


def _operators() -> Iterable[str]:
    from .layers import SECTIONS

    return SECTIONS.lowerings


def _oracle_arguments(request: ReadRequest) -> dict[str, object]:
    from .opencv import oracle_arguments

    return oracle_arguments(request)


FRONTEND = Frontend(
    interface=1,
    title="Darknet",
    recognizes=recognizes,
    read=_read,
    operators=_operators,
    options=frozenset({"weights", "input_names", "output_names"}),
    options_class=DarknetOptions,
    oracle=Oracle(
        frameworks="OpenCV 4",
        script=Path(__file__).with_name("oracle.py"),
        arguments=_oracle_arguments,
        unknown_options=frozenset({"nms"}),
    ),
)
