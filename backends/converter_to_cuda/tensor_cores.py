"""Blocks of a tiled product that a warp multiplies on the tensor cores. The layouts are those of PTX's `mma`."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from converter.ir import Dim
from converter.kernels import Value
from converter.kernels.device import Block, DeviceWriter, Staged

_WARP = 32


@dataclass(frozen=True)
class WarpBlock(Block):
    """Made of fragments of 16 rows by 8 columns, of which each thread holds four sums."""

    precision: str = "tf32"

    def places(self, member: Dim) -> Sequence[tuple[Dim, Dim]]:
        fragments = itertools.product(range(0, self.rows, 16), range(0, self.columns, 8), (0, 8), (0, 1))
        return [(top + half + member // 4, left + member % 4 * 2 + odd) for top, left, half, odd in fragments]

    def multiply(self, k: DeviceWriter, member: Dim, left: Staged, right: Staged, sums: Sequence[Value]) -> None:
        per_word = self.depth // 8

        def word(factor: Staged, first: int, half: int) -> str:
            terms = ((member % 4 + 4 * half) * per_word + i for i in range(per_word))
            values = ", ".join(factor(first + member // 4, term).text for term in terms)
            return k.let(f"pack_{self.precision}({values})", np.uint32).text

        lefts = [[word(left, top + row, half) for half in (0, 1) for row in (0, 8)] for top in range(0, self.rows, 16)]
        rights = [[word(right, column, half) for half in (0, 1)] for column in range(0, self.columns, 8)]
        for index, (a, b) in enumerate(itertools.product(lefts, rights)):
            totals = [total.text for total in sums[4 * index : 4 * index + 4]]
            k.line(f"mma_{self.precision}({', '.join(totals + a + b)});")


def warp_blocks(precision: str) -> Sequence[Block]:
    depth = {"tf32": 8, "fp16": 16}[precision]
    return [WarpBlock(rows, columns, depth, _WARP, precision) for rows, columns in ((16, 8), (32, 16), (32, 32))]
