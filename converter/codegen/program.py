"""A planned graph as plain steps, which a compiled backend prints one by one.

Steps speak of integer variables as symbols: the model's sizes, offsets in the arena, and conditions.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from converter.ir import Array, Dim, DType, Graph, Guard, Layer, Origin, Shape, Symbol, Tensor
from converter.ir.broadcasting import align_right
from converter.memory import Buffer, contiguous_strides


@dataclass(frozen=True)
class Operand:
    """Where a step finds a tensor in memory."""

    storage: Tensor | None
    """A constant, the `read` tensor of a state, or None for the arena."""
    offset: Dim
    """In bytes, from the start of the storage."""
    dtype: DType
    shape: Shape
    strides: Shape
    """In elements; they may be zero or negative."""
    name: str = field(default="", compare=False)
    """The source's name for the tensor, or else for the operator that computes it. It need not be unique."""
    input: int | None = field(default=None, compare=False)
    """The position of the model's input that this is a view of, if nothing ever writes to that input's buffer."""

    @property
    def is_contiguous(self) -> bool:
        dense = contiguous_strides(self.shape)
        return all(size == 1 or a == b for size, a, b in zip(self.shape, self.strides, dense))

    @property
    def literal(self) -> Array | None:
        """The value of a constant with one element, which code holds in place of reading it."""
        value = None if self.storage is None else self.storage.value
        return value.reshape(()) if value is not None and value.size == 1 else None

    def strides_within(self, rank: int) -> Shape:
        """The strides by which it broadcasts from the right, to `rank` axes."""
        axes = zip(align_right(self.shape, rank), align_right(self.strides, rank))
        return tuple(0 if size == 1 else stride for size, stride in axes)

    def position(self, at: Sequence[Dim]) -> Dim:
        """How many elements after its start the one at these coordinates lies."""
        return sum(index * stride for index, stride in zip(at, self.strides_within(len(at))))


@dataclass(frozen=True)
class Copy(Layer):
    """Writes its input to its output, which has the same shape and other strides."""

    is_pointwise = True


@dataclass(frozen=True)
class Compute:
    """Runs a layer. One that `defines` a symbol sets it, and has room in its output for the largest result.

    A ScatterND gets only its indices and updates; its output already holds the copy that it changes.
    """

    layer: Layer
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    origins: tuple[Origin, ...]
    scratch: Operand | None = None
    title: str = field(default="Copy", compare=False)
    """As `Layer.title` gives it."""


@dataclass(frozen=True)
class Assign:
    symbol: Symbol
    value: Dim


@dataclass(frozen=True)
class Read:
    """Sets symbols to the elements of a contiguous tensor of integers or booleans."""

    symbols: tuple[Symbol, ...]
    source: Operand


@dataclass(frozen=True)
class Allocate:
    """Sets `symbol` to the offset of a free, aligned block above the planned buffers. Even an empty one is distinct."""

    symbol: Symbol
    nbytes: Dim


@dataclass(frozen=True)
class Release:
    symbol: Symbol


@dataclass(frozen=True)
class Branch:
    condition: Dim
    """True unless zero."""
    then: tuple[Step, ...]
    otherwise: tuple[Step, ...]


@dataclass(frozen=True)
class Loop:
    condition: Symbol
    """True unless zero. The body sets it anew, by a Read unless the number of rounds is known."""
    body: tuple[Step, ...]


Step: TypeAlias = Compute | Guard | Assign | Read | Allocate | Release | Branch | Loop


@dataclass(frozen=True)
class Program:
    """A run checks `guards`, places the buffers, fills `inputs`, takes the steps and reads `outputs`.

    Inputs and outputs are contiguous and lie in the arena. The steps end by writing the next states.
    """

    graph: Graph
    guards: Sequence[Guard]
    buffers: Sequence[tuple[Dim, Buffer]]
    """Each with its offset: a number, or in a dynamic model a symbol to be set as `Plan.buffers` says."""
    inputs: Sequence[Operand]
    steps: Sequence[Step]
    outputs: Sequence[Operand]


def walk(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        if isinstance(step, Branch):
            yield from walk(step.then + step.otherwise)
        elif isinstance(step, Loop):
            yield from walk(step.body)
