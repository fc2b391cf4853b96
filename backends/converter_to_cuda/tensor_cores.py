"""Blocks of a tiled product that a warp multiplies on the tensor cores. The layouts are those of PTX's `mma`."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from converter.codegen.device import QUAD, Block, DeviceWriter, Quad, Staged
from converter.ir import Dim

_WARP = 32


@dataclass(frozen=True)
class WarpBlock(Block):
    """Made of fragments of 16 rows by 8 columns, of which each thread holds four sums.

    A product does not depend on the order of its terms, or of its columns. So a thread's quad of the left factor
    serves as its share of 16 terms, and the four columns of a quad of the right factor go to four fragments.
    """

    precision: str = "tf32"

    def places(self, member: Dim) -> Sequence[tuple[Dim, Dim]]:
        corners = itertools.product(range(0, self.rows, 8), range(0, self.columns // QUAD, 8), (0, 1))
        return [(top + member // 4, left + member % 4 * 2 + odd) for top, left, odd in corners]

    def multiply(self, k: DeviceWriter, member: Dim, left: Staged, right: Staged, sums: Sequence[Quad]) -> None:
        line, share = member // 4, member % 4
        lefts = [self._words(k, left(top + line, share)) for top in range(0, self.rows, 8)]
        spans = self.columns // (8 * QUAD)
        for span in range(spans):
            quads = [right(span * 8 + line, share * QUAD + term) for term in range(QUAD)]
            rights = [self._words(k, column) for column in zip(*quads)]
            fragments = itertools.product(range(0, len(rights[0]), 2), range(0, len(lefts), 2), range(QUAD))
            for word, top, lane in fragments:
                totals = [sums[(row * spans + span) * 2 + odd][lane].text for row in (top, top + 1) for odd in (0, 1)]
                a = [lefts[row][half] for half in (word, word + 1) for row in (top, top + 1)]
                k.line(f"mma_{self.precision}({', '.join(totals + a + rights[lane][word : word + 2])});")

    def row_pitch(self, quads: int) -> int:
        """Eight threads read together: four quads from each of two rows."""
        return quads + 4 if quads % 8 == 0 else quads

    def _words(self, k: DeviceWriter, terms: Quad) -> list[str]:
        """Four terms, rounded and packed into the registers that `mma` takes."""
        packs = [terms[:2], terms[2:]] if self.precision == "fp16" else [[term] for term in terms]
        return [
            k.let(f"pack_{self.precision}({', '.join(x.text for x in pack)})", np.uint32, name="packed").text
            for pack in packs
        ]


def warp_blocks(precision: str) -> tuple[Block, ...]:
    return tuple(WarpBlock(rows, columns, 16, _WARP, precision) for rows, columns in ((16, 32), (32, 32), (64, 32)))
