"""Seeded inputs for a model whose real ones are not at hand."""

from collections.abc import Sequence

import numpy as np

from converter.ir import Array, DType, Graph, typical_sizes
from converter.ir.dims import substitute


def random_inputs(graph: Graph, seed: int = 0) -> dict[str, Array]:
    random, sizes = np.random.default_rng(seed), typical_sizes(graph)
    return {
        x.name: random_array(random, x.dtype, [int(substitute(dim, sizes)) for dim in x.shape]) for x in graph.inputs
    }


def random_array(random: np.random.Generator, dtype: DType, shape: Sequence[int]) -> Array:
    if dtype.kind in "fc":
        return random.random(shape).astype(dtype)
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, endpoint=True).astype(dtype)
    return random.integers(0, 2, shape).astype(dtype)  # wider integers are mostly indices and masks
