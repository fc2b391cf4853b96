"""The plugin interface, and how plugins are found. It imports no NumPy, and a plugin's top module should not."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from converter.custom import CustomOperator, operator
from converter.files import check_download

if TYPE_CHECKING:
    from converter.ir import Graph, TensorType
    from converter.memory import Plan

__all__ = [
    "INTERFACE_VERSION",
    "Backend",
    "CustomOperator",
    "EmitRequest",
    "Frontend",
    "Oracle",
    "ReadRequest",
    "check_download",
    "operator",
]

INTERFACE_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class ReadRequest:
    path: Path
    """The file or folder that the user named; it exists."""
    weights: Path | None = None
    input_shapes: Mapping[str, Sequence[int | str]] = field(default_factory=dict)
    """To be handed to the `Builder`."""
    signature: str | None = None
    output_names: Sequence[str] = ()
    """Source tensors that take the place of the model's outputs."""
    cut_inputs: Mapping[str, TensorType | None] = field(default_factory=dict)
    """Source tensors that become inputs, each with its type if reading the model up to there has told it."""


@dataclass(frozen=True, kw_only=True)
class Oracle:
    """How `converter verify` gets the answers of a format's own framework; docs/verify.md describes the script."""

    frameworks: str
    """What must be installed, for messages."""
    script: Path
    """Runs in the framework's Python, where the converter may be missing."""
    arguments: Callable[[ReadRequest], Mapping[str, object]]
    """The keywords for the script's `answer`, as data that JSON can hold."""


@dataclass(frozen=True, kw_only=True)
class Frontend:
    """The object behind an entry point of the group `converter.frontends`."""

    interface: int
    """The INTERFACE_VERSION that the plugin was written for, as a literal."""
    title: str
    recognizes: Callable[[Path], bool]
    """Whether a file or folder is of this format, judged quickly by its content."""
    read: Callable[[ReadRequest], Graph]
    """Refusals get the model's path put in front of them."""
    operators: Callable[[], Iterable[str]]
    options: frozenset[str] = frozenset()
    """Which of `weights`, `signature`, `input_names` and `output_names` it takes; the others are refused."""
    channel_axis: int = 1
    """Where the format keeps an image's channels, 1 or -1: asked only when no layer tells."""
    oracle: Oracle | None = None


@dataclass(frozen=True, kw_only=True)
class EmitRequest:
    path: Path
    """The file or folder to create, under its final name. All that is written beside it is moved into place too."""
    optimize: bool = True
    opset: int | None = None
    dequantize: bool = False
    weights_dtype: Literal["float16", "int8"] | None = None
    """How to store float32 weights. The model still computes in float32."""
    prefix: str | None = None
    """Of the symbols in C."""
    precision: Literal["tf32", "fp16"] | None = None
    """What matrix products may round their operands to."""


@dataclass(frozen=True, kw_only=True)
class Backend:
    """The object behind an entry point of the group `converter.backends`."""

    interface: int
    title: str
    emit: Callable[[Graph, EmitRequest], Iterable[str] | None]
    """May return remarks for the user, a line each."""
    suffix: str = ""
    """Of the file that it writes; empty for a package."""
    plan: Callable[[Graph, bool], Plan] | None = None
    """`plan(graph, optimize)`: the memory plan that `emit` would obey."""
    options: frozenset[str] = frozenset()
    """Which of `opset`, `dequantize`, `weights_dtype`, `prefix` and `precision` it takes; the others are refused."""
    devices: Callable[[], Iterable[str]] | None = None
    """The devices that its packages could run on here. It raises a ConverterError that says what to install."""
