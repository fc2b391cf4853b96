"""The TFLite frontend. Only `read` and `operators` load the rest of it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from converter.plugins import Frontend, Oracle, ReadRequest, note_source, option

if TYPE_CHECKING:
    from converter.ir import Graph

IDENTIFIER = b"TFL3"


@dataclass(frozen=True)
class TfliteOptions:
    signature: str | None = option(None, "The entry point, where a model has several.", metavar="NAME")
    dynamic_range: Literal["float", "int8"] = option(
        "float", "Between integer weights, keep the activations as floats, or round them to int8 as LiteRT does."
    )


def recognizes(path: Path) -> bool:
    return bool(_models_at(path))


def read(request: ReadRequest) -> Graph:
    from converter.errors import ConverterError, explained
    from converter_from_tflite.entry import convert_model
    from converter_from_tflite.reader import read_model

    models = _models_at(request.path)
    if len(models) > 1:
        raise ConverterError("the folder holds several models", hint=f"name one of {', '.join(m.name for m in models)}")
    if not models:
        raise ConverterError(f"it is no TFLite model, which has {IDENTIFIER.decode()} in its first 8 bytes")
    note_source(models[0])
    with explained(models[0].name if request.path.is_dir() else ""):
        return convert_model(read_model(models[0].read_bytes()), request)


def operators() -> Iterable[str]:
    from converter_from_tflite.table import OPERATORS

    return OPERATORS.lowerings


def _models_at(path: Path) -> list[Path]:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [file for file in files if file.is_file() and _has_identifier(file)]


def _has_identifier(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(8)[4:] == IDENTIFIER


def _oracle_arguments(request: ReadRequest) -> dict[str, object]:
    from converter_from_tflite.entry import oracle_arguments

    return oracle_arguments(_models_at(request.path)[0], request)


FRONTEND = Frontend(
    interface=1,
    title="TFLite",
    recognizes=recognizes,
    read=read,
    operators=operators,
    options=frozenset({"input_names", "output_names"}),
    options_class=TfliteOptions,
    channel_axis=-1,
    oracle=Oracle(frameworks="LiteRT", script=Path(__file__).with_name("oracle.py"), arguments=_oracle_arguments),
)
