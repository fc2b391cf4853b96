"""Products of bytes as products of words, of which one instruction multiplies and adds the four bytes."""

from dataclasses import dataclass, replace

import numpy as np

from converter.codegen.device.tiled_products import MatrixProduct, as_product
from converter.codegen.device.tiling import PLAIN_BLOCKS, Block
from converter.codegen.device.writer import DeviceWriter
from converter.codegen.dialect import Value
from converter.codegen.generic import head_of
from converter.codegen.program import Compute, Operand
from converter.ir import Array, Tensor, TensorType, layers
from converter.ir.dims import terms_of
from converter.memory import contiguous_strides

_BYTES = 4


@dataclass(frozen=True)
class PackedBlock(Block):
    def add_product(self, k: DeviceWriter, total: Value, left: Value, right: Value) -> None:
        k.assign(total, Value(k.dialect.dot_of_bytes(left, right, total), total.dtype))


PACKED_BLOCKS: tuple[Block, ...] = tuple(PackedBlock(block.rows, block.columns) for block in PLAIN_BLOCKS)


def as_packed_product(step: Compute) -> MatrixProduct | None:
    """For a convolution or a dense layer whose constant weights, less their zero point, fit into signed bytes.

    The input keeps its zero point, whose share of each sum is taken out of the bias.
    """
    head, (x, weights, *bias) = head_of(step)
    if not isinstance(head, layers.IntegerProduct) or head.dtype != np.int32 or not _lies_in_words(x):
        return None
    if not isinstance(head.product, layers.Conv | layers.FullyConnected) or weights.shape[1] % _BYTES != 0:
        return None
    values, addends = _value(weights), _value(bias[0]) if bias else np.zeros((), np.int32)
    if values is None or addends is None:
        return None
    centred = values.astype(np.int32) - head.zero_points[1]
    if centred.min() < -128 or centred.max() > 127:
        return None
    shift = 128 if x.dtype == np.uint8 else 0  # flipping its top bit takes that much from an unsigned byte
    zero_point = head.zero_points[0] - shift
    sums = centred.reshape(len(centred), -1).sum(1, dtype=np.int64)
    words = np.moveaxis(np.ascontiguousarray(np.moveaxis(centred, 1, -1), np.int8).view("<i4"), -1, 1)
    plain = replace(head, zero_points=(0, 0))
    p = as_product(replace(step, layer=plain, inputs=(_as_words(x), _constant(words, weights))))
    if p is not None:
        p.step, p.bias = step, [_constant((addends - zero_point * sums).astype(np.int32), *bias)]
        p.input_padding, p.input_flips = _four_times(zero_point), _four_times(-shift)
    return p


def _lies_in_words(x: Operand) -> bool:
    if x.dtype.itemsize != 1 or x.storage is not None or x.strides[-1] != 1:
        return False
    odd_terms = [factor for factor in terms_of(x.offset).values() if factor % _BYTES]  # one is the aligned block
    return odd_terms == [1] and all(size % _BYTES == 0 for size in (x.shape[-1], *x.strides[:-1]))


def _as_words(x: Operand) -> Operand:
    shape, strides = (*x.shape[:-1], x.shape[-1] // _BYTES), (*(stride // _BYTES for stride in x.strides[:-1]), 1)
    return Operand(None, x.offset, np.dtype(np.int32), shape, strides)


def _value(operand: Operand) -> Array | None:
    """Of an operand that is a whole constant."""
    value = None if operand.storage is None else operand.storage.value
    return value if value is not None and value.shape == operand.shape and operand.is_contiguous else None


def _constant(value: Array, original: Operand | None = None) -> Operand:
    name = original.storage.name if original and original.storage else ""
    tensor = Tensor(TensorType(value.dtype, value.shape), name, value)
    return Operand(tensor, 0, value.dtype, value.shape, contiguous_strides(value.shape))


def _four_times(byte: int) -> int:
    return int(np.full(_BYTES, byte, np.int8).view(np.int32)[0])
