"""The rules for the primitives of integer arithmetic: sums, and what becomes of them."""

from dataclasses import replace

import numpy as np

from converter.ir import Tensor, layers
from converter_to_c.kernels.gemm import ByteGemm
from converter_to_c.kernels.integer_sums import BITS_ROUNDED_UP, ByteSum, GivenSums, IntegerSums, is_byte
from converter_to_c.kernels.windows import ByteDepthwise
from converter_to_c.processor import Site
from converter_to_c.selection.convolutions import is_depthwise
from converter_to_c.selection.operands import are_constant, value_of


def integer_product(
    site: Site, layer: layers.IntegerProduct, x: Tensor, weights: Tensor, *bias: Tensor
) -> Tensor | None:
    b, inner, zero_points = site.b, layer.product, layer.zero_points
    if not (is_byte(x.dtype) and is_byte(weights.dtype) and layer.dtype == np.int32 and are_constant(weights, *bias)):
        return None
    if isinstance(inner, layers.MatMul) and weights.rank == 2:
        inner, weights = layers.FullyConnected(), b.transpose(weights, [1, 0])
    if not isinstance(inner, layers.FullyConnected | layers.Conv) or weights.rank > 4:
        return None
    constants = weights, bias[0] if bias else b.constant(np.zeros(int(weights.shape[0]), np.int32))
    if isinstance(inner, layers.Conv) and is_depthwise(inner, weights):
        return b.apply(ByteDepthwise(inner, zero_points), x, *constants)
    if (unsigned := _as_unsigned(site, x)) is not None:
        x, zero_points = unsigned, (zero_points[0] + 128, zero_points[1])
    return b.apply(ByteGemm(inner, zero_points), x, *constants)


def _as_unsigned(site: Site, x: Tensor) -> Tensor | None:
    """x + 128, if the kernel that computes x can store that for free. A matrix product would have to add it."""
    if x.dtype != np.int8 or not (producer := site.producer):
        return None
    kernel = producer.layer
    if not isinstance(kernel, IntegerSums) or not (signed := kernel.requantize):
        return None
    zero_point, low, high = (value + 128 for value in (signed.zero_point, signed.low, signed.high))
    unsigned = layers.Requantize(signed.rounding, zero_point, low, high, np.dtype(np.uint8))
    return site.replace_producer(replace(kernel, requantize=unsigned), producer.inputs)


def sum_of_bytes(site: Site, layer: layers.Reduce, wide: Tensor) -> Tensor | None:
    """Given: sum(cast(x, int32) - zero point), where the subtraction may be missing."""
    if layer.function != "sum" or wide.dtype != np.int32 or not layer.axes or wide.rank - 1 in layer.axes:
        return None
    node, zero_point = site.b.producer(wide), 0
    if node and node.layer == layers.Elementwise("sub") and node.inputs[1].shape == () and are_constant(node.inputs[1]):
        zero_point = int(value_of(node.inputs[1]))
        node = site.b.producer(node.inputs[0])
    if (
        not node
        or not isinstance(node.layer, layers.Cast)
        or not is_byte(node.inputs[0].dtype)
        or abs(zero_point) > 255
    ):
        return None
    return site.b.apply(ByteSum(layer.axes, zero_point), node.inputs[0])


def requantize(site: Site, layer: layers.Requantize, sums: Tensor, multiplier: Tensor, shift: Tensor) -> Tensor | None:
    """A kernel that computes the sums also narrows them, in its registers."""
    if (
        sums.dtype != np.int32
        or layer.dtype not in (np.int8, np.uint8, np.int16)
        or not are_constant(multiplier, shift)
    ):
        return None
    if layer.rounding != "float64" and (layer.rounding not in BITS_ROUNDED_UP or not _fits_int32(multiplier)):
        return None
    factors = np.broadcast(value_of(multiplier), value_of(shift))
    if factors.ndim > sums.rank or set(factors.shape[:-1]) - {1}:
        return None
    if site.producer and isinstance(kernel := site.producer.layer, IntegerSums):
        is_per_channel = kernel.knows_channels and factors.size == sums.shape[-1]
        if factors.size == 1 or is_per_channel:
            return site.replace_producer(replace(kernel, requantize=layer), [*site.producer.inputs, multiplier, shift])
    return site.b.apply(GivenSums(requantize=layer), sums, multiplier, shift) if factors.size == 1 else None


def corrected_sums(site: Site, layer: layers.Elementwise, sums: Tensor, *others: Tensor) -> Tensor | None:
    """Given: the sums of a matrix product, less a number for each column."""
    if layer.function != "sub" or sums.dtype != np.int32 or not site.producer:
        return None
    kernel, (correction,) = site.producer.layer, others
    is_per_column = correction.shape[-1:] == sums.shape[-1:] and set(correction.shape[:-1]) <= {1}
    if not isinstance(kernel, ByteGemm) or kernel.is_corrected or not is_per_column or correction.rank > sums.rank:
        return None
    return site.replace_producer(replace(kernel, is_corrected=True), [*site.producer.inputs, correction])


def cast_sums(site: Site, layer: layers.Cast, sums: Tensor) -> Tensor | None:
    """A matrix product gives floats itself, so that the scaling after it joins its epilogue."""
    if layer.dtype != np.float32 or sums.dtype != np.int32 or not site.producer:
        return None
    if not isinstance(kernel := site.producer.layer, ByteGemm | ByteDepthwise):
        return None
    return site.replace_producer(replace(kernel, gives_floats=True), site.producer.inputs)


def _fits_int32(constant: Tensor) -> bool:
    value = value_of(constant)
    return bool(np.array_equal(value.astype(np.int32), value))
