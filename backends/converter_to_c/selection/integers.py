"""Gives 8-bit products, with their requantization, to the tuned kernels."""

from dataclasses import replace

import numpy as np

from converter.ir import Builder, Node, Tensor, layers
from converter_to_c.selection.convolutions import direct_convolution, with_even_depth
from converter_to_c.tuned import Tuned


def integer_product(
    b: Builder, layer: layers.IntegerProduct, producer: Node | None, x: Tensor, weights: Tensor, *bias: Tensor
) -> Tensor | None:
    """Less their zero points, 8-bit operands fit 16 bits, which every processor multiplies in pairs without loss."""
    product = layer.product
    is_convolution = isinstance(product, layers.Conv) and x.rank in (3, 4)
    if x.dtype.itemsize > 1 or weights.dtype.itemsize > 1 or layer.dtype != np.int32:
        return None
    if not is_convolution and not isinstance(product, layers.FullyConnected):
        return None
    x, weights = _centred(b, x, layer.zero_points[0], producer), b.sub(b.cast(weights, np.int16), layer.zero_points[1])
    bias = bias or (b.constant(np.zeros(int(weights.shape[0]), np.int32)),)
    if isinstance(product, layers.Conv):
        return direct_convolution(b, product, x, weights, *bias)
    return b.apply(Tuned("product", product), *with_even_depth(b, x, weights, 1), *bias)


def _centred(b: Builder, x: Tensor, zero_point: int, producer: Node | None) -> Tensor:
    """x less its zero point as int16, straight from the kernel that computes x if nothing else reads that."""
    if not (producer and isinstance(producer.layer, Tuned) and (old := producer.layer.requantize)):
        return b.sub(b.cast(x, np.int16), zero_point)
    zero, low, high = (value - zero_point for value in (old.zero_point, old.low, old.high))
    requantize = layers.Requantize(old.rounding, zero, low, high, np.dtype(np.int16))
    with b.source(*producer.origins):
        return b.apply(replace(producer.layer, requantize=requantize), *producer.inputs)


def requantized(b: Builder, layer: layers.Requantize, producer: Node, *scaling: Tensor) -> Tensor | None:
    head, sums = producer.layer, producer.outputs[0]
    if not isinstance(head, Tuned) or not head.takes_epilogue or head.requantize:
        return None
    is_per_channel = all(
        v.rank <= sums.rank and set(v.shape[:-1]) <= {1} and v.size in (1, sums.shape[-1]) for v in scaling
    )
    if layer.rounding == "float64" or layer.dtype.itemsize > 2 or not is_per_channel:
        return None
    with b.source(*producer.origins):
        return b.apply(replace(head, requantize=layer), *producer.inputs, *scaling)
