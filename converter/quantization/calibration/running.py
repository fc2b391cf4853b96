"""Runs a float graph one layer at a time, so that calibration can look at every tensor."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Protocol, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from converter.errors import ConverterError
from converter.ir import Array, Graph, Node, Symbol, Tensor, layers
from converter.ir.interpreter import _evaluate

Progress: TypeAlias = Callable[[str, int, int], None]
"""Takes the name of a stage, how many of its steps are done, and how many it has."""


class Samples(Protocol):
    """The model's inputs by name, for each number from 0."""

    def __getitem__(self, index: int, /) -> Mapping[str, Array]: ...


class Run:
    """The graph on one sample: the values that later layers still need, and the dynamic sizes."""

    def __init__(self, graph: Graph, values: Mapping[Tensor, Array]) -> None:
        self.graph, self.values = graph, dict(values)
        self.sizes: dict[Symbol, int] = {}
        for x in graph.inputs:
            self.sizes.update((dim, n) for dim, n in zip(x.shape, values[x].shape) if isinstance(dim, Symbol))
        self._check_guards(None)

    def read(self, x: Tensor) -> Array:
        return self.values[x] if x.value is None else x.value

    def evaluate(self, node: Node, inputs: Sequence[Array] | None = None) -> list[Array]:
        """The layer's results, for its own inputs or for others in their place."""
        arrays = list(map(self.read, node.inputs) if inputs is None else inputs)
        with np.errstate(all="ignore"):
            if isinstance(node.layer, layers.Conv):
                return [_convolve(node.layer.substitute(self.sizes), *arrays)]
            return _evaluate(node, arrays, self.sizes)

    def advance(self, node: Node, outputs: Sequence[Array]) -> None:
        """Keeps the layer's results, and forgets the values that it was the last to read."""
        self.values.update(zip(node.outputs, outputs))
        self._check_guards(node)
        for x in node.inputs:
            if self.graph.readers[x][-1] is node and x not in self.graph.results:
                self.values.pop(x, None)

    def tensors(self) -> Iterator[tuple[Tensor, Array]]:
        """Runs the whole graph, and yields each value as it is made."""
        yield from list(self.values.items())
        for node in self.graph.nodes:
            outputs = self.evaluate(node)
            self.advance(node, outputs)
            yield from zip(node.outputs, outputs)

    def _check_guards(self, node: Node | None) -> None:
        for guard in self.graph.guards_after[node]:
            if not guard.substitute(self.sizes).verdict():
                raise ConverterError(f"a calibration sample does not fit the model: {guard.reason} (needs {guard})")


def start_runs(graph: Graph, samples: Samples, chosen: Sequence[int]) -> Iterator[Run]:
    """A run for each chosen sample, in rising order. A stateful model is in the state that all earlier ones leave."""
    states = {state.read: state.initial for state in graph.states}
    wanted = set(chosen)
    for index in range(max(chosen) + 1) if states else chosen:
        sample = samples[index]
        values = {x: sample[x.name] for x in graph.inputs} | states
        if index in wanted:
            yield Run(graph, values)
        if states:
            run = Run(graph, values)
            for _ in run.tensors():
                pass
            states = {state.read: run.read(state.written) for state in graph.states}


def evenly_spaced(items: Sequence[int], most: int) -> list[int]:
    count = min(most, len(items))
    return [items[i * len(items) // count] for i in range(count)]


def windows_of(layer: layers.Conv, x: Array, kernel: Sequence[int]) -> Array:
    """A view [batch, *positions, channels, *kernel] of what the convolution reads."""
    last = np.moveaxis(x, layer.channel_axis, -1)
    if set(layer.pads) != {(0, 0)}:
        last = np.pad(np.ascontiguousarray(last), np.array([(0, 0), *layer.pads, (0, 0)]))
    extents = [(width - 1) * dilation + 1 for width, dilation in zip(kernel, layer.dilations)]
    windows: Array = sliding_window_view(last, extents, tuple(range(1, x.ndim - 1)))
    return windows[tuple(slice(None, None, step) for step in (1, *layer.strides, 1, *layer.dilations))]


def _convolve(layer: layers.Conv, x: Array, weights: Array, bias: Array | None = None) -> Array:
    """As `Conv.evaluate`, but several times quicker, since the channels lie last in memory."""
    outputs, depth, *kernel = weights.shape
    windows = windows_of(layer, x, kernel)
    positions = windows.shape[: x.ndim - 1]
    if depth == 1 and outputs == layer.groups:
        taps = np.moveaxis(weights[:, 0], 0, -1).copy()
        window_axes = list(range(1, x.ndim - 1))
        y = np.einsum(windows, [..., 0, *window_axes], taps, [*window_axes, 0], [..., 0])
    else:
        patches = windows.reshape(math.prod(positions), layer.groups, depth * math.prod(kernel)).swapaxes(0, 1)
        filters = weights.reshape(layer.groups, outputs // layer.groups, -1)
        y = (patches @ filters.swapaxes(1, 2)).swapaxes(0, 1).reshape(*positions, outputs)
    if bias is not None:
        y += bias
    return np.moveaxis(np.asarray(y), -1, layer.channel_axis)
