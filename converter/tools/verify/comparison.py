"""How far one array is from another, how far it may be, and whether that proves anything."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from converter.ir import Array

Verdict: TypeAlias = Literal["agrees", "inconclusive", "differs"]


class Tolerance(NamedTuple):
    """An element may be off by `absolute`, plus `relative` times the largest finite value that is expected."""

    relative: float
    absolute: float

    def allowed(self, expected: Array) -> float:
        return self.absolute + self.relative * _largest(expected)


class Difference(NamedTuple):
    error: float | None
    """The largest; None where the arrays cannot be subtracted."""
    allowed: float | None
    verdict: Verdict
    detail: str = ""


def default_tolerance(output: Mapping[str, Any], *, rounds_otherwise: bool) -> Tolerance:
    """`rounds_otherwise`: an integer model is computed in floats, so each of its layers may be a step off."""
    if (dtype := np.dtype(output["dtype"])).kind in "fc":
        precision = float(np.finfo(dtype).eps)
        return Tolerance(0.05 if rounds_otherwise else max(1e-3, 10 * precision), 1e-6)
    return Tolerance(0.05, 2) if rounds_otherwise and "quantization" in output else Tolerance(0, 0)


def compare(got: Array, expected: Array, tolerance: Tolerance) -> Difference:
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return Difference(None, None, "differs", f"expected {expected.dtype}{list(expected.shape)}")
    got, expected = np.atleast_1d(got, expected)
    errors, allowed = distances(got, expected), tolerance.allowed(expected)
    if not (wrong := np.count_nonzero(errors > allowed)):
        return Difference(float(errors.max(initial=0)), allowed, "agrees")
    worst = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
    detail = f"{wrong:,} of {errors.size:,} differ; {list(worst)} is {got[worst]!s}, not {expected[worst]!s}"
    return Difference(float(errors[worst]), allowed, "differs", detail)


def why_inconclusive(expected: Array, output: Mapping[str, Any], tolerance: Tolerance) -> str | None:
    """An answer proves nothing if a model that computes nothing would give it too."""
    if not expected.size:
        return "the expected output is empty"
    if not np.isfinite(expected).any():
        return "every expected value is NaN or infinite"
    if expected.size == 1 and expected.dtype.kind in "biu" and "quantization" not in output:
        return None  # class 0 and False are answers like any other
    zero = output["quantization"]["zero_points"][0] if "quantization" in output else 0
    if _largest(expected * np.float64(1) - zero) <= tolerance.allowed(expected):
        return "every expected value is within the tolerance of zero"
    return None


def distances(got: Array, expected: Array) -> Array:
    """NaN and the infinities are at no distance from themselves, and infinitely far from all else."""
    if got.dtype.kind not in "fc":  # exact, which a difference in floats would not be for 64 bits
        return np.maximum(got, expected).astype(np.uint64) - np.minimum(got, expected).astype(np.uint64)
    with np.errstate(all="ignore"):
        gaps = np.abs(got * np.float64(1) - expected)
    same = (got == expected) | (np.isnan(got) & np.isnan(expected))
    return np.where(same, 0, np.where(np.isnan(gaps), np.inf, gaps))


def _largest(array: Array) -> float:
    return float(np.abs(np.asarray(array)[np.isfinite(array)] * np.float64(1)).max(initial=0))
