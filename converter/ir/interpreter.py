"""Runs a graph through its layers' own evaluations: slowly, and as the measure for every pass and backend."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from converter.errors import ConverterError
from converter.ir.builder import Builder
from converter.ir.checks import Guard
from converter.ir.dims import Symbol, substitute
from converter.ir.graph import Graph, Node, Tensor
from converter.ir.layer import Layer, Nested, as_tuple
from converter.ir.layers import ReadSizes
from converter.ir.types import Array


class Interpreter:
    """Has the `run` and `reset` of an emitted model."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.reset()

    def reset(self) -> None:
        self._states = [state.initial for state in self.graph.states]

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        inputs = {self.graph.aliases.get(name, name): np.asarray(array) for name, array in inputs.items()}
        if set(inputs) != (expected := {tensor.name for tensor in self.graph.inputs}):
            raise ConverterError(f"the inputs are {sorted(expected)}, but {sorted(inputs)} were given")
        with np.errstate(all="ignore"):
            results = _run({}, self.graph, *(inputs[tensor.name] for tensor in self.graph.inputs), *self._states)
        self._states = [np.array(result) for result in results[len(self.graph.outputs) :]]
        return {name: np.array(result) for name, result in zip(self.graph.outputs, results)}


def evaluate_decomposition(layer: Layer, inputs: Sequence[Array]) -> Array | tuple[Array, ...]:
    b = Builder()
    results = layer.decompose(b, *(b.input(str(i), x.dtype, x.shape) for i, x in enumerate(inputs)))
    if results is None:
        raise NotImplementedError(f"{type(layer).__name__} has neither an evaluation nor a decomposition")
    arrays = _run({}, b.finish({str(i): result for i, result in enumerate(as_tuple(results))}), *inputs)
    return arrays if isinstance(results, tuple) else arrays[0]


def _run(outer_sizes: Mapping[Symbol, int], graph: Graph, *arrays: Array) -> tuple[Array, ...]:
    sizes = dict(outer_sizes)
    given = (*graph.inputs, *(state.read for state in graph.states))
    _bind(sizes, graph.symbols, given, arrays, "input")
    _check(graph.guards_after[None], sizes)
    values = dict(zip(given, arrays))

    def read(tensor: Tensor) -> Array:
        return values[tensor] if tensor.value is None else tensor.value

    for node in graph.nodes:
        values.update(zip(node.outputs, _evaluate(node, [read(tensor) for tensor in node.inputs], sizes)))
        _check(graph.guards_after[node], sizes)
    return tuple(map(read, graph.results))


def _evaluate(node: Node, inputs: list[Array], sizes: dict[Symbol, int]) -> list[Array]:
    layer = node.layer.substitute(sizes)
    arguments = [partial(_run, sizes), *inputs] if isinstance(layer, Nested) else inputs
    outputs = [np.asarray(output) for output in as_tuple(layer.evaluate(*arguments))]
    if isinstance(node.layer, ReadSizes):
        sizes.update(zip(node.layer.names, inputs[0].ravel().tolist()))
    _bind(sizes, node.layer.defines, node.outputs, outputs, f"{type(layer).__name__} {node.name!r} gave")
    return outputs


def _bind(
    sizes: dict[Symbol, int], symbols: Sequence[Symbol], tensors: Sequence[Tensor], arrays: Sequence[Array], role: str
) -> None:
    """Takes `symbols` from the arrays' shapes, and demands that the arrays have the tensors' types."""
    for tensor, array in zip(tensors, arrays, strict=True):
        for dim, size in zip(tensor.shape, array.shape):
            if isinstance(dim, Symbol) and dim in symbols:
                sizes.setdefault(dim, size)
        if (array.dtype, array.shape) != (tensor.dtype, tuple(substitute(dim, sizes) for dim in tensor.shape)):
            raise ConverterError(f"{role} {tensor.name!r} as {array.dtype}{list(array.shape)}, not {tensor.type}")


def _check(guards: Sequence[Guard], sizes: Mapping[Symbol, int]) -> None:
    for guard in guards:
        if not guard.substitute(sizes).verdict():
            given = ", ".join(f"{symbol.name} is {sizes[symbol]}" for symbol in sorted(guard.symbols, key=repr))
            raise ConverterError(f"{guard.demand}, but {given}")
