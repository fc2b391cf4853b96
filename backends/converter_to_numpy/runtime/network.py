"""What the network in model.py is written with: views of the arena, layers, branches and loops."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from converter.packaging.base import Array, RunError, Timings

Arrays: TypeAlias = Sequence[Array]
Shape: TypeAlias = tuple[int, ...]
Places: TypeAlias = Sequence[Array | None]
"""Where results go; None for one whose shape depends on data, which gets memory of its own."""
Block: TypeAlias = Callable[..., Arrays]
"""`block(net, *inputs)`: a part of the network that is run while it is being bound."""


class Layer(NamedTuple):
    name: str
    kernel: str
    calls: list[Callable[[], object]]


class Network:
    """Layers that are bound to their arrays. An `eager` network also runs each one as it is added."""

    def __init__(self, *, eager: bool, timings: Timings | None = None) -> None:
        self.eager, self.timings = eager, timings
        self.layers: list[Layer] = []

    def layer(self, name: str, kernel: Callable[..., Any], *inputs: Any, out: Array, **options: Any) -> Array:
        """A layer with a tuned kernel."""
        try:
            calls = list(kernel(*map(np.asarray, inputs), out=out, **options)) if out.size else []
        except ValueError as error:
            raise RunError(f"layer {name!r}: {error}") from error
        self._add(Layer(name, kernel.__name__, calls))
        return out

    def evaluate(self, name: str, function: Callable[..., Any], *inputs: Any, out: Places) -> Arrays:
        """A layer that is a plain function of arrays, whose results are copied into place."""
        arrays, delivered = [np.asarray(x) for x in inputs], list(out)

        def call() -> None:
            results = function(*arrays)
            delivered[:] = _deliver(results if isinstance(results, tuple | list) else [results], out)

        kernel = getattr(function, "__self__", function)
        self._add(Layer(name, getattr(kernel, "__name__", type(kernel).__name__), [call]))
        return [array for array in delivered if array is not None]

    def _add(self, layer: Layer) -> None:
        self.layers.append(layer)
        if self.eager:
            run_layers([layer], self.timings)


class Subgraph:
    """A block that is bound when it first runs. Unless its sizes depend on data, later runs repeat those layers."""

    def __init__(self, block: Block, *, fixed: bool) -> None:
        self.block, self.fixed = block, fixed
        self._bound: tuple[list[Layer], Arrays] | None = None

    def __call__(self, *inputs: Array) -> Arrays:
        """If it is `fixed`, the inputs must be the same arrays each time."""
        if self.fixed and self._bound:
            run_layers(self._bound[0])
        else:
            net = Network(eager=True)
            self._bound = net.layers, self.block(net, *inputs)
        return self._bound[1]


class Branch(NamedTuple):
    then: Subgraph
    otherwise: Subgraph

    def __call__(self, condition: Array, *inputs: Array) -> Arrays:
        return (self.then if condition else self.otherwise)(*inputs)


class Loop:
    """Repeats `condition, *carried, *collected = body(*carried, *others)`, in arrays that it keeps for the next run."""

    def __init__(self, body: Subgraph, *, carries: int, collects: Sequence[tuple[DTypeLike, Shape]]) -> None:
        self.body = body
        self._carried: Places = [None] * carries
        self._stacks = [np.empty((1, *shape), dtype) for dtype, shape in collects]

    def __call__(self, condition: Array, *inputs: Array) -> Arrays:
        count, rounds = len(self._carried), 0
        carried = self._carry(inputs[:count])
        while condition:
            results = self.body(*carried, *inputs[count:])
            about_to_change = set(map(id, carried))
            condition, *values = (x.copy() if id(x) in about_to_change else x for x in results)
            carried = self._carry(values[:count])
            self._collect(values[count:], rounds)
            rounds += 1
        return [*carried, *(stack[:rounds] for stack in self._stacks)]

    def _carry(self, values: Arrays) -> Arrays:
        carried = _deliver(values, self._carried)
        if self.body.fixed:
            self._carried = carried
        return carried

    def _collect(self, values: Arrays, position: int) -> None:
        if values and position == len(self._stacks[0]):
            self._stacks = [np.concatenate([stack, stack]) for stack in self._stacks]
        for stack, value in zip(self._stacks, values):
            stack[position] = value


def run_layers(layers: Iterable[Layer], timings: Timings | None = None) -> None:
    for name, kernel, calls in layers:
        start = 0.0 if timings is None else time.perf_counter()
        try:
            for call in calls:
                call()
        except (IndexError, ValueError) as error:
            raise RunError(f"layer {name!r}: {error}") from error
        if timings is not None:
            timings[name, kernel] = timings.get((name, kernel), 0) + time.perf_counter() - start


def view(memory: Any, dtype: DTypeLike, shape: Shape, offset: int = 0, strides: Shape | None = None) -> Array:
    """A tensor in a buffer, a weight or a state. The offset and the strides count elements."""
    if 0 in shape:
        return np.empty(shape, dtype)
    width = np.dtype(dtype).itemsize
    byte_strides = strides and tuple(stride * width for stride in strides)
    return np.ndarray(shape, dtype, np.asarray(memory), offset * width, byte_strides)


def _deliver(results: Arrays, places: Places) -> list[Array]:
    delivered = []
    for result, place in zip(results, places, strict=True):
        if place is None:
            delivered.append(np.array(result, order="C"))
        else:
            place[...] = result
            delivered.append(place)
    return delivered
