"""Reads the models of Keras 2 and 3: .h5, .hdf5, .keras, and JSON beside its weights."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from converter.plugins import Frontend, Oracle, ReadRequest
from converter_from_keras.files import recognizes

if TYPE_CHECKING:
    from converter.ir import Graph


def _read(request: ReadRequest) -> Graph:
    from converter_from_keras.reader import read

    return read(request)


def _operators() -> Iterable[str]:
    from converter_from_keras.reader import OPERATORS

    return OPERATORS.lowerings


def _oracle_arguments(request: ReadRequest) -> dict[str, object]:
    from converter_from_keras.reader import oracle_arguments

    return oracle_arguments(request)


FRONTEND = Frontend(
    interface=1,
    title="Keras",
    recognizes=recognizes,
    read=_read,
    operators=_operators,
    options=frozenset({"weights", "input_names", "output_names"}),
    channel_axis=-1,
    oracle=Oracle(
        frameworks="Keras 3, or tf-keras for a file from Keras 2",
        script=Path(__file__).with_name("oracle.py"),
        arguments=_oracle_arguments,
    ),
)
