"""Lets a graph in QDQ form take, give and keep integers in place of floats."""

from dataclasses import replace

import numpy as np

from converter.ir import Graph, Node, State, Tensor, TensorType, layers


def with_integer_interface(graph: Graph) -> Graph:
    """Each float input that is only quantized, and each output that is dequantized, becomes those integers."""
    inputs, decoders = [], []
    for x in graph.inputs:
        if quantize := _only_quantize(graph, x):
            inputs.append(Tensor(TensorType(quantize.dtype, x.shape, quantize.quantization), x.name))
            decoders.append(Node(layers.Dequantize(quantize.quantization), (inputs[-1],), (x,)))
        else:
            inputs.append(x)
    outputs = {name: _stored(graph, y) or y for name, y in graph.outputs.items()}
    return replace(graph, inputs=tuple(inputs), outputs=outputs, nodes=(*decoders, *graph.nodes))


def with_integer_states(graph: Graph) -> Graph:
    """Each state that is written from integers keeps those integers."""
    states, decoders = [], []
    for state in graph.states:
        written = _stored(graph, state.written)
        if written is None or written.quantization is None:
            states.append(state)
            continue
        read = Tensor(TensorType(written.dtype, state.read.shape, written.quantization), state.name)
        decoders.append(Node(layers.Dequantize(written.quantization), (read,), (state.read,)))
        initial = np.asarray(layers.Quantize(written.quantization, written.dtype).evaluate(state.initial))
        states.append(State(state.name, initial, read, written))
    return replace(graph, states=tuple(states), nodes=(*decoders, *graph.nodes))


def _only_quantize(graph: Graph, x: Tensor) -> layers.Quantize | None:
    match list({node.layer for node in graph.readers[x]}):
        case [layers.Quantize() as quantize]:
            return quantize
    return None


def _stored(graph: Graph, y: Tensor) -> Tensor | None:
    node = graph.producers.get(y)
    return node.inputs[0] if node and isinstance(node.layer, layers.Dequantize) else None
