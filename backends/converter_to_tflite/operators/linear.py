"""Matrix products, and what they share with convolutions."""

from typing import Any

import numpy as np

from converter.ir import Builder, Quantization, Tensor, layers
from converter.ir.dims import product
from converter.quantization.encodings import with_encoding

from ..builtin import Builtin
from ..table import Op, exporter, rule
from .common import MAX_RANK, fused_activation, rearranged_weights

_WEIGHT_TYPES = {"int8": ("int8",), "uint8": ("uint8",), "int16": ("int8",)}
"""For each type of data."""


def has_kernel(op: Op[Any], x: Tensor, weights: Tensor) -> bool:
    """Whether TFLite sums the products of these two, and gets the layer's very answer."""
    if op.integer is None:
        return x.dtype == np.float32
    scales = weights.quantization
    if scales is None or x.dtype != op.result.dtype or weights.dtype.name not in _WEIGHT_TYPES.get(x.dtype.name, ()):
        return False
    if not _has_rounding(op, x):
        return False
    if x.dtype == np.uint8:
        return scales.axis is None
    return not any(scales.zero_points)


def _has_rounding(op: Op[Any], x: Tensor) -> bool:
    """Whether a kernel rounds the sums as the integer operator does."""
    assert op.integer
    if op.integer.rounding == "float64":
        return isinstance(op.layer, layers.FullyConnected)
    return op.integer.rounding == "twice" or (op.integer.rounding == "half_up" and x.dtype == np.int16)


def sum_options(op: Op[Any], x: Tensor) -> dict[str, str]:
    """Sums of int16 data have 64 bits, unless an option asks for 32."""
    has_short_sums = op.integer is not None and x.dtype == np.int16 and op.integer.rounding == "twice"
    return {"quantized_bias_type": "INT32"} if has_short_sums else {}


def bias_of(b: Builder, op: Op[Any], x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    """The bias, or zeros since many kernels and delegates need one. Integers count in the steps of the sums."""
    if op.integer is None:
        return bias or b.full(op.result.shape[-1:], 0, np.float32)
    dtype = np.int64 if x.dtype == np.int16 and not sum_options(op, x) else np.int32
    bias = b.cast(bias, dtype) if bias else b.full(op.result.shape[-1:], 0, dtype)
    assert x.quantization and weights.quantization
    scales = (np.float32(x.quantization.scales[0]) * np.array(weights.quantization.scales, np.float32)).tolist()
    return with_encoding(b, bias, Quantization(tuple(scales), (0,) * len(scales), 0 if len(scales) > 1 else None))


@rule(layers.FullyConnected, layers.MatMul)
def sum_of_no_products(
    b: Builder, op: Op[Any], x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor | None:
    return b.full(op.result.shape, bias or 0, x.dtype) if x.shape[-1] == 0 else None


@rule(layers.FullyConnected, integer=True)
def fully_connect_rows(b: Builder, op: Op[layers.FullyConnected], x: Tensor, *operands: Tensor) -> Tensor | None:
    if 2 <= x.rank <= MAX_RANK:
        return None
    return b.reshape(op.apply(b, op.layer, b.as_matrix(x, x.rank - 1), *operands), op.result.shape)


@rule(layers.FullyConnected, plain=False, integer=True)
def fully_connect_by_convolution(
    b: Builder, op: Op[layers.FullyConnected], x: Tensor, weights: Tensor, *bias: Tensor
) -> Tensor | None:
    """FULLY_CONNECTED rescales its sums in floats. A layer that rounds them as convolutions do is written as one."""
    assert op.integer
    if op.integer.rounding == "float64" or not has_kernel(op, x, weights):
        return None
    pixels = b.reshape(x, (product(x.shape[:-1]), 1, 1, x.shape[-1]))
    filters = rearranged_weights(b, weights, lambda w: b.unsqueeze(w, [2, 3]), lambda axis: axis)
    layer = layers.Conv((1, 1), (1, 1), ((0, 0), (0, 0)), channel_axis=-1)
    return b.reshape(op.apply(b, layer, pixels, filters, *bias), op.result.shape)


@exporter(layers.FullyConnected, integer=True)
def fully_connected(
    b: Builder, op: Op[layers.FullyConnected], x: Tensor, weights: Tensor, *bias: Tensor
) -> Tensor | None:
    rounds_alike = op.integer is None or op.integer.rounding == "float64"
    if not rounds_alike or not (has_kernel(op, x, weights) or _has_offset_weights(op, x, weights)):
        return None
    options = {"fused_activation_function": fused_activation(op), "keep_num_dims": x.rank != 2}
    return op.builtin(b, "FULLY_CONNECTED", x, weights, bias_of(b, op, x, weights, *bias), **options)


def _has_offset_weights(op: Op[Any], x: Tensor, weights: Tensor) -> bool:
    """Matrix products in int8 heed the zero point of weights that have only one."""
    are_int8 = x.dtype == weights.dtype == op.result.dtype == np.int8
    return bool(op.integer and are_int8 and weights.quantization and weights.quantization.axis is None)


@rule(layers.MatMul, integer=True)
def multiply_in_one_batch(b: Builder, op: Op[layers.MatMul], *operands: Tensor) -> Tensor | None:
    if op.result.rank <= MAX_RANK:
        return None
    batch = op.result.shape[:-2]
    stretched = [b.broadcast(x, batch + x.shape[-2:]) for x in operands]
    stacks = [b.reshape(x, (product(batch), *x.shape[-2:])) for x in stretched]
    return b.reshape(op.apply(b, op.layer, *stacks), op.result.shape)


@rule(layers.MatMul)
def multiply_integer_matrices(b: Builder, op: Op[layers.MatMul], left: Tensor, right: Tensor) -> Tensor | None:
    if left.dtype.kind == "f":
        return None
    return b.reduce("sum", b.mul(b.unsqueeze(left, [-1]), b.unsqueeze(right, [-3])), [-2])


@exporter(layers.MatMul, integer=True)
def batch_matmul(b: Builder, op: Op[layers.MatMul], left: Tensor, right: Tensor) -> Tensor | None:
    if op.integer is None:
        if left.dtype != np.float32:
            return None
        if untransposed := _before_matrix_transpose(b, right):
            return op.builtin(b, "BATCH_MATMUL", left, untransposed, adj_y=True)
    elif not _has_integer_kernel(op, left, right):
        return None
    return op.builtin(b, "BATCH_MATMUL", left, right, adj_y=False)


def _has_integer_kernel(op: Op[layers.MatMul], left: Tensor, right: Tensor) -> bool:
    assert op.integer
    if op.integer.rounding != ("half_up" if left.dtype == np.int16 else "twice"):
        return False
    if left.dtype == right.dtype == op.result.dtype == np.int16:
        return bool(right.quantization and right.quantization.axis is None)
    return _has_offset_weights(op, left, right)


def _before_matrix_transpose(b: Builder, x: Tensor) -> Tensor | None:
    """What x is made of by swapping the last two axes, which BATCH_MATMUL does by itself."""
    node = b.producer(x)
    if not (node and isinstance(node.layer, Builtin) and node.layer.code == "TRANSPOSE"):
        return None
    order = node.inputs[1].value
    swaps = order is not None and order.tolist() == [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    return node.inputs[0] if swaps else None
