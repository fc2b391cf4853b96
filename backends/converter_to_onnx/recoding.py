"""Carries quantized activations in another form than the source's: as unsigned bytes, or as plain floats."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from converter.ir import Builder, DType, Graph, Node, Quantization, State, Tensor, TensorType, layers, rewrite

_MOVING = (
    layers.Broadcast,
    layers.Concat,
    layers.Gather,
    layers.MaxPool,
    layers.Pad,
    layers.Repeat,
    layers.Reshape,
    layers.Resize,
    layers.Slice,
    layers.Tile,
    layers.Transpose,
)
"""Layers that give the same elements in any form."""


class _Form(Protocol):
    """The four ways between a real value, the source's integers and their twin in the new form."""

    def covers(self, quantization: Quantization, dtype: DType, x: Tensor) -> bool: ...
    def from_real(self, b: Builder, x: Tensor, layer: layers.Quantize) -> Tensor: ...
    def to_real(self, b: Builder, twin: Tensor, quantization: Quantization) -> Tensor: ...
    def from_source(self, b: Builder, x: Tensor, quantization: Quantization) -> Tensor: ...
    def to_source(self, b: Builder, twin: Tensor, layer: layers.Quantize) -> Tensor: ...


class _Unsigned:
    def covers(self, quantization: Quantization, dtype: DType, x: Tensor) -> bool:
        return dtype == np.int8 and quantization.axis is None and x.value is None

    def from_real(self, b: Builder, x: Tensor, layer: layers.Quantize) -> Tensor:
        return b.apply(replace(layer, quantization=as_unsigned(layer.quantization), dtype=np.dtype(np.uint8)), x)

    def to_real(self, b: Builder, twin: Tensor, quantization: Quantization) -> Tensor:
        return b.apply(layers.Dequantize(as_unsigned(quantization)), twin)

    def from_source(self, b: Builder, x: Tensor, quantization: Quantization) -> Tensor:
        return b.cast(b.add(b.cast(x, np.int32), 128), np.uint8)

    def to_source(self, b: Builder, twin: Tensor, layer: layers.Quantize) -> Tensor:
        return b.cast(b.sub(b.cast(twin, np.int32), 128), np.int8)


class _Floats:
    def covers(self, quantization: Quantization, dtype: DType, x: Tensor) -> bool:
        return True

    def from_real(self, b: Builder, x: Tensor, layer: layers.Quantize) -> Tensor:
        """Saturation stays, since it often stands for an activation such as ReLU6."""
        limits, quantization = np.iinfo(layer.dtype), layer.quantization
        shape = [size if axis == quantization.axis else 1 for axis, size in enumerate(x.shape)]
        ends = [self.from_source(b, b.full(shape, end, layer.dtype), quantization) for end in (limits.min, limits.max)]
        return b.clip(b.cast(x, np.float32), *ends)

    def to_real(self, b: Builder, twin: Tensor, quantization: Quantization) -> Tensor:
        return twin

    def from_source(self, b: Builder, x: Tensor, quantization: Quantization) -> Tensor:
        return layers.Dequantize(quantization).decompose(b, x)

    def to_source(self, b: Builder, twin: Tensor, layer: layers.Quantize) -> Tensor:
        return layer.decompose(b, twin)


def use_unsigned_bytes(graph: Graph) -> Graph:
    """On x86, ONNX Runtime fuses only activations of uint8. This leaves weights, inputs and outputs alone."""
    return rewrite(graph, _Recoder(_Unsigned()).recode)


def use_floats(graph: Graph) -> Graph:
    """Quantized weights, activations, inputs, outputs and states all become the float32 values that they stand for."""
    return rewrite(_with_real_interface(graph), _Recoder(_Floats()).recode)


class _Recoder:
    """Makes each quantized tensor from its twin. Where all readers take the twin, the original is dead and goes."""

    def __init__(self, form: _Form) -> None:
        self.form = form
        self.twins: dict[Tensor, tuple[Tensor, layers.Quantize]] = {}

    def recode(self, b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        match node.layer:
            case layers.Quantize(quantization, dtype) as layer if self.form.covers(quantization, dtype, inputs[0]):
                return self._original(b, node, self.form.from_real(b, inputs[0], layer), layer)
            case layers.Dequantize(quantization) if self.form.covers(quantization, inputs[0].dtype, inputs[0]):
                return self.form.to_real(b, self._twin(b, inputs[0], quantization), quantization)
        return self._move(b, node, inputs) if isinstance(node.layer, _MOVING) else None

    def _move(self, b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        count = 1 if isinstance(node.layer, layers.Gather) else len(inputs)
        layer = next((self.twins[x][1] for x in inputs[:count] if x in self.twins), None)
        if layer is None or layer.quantization.axis is not None:
            return None
        twins = [self._twin(b, x, layer.quantization) for x in inputs[:count]]
        return self._original(b, node, b.apply(node.layer, *twins, *inputs[count:]), layer)

    def _twin(self, b: Builder, x: Tensor, quantization: Quantization) -> Tensor:
        if x in self.twins and self.twins[x][1].quantization == quantization:
            return self.twins[x][0]
        return self.form.from_source(b, x, quantization)

    def _original(self, b: Builder, node: Node, twin: Tensor, layer: layers.Quantize) -> Tensor:
        twin.name = twin.name or node.outputs[0].name
        original = self.form.to_source(b, twin, layer)
        self.twins[original] = twin, layer
        return original


def as_unsigned(quantization: Quantization) -> Quantization:
    """For the same real values, once 128 is added to each int8."""
    return replace(quantization, zero_points=tuple(zero + 128 for zero in quantization.zero_points))


def _with_real_interface(graph: Graph) -> Graph:
    """The graph between a Quantize for each quantized input and a Dequantize for each such result."""
    before, after = [], []

    def real_input(x: Tensor) -> Tensor:
        if not x.quantization:
            return x
        real = Tensor(TensorType(np.float32, x.shape), x.name)
        before.append(Node(layers.Quantize(x.quantization, x.dtype), (real,), (x,)))
        return real

    def real_result(y: Tensor, quantization: Quantization | None) -> Tensor:
        if not quantization:
            return y
        real = Tensor(TensorType(np.float32, y.shape), y.name)
        after.append(Node(layers.Dequantize(quantization), (y,), (real,)))
        return real

    def real_state(state: State) -> State:
        quantization = state.read.quantization
        initial = np.asarray(layers.Dequantize(quantization).evaluate(state.initial)) if quantization else state.initial
        return State(state.name, initial, real_input(state.read), real_result(state.written, quantization))

    inputs, states = tuple(map(real_input, graph.inputs)), tuple(map(real_state, graph.states))
    outputs = {name: real_result(y, y.quantization) for name, y in graph.outputs.items()}
    return replace(graph, inputs=inputs, outputs=outputs, states=states, nodes=(*before, *graph.nodes, *after))
