"""The inverse of GatherElements."""

from typing import Literal

import numpy as np

from converter.ir.builder import Builder
from converter.ir.graph import Tensor
from converter.ir.layers import ScatterND
from converter.ir.shaping import normalize_axis


def scatter_elements(
    b: Builder,
    x: Tensor,
    indices: Tensor,
    updates: Tensor,
    axis: int,
    reduction: Literal["replace", "add", "mul", "min", "max"] = "replace",
) -> Tensor:
    """A copy of x in which each update lands at its index along `axis`, and at its own position along the others."""
    b.check.that(indices.rank == x.rank, f"indices {indices.type} do not fit {x.type}")
    coordinates = [b.align(b.arange(size), x.rank, other) for other, size in enumerate(indices.shape)]
    coordinates[normalize_axis(axis, x.rank)] = b.cast(indices, np.int64)
    cells = b.stack([b.broadcast(part, indices.shape) for part in coordinates], -1)
    return b.apply(ScatterND(reduction), x, cells, updates)
