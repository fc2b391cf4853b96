"""Writes graphs and subgraphs: their layers in order, the symbols that they bind, and their guards."""

from collections.abc import Sequence

import numpy as np

from converter.errors import UnsupportedError, explained
from converter.ir import Graph, Guard, Node, Symbol, Tensor, TensorType

from .guards import Guards
from .program import Block, Value
from .table import EXPORTERS
from .writer import Writer

_NEXT_STATE = ".next"


def write_model(w: Writer, graph: Graph) -> Block:
    """The main graph. A state `S` is an input with a default, and an output `S.next`."""
    inputs = [Value(tensor.dtype, tensor.name, tensor.type) for tensor in graph.inputs]
    names, taken = list(graph.outputs), {*(tensor.name for tensor in graph.inputs), *graph.outputs}
    for state in graph.states:
        name = state.name or "state"
        while name in taken or name + _NEXT_STATE in taken:
            name += "_"
        taken |= {name, name + _NEXT_STATE}
        names.append(name + _NEXT_STATE)
        inputs.append(Value(state.read.dtype, name, state.read.type, default=state.initial))
    if "" in taken:
        raise UnsupportedError("an input or output has an empty name, which ONNX forbids", hint="try --to numpy")
    outputs: list[Value] = []
    for name, tensor, result in zip(names, graph.results, _write_layers(w, graph, inputs)):
        namesake = next((x for x in inputs if x.name == name), None)
        if namesake and namesake is not w.value(tensor):
            raise UnsupportedError(f"{name!r} names an input and another output, which ONNX forbids", hint="rename one")
        outputs.append(namesake or _as_output(w, result, tensor.type, name, outputs))
    return Block(inputs, w.operations, outputs)


def write_subgraph(w: Writer, graph: Graph, parameters: Sequence[Value], captured: Sequence[Tensor]) -> Block:
    """The last of `parameters`, then `captured`, are the inputs of `graph`."""
    with w.subgraph():
        given = [*parameters, *map(w.value, captured)]
        outputs: list[Value] = []
        for tensor, result in zip(graph.results, _write_layers(w, graph, given[len(given) - len(graph.inputs) :])):
            outputs.append(_as_output(w, result, tensor.type, tensor.name, outputs))
        return Block(parameters, w.operations, outputs)


def _write_layers(w: Writer, graph: Graph, inputs: Sequence[Value]) -> list[Value]:
    guards = Guards(w)
    tensors = (*graph.inputs, *(state.read for state in graph.states))
    w.tensors.update(zip(tensors, inputs, strict=True))
    repeated = _bind_symbols(w, graph.symbols, tensors)
    guards.check([*repeated, *graph.guards_after[None]])
    for node in graph.nodes:
        _write_node(w, node)
        if node.layer.defines:
            _bind_symbols(w, node.layer.defines, node.outputs)
            guards.check(graph.guards_after[node])
    return [guards.protect(tensor) for tensor in graph.results]


def _write_node(w: Writer, node: Node) -> None:
    exporter = EXPORTERS.find(node.layer, w.opset, [tensor.type for tensor in node.inputs])
    assert exporter is not None, "the graph has been legalized"
    w.name = node.name
    with explained(str(node.origins[0]) if node.origins else ""):
        is_empty = node.outputs and not node.layer.defines and all(0 in y.shape for y in node.outputs)
        results = [_empty(w, y) for y in node.outputs] if is_empty else exporter(w, node.layer, *node.inputs)
    for tensor, value in zip(node.outputs, [results] if isinstance(results, Value) else results, strict=True):
        if value.type is None and value.data is None:
            value.name, value.type = tensor.name or value.name, tensor.type
        w.tensors[tensor] = value


def _empty(w: Writer, tensor: Tensor) -> Value:
    """Many operators, and runtimes' optimizers, mistake a literal size of zero."""
    return w.cast(w.op("ConstantOfShape", tensor.shape, gives=np.float32), tensor.dtype)


def _bind_symbols(w: Writer, symbols: Sequence[Symbol], tensors: Sequence[Tensor]) -> list[Guard]:
    """Reads `symbols` from the tensors' shapes. Returns the guards that repeated ones call for."""
    unbound, guards = set(symbols), []
    for tensor in tensors:
        w.name = tensor.name
        axes = {axis: dim for axis, dim in enumerate(tensor.shape) if isinstance(dim, Symbol) and dim in symbols}
        shape = w.op("Shape", tensor, gives=np.int64) if axes else None
        for axis, symbol in axes.items():
            bound = symbol if symbol in unbound else Symbol(f"{tensor.name}.shape[{axis}]")
            size = w.op("Gather", shape, [axis])
            size.name = bound.name
            w.bind(bound, size)
            unbound.discard(symbol)
            if bound != symbol:
                guards.append(Guard(bound, "==", symbol, "dimensions of one name must be equal"))
    return guards


def _as_output(w: Writer, value: Value, type: TensorType, name: str, earlier: Sequence[Value]) -> Value:
    is_local = any(value in operation.outputs for operation in reversed(w.operations))
    if not is_local or value in earlier:
        value = w.op("Identity", value)
    value.name, value.type = name or value.name, type
    return value
