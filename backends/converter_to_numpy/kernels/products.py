"""Matrix products, which NumPy hands to BLAS."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from converter_to_numpy.kernels.chain import Link, prepare_chain
from converter_to_numpy.kernels.steps import BLOCK, NO_SCRATCH, Array, Step, Steps, blocks, carve, largest_divisor

_UNPACKED_PRODUCTS = 10**6
"""OpenBLAS multiplies matrices up to this size as they lie, which is quicker than packing them first."""


def dense_layer(
    x: Array,
    weights: Array,
    *,
    transposed: bool = False,
    then: Sequence[Link] = (),
    out: Array,
    scratch: Array = NO_SCRATCH,
) -> Steps:
    """[..., in] times [in, out], or times the transpose of [out, in]."""
    weights = weights.T if transposed else weights
    chain = yield from prepare_chain(then, out.shape, out.dtype, scratch)
    for index in blocks(out.shape[:-1], rows_per_product(*weights.shape)):
        result = out[index] if out.flags.c_contiguous else carve(scratch, out.dtype, out[index].shape)[0]
        yield multiply(x[index], weights, result)
        yield from chain.deliver(index, result, out)


def matmul(left: Array, right: Array, *, then: Sequence[Link] = (), out: Array, scratch: Array = NO_SCRATCH) -> Steps:
    chain = yield from prepare_chain(then, out.shape, out.dtype, scratch)
    yield partial(np.matmul, left, right, out)
    yield from chain.run((), out)


def rows_per_product(depth: int, width: int) -> int:
    """Few, so that the result stays in the cache; but enough to pay for packing large weights."""
    return max(BLOCK // max(width, 1), 1 if depth * width < BLOCK // 2 else 1024)


def multiply(x: Array, weights: Array, out: Array) -> Step:
    """The product for contiguous `x` and `out` of any rank."""
    depth, width = weights.shape
    count = out.size // width
    rows = largest_divisor(count, _UNPACKED_PRODUCTS // max(weights.size, 1))
    rows = rows if rows >= 64 else count
    return partial(np.matmul, x.reshape(count // rows, rows, depth), weights, out.reshape(-1, rows, width))


def multiply_from_left(matrix: Array, x: Array, out: Array) -> Steps:
    """A small matrix times the leading axes of contiguous `x`."""
    x, out = x.reshape(matrix.shape[1], -1), out.reshape(len(matrix), -1)
    for (part,) in blocks(x.shape[1:], _UNPACKED_PRODUCTS // matrix.size):
        yield partial(np.matmul, matrix, x[:, part], out[:, part])
