"""Makes integer operators of float layers that lie between Dequantize and Quantize."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from converter.errors import ConverterError
from converter.ir import Builder, Graph, Node, Quantization, Tensor, TensorType, layers, rewrite
from converter.passes import simplify
from converter.quantization.encodings import Encoding, with_encoding
from converter.quantization.operators import NO_CLAMP, integer_operator
from converter.quantization.qdq.products import (
    integer_operands,
    product_with_float_result,
    quantized_matmuls_as_fully_connected,
    rounding_of_sums,
)
from converter.quantization.qdq.simulated import recognize_simulated_quantization
from converter.quantization.qdq.stored import stored_form
from converter.quantization.qdq.support import (
    clamp_of,
    encoded_inputs,
    fixed_encoding,
    has_integer_form,
    keeps_encoding,
    parameters_of,
    selects_values,
    takes_clamp,
)

_TO_FLOAT = layers.Cast(np.dtype(np.float32))


def fuse_model(graph: Graph) -> Graph:
    """As `fuse_qdq`, for a graph as it was read, where a bias or a transpose may stand in the way."""
    graph = quantized_matmuls_as_fully_connected(recognize_simulated_quantization(graph))
    return fuse_qdq(simplify(graph))


def fuse_qdq(graph: Graph) -> Graph:
    """Each result may move by a step, since integer arithmetic rounds otherwise than floats do.

    Given:  Quantize(relu(Conv(Dequantize(x), Dequantize(weights), bias)))
    Result: one IntegerOperator

    A product whose result stays a float still sums in integers. What has no integer form stays as it is.
    """
    return rewrite(rewrite(graph, _Fuser(graph).fuse), product_with_float_result)


class _Fuser:
    def __init__(self, graph: Graph) -> None:
        graphs = [graph, *(subgraph for node in graph.walk() for subgraph in node.subgraphs)]
        self.producers = {y: node for node in graph.walk() for y in node.outputs}
        self.uses = Counter(x for node in graph.walk() for x in node.inputs)
        self.uses.update(y for each in graphs for y in each.results)

    def fuse(self, b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        if isinstance(node.layer, layers.Quantize):
            out = _encoding(TensorType(node.layer.dtype, (), node.layer.quantization))
            return self._quantize(b, node.inputs[0], inputs[0], out) if out else None
        if selects_values(node.layer) or isinstance(node.layer, layers.ArgReduce):
            return _on_stored_values(b, replace(node, inputs=tuple(inputs)))
        return None

    def _quantize(self, b: Builder, old: Tensor, real: Tensor, out: Encoding) -> Tensor | None:
        """What `out` stores for `real`, which is `old` in the given graph."""
        if stored := _activation(b, real):
            return _rescaled(b, stored, out)
        last = b.producer(real)
        if last is None or self.uses[old] > 1:  # a float reader needs the layer as it is
            return None
        if (clamp := clamp_of(last)) is None:
            with b.source(*last.origins):
                return _named(_operator(b, last, out, NO_CLAMP), real)
        if stored := _activation(b, last.inputs[0]):
            with b.source(*last.origins):
                return _named(_rescaled(b, stored, out, clamp), real)
        first = b.producer(last.inputs[0])
        if first is None or not takes_clamp(first.layer) or self.uses[self.producers[old].inputs[0]] > 1:
            return None
        with b.source(*first.origins, *last.origins):
            return _named(_operator(b, first, out, clamp), real)


def _operator(b: Builder, node: Node, out: Encoding, clamp: tuple[float, float]) -> Tensor | None:
    if not has_integer_form(node, out.dtype):
        return None
    if clamp not in ((0, math.inf), (0, 6)) and _saturates_within(out, clamp):
        clamp = NO_CLAMP  # saturation does the same, and not every target has a name for these bounds
    try:
        if node.layer.sums_products:
            return _product(b, node, out, clamp)
        return _selection(b, node, out) if selects_values(node.layer) else _function(b, node, out, clamp)
    except ConverterError:  # the scales are past what the integer arithmetic can take
        return None


def _product(b: Builder, node: Node, out: Encoding, clamp: tuple[float, float]) -> Tensor | None:
    operands = integer_operands(b, node)
    if operands is None or operands[0].dtype != out.dtype:
        return None
    rounding = rounding_of_sums(node.layer, out.dtype)
    return integer_operator(b, node.layer, *operands, out=out, clamp=clamp, rounding=rounding)


def _function(b: Builder, node: Node, out: Encoding, clamp: tuple[float, float]) -> Tensor | None:
    found = [_activation(b, x) for x in encoded_inputs(node)]
    operands = [x for x in found if x and x.dtype == out.dtype]
    if len(operands) < len(found):
        return None
    own = fixed_encoding(node.layer, out.dtype) or out
    if isinstance(node.layer, layers.Elementwise) and out.dtype.itemsize == 1:
        own = out  # a table can give any encoding
    elif keeps_encoding(node.layer):
        own = Encoding.of(operands[0])
    y = integer_operator(b, node.layer, *operands, out=own, clamp=clamp, parameters=parameters_of(node))
    # A fixed encoding may be coarser than the one that was asked for.
    return _rescaled(b, y, out) if own.scale <= 1.01 * out.scale or keeps_encoding(node.layer) else None


def _selection(b: Builder, node: Node, out: Encoding) -> Tensor | None:
    """A layer that picks among values of several encodings, or constants. All are first brought to `out`."""
    count = 2 if isinstance(node.layer, layers.Pad) else len(encoded_inputs(node))
    operands = []
    for x in node.inputs[:count]:
        if stored := _activation(b, x):
            operands.append(_rescaled(b, stored, out))
        elif x.value is not None:
            operands.append(b.apply(layers.Quantize(out.quantization, out.dtype), x))
        else:
            return None
    return with_encoding(b, b.apply(node.layer, *operands, *node.inputs[count:]), out.quantization)


def _on_stored_values(b: Builder, node: Node) -> Tensor | None:
    """Moves a Dequantize past a layer that only picks or compares values."""
    found = [_activation(b, x) for x in encoded_inputs(node)]
    operands = [x for x in found if x]
    if len(operands) < len(found) or len({Encoding.of(x) for x in operands}) != 1:
        return None
    encoding, others = Encoding.of(operands[0]), node.inputs[len(operands) :]
    if isinstance(node.layer, layers.Pad):
        if others[0].value is None or others[0].value != 0:
            return None
        others = (b.tensor(encoding.zero_point, encoding.dtype),)
    y = b.apply(node.layer, *operands, *others)
    if isinstance(node.layer, layers.ArgReduce):
        return y
    y.type, y.name = TensorType(y.dtype, y.shape, encoding.quantization), node.outputs[0].name
    return b.apply(layers.Dequantize(encoding.quantization), y)


def _activation(b: Builder, real: Tensor) -> Tensor | None:
    """The integers of one encoding that `real` stands for."""
    before = b.producer(real)
    if before and before.layer == _TO_FLOAT and before.inputs[0].dtype in (np.uint8, np.int8):
        return with_encoding(b, before.inputs[0], Quantization((1.0,), (0,)))
    stored = stored_form(b, real)
    return stored if stored and _encoding(stored.type) else None


def _encoding(type: TensorType) -> Encoding | None:
    quantization = type.quantization
    if type.dtype not in (np.int8, np.uint8, np.int16) or quantization is None or len(quantization.scales) != 1:
        return None
    return Encoding.of(Tensor(type)) if 0 < quantization.scales[0] < math.inf else None


def _rescaled(b: Builder, x: Tensor, out: Encoding, clamp: tuple[float, float] = NO_CLAMP) -> Tensor:
    if _saturates_within(out, clamp):
        clamp = NO_CLAMP
    if Encoding.of(x) == out and clamp == NO_CLAMP:
        return x
    return integer_operator(b, _TO_FLOAT, x, out=out, clamp=clamp)


def _saturates_within(out: Encoding, clamp: tuple[float, float]) -> bool:
    with np.errstate(all="ignore"):  # a bound may be infinite
        return out.clamped(*clamp) == out


def _named(stored: Tensor | None, real: Tensor) -> Tensor | None:
    if stored:
        stored.name = stored.name or real.name
    return stored
