"""The plugin interface, and how plugins are found. It imports no NumPy, and a plugin's top module should not."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from converter.ir import Graph
    from converter.memory import Plan

INTERFACE_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class ReadRequest:
    path: Path
    """The file or folder that the user named; it exists."""
    weights: Path | None = None
    input_shapes: Mapping[str, Sequence[int | str]] = field(default_factory=dict)
    """To be handed to the `Builder`."""
    signature: str | None = None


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
    """Which of `weights` and `signature` mean something in this format; the others are refused."""


@dataclass(frozen=True, kw_only=True)
class EmitRequest:
    path: Path
    """The file or folder to create, under its final name. All that is written beside it is moved into place too."""
    optimize: bool = True
    opset: int | None = None
    dequantize: bool = False


@dataclass(frozen=True, kw_only=True)
class Backend:
    """The object behind an entry point of the group `converter.backends`."""

    interface: int
    title: str
    emit: Callable[[Graph, EmitRequest], None]
    suffix: str = ""
    """Of the file that it writes; empty for a package."""
    plan: Callable[[Graph, bool], Plan] | None = None
    """`plan(graph, optimize)`: the memory plan that `emit` would obey."""
    options: frozenset[str] = frozenset()
    """Which of `opset` and `dequantize` it takes; the others are refused."""
