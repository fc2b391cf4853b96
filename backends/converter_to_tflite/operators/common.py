"""What several families share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from converter.ir import Builder, Dim, Shape, Tensor, TensorType, layers, windows
from converter.ir.dims import is_at_least, product
from converter.quantization.encodings import Encoding, with_encoding
from converter.quantization.operators import NO_CLAMP

from ..activations import CLAMPS
from ..builtin import is_dequantized_constant
from ..table import Op

MAX_RANK = 4
"""What delegates take."""
NUMBERS = ("float32", "int32", "int64")
"""The element types that most arithmetic has kernels for."""
NARROW = ("int8", "uint8", "int16")
"""The element types of quantized tensors."""
MOVABLE = (*NUMBERS, *NARROW)
"""The element types that every operator which moves elements has a kernel for."""


def scalar_of(x: Tensor) -> Any:
    """The value of a constant with one element, or else None."""
    return x.value.item() if x.value is not None and x.value.size == 1 else None


def zero_of(x: Tensor) -> int:
    """The stored value that stands for zero."""
    return x.quantization.zero_points[0] if x.quantization else 0


def around_axis(b: Builder, x: Tensor, axis: int) -> Tensor:
    """x as [all axes before `axis`, that axis, all after it]."""
    return b.reshape(x, (product(x.shape[:axis]), x.shape[axis], product(x.shape[axis + 1 :])))


def output_encoding(operator: layers.IntegerOperator) -> Encoding:
    return Encoding.of(Tensor(TensorType(operator.dtype, (), operator.output)))


def fused_activation(op: Op[Any]) -> str | None:
    """The one that clamps the stored values as an integer operator does, or None if there is none."""
    if op.integer is None or op.integer.clamp == NO_CLAMP:
        return "NONE"
    whole = output_encoding(op.integer)
    wanted = whole.clamped(*op.integer.clamp)
    if wanted == whole:
        return "NONE"
    return next((name for name, clamp in CLAMPS.items() if whole.clamped(*clamp) == wanted), None)


def padding_mode(
    sizes: Shape, kernel: Shape, strides: Shape, dilations: Sequence[int], pads: windows.Pads
) -> Literal["SAME", "VALID"] | None:
    """The mode that puts the windows where `pads` put them. Padding that no window reaches does not matter."""

    def placement(candidate: windows.Pads) -> list[tuple[Dim, Dim]]:
        """Along each axis, how far before the image the first window starts, and how many more follow."""
        return [
            (before, (size + before + after - windows.extent(width, dilation)) // stride)
            for size, width, stride, dilation, (before, after) in zip(sizes, kernel, strides, dilations, candidate)
        ]

    if placement(pads) == placement(((0, 0),) * len(sizes)):
        return "VALID"
    same = windows.same_pads(sizes, kernel, [int(stride) for stride in strides], dilations)
    return "SAME" if placement(pads) == placement(same) else None


def pad_image(b: Builder, x: Tensor, pads: windows.Pads, fill: float) -> Tensor:
    return b.pad(x, [(0, 0), *pads, (0, 0)], fill=fill)


def transposed_weights(b: Builder, weights: Tensor, order: Sequence[int]) -> Tensor:
    return rearranged_weights(b, weights, lambda x: b.transpose(x, order), order.index)


def rearranged_weights(
    b: Builder, weights: Tensor, rearrange: Callable[[Tensor], Tensor], new_axis: Callable[[int], int]
) -> Tensor:
    """Integer weights stay integers, and their scales follow the axis that they belong to."""
    node = b.producer(weights)
    if node and isinstance(node.layer, layers.Dequantize) and is_dequantized_constant(node):
        stored = with_encoding(b, node.inputs[0], node.layer.quantization)
        moved = rearranged_weights(b, stored, rearrange, new_axis)
        assert moved.quantization
        return b.apply(layers.Dequantize(moved.quantization), moved)
    moved, quantization = rearrange(weights), weights.quantization
    if moved is not weights:
        moved.name = moved.name or weights.name
    if quantization and quantization.axis is not None:
        quantization = replace(quantization, axis=new_axis(quantization.axis))
    return with_encoding(b, moved, quantization)


def wrapped(b: Builder, indices: Tensor, size: Dim) -> Tensor:
    """Indices as int32 or int64 that count from the start; TFLite refuses negative ones."""
    if indices.dtype.kind == "u":
        return b.cast(indices, np.int32 if indices.dtype.itemsize < 4 else np.int64)
    indices = b.cast(indices, np.promote_types(indices.dtype, np.int32))
    indices = b.where(b.elementwise("less", indices, 0), b.add(indices, size), indices)
    fits_32_bits = indices.value is not None and is_at_least(2**31 - 1, int(np.abs(indices.value).max(initial=0)))
    return b.cast(indices, np.int32) if fits_32_bits else indices
