"""Matrix multiplications, which NumPy hands to BLAS."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from converter_to_numpy.kernels.chain import Operation, prepare_chain
from converter_to_numpy.kernels.common import (
    BLOCK,
    NO_SCRATCH,
    Array,
    BoundCall,
    BoundCalls,
    arrays_in,
    blocks,
    largest_divisor,
)

_SMALL_GEMM = 10**6
"""Up to this many multiplications, OpenBLAS does not pack its operands first, which is quicker."""


def dense_layer(
    x: Array,
    weights: Array,
    *,
    transposed: bool = False,
    then: Sequence[Operation] = (),
    out: Array,
    scratch: Array = NO_SCRATCH,
) -> BoundCalls:
    """[..., in] times [in, out], or times the transpose of [out, in]."""
    weights = weights.T if transposed else weights
    chain = yield from prepare_chain(then, out.shape, out.dtype, scratch)
    for index in blocks(out.shape[:-1], rows_per_gemm(*weights.shape)):
        result = out[index] if out.flags.c_contiguous else arrays_in(scratch, out.dtype, out[index].shape)[0]
        yield gemm(x[index], weights, result)
        yield from chain.deliver(index, result, out)


def matmul(
    left: Array, right: Array, *, then: Sequence[Operation] = (), out: Array, scratch: Array = NO_SCRATCH
) -> BoundCalls:
    chain = yield from prepare_chain(then, out.shape, out.dtype, scratch)
    yield partial(np.matmul, left, right, out)
    yield from chain.run((), out)


def rows_per_gemm(depth: int, width: int) -> int:
    """Few, so that the result stays in the cache; but enough to pay for packing large weights."""
    return max(BLOCK // max(width, 1), 1 if depth * width < BLOCK // 2 else 1024)


def gemm(x: Array, weights: Array, out: Array) -> BoundCall:
    """`x @ weights` for contiguous `x` and `out` of any rank."""
    depth, width = weights.shape
    count = out.size // width
    rows = largest_divisor(count, _SMALL_GEMM // max(weights.size, 1))
    rows = rows if rows >= 64 else count
    return partial(np.matmul, x.reshape(count // rows, rows, depth), weights, out.reshape(-1, rows, width))


def gemm_from_left(matrix: Array, x: Array, out: Array) -> BoundCalls:
    """A small matrix times the leading axes of contiguous `x`."""
    x, out = x.reshape(matrix.shape[1], -1), out.reshape(len(matrix), -1)
    for (part,) in blocks(x.shape[1:], _SMALL_GEMM // matrix.size):
        yield partial(np.matmul, matrix, x[:, part], out[:, part])
