"""Seeded random numbers that are the same on every backend: a hash of the seed, the run and the position."""

import math
import zlib
from collections.abc import Iterable

import numpy as np

from converter.ir.builder import Builder
from converter.ir.dims import Dim, product
from converter.ir.graph import Tensor
from converter.ir.recorder import Operand

_WORD = 1 << 31  # so that products fit in int64
_FRACTION_BITS = 24


def random_uniform(b: Builder, shape: Iterable[Dim], low: Operand, high: Operand, seed: int) -> Tensor:
    """float32 between `low` and `high`, which broadcast against `shape`.

    Each run and each call draws anew, and `reset()` starts the stream again.
    """
    low, high = b.tensor(low, np.float32), b.tensor(high, np.float32)
    width = b.expand(b.sub(high, low), shape)
    return b.add(low, b.mul(width, _fractions(b, width.shape, seed)))


def random_normal(b: Builder, shape: Iterable[Dim], mean: Operand, deviation: Operand, seed: int) -> Tensor:
    """As `random_uniform`, by the Box-Muller transform."""
    mean, deviation = b.tensor(mean, np.float32), b.tensor(deviation, np.float32)
    deviation = b.expand(b.expand(deviation, mean.shape), shape)
    radius = b.elementwise("sqrt", b.mul(b.elementwise("log", b.sub(1, _fractions(b, deviation.shape, seed))), -2))
    direction = b.elementwise("cos", b.mul(_fractions(b, deviation.shape, seed), 2 * math.pi))
    return b.add(mean, b.mul(deviation, b.mul(radius, direction)))


def _fractions(b: Builder, shape: tuple[Dim, ...], seed: int) -> Tensor:
    name = f"draws_{seed}"
    draws = b.add(b.read_state(name, np.zeros((), np.int64)), 1)
    b.write_state(name, draws)
    key = _mix(b, b.add(_mix(b, draws), zlib.crc32(name.encode())))
    bits = _mix(b, b.add(_mix(b, b.arange(product(shape))), key))
    steps = b.cast(b.div(bits, _WORD >> _FRACTION_BITS), np.float32)
    return b.reshape(b.mul(steps, 2.0**-_FRACTION_BITS), shape)


def _mix(b: Builder, x: Tensor) -> Tensor:
    """A permutation of 31-bit words in which each bit depends on all. Odd multipliers carry bits up, shifts down."""
    x = b.elementwise("floor_mod", x, _WORD)
    for multiplier in (0x4F1BBCDD, 0x5A827999, 0x6ED9EBA1):
        x = b.elementwise("floor_mod", b.mul(x, multiplier), _WORD)
        x = b.elementwise("xor", x, b.div(x, 1 << 15))
    return x
