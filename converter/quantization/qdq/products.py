"""Convolutions and matrix products whose two operands both come from a Dequantize."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from converter.ir import Array, Builder, DType, Graph, Layer, Node, Tensor, layers, rewrite
from converter.quantization.qdq.stored import stored_form

PRODUCTS = (layers.Conv, layers.ConvTranspose, layers.FullyConnected, layers.MatMul)


def rounding_of_sums(layer: Layer, dtype: DType) -> layers.Rounding:
    """The rule that LiteRT follows for this layer on activations of this type."""
    if isinstance(layer, layers.FullyConnected):
        return "float64"
    return "half_up" if dtype == np.int16 else "twice"


def integer_operands(b: Builder, node: Node) -> list[Tensor] | None:
    """The stored input and weights, and any bias in the steps of their sums. None if they do not fit an operator."""
    factors = _stored_factors(b, node)
    if factors is None:
        return None
    if len(node.inputs) == 2:
        return [*factors]
    if (bias := _constant(b, node.inputs[2])) is None:
        return None
    dtype = _type_of_sums(factors[0])
    with np.errstate(all="ignore"):
        steps = np.rint(bias / _scales_of_sums(*factors))
    if not np.all(np.abs(steps) < np.iinfo(dtype).max * 0.75):  # the sums need room too
        return None
    return [*factors, b.constant(steps.astype(dtype), node.inputs[2].name)]


def product_with_float_result(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
    """A rule that sums the products in integers, and scales the sums to real values without rounding them again."""
    layer = node.layer
    if not isinstance(layer, PRODUCTS) or not (factors := _stored_factors(b, replace(node, inputs=tuple(inputs)))):
        return None
    x, weights = factors
    assert x.quantization and weights.quantization
    x_encoding, weights_encoding = x.quantization, weights.quantization
    bias = [_folded(b, tensor) for tensor in inputs[2:]]

    def exact() -> list[Tensor]:
        zero_points = x_encoding.zero_points[0], weights_encoding.zero_points[0]
        sums = b.apply(layers.IntegerProduct(layer, zero_points, _type_of_sums(x)), x, weights)
        scales = b.tensor(_scales_of_sums(x, weights), np.float32)
        axis = 1 if layer.image_channel_axis == 1 else sums.rank - 1
        return [b.apply(layers.Scale(axis), b.cast(sums, np.float32), scales, *bias)]

    def real() -> list[Tensor]:
        operands = b.apply(layers.Dequantize(x_encoding), x), b.apply(layers.Dequantize(weights_encoding), weights)
        return [b.apply(layer, *operands, *bias)]

    return b.quantized(exact, real)[0]


def quantized_matmuls_as_fully_connected(graph: Graph) -> Graph:
    """Only a FullyConnected can take in the bias that follows it."""

    def recognize(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        if not isinstance(node.layer, layers.MatMul) or inputs[1].rank != 2:
            return None
        weights = stored_form(b, inputs[1])
        if weights is None or weights.value is None:
            return None
        return b.apply(layers.FullyConnected(), inputs[0], b.transpose(inputs[1], [1, 0]))

    return rewrite(graph, recognize)


def _stored_factors(b: Builder, node: Node) -> tuple[Tensor, Tensor] | None:
    assert isinstance(node.layer, PRODUCTS)
    x, weights = (stored_form(b, tensor) for tensor in node.inputs[:2])
    if not (x and weights and x.quantization and weights.quantization):
        return None
    if x.dtype not in (np.int8, np.uint8, np.int16) or weights.dtype not in (np.int8, np.uint8, x.dtype):
        return None
    if len(x.quantization.scales) > 1 or len(set(weights.quantization.zero_points)) > 1:
        return None
    if len(weights.quantization.scales) > 1:
        is_grouped_transpose = isinstance(node.layer, layers.ConvTranspose) and node.layer.groups > 1
        if is_grouped_transpose or weights.quantization.axis != node.layer.output_channel_axis % weights.rank:
            return None
    return x, weights


def _type_of_sums(x: Tensor) -> DType:
    return np.dtype(np.int64 if x.dtype == np.int16 else np.int32)


def _scales_of_sums(x: Tensor, weights: Tensor) -> Array:
    assert x.quantization and weights.quantization
    return np.asarray(x.quantization.scales[0] * np.array(weights.quantization.scales))


def _constant(b: Builder, real: Tensor) -> Array | None:
    """In float64, which keeps every bit of a stored bias."""
    stored = stored_form(b, real)
    if stored is None or stored.value is None or stored.quantization is None:
        return real.value
    return np.asarray((stored.value - np.array(stored.quantization.zero_points)) * stored.quantization.scales)


def _folded(b: Builder, real: Tensor) -> Tensor:
    value = _constant(b, real)
    return real if value is None else b.constant(value.astype(np.float32), real.name)
