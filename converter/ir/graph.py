"""The layer graph: plain data, in single assignment. A `Builder` makes it and nothing changes it afterwards."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from converter.ir.checks import Guard
from converter.ir.dims import Dim, Shape, Symbol, symbols_of
from converter.ir.layer import Layer, Nested
from converter.ir.types import Array, DType, Quantization, TensorType


@dataclass(eq=False, slots=True)
class Tensor:
    type: TensorType
    name: str = ""
    """The source's name, which need not be unique; empty for a value that the source does not have."""
    value: Array | None = field(default=None, repr=False)
    """The contents of a constant. No node produces a constant, and any graph may read one."""

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def rank(self) -> int:
        return len(self.type.shape)

    @property
    def size(self) -> Dim:
        return self.type.size

    @property
    def quantization(self) -> Quantization | None:
        return self.type.quantization


@dataclass(frozen=True)
class Origin:
    """An operator of the source model, with the names of the tensors that it wrote."""

    operator: str
    name: str
    tensors: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.operator} {self.name!r}"


@dataclass(frozen=True, eq=False)
class Node:
    layer: Layer
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    origins: tuple[Origin, ...] = ()

    @property
    def name(self) -> str:
        """The source's name for the layer."""
        return self.origins[0].name if self.origins else ""

    @property
    def subgraphs(self) -> tuple[Graph, ...]:
        return self.layer.subgraphs if isinstance(self.layer, Nested) else ()

    @property
    def flops(self) -> Dim:
        return self.layer.flops([x.type for x in self.inputs], [y.type for y in self.outputs])

    @property
    def needed_symbols(self) -> frozenset[Symbol]:
        """The symbols that must be bound before the node runs."""
        used = self.layer.symbols | symbols_of(dim for output in self.outputs for dim in output.shape)
        return used.union(*(graph.outer_symbols for graph in self.subgraphs)).difference(self.layer.defines)


@dataclass(frozen=True, eq=False)
class State:
    """A value that persists between runs: `read` holds it when a run starts, and `written` is kept for the next."""

    name: str
    initial: Array
    read: Tensor
    written: Tensor


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes in an order in which they can run.

    A subgraph's inputs are its own parameters, then the very tensors of the enclosing graph that it reads;
    the node that holds it lists those among its inputs too. Its outputs count by position.
    """

    inputs: tuple[Tensor, ...]
    outputs: Mapping[str, Tensor]
    nodes: tuple[Node, ...]
    symbols: tuple[Symbol, ...] = ()
    """The symbols that the shapes of the inputs bind."""
    guards: tuple[Guard, ...] = ()
    states: tuple[State, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Other names that are accepted for inputs: {alias: name}."""
    metadata: Mapping[str, str] = field(default_factory=dict)
    """Texts that travel with the model, such as "labels" and "character", which hold one entry a line."""

    @property
    def results(self) -> tuple[Tensor, ...]:
        """What must exist when a run ends: the outputs, then the next states."""
        return (*self.outputs.values(), *(state.written for state in self.states))

    @cached_property
    def producers(self) -> Mapping[Tensor, Node]:
        return {output: node for node in self.nodes for output in node.outputs}

    @cached_property
    def readers(self) -> Mapping[Tensor, list[Node]]:
        """The nodes that read a tensor, once for each time that they do; empty for one that none reads."""
        readers = defaultdict(list)
        for node in self.nodes:
            for tensor in node.inputs:
                readers[tensor].append(node)
        return readers

    @cached_property
    def outer_symbols(self) -> frozenset[Symbol]:
        """The symbols that a subgraph takes from the graphs around it."""
        used = symbols_of(dim for tensor in self.inputs for dim in tensor.shape)
        used = used.union(*(node.needed_symbols for node in self.nodes), *(guard.symbols for guard in self.guards))
        return used.difference(self.symbols, *(node.layer.defines for node in self.nodes))

    @cached_property
    def guards_after(self) -> Mapping[Node | None, list[Guard]]:
        """The guards under the node that binds their last symbol, or under None if they come before all nodes."""
        bound_at = {symbol: index for index, node in enumerate(self.nodes) for symbol in node.layer.defines}
        placed = defaultdict(list)
        for guard in self.guards:
            index = max(bound_at.get(symbol, -1) for symbol in guard.symbols)
            placed[self.nodes[index] if index >= 0 else None].append(guard)
        return placed

    def walk(self) -> Iterator[Node]:
        """Every node, those of subgraphs included."""
        for node in self.nodes:
            yield node
            for subgraph in node.subgraphs:
                yield from subgraph.walk()

    def constants(self) -> list[Tensor]:
        """Each constant that the graph or a subgraph reads, once, in order of first use."""
        used = [tensor for node in self.nodes for tensor in node.inputs] + list(self.results)
        used += [tensor for node in self.nodes for graph in node.subgraphs for tensor in graph.constants()]
        return [tensor for tensor in dict.fromkeys(used) if tensor.value is not None]
