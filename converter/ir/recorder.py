"""The heart of the builder: it types each layer as it is added, folds what it can, and keeps the source's names."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from converter.errors import ConverterError, InvalidModelError, UnsupportedError, explained, unknown_name
from converter.ir import folding
from converter.ir.checks import Checks
from converter.ir.dims import Dim, Expr, Shape, Symbol, is_read_at_run_time, symbols_of
from converter.ir.graph import Graph, Node, Origin, State, Tensor
from converter.ir.layer import Layer, as_tuple
from converter.ir.layers import Cast, ReadSizes, Sizes
from converter.ir.types import Array, Quantization, TensorType, as_shape

MAX_LAYERS = 1_000_000
MAX_RANK = 32
MAX_ELEMENTS = 1 << 36
MAX_NESTING = 16
MAX_SIZES_READ = 4096
_SIZE_TRACE_DEPTH = 12

Operand: TypeAlias = Tensor | ArrayLike | Expr | Sequence[Dim]
InputShapes: TypeAlias = Mapping[str, Sequence[int | str]]


@dataclass
class Scope:
    """A graph or subgraph in the making."""

    nodes: list[Node] = field(default_factory=list)
    check: Checks = field(default_factory=Checks)
    read_sizes: dict[Tensor, Array] = field(default_factory=dict)
    named_sizes: dict[Dim, Symbol] = field(default_factory=dict)

    def close(self, inputs: Sequence[Tensor], outputs: Mapping[str, Tensor], states: Sequence[State] = ()) -> Graph:
        """The graph, without the nodes that nothing needs."""
        guards = tuple(self.check.guards)
        needed: set[Tensor | Symbol] = {*outputs.values(), *(state.written for state in states)}
        needed.update(*(guard.symbols for guard in guards))
        nodes = []
        for node in reversed(self.nodes):
            if not needed.isdisjoint((*node.outputs, *node.layer.defines)):
                needed.update(node.inputs, node.needed_symbols)
                nodes.append(node)
        return Graph(tuple(inputs), dict(outputs), tuple(reversed(nodes)), guards=guards, states=tuple(states))


class Recorder:
    def __init__(self, input_shapes: InputShapes | None = None) -> None:
        """`input_shapes` are the user's, and take the place of those that the model declares."""
        self.metadata: dict[str, str] = {}
        self._input_shapes = dict(input_shapes or {})
        self._inputs: list[Tensor] = []
        self._aliases: dict[str, str] = {}
        self._states: dict[str, State] = {}
        self._scopes = [Scope()]
        self._producers: dict[Tensor, Node] = {}
        self._origins: tuple[Origin, ...] = ()
        self._symbol_numbers = itertools.count(1)

    @property
    def check(self) -> Checks:
        """For demands of one's own, such as `b.check.equal(size, 3, "why")`."""
        check = self._scopes[-1].check
        check.context = f"{self._origins[0]}: " if self._origins else ""
        return check

    @contextmanager
    def source(self, *origins: Origin) -> Iterator[None]:
        """Layers added in this block come from `origins`, and refusals name the first of them."""
        outer, self._origins = self._origins, tuple(dict.fromkeys(origins))
        try:
            with explained(str(origins[0]) if origins and origins != outer else ""):
                yield
        finally:
            self._origins = outer

    def input(
        self,
        name: str,
        dtype: DTypeLike,
        shape: Sequence[Dim | str | None] | None,
        quantization: Quantization | None = None,
        aliases: Sequence[str] = (),
    ) -> Tensor:
        """A string in `shape` names a dynamic dimension, and None is a nameless one."""
        if any(tensor.name == name for tensor in self._inputs):
            raise InvalidModelError(f"two inputs are called {name!r}")
        self._aliases.update((alias, name) for alias in aliases if alias != name)
        shape = next((self._input_shapes[key] for key in (name, *aliases) if key in self._input_shapes), shape)
        if shape is None:
            raise UnsupportedError(
                f"the model gives no shape for input {name!r}", hint=f"add --input-shape {name}=1,3,h,w"
            )
        named = [f"{name}_{axis}" if dim is None else dim for axis, dim in enumerate(shape)]
        type = TensorType(dtype, (Symbol(dim) if isinstance(dim, str) else dim for dim in named), quantization)
        with explained(f"input {name!r}"):
            self._admit(type)
        self._inputs.append(Tensor(type, name))
        return self._inputs[-1]

    def constant(self, value: Array | np.generic, name: str = "", quantization: Quantization | None = None) -> Tensor:
        """Keeps `value` itself, which must not change afterwards."""
        array = np.asarray(value)
        return Tensor(TensorType(array.dtype, array.shape, quantization), name, array)

    def tensor(self, value: Operand, dtype: DTypeLike) -> Tensor:
        """A tensor of numbers or dimensions, as `dtype`. One that is a tensor already stays as it is."""
        if isinstance(value, Tensor):
            return value
        array, dtype = np.asarray(value), np.dtype(dtype)
        if array.dtype == object and any(isinstance(item, Expr) for item in array.flat):
            if dtype.kind == "f":
                return self.apply(Cast(dtype), self.tensor(value, np.int64))
            return self.apply(Sizes(tuple(array.flat), array.shape, dtype))
        with np.errstate(all="ignore"):
            converted = array.astype(dtype, copy=False)
        if dtype.kind in "iu" and not np.array_equal(converted, array):
            raise InvalidModelError(f"{dtype} cannot hold {value}")
        return self.constant(converted)

    def apply(self, layer: Layer, *inputs: Tensor) -> Tensor:
        """Adds a layer with one output."""
        (output,) = self.apply_all(layer, *inputs)
        return output

    def apply_all(self, layer: Layer, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Adds a layer with any number of outputs."""
        types = as_tuple(layer.infer(self.check, *(tensor.type for tensor in inputs)))
        for type in types:
            self._admit(type)
        if (values := folding.fold_constants(layer, inputs, types)) is not None:
            return tuple(self.constant(value, "", type.quantization) for value, type in zip(values, types))
        if len(types) == 1 and folding.folds_sizes(layer, inputs, types[0]):
            known = [sizes for tensor in inputs if (sizes := self._known_sizes(tensor)) is not None]
            if len(known) == len(inputs):
                return (self.tensor(folding.fold_sizes(layer, known), types[0].dtype),)
        if len(self._producers) >= MAX_LAYERS:
            raise UnsupportedError(f"the model has more than {MAX_LAYERS:,} layers")
        node = Node(layer, inputs, tuple(map(Tensor, types)), self._origins)
        self._scopes[-1].nodes.append(node)
        self._producers.update(dict.fromkeys(node.outputs, node))
        return node.outputs

    def producer(self, tensor: Tensor) -> Node | None:
        return self._producers.get(tensor)

    def sizes(self, tensor: Tensor) -> Shape:
        """The elements of an integer tensor, as dimensions to build with.

        They are integers for a constant and expressions for shape arithmetic. What depends on data becomes a
        symbol, which may be negative.
        """
        self.check.same_dtype(tensor.type, kinds="iu")
        if int(tensor.size) > MAX_SIZES_READ:
            raise UnsupportedError(
                f"{tensor.type} is too large to be a list of sizes", hint=f"the limit is {MAX_SIZES_READ}"
            )
        return tuple(self._trace_sizes(tensor, _SIZE_TRACE_DEPTH).flat)

    def as_sizes(self, dims: Iterable[Dim]) -> Shape:
        """`dims`, fit for a shape: one that rests on values read at run time is checked, and named by a new symbol.

        That keeps expressions short, and keeps a size from being taken for a Reshape's -1.
        """
        return tuple(self._name_size(dim) if is_read_at_run_time(dim) else dim for dim in as_shape(dims))

    def fresh_symbol(self, *, signed: bool = False) -> Symbol:
        """A symbol for a size that depends on data."""
        taken = {symbol.name for tensor in self._inputs for symbol in symbols_of(tensor.shape)}
        names = (f"size{number}" for number in self._symbol_numbers)
        return Symbol(next(name for name in names if name not in taken), signed=signed)

    def read_state(self, name: str, initial: Array, quantization: Quantization | None = None) -> Tensor:
        """The present value of a state. It starts as `initial`, and persists between runs."""
        if name not in self._states:
            read = Tensor(TensorType(initial.dtype, initial.shape, quantization), name)
            self._states[name] = State(name, initial, read, read)
        return self._states[name].written

    def write_state(self, name: str, value: Tensor) -> None:
        """Gives a new value, of the same type, to a state that has been read."""
        if len(self._scopes) > 1:
            raise UnsupportedError(f"state {name!r} is written inside a branch or a loop")
        state = self._states[name]
        self.check.same_dtype(state.read.type, value.type)
        self.check.same_shape(value.shape, state.read.shape, f"the new value of state {name!r}")
        self._states[name] = replace(state, written=value)

    def finish(self, outputs: Mapping[str, Tensor]) -> Graph:
        names = [tensor.name for tensor in self._inputs]
        for name in self._input_shapes:
            if name not in names and name not in self._aliases:
                raise ConverterError(unknown_name("input", name, names))
        self.check.that(bool(outputs), "the model has no outputs")
        symbols = dict.fromkeys(dim for tensor in self._inputs for dim in tensor.shape if isinstance(dim, Symbol))
        graph = self._scopes[0].close(self._inputs, outputs, list(self._states.values()))
        return replace(graph, symbols=tuple(symbols), aliases=self._aliases, metadata=self.metadata)

    @contextmanager
    def _subgraph(self) -> Iterator[Scope]:
        if len(self._scopes) > MAX_NESTING:
            raise UnsupportedError(f"branches and loops are nested more than {MAX_NESTING} deep")
        self._scopes.append(Scope())
        try:
            yield self._scopes[-1]
        finally:
            self._scopes.pop()

    def _admit(self, type: TensorType) -> None:
        if type.dtype.kind not in "biufc":
            raise UnsupportedError(f"elements of type {type.dtype} are not supported")
        count = 1
        for dim in type.shape:
            if isinstance(dim, int) and dim >= 0:
                count *= max(dim, 1)
            elif isinstance(dim, int) or is_read_at_run_time(dim):
                self.check.at_least(dim, 0, f"a size in {type} is negative")
        if type.rank > MAX_RANK or count > MAX_ELEMENTS:
            raise UnsupportedError(
                f"{type} is past the limits of {MAX_RANK} axes and {MAX_ELEMENTS:,} elements",
                hint="choose smaller shapes",
            )

    def _name_size(self, dim: Dim) -> Symbol:
        for scope in self._scopes:
            if dim in scope.named_sizes:
                return scope.named_sizes[dim]
        self.check.at_least(dim, 0, "a size is negative")
        self._scopes[-1].named_sizes[dim] = symbol = self.fresh_symbol()
        self.apply_all(ReadSizes((symbol,)), self.tensor(dim, np.int64))
        return symbol

    def _known_sizes(self, tensor: Tensor) -> Array | None:
        if tensor.value is not None:
            return tensor.value.astype(np.int64).astype(object)
        node = self.producer(tensor)
        if node and isinstance(node.layer, Sizes):
            return np.array(node.layer.values, object).reshape(node.layer.shape)
        return None

    def _trace_sizes(self, tensor: Tensor, depth: int) -> Array:
        """Reads as little as it can at run time, so that the known parts of a half-known shape stay known."""
        if (known := self._known_sizes(tensor)) is not None:
            return known
        for scope in self._scopes:
            if tensor in scope.read_sizes:
                return scope.read_sizes[tensor]
        node = self.producer(tensor)
        if node and depth and folding.folds_sizes(node.layer, node.inputs, tensor.type) and _all_integers(node):
            sizes = folding.fold_sizes(node.layer, [self._trace_sizes(x, depth - 1) for x in node.inputs])
        else:
            symbols = tuple(self.fresh_symbol(signed=True) for _ in range(tensor.size))
            self.apply_all(ReadSizes(symbols), tensor)
            sizes = np.array(symbols, object).reshape(tensor.shape)
        self._scopes[-1].read_sizes[tensor] = sizes
        return sizes


def _all_integers(node: Node) -> bool:
    return all(tensor.dtype.kind == "i" for tensor in node.inputs)
