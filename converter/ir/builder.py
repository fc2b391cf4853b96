"""The builder that frontends and passes write graphs with. This file adds control flow to the calls it inherits."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from converter.errors import UnsupportedError
from converter.ir.arithmetic import Arithmetic
from converter.ir.dims import Dim, Symbol, symbols_of
from converter.ir.graph import Graph, Tensor
from converter.ir.layers import If, Quantized, While
from converter.ir.recorder import Scope
from converter.ir.types import TensorType

Block: TypeAlias = Callable[[], Sequence[Tensor]]
ScanBody: TypeAlias = Callable[[Sequence[Tensor], Sequence[Tensor]], tuple[Sequence[Tensor], Sequence[Tensor]]]


class Builder(Arithmetic):
    """Subgraphs are written as functions, which may use any tensor or size from around them."""

    def branch(self, condition: Tensor, then: Block, otherwise: Block) -> tuple[Tensor, ...]:
        """The results of one of two blocks. They must agree in element types and ranks."""
        condition = self.reshape(condition, ())
        if condition.value is not None:
            return tuple(then() if condition.value else otherwise())
        captured, graphs = self._trace_blocks(then, otherwise)
        self.check.that(len(graphs[0].results) == len(graphs[1].results), "the branches differ in their results")
        fresh: list[Symbol] = []
        types = [self._either(a.type, b.type, fresh) for a, b in zip(graphs[0].results, graphs[1].results)]
        return self.apply_all(If(tuple(types), tuple(fresh), *graphs), condition, *captured)

    def loop(
        self,
        condition: Tensor,
        first: Sequence[Tensor],
        body: Callable[..., Sequence[Tensor]],
        rounds: Dim | None = None,
    ) -> tuple[Tensor, ...]:
        """`while condition: condition, *values, *collected = body(*values)`, starting from the values `first`.

        Returns the last values, then each collected one stacked over the rounds. Values may change their sizes,
        for which `body` is called again, so it must have no effects outside the graph. A caller that is sure of
        the number of `rounds` may give it, and the collected values' sizes then do not depend on data.
        """
        types, count = [value.type for value in first], len(first)
        varying: list[Symbol] = []
        while True:
            parameters = [Tensor(type, value.name) for type, value in zip(types, first)]
            with self._subgraph() as scope:
                again, *results = body(*parameters)
                again = self.reshape(again, ())
            self.check.that(len(results) >= count, "the loop's body gives too few results")
            loosened = [self._either(type, result.type, varying) for type, result in zip(types, results)]
            if loosened == types:
                break
            types = loosened
        captured, (graph,) = _close([(scope, [again, *results])], parameters)
        local = set(varying).union(*(node.layer.defines for node in graph.nodes))
        if any(not local.isdisjoint(symbols_of(result.shape)) for result in results[count:]):
            return self._loop_with_buffers(condition, first, body, [x.type for x in results[count:]], local)
        last: dict[Dim, Symbol] = {symbol: self.fresh_symbol() for symbol in varying}
        outputs = [type.with_shape(last.get(dim, dim) for dim in type.shape) for type in types]
        counted = [self.fresh_symbol()] if results[count:] and rounds is None else []
        length = counted if rounds is None else [rounds]
        outputs += [result.type.with_shape((*length, *result.shape)) for result in results[count:]]
        layer = While(tuple(outputs), (*last.values(), *counted), replace(graph, symbols=tuple(varying)), count, rounds)
        return self.apply_all(layer, self.reshape(condition, ()), *first, *captured)

    def scan(
        self, step: ScanBody, states: Sequence[Tensor], sequences: Sequence[Tensor], reverse: bool = False
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Runs `states, outputs = step(states, items)` along the first axis of `sequences`.

        Returns the last states and the stacked outputs; with `reverse` those still line up with the sequences.
        """
        length = sequences[0].shape[0]
        for sequence in sequences:
            self.check.equal(sequence.shape[0], length, "the sequences differ in length")

        def body(index: Tensor, *current: Tensor) -> list[Tensor]:
            position = self.sub(length - 1, index) if reverse else index
            following, outputs = step(current, [self.gather(sequence, position, 0) for sequence in sequences])
            index = self.add(index, 1)
            return [self.elementwise("less", index, length), index, *following, *outputs]

        zero = self.tensor(0, np.int64)
        _, *results = self.loop(self.elementwise("less", zero, length), [zero, *states], body, length)
        return results[: len(states)], [self.slice(x, 0, step=-1) if reverse else x for x in results[len(states) :]]

    def quantized(self, exact: Block, real: Block) -> tuple[Tensor, ...]:
        """One operator of an integer model, in both its forms: see `layers.Quantized`."""
        captured, graphs = self._trace_blocks(exact, real)
        return self.apply_all(Quantized(*graphs), *captured)

    @contextmanager
    def trial(self) -> Iterator[None]:
        """The layers and guards that are added in this block are thrown away, so its tensors must not leave it."""
        with self._subgraph():
            yield

    def _loop_with_buffers(
        self,
        condition: Tensor,
        first: Sequence[Tensor],
        body: Callable[..., Sequence[Tensor]],
        collected: Sequence[TensorType],
        local: set[Symbol],
    ) -> tuple[Tensor, ...]:
        """For collected values with sizes that rest on the body's `local` symbols, and must agree between rounds.

        Each is carried as its elements so far and its shape.
        """
        count, zero = len(first), self.tensor(0, np.int64)

        def one_round(done: Tensor, *values: Tensor) -> list[Tensor]:
            again, *results = body(*values[:count])
            buffers = []
            for item, elements, before in zip(results[count:], values[count::2], values[count + 1 :: 2]):
                shape = self.tensor([0, *item.shape], np.int64)
                changes = self.reduce("sum", self.cast(self.elementwise("not_equal", shape, before), np.int64), [0])
                (later_changes,) = self.sizes(self.where(self.elementwise("equal", done, 0), zero, changes))
                self.check.equal(later_changes, 0, "a value that the loop collects changes its shape between rounds")
                buffers += [self.concat([elements, self.reshape(item, [item.size])], 0), shape]
            return [again, self.add(done, 1), *results[:count], *buffers]

        # A shape has a 0 in front, so that a scalar's is not empty.
        empty = [x for t in collected for x in (self.tensor([], t.dtype), self.full([1 + t.rank], 0, np.int64))]
        done, *values = self.loop(condition, [zero, *first, *empty], one_round)
        stacked = []
        for type, elements, shape in zip(collected, values[count::2], values[count + 1 :: 2]):
            pairs = zip(type.shape, self.sizes(shape)[1:])
            sizes = [dim if local.isdisjoint(symbols_of([dim])) else read for dim, read in pairs]
            stacked.append(self.reshape(elements, self.as_sizes([*self.sizes(done), *sizes])))
        return (*values[:count], *stacked)

    def _trace_blocks(self, *blocks: Block) -> tuple[list[Tensor], list[Graph]]:
        traced = []
        for block in blocks:
            with self._subgraph() as scope:
                traced.append((scope, block()))
        return _close(traced, [])

    def _either(self, one: TensorType, other: TensorType, fresh: list[Symbol]) -> TensorType:
        """A type for a value that may have either; where sizes differ it has a symbol of `fresh`, which grows."""
        if (one.dtype, one.rank) != (other.dtype, other.rank):
            raise UnsupportedError(
                f"a value is {one} on one path and {other} on another",
                hint="export the model with one element type and one rank for it",
            )
        shape = list(one.shape)
        for axis, dim in enumerate(one.shape):
            if dim != other.shape[axis] and dim not in fresh:
                fresh.append(self.fresh_symbol())
                shape[axis] = fresh[-1]
        return TensorType(one.dtype, shape, one.quantization)


def _close(
    traced: Sequence[tuple[Scope, Sequence[Tensor]]], parameters: list[Tensor]
) -> tuple[list[Tensor], list[Graph]]:
    """Subgraphs with one list of inputs: `parameters`, then the tensors from outside that any of them reads."""
    graphs = [scope.close([], {str(i): tensor for i, tensor in enumerate(results)}) for scope, results in traced]
    outside = {
        tensor: None
        for graph in graphs
        for tensor in (*(x for node in graph.nodes for x in node.inputs), *graph.results)
        if tensor.value is None and tensor not in graph.producers and tensor not in parameters
    }
    return list(outside), [replace(graph, inputs=(*parameters, *outside)) for graph in graphs]
