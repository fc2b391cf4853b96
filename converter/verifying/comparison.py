"""How far one array is from another, and how far it may be."""

from typing import NamedTuple

import numpy as np

from converter.ir import Array, Tensor


class Tolerance(NamedTuple):
    """An element may be off by `absolute`, plus `relative` times the largest finite value that is expected."""

    relative: float
    absolute: float


class Difference(NamedTuple):
    error: float | None
    """The largest; None where the arrays cannot be subtracted."""
    allowed: float | None
    complaint: str
    """Empty if they agree."""


def default_tolerance(tensor: Tensor, *, rounds_otherwise: bool) -> Tolerance:
    """`rounds_otherwise`: an integer model is computed in floats, so each of its layers may be a step off."""
    if tensor.dtype.kind in "fc":
        precision = float(np.finfo(tensor.dtype).eps)
        return Tolerance(0.05 if rounds_otherwise else max(1e-3, 10 * precision), 1e-6)
    return Tolerance(0.05, 2) if rounds_otherwise and tensor.quantization else Tolerance(0, 0)


def compare(got: Array, expected: Array, tolerance: Tolerance) -> Difference:
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return Difference(None, None, f"expected {expected.dtype}{list(expected.shape)}")
    got, expected = np.atleast_1d(got, expected)
    errors = _distances(got, expected)
    largest = np.abs(expected[np.isfinite(expected)] * np.float64(1)).max(initial=0)
    allowed = tolerance.absolute + tolerance.relative * float(largest)
    if not (wrong := np.count_nonzero(errors > allowed)):
        return Difference(float(errors.max(initial=0)), allowed, "")
    worst = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
    complaint = f"{wrong:,} of {errors.size:,} differ; {list(worst)} is {got[worst]!s}, not {expected[worst]!s}"
    return Difference(float(errors[worst]), allowed, complaint)


def _distances(got: Array, expected: Array) -> Array:
    """NaN and the infinities are at no distance from themselves, and infinitely far from all else."""
    if got.dtype.kind not in "fc":  # exact, which a difference in floats would not be for 64 bits
        return np.maximum(got, expected).astype(np.uint64) - np.minimum(got, expected).astype(np.uint64)
    with np.errstate(all="ignore"):
        distances = np.abs(got * np.float64(1) - expected)
    same = (got == expected) | (np.isnan(got) & np.isnan(expected))
    return np.where(same, 0, np.where(np.isnan(distances), np.inf, distances))
