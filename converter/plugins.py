"""The plugin interface, and how plugins are found. It imports no NumPy, and a plugin's top module should not."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from converter.conversion.files import check_download
from converter.conversion.plugin_options import fill_options, option
from converter.conversion.sources import note_source
from converter.importing.custom_operators import CustomOperator, operator

if TYPE_CHECKING:
    from converter.ir import Array, Graph, TensorType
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
    "note_source",
    "operator",
    "option",
    "read_array",
]

INTERFACE_VERSION = 1

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class _Request:
    options: Mapping[str, Any] = field(default_factory=dict)
    """The values that the user gave for the plugin's own options."""

    def options_as(self, options_class: type[T]) -> T:
        """The plugin's own options, checked against their types, with the defaults filled in."""
        return fill_options(options_class, {**vars(self), **self.options})


@dataclass(frozen=True, kw_only=True)
class _Plugin:
    interface: int
    """The INTERFACE_VERSION that the plugin was written for, as a literal."""
    title: str
    options: frozenset[str] = frozenset()
    """Which of the request's optional fields it heeds. The user's other options are refused."""
    options_class: type | None = None
    """A dataclass of its own options. Each field becomes a flag and a keyword, and is added to `options`."""

    def __post_init__(self) -> None:
        if self.options_class:
            object.__setattr__(
                self, "options", frozenset([*self.options, *(f.name for f in fields(self.options_class))])
            )


@dataclass(frozen=True, kw_only=True)
class ReadRequest(_Request):
    path: Path
    """The file or folder that the user named; it exists."""
    weights: Path | None = None
    input_shapes: Mapping[str, Sequence[int | str]] = field(default_factory=dict)
    """To be handed to the `Builder`."""
    output_names: Sequence[str] = ()
    """Source tensors that take the place of the model's outputs."""
    cut_inputs: Mapping[str, TensorType | None] = field(default_factory=dict)
    """Source tensors that become inputs, each with its type if reading the model up to there has told it."""
    signature: str | None = None
    """Repeats that entry of `options`, for a frontend that names it without declaring an `options_class`."""


@dataclass(frozen=True, kw_only=True)
class Oracle:
    """How `converter verify` gets the answers of a format's own framework; docs/verify.md describes the script."""

    frameworks: str
    """What must be installed, for messages."""
    script: Path
    """Runs in the framework's Python, where the converter may be missing."""
    arguments: Callable[[ReadRequest], Mapping[str, object]]
    """The keywords for the script's `answer`, as data that JSON can hold."""
    unknown_options: frozenset[str] = frozenset()
    """Those of the frontend's own options that the framework cannot follow. With one of them, it is not asked."""


@dataclass(frozen=True, kw_only=True)
class Frontend(_Plugin):
    """The object behind an entry point of the group `converter.frontends`.

    Its `options` may hold `weights`, `input_names` and `output_names`.
    """

    recognizes: Callable[[Path], bool]
    """Whether a file or folder is of this format, judged quickly by its content."""
    read: Callable[[ReadRequest], Graph]
    """Refusals get the model's path put in front of them."""
    operators: Callable[[], Iterable[str]]
    channel_axis: int = 1
    """Where the format keeps an image's channels, 1 or -1: asked only when no layer tells."""
    oracle: Oracle | None = None


@dataclass(frozen=True, kw_only=True)
class EmitRequest(_Request):
    path: Path
    """The file or folder to create, under its final name. All that is written beside it is moved into place too."""
    optimize: bool = True
    weights_dtype: Literal["float16", "int8"] | None = None
    """How to store float32 weights. The model still computes in float32."""
    # These four repeat entries of `options`, for a backend that names them without declaring an `options_class`.
    opset: int | None = None
    dequantize: bool = False
    prefix: str | None = None
    precision: Literal["tf32", "fp16"] | None = None


@dataclass(frozen=True, kw_only=True)
class Backend(_Plugin):
    """The object behind an entry point of the group `converter.backends`. Its `options` may hold `weights_dtype`."""

    emit: Callable[[Graph, EmitRequest], Iterable[str] | None]
    """May return remarks for the user, a line each."""
    suffix: str = ""
    """Of the file that it writes; empty for a package."""
    plan: Callable[[Graph, bool], Plan] | None = None
    """`plan(graph, optimize)`: the memory plan that `emit` would obey."""
    devices: Callable[[], Iterable[str]] | None = None
    """The devices that its packages could run on here. It raises a ConverterError that says what to install."""
    load: Callable[[Path], object] | None = None
    """For a package that is not Python: gives a stand-in for its `Model`, whose refusals are ValueErrors."""


def read_array(file: Path) -> Array:
    """The one array of real numbers in a .npy or .npz file that the user has named in an option."""
    from converter.conversion.feeding import arrays  # imports NumPy

    return arrays.read_array(file)
