"""What the backend needs to know about the processors that a package is for. processors.py has the descriptions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from converter.ir import Builder, Layer, Node, Tensor


@dataclass(frozen=True)
class Site:
    """The place of a layer in the graph that is being written."""

    b: Builder
    producer: Node | None = None
    """That of the first input, if nothing else reads that input."""
    allows_winograd: bool = False
    """It also allows the other forms that enlarge the weights, or let an infinity reach neighbouring outputs."""
    max_lanes: int = 16

    def replace_producer(self, layer: Layer, inputs: Sequence[Tensor]) -> Tensor:
        """Adds a layer that comes from the same source operators as the producer, which is then left unused."""
        assert self.producer
        with self.b.source(*self.producer.origins):
            return self.b.apply(layer, *inputs)


KernelRule: TypeAlias = Callable[..., Tensor | tuple[Tensor, ...] | None]
"""`rule(site, layer, *inputs)` adds the kernels that compute the layer, or gives None to leave the layer as it is."""
KernelTable: TypeAlias = Mapping[type[Any], KernelRule]


class Registers(NamedTuple):
    number: int
    lanes: int
    """Of 32 bits each."""
    loads_come_first: bool = False
    """Whether the compiler does all of a loop's loads before its arithmetic, as V8 does. Each then holds a register."""


_AVX512, _AVX2 = Registers(32, 16), Registers(16, 8)


@dataclass(frozen=True, kw_only=True)
class Processor:
    composite_kernels: KernelTable = field(default_factory=dict)
    """For composite layers, before they are decomposed."""
    kernels: KernelTable = field(default_factory=dict)
    """For primitive layers. Those that are left run on the generic kernels."""
    has_vectors: bool = False
    """Whether the generic kernels may use vector.h."""
    max_lanes: int = 16
    """Of the widest vectors that the code may be compiled for."""
    has_threads: bool = False
    has_clock: bool = True
    """Without one, the code ignores `context.seconds`."""
    alignment: int = 64
    """Of the arena and the buffers in it, in bytes."""
    wide_registers: Registers = _AVX512
    narrow_registers: Registers = _AVX2
    """A matrix product gets a tile for each of these two, and the C compiler keeps the one that suits its flags."""
    first_cache_bytes: int = 16 << 10
    second_cache_bytes: int = 384 << 10
    """These two say how much of each cache one operand may take."""
