"""Looks for a cheap formula that gives exactly the results of an 8-bit addition or subtraction.

The source rounds five times on the way, but those roundings rarely decide a result. There are only 65,536 pairs of
operands, so a formula can be tried on them all.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from converter.ir import Array, DType, layers

_NUDGES = sorted(itertools.product(range(-2, 3), repeat=2), key=lambda pair: abs(pair[0]) + abs(pair[1]))
_NEAR_TIE = 1 << 12  # No nudge moves a sum so far, so only the sums this near to a rounding's edge need be watched.
_SHIFTS = range(16, 31)


class LinearSum(NamedTuple):
    """(x * factors[0] + y * factors[1] + offset) / 2**shift + zero_point, with halves up. The sum fits 32 bits."""

    factors: tuple[int, int]
    offset: int
    shift: int
    zero_point: int


def find_linear_sum(
    operator: layers.IntegerOperator, dtypes: tuple[DType, DType], slopes: tuple[float, float], low: int, high: int
) -> LinearSum | None:
    """`slopes` are the steps of the output for one step of each operand. The results lie from `low` to `high`."""
    shift = math.floor(math.log2(2**32 / (256 * (abs(slopes[0]) + abs(slopes[1])) + 4)))
    if shift not in _SHIFTS:
        return None
    grids = np.meshgrid(*(np.arange(256).astype(dtype) for dtype in dtypes))
    x, y, results = (np.ravel(array).astype(np.int64) for array in (*grids, operator.evaluate(*grids)))
    nearest = [round(slope * 2**shift) for slope in slopes]

    # Each result needs `least <= offset < least + 2**shift`, and a clamped one needs only one of the two.
    least = (results << shift) - x * nearest[0] - y * nearest[1]
    below, above = results > low, results < high
    if not below.any() or not above.any():
        return None
    below &= least >= least[below].max() - _NEAR_TIE
    above &= least <= least[above].min() + _NEAR_TIE
    lower, upper = (np.stack([least[mask], x[mask], y[mask]], 1) for mask in (below, above))
    for nudges in _NUDGES:
        weights = np.array([1, -nudges[0], -nudges[1]])
        if (offset := int((lower @ weights).max())) < (upper @ weights).min() + 2**shift:
            factors = nearest[0] + nudges[0], nearest[1] + nudges[1]
            sums = x * factors[0] + y * factors[1] + offset
            is_exact = np.array_equal(np.clip(sums >> shift, low, high), results)
            return _centred(sums, factors, offset, shift) if is_exact else None
    return None


def _centred(sums: Array, factors: tuple[int, int], offset: int, shift: int) -> LinearSum | None:
    """Moves whole steps from the sum to the zero point, and half a step into the rounding."""
    zero_point = int(sums.min() + sums.max()) >> (shift + 1)
    moved = (zero_point << shift) + (1 << (shift - 1))
    fits = np.abs(sums - moved).max() < 2**31
    return LinearSum(factors, offset - moved, shift, zero_point) if fits else None
