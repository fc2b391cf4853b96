"""What the network in model.py is written with: views of the arena, layers, branches and loops."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from converter.emitting.base import Array, RunError, Timings

Arrays: TypeAlias = Sequence[Array]
Shape: TypeAlias = tuple[int, ...]
Places: TypeAlias = Sequence[Array | None]
"""Where results go; None for one that gets memory of its own."""
Block: TypeAlias = Callable[..., Arrays]
"""`block(net, *inputs)`: a part of the network that is run while it is being bound."""


class Layer(NamedTuple):
    name: str
    kernel: str
    steps: list[Callable[[], object]]


class Network:
    """Layers that are bound to their arrays. An `eager` network also runs each one as it is added."""

    def __init__(self, *, eager: bool, timings: Timings | None = None) -> None:
        self.eager, self.timings = eager, timings
        self.layers: list[Layer] = []

    def layer(self, name: str, kernel: Callable[..., Any], *inputs: Any, out: Array, **options: Any) -> Array:
        """A layer with a tuned kernel."""
        if out.size:
            self._add(Layer(name, kernel.__name__, list(kernel(*map(np.asarray, inputs), out=out, **options))))
        return out

    def evaluate(self, name: str, function: Callable[..., Any], *inputs: Any, out: Places) -> Arrays:
        """A layer in plain NumPy, whose results are copied into place."""
        arrays, places = [np.asarray(x) for x in inputs], list(out)

        def step() -> None:
            results = function(*arrays)
            places[:] = _deliver(results if isinstance(results, tuple) else [results], out)

        self._add(Layer(name, getattr(function, "__qualname__", function.__name__).partition(".")[0], [step]))
        return [place for place in places if place is not None]

    def branch(self, condition: Array, then: Block, otherwise: Block, *inputs: Array, out: Places) -> Arrays:
        return _deliver((then if condition else otherwise)(self._inner(), *inputs), out)

    def loop(
        self,
        condition: Array,
        body: Block,
        *inputs: Array,
        collects: Sequence[tuple[DTypeLike, Shape]],
        replay: bool,
        out: Places,
    ) -> Arrays:
        """Repeats `condition, *carried, *collected = body(net, *carried, *others)`.

        With `replay` all rounds have the same shapes and layers, so the body is bound only once.
        """
        count = len(out) - len(collects)
        carried, rounds = [np.array(x, order="C") for x in inputs[:count]], []
        net, results = self._inner(), None
        while condition:
            if replay and results:
                run_layers(net.layers, self.timings)
            else:
                net = self._inner()
                results = body(net, *carried, *inputs[count:])
            condition, *values = (np.array(x, order="C") for x in results)
            carried = _deliver(values[:count], carried) if replay else values[:count]
            rounds.append(values[count:])
        collected = [
            np.array([items[index] for items in rounds], dtype).reshape(len(rounds), *shape)
            for index, (dtype, shape) in enumerate(collects)
        ]
        return _deliver([*carried, *collected], out)

    def _inner(self) -> Network:
        return Network(eager=True, timings=self.timings)

    def _add(self, layer: Layer) -> None:
        self.layers.append(layer)
        if self.eager:
            run_layers([layer], self.timings)


def run_layers(layers: Iterable[Layer], timings: Timings | None) -> None:
    for name, kernel, steps in layers:
        start = time.perf_counter()
        try:
            for step in steps:
                step()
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
