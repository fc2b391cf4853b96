"""Weights of 2, 4 or 8 bits with a scale for each block. They become floats at conversion."""

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Array, Builder, Tensor, layers, normalize_axis
from converter_from_onnx.graphs import OPERATORS, Operator

_FP4_MAGNITUDES = np.array([0, 0.0625, 8, 12, 4, 6, 2, 3]) / 12
_NORMAL_FLOAT_4 = np.array([
    -1.0, -0.69619280, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.09105004, 0.0,
    0.07958030, 0.16093020, 0.24611230, 0.33791524, 0.44070983, 0.56261700, 0.72295684, 1.0,
])  # fmt: skip
_CODE_BOOKS = [np.concatenate([_FP4_MAGNITUDES, -_FP4_MAGNITUDES]), _NORMAL_FLOAT_4]


@OPERATORS.register("com.microsoft.MatMulNBits")
def matmul_n_bits(
    b: Builder,
    op: Operator,
    x: Tensor,
    packed: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    groups: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    op.ignore("accuracy_level")  # it lets a runtime round the activations, and float32 meets every level
    if groups:
        raise UnsupportedError("g_idx, which reorders the blocks, is not supported", hint="quantize without act_order")
    rows, columns, block, bits = op.count("N"), op.count("K"), op.count("block_size"), _bits(op)
    blocks = -(-columns // block)
    steps = _unpacked(_matrix(packed, rows, -(-blocks * block * bits // 8), "weights"), bits)[:, :columns]
    factors = _matrix(scales, rows, blocks, "scales")
    if not zeros:
        offsets = np.full((rows, blocks), 1 << bits - 1)
    elif zeros.dtype == np.uint8:
        offsets = _unpacked(_matrix(zeros, rows, -(-blocks * bits // 8), "zero points"), bits)
    else:
        offsets = _matrix(zeros, rows, blocks, "zero points")
    owners = np.arange(columns) // block
    weights = (steps - offsets.astype(np.float32)[:, owners]) * factors.astype(np.float32)[:, owners]
    weights_tensor = b.constant(weights.astype(x.dtype, copy=False), packed.name)
    return b.apply(layers.FullyConnected(), x, weights_tensor, *filter(None, [bias]))


@OPERATORS.register("com.microsoft.MatMulBnb4")
def matmul_code_book(b: Builder, op: Operator, x: Tensor, packed: Tensor, scales: Tensor) -> Tensor:
    """The format of bitsandbytes, in which 4 bits choose one of 16 fractions of the block's largest magnitude."""
    op.ignore("training_mode")
    rows, columns, block, kind = op.count("N"), op.count("K"), op.count("block_size"), op.option("quant_type", -1)
    if kind not in (0, 1) or not op.flag("transB", True):
        raise UnsupportedError("only quant_type 0 or 1 with transB is supported")
    count = rows * columns
    codes = _unpacked(_matrix(packed, 1, -(-count // 2), "weights"), 4).reshape(-1, 2)[:, ::-1].ravel()[:count]
    factors = _matrix(scales, 1, -(-count // block), "scales")[0, np.arange(count) // block]
    weights = (_CODE_BOOKS[kind].astype(np.float32)[codes] * factors).reshape(rows, columns)
    return b.apply(layers.FullyConnected(), x, b.constant(weights.astype(x.dtype, copy=False), packed.name))


@OPERATORS.register("com.microsoft.GatherBlockQuantized")
def gather_blocks(
    b: Builder, op: Operator, table: Tensor, indices: Tensor, scales: Tensor, zeros: Tensor | None = None
) -> Tensor:
    """A table of bytes is packed along its last axis, and is centred unless it has zero points."""
    axis, block, bits = (
        normalize_axis(op.option("quantize_axis", 1), table.rank),
        op.option("block_size", 128),
        _bits(op),
    )
    is_packed = table.dtype == np.uint8
    steps, factors = _unpacked(_stored(table), bits) if is_packed else _stored(table), _stored(scales)
    b.check.that(block > 0 and "int" in steps.dtype.name, "needs integers, in blocks of a positive size")
    blocks = (*steps.shape[:axis], -(-steps.shape[axis] // block), *steps.shape[axis + 1 :])
    b.check.same_shape(factors.shape, blocks, "the tensor of scales")
    offsets = np.full(blocks, 1 << bits - 1 if is_packed else 0)
    if zeros:
        b.check.that(zeros.rank == table.rank, "the zero points must have the table's rank")
        offsets = _unpacked(_stored(zeros), bits)[..., : blocks[-1]] if is_packed else _stored(zeros)
        b.check.same_shape(offsets.shape, blocks, "the tensor of zero points")
    owners = np.arange(steps.shape[axis]) // block
    centred = steps.astype(np.float32) - offsets.astype(np.float32).take(owners, axis)
    weights = (centred * factors.take(owners, axis)).astype(scales.dtype, copy=False)
    return b.gather(b.constant(weights, table.name), indices, op.option("gather_axis", 0))


def _bits(op: Operator) -> int:
    if (bits := op.option("bits", 4)) not in (2, 4, 8):
        raise UnsupportedError(f"weights of {bits} bits are not supported, only of 2, 4 or 8")
    return bits


def _stored(x: Tensor) -> Array:
    if x.value is None:
        raise UnsupportedError(f"{x.name!r} must be a stored weight", hint="export the model with its weights")
    return x.value


def _matrix(x: Tensor, rows: int, columns: int, what: str) -> Array:
    if _stored(x).size != rows * columns:
        raise InvalidModelError(f"its {what} are {x.type}, but N, K and block_size call for {rows * columns} elements")
    return _stored(x).reshape(rows, columns)


def _unpacked(packed: Array, bits: int) -> Array:
    """Along the last axis, with the lowest bits of each byte first."""
    if packed.dtype != np.uint8:
        raise InvalidModelError(f"packed weights must be uint8, not {packed.dtype}")
    fields: Array = (packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8)) & np.uint8((1 << bits) - 1)
    return fields.reshape(*packed.shape[:-1], packed.shape[-1] * 8 // bits)
