"""Elementwise functions, applied one after the other to a block while it is in the cache."""

import math
from collections.abc import Generator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from converter_to_numpy.kernels.common import (
    BLOCK,
    Array,
    BoundCall,
    BoundCalls,
    Index,
    arrays_in,
    blocks,
    copy,
    largest_divisor,
    part_of,
    repeated,
)

_ROW = 4096
"""The length to which a bias and its like are repeated."""


class Row(NamedTuple):
    """An operand that varies along the last axis alone, repeated."""

    cells: Array


Argument: TypeAlias = Array | Row | float
Operation: TypeAlias = tuple[Any, ...]
"""A ufunc, or a compound function that calls several, and its operands, among which `...` is the value so far."""


class Chain(NamedTuple):
    operations: Sequence[Operation]
    """The arrays among their operands all have the output's shape."""
    spare: Array
    """The end of the scratch space, for compound functions."""
    scratch: Array
    """What is left of it for the kernel."""

    def run(self, index: Index, value: Array) -> BoundCalls:
        """Applies the functions to `value`, which is the part of the output at `index` or stands in for it."""
        for part in blocks(value.shape, BLOCK):
            block = part_of(value, part)
            for function, *operands in self.operations:
                given = [part_of(x, index, part) if isinstance(x, np.ndarray) else x for x in operands]
                given = [block if x is ... else x for x in given]
                if isinstance(function, np.ufunc):
                    yield apply(function, *given, out=block)
                else:
                    yield from function(*given, out=block, spare=arrays_in(self.spare, block.dtype, block.shape)[0])

    def deliver(self, index: Index, value: Array, out: Array) -> BoundCalls:
        """Runs the chain, and copies `value` into `out` if that is strided, which would be slow to work in."""
        yield from self.run(index, value)
        if not out.flags.c_contiguous:
            yield from copy(value, out=out[index])


def prepare_chain(
    operations: Sequence[Operation], shape: tuple[int, ...], dtype: np.dtype[Any], scratch: Array
) -> Generator[BoundCall, None, Chain]:
    """The chain for an output of this shape and type."""
    prepared = []
    for function, *operands in operations:
        for position, x in enumerate(operands):
            if not isinstance(x, np.ndarray) or x.shape == shape:
                continue
            if 1 < x.size == x.shape[-1] <= _ROW:
                operands[position] = Row((yield from repeated(x.reshape(-1), min(_ROW, math.prod(shape)) // x.size)))
            else:
                operands[position] = np.broadcast_to(x, shape)
        prepared.append((function, *operands))
    spare_bytes = min(math.prod(shape), BLOCK) * dtype.itemsize if needs_spare(operations) else 0
    start = len(scratch) - spare_bytes
    return Chain(prepared, scratch[start:], scratch[:start])


def needs_spare(operations: Sequence[Operation]) -> bool:
    return any(not isinstance(function, np.ufunc) for function, *_ in operations)


def apply(ufunc: np.ufunc, *operands: Argument, out: Array) -> BoundCall:
    """The call, on long rows if the arrays allow it. A Python number takes the type of `out`."""
    width = out.shape[-1] if out.ndim else 1
    is_flat = all(x.flags.c_contiguous for x in (*operands, out) if isinstance(x, np.ndarray))
    # These two are several times quicker against a row than against a scalar.
    wants_rows = ufunc in (np.maximum, np.minimum) and is_flat and width <= BLOCK
    given = [x if isinstance(x, np.ndarray | Row) else _constant(x, out, wants_rows) for x in operands]
    if (lengths := [len(x.cells) for x in given if isinstance(x, Row)]) and is_flat:
        width *= largest_divisor(out.size // width, min(lengths) // width)
        given = [x.reshape(-1, width) if isinstance(x, np.ndarray) and x.ndim else x for x in given]
        out = out.reshape(-1, width)
    return partial(ufunc, *(x.cells[:width] if isinstance(x, Row) else x for x in given), out=out)


def _constant(number: float, out: Array, as_row: bool) -> Array | Row:
    value = np.asarray(number, getattr(number, "dtype", out.dtype))
    return _full_row(value.tobytes(), value.dtype) if as_row else value


@lru_cache(32)
def _full_row(cell: bytes, dtype: np.dtype[Any]) -> Row:
    return Row(np.frombuffer(cell * BLOCK, dtype))
