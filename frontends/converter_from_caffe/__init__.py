"""Reads Caffe models. Everything but the recognition of files is imported on first use."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from converter.plugins import Frontend, Oracle, ReadRequest, option

from .files import recognizes

if TYPE_CHECKING:
    from converter.ir import Graph


@dataclass(frozen=True)
class CaffeOptions:
    layer_weights: Mapping[str, Path] = option(
        {}, "A layer's weights from a .npy file; LAYER:1 is its second blob.", metavar="LAYER=FILE"
    )
    align_crops: bool = option(False, "Align each Crop without crop_param from the strides and pads, as HED does.")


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
    options_class=CaffeOptions,
    oracle=Oracle(
        frameworks="pycaffe or OpenCV 4",
        script=Path(__file__).with_name("oracle.py"),
        arguments=_oracle_arguments,
        unknown_options=frozenset({"layer_weights", "align_crops"}),
    ),
)
