"""The planner's result, and what a backend tells the planner."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Literal, TypeAlias

from converter.ir import Dim, DType, Graph, Node, Shape, Symbol, Tensor, layers
from converter.ir.dims import is_zero, substitute

Reason: TypeAlias = Literal["reshape", "slice", "transpose", "broadcast", "in place", "concat"]


@dataclass(eq=False)
class Buffer:
    """A stretch of the arena, alive from step `first` to step `last`.

    Step 0 fills the inputs, node i is step i + 1, and the step after the last node reads the results.
    """

    nbytes: Dim
    first: int
    last: int


@dataclass(frozen=True)
class View:
    """Where a tensor's elements lie. The offset and the strides count elements."""

    storage: Buffer | Tensor
    """A buffer, or a constant, a state or an input that stays in place, which is contiguous and outside the arena."""
    offset: Dim
    shape: Shape
    strides: Shape

    @cached_property
    def is_contiguous(self) -> bool:
        dense = contiguous_strides(self.shape)
        return all(size == 1 or a == b for size, a, b in zip(self.shape, self.strides, dense))

    def through(self, node: Node) -> View | None:
        """If this is the input of a Reshape, Slice, Transpose or Broadcast: the output, in the same memory.

        None for other layers, and for a Reshape of a view that is not contiguous.
        """
        match node.layer:
            case layers.Reshape(shape) if self.is_contiguous:
                return replace(self, shape=shape, strides=contiguous_strides(shape))
            case layers.Slice(starts, shape, steps):
                offset = self.offset + sum(start * stride for start, stride in zip(starts, self.strides))
                return View(self.storage, offset, shape, tuple(a * b for a, b in zip(steps, self.strides)))
            case layers.Transpose(order):
                return replace(self, shape=node.outputs[0].shape, strides=tuple(self.strides[axis] for axis in order))
            case layers.Broadcast(shape):
                axes = zip(self.shape, shape, self.strides)
                strides = (stride if old == new else stride * (1 - is_zero(old - 1)) for old, new, stride in axes)
                return replace(self, shape=shape, strides=tuple(strides))
        return None


@dataclass(frozen=True)
class Alias:
    """Why a tensor shares its memory with another."""

    of: Tensor
    reason: Reason


@dataclass(frozen=True, kw_only=True)
class Target:
    """What a backend can do. Every kernel takes contiguous views, and any view can be copied out as a result."""

    alignment: int = 64
    max_arena_bytes: int | None = None
    element_bytes: Callable[[DType], int] = lambda dtype: dtype.itemsize
    """For a target that stores some types wider or narrower than they are."""
    reads_strided: Callable[[Node, Tensor, View], bool] = lambda node, tensor, view: False
    """Whether the node's kernel takes this view, which is not contiguous, for that input."""
    writes_strided: Callable[[Node, View], bool] = lambda node, view: False
    overwrites: Callable[[Node], Iterable[Tensor]] = lambda node: ()
    """The inputs in whose very place the kernel can write its one output."""
    scratch_bytes: Callable[[Node], Dim] = lambda node: 0
    reads_inputs_in_place: bool = False
    """Whether the inputs stay in the caller's memory, like constants, and take no room in the arena."""


@dataclass(frozen=True)
class Plan:
    """A tensor without a view lives outside the arena, in memory of its own that is no view of the arena.

    Those are the tensors whose sizes depend on data, and those inside subgraphs.
    """

    graph: Graph
    """With its nodes in the order in which they must run."""
    views: Mapping[Tensor, View]
    aliases: Mapping[Tensor, Alias]
    free: frozenset[Node]
    """Nodes that compute nothing. A Concat that is not free copies only the parts that are not in place."""
    scratch: Mapping[Node, Buffer]
    buffers: Sequence[Buffer]
    """In the order of placement: each starts at the highest end among the earlier ones that are alive with it."""
    alignment: int
    typical_sizes: Mapping[Symbol, int]
    """The sizes for which the orders were chosen. The plan is valid at every size."""

    def is_in_place(self, part: Tensor, concat: Node) -> bool:
        return self.aliases.get(part) == Alias(concat.outputs[0], "concat")

    def layout(self, sizes: Mapping[Symbol, int] | None = None) -> Layout:
        nbytes = aligned_sizes(self.buffers, self.typical_sizes if sizes is None else sizes, self.alignment)
        steps, heights = [0], [0]  # the highest end so far, from each of these steps to the next
        offsets = {}
        for buffer in self.buffers:
            offsets[buffer] = max(heights[bisect_right(steps, buffer.first) - 1 : bisect_right(steps, buffer.last)])
            covered = slice(bisect_left(steps, buffer.first), bisect_right(steps, buffer.last + 1))
            heights[covered] = offsets[buffer] + nbytes[buffer], heights[covered.stop - 1]
            steps[covered] = buffer.first, buffer.last + 1
        return Layout(offsets, nbytes, max(heights), peak_bytes(nbytes))


@dataclass(frozen=True)
class Layout:
    """A plan at given sizes, in bytes. Sizes are rounded up to the alignment."""

    offsets: Mapping[Buffer, int]
    nbytes: Mapping[Buffer, int]
    arena_bytes: int
    lower_bound_bytes: int


def contiguous_strides(shape: Shape) -> Shape:
    strides: list[Dim] = [1]
    for size in shape[:0:-1]:
        strides.append(strides[-1] * size)
    return tuple(strides[: len(shape)][::-1])


def aligned_sizes(buffers: Iterable[Buffer], sizes: Mapping[Symbol, int], alignment: int) -> dict[Buffer, int]:
    return {buffer: -(-max(int(substitute(buffer.nbytes, sizes)), 0) // alignment) * alignment for buffer in buffers}


def peak_bytes(nbytes: Mapping[Buffer, int]) -> int:
    """The most bytes that are alive at one time."""
    return max(live_bytes(nbytes))


def live_bytes(nbytes: Mapping[Buffer, int]) -> list[int]:
    """The bytes that are alive at each step."""
    changes = [0] * (max((buffer.last for buffer in nbytes), default=0) + 2)
    for buffer, size in nbytes.items():
        changes[buffer.first] += size
        changes[buffer.last + 1] -= size
    return list(accumulate(changes))
