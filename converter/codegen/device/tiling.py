"""The ways to cut a product into tiles."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TypeAlias

from converter.codegen.device.kernel import QUAD
from converter.codegen.device.tiled_products import add_product
from converter.codegen.device.writer import DeviceWriter
from converter.codegen.dialect import Value
from converter.ir import Dim

Quad: TypeAlias = Sequence[Value]
Staged: TypeAlias = Callable[[Dim, Dim], Quad]
"""Reads from shared memory: the left factor by (row, quad of terms), and the right one by (quad of columns, term)."""

_RIGHT_PADDING = 2  # quads after every fourth term, so that threads on different terms read different banks
_GATHER_QUADS = 1024  # that the sums may take in shared memory, even if the factors take fewer
_MOST_FETCHED_QUADS = 12  # that a thread holds in registers while they are on their way


@dataclass(frozen=True)
class Block:
    """The sums that a team of threads keeps in registers. In this plain kind the team is one thread."""

    rows: int
    columns: int
    depth: int = QUAD
    """The terms that `multiply` adds at once."""
    threads: int = 1

    def places(self, member: Dim) -> Sequence[tuple[Dim, Dim]]:
        """The row and the quad of columns of each quad of sums that this member of the team holds."""
        return list(itertools.product(range(self.rows), range(self.columns // QUAD)))

    def multiply(self, k: DeviceWriter, member: Dim, left: Staged, right: Staged, sums: Sequence[Quad]) -> None:
        rows = [left(row, 0) for row in range(self.rows)]
        for term in range(self.depth):
            columns = [right(quad, term) for quad in range(self.columns // QUAD)]
            for totals, (row, factors) in zip(sums, itertools.product(rows, columns)):
                for total, factor in zip(totals, factors):
                    self.add_product(k, total, row[term], factor)

    def add_product(self, k: DeviceWriter, total: Value, left: Value, right: Value) -> None:
        add_product(k, total, left, right)

    def row_pitch(self, quads: int) -> int:
        """The distance between staged rows of that length. An odd one puts neighbouring rows into different banks."""
        return quads | 1


PLAIN_BLOCKS = (Block(1, 4), Block(2, 4), Block(4, 4), Block(8, 4), Block(8, 8))


@dataclass(frozen=True)
class Gpu:
    """What the choice of tiles depends on."""

    shared_bytes: int
    """The most that a workgroup may declare."""
    launch_cycles: int
    """What one more launch costs."""
    float32_blocks: tuple[Block, ...] = PLAIN_BLOCKS


@dataclass(frozen=True)
class Tiling:
    """A tile is `down` by `across` blocks. Where that leaves teams over, they split the terms into slices."""

    block: Block
    down: int
    across: int
    depth: int
    """The terms that are staged at once."""
    threads: int
    parts: int = 1
    """The workgroups that share a tile's terms. If there are several, a second kernel adds up their sums."""

    @cached_property
    def rows(self) -> int:
        return self.down * self.block.rows

    @cached_property
    def columns(self) -> int:
        return self.across * self.block.columns

    @cached_property
    def slices(self) -> int:
        return self.threads // (self.block.threads * self.down * self.across)

    def left_slot(self, row: Dim, term_quad: Dim) -> Dim:
        return row * self.block.row_pitch(self.depth // QUAD) + term_quad

    def right_slot(self, column_quad: Dim, term: Dim) -> Dim:
        start = self.left_slot(self.rows, 0)
        return start + term * (self.columns // QUAD) + term // QUAD * _RIGHT_PADDING + column_quad

    @cached_property
    def band(self) -> int:
        """The rows whose sums, of all slices, pass through shared memory together."""
        room = max(int(self.right_slot(0, self.depth)), _GATHER_QUADS)
        rows = self.rows
        while rows > 1 and rows * self.slices * self.columns // QUAD > room:
            rows //= 2
        return rows

    @cached_property
    def shared_quads(self) -> int:
        return max(int(self.right_slot(0, self.depth)), self.band * self.slices * self.columns // QUAD)

    @cached_property
    def fetched_quads(self) -> int:
        """What each thread loads for one chunk of terms."""
        return sum(-(-side * self.depth // (QUAD * self.threads)) for side in (self.rows, self.columns))


@cache
def tilings(blocks: tuple[Block, ...], shared_quads: int) -> list[Tiling]:
    """All that fit, each in one part."""
    counts, depths, workgroups = (1, 2, 4, 8, 16, 32), (8, 16, 32, 64, 128, 256), (64, 128, 256)
    candidates = itertools.starmap(Tiling, itertools.product(blocks, counts, counts, depths, workgroups))
    return [
        t
        for t in candidates
        if 0 < t.slices * t.block.depth <= t.depth
        and t.columns // QUAD <= t.threads
        and t.fetched_quads <= _MOST_FETCHED_QUADS
        and t.shared_quads <= shared_quads
    ]
