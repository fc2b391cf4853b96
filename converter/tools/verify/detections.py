"""Matches a detector's rows as a set: of two boxes with nearly equal scores, either may come first."""

from collections.abc import Mapping

import numpy as np

from converter.ir import Array
from converter.tools.verify.comparison import distances

_TINY = 1e-30  # stands in for a tolerance of 0


def in_expected_order(
    got: Mapping[str, Array], expected: Mapping[str, Array], allowed: Mapping[str, float], images: int
) -> dict[str, Array]:
    """Those outputs of `got` that have a row for each detection, with each row where the nearest expected one stands.

    A row moves in all outputs together, so that a box keeps its score and its class, and it stays with its image.
    """
    if any((got[name].shape, got[name].dtype) != (y.shape, y.dtype) for name, y in expected.items()):
        return {}
    leading = _leading_shape(max(expected.values(), key=np.size).shape, images)
    if leading is None:
        return {}
    names, count = [name for name, y in expected.items() if y.shape[: len(leading)] == leading and y.size], leading[-1]
    ordered = {name: got[name].copy() for name in names}
    for image in np.ndindex(leading[:-1]):
        waiting = np.arange(count)
        for row in range(count):
            costs = np.zeros(waiting.size)
            for name in names:
                gaps = distances(got[name][image][waiting], expected[name][image][row]).reshape(waiting.size, -1)
                costs = np.maximum(costs, gaps.max(axis=1) / max(allowed[name], _TINY))
            nearest = costs.argmin()
            for name in names:
                ordered[name][image][row] = got[name][image][waiting[nearest]]
            waiting = np.delete(waiting, nearest)
    return ordered


def _leading_shape(shape: tuple[int, ...], images: int) -> tuple[int, ...] | None:
    """The sizes up to and with that of the rows, from the largest output. Its last axis holds one row's numbers."""
    first = 1 if len(shape) > 2 and shape[0] == images else 0
    axes = [axis for axis in range(first, max(len(shape) - 1, 1)) if shape and shape[axis] > 1]
    return shape[: axes[0] + 1] if axes else None
