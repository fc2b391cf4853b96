"""A product in tiles: a workgroup stages both factors in shared memory, and keeps the sums in registers."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from converter.ir import Dim
from converter.ir.dims import ceil_div, product
from converter.kernels.device.kernel import DeviceKernel, DeviceWriter
from converter.kernels.device.tiled_products import At, Product, add_product, coordinates, overhang
from converter.kernels.dialect import Value

THREADS = 256
_SHARED_BYTES = 16384  # WebGPU's default limit
_PADDING = 4  # spreads a staged column over the memory banks, and keeps four neighbours aligned
_PROCESSORS = 128  # of a large GPU: fewer workgroups leave some idle

Staged: TypeAlias = Callable[[Dim, Dim], Value]
"""Reads a factor from shared memory, by (row or column, term)."""


@dataclass(frozen=True)
class Block:
    """The sums that a team of threads keeps in registers. In this plain kind the team is one thread."""

    rows: int
    columns: int
    depth: int = 1
    """The terms that `multiply` adds at once."""
    threads: int = 1

    def places(self, member: Dim) -> Sequence[tuple[Dim, Dim]]:
        """The row and the column of each sum that this member of the team holds."""
        return list(itertools.product(range(self.rows), range(self.columns)))

    def multiply(self, k: DeviceWriter, member: Dim, left: Staged, right: Staged, sums: Sequence[Value]) -> None:
        factors = [left(row, 0) for row in range(self.rows)], [right(column, 0) for column in range(self.columns)]
        for total, pair in zip(sums, itertools.product(*factors)):
            add_product(k, total, *pair)


PLAIN_BLOCKS = (Block(4, 4), Block(8, 8))


@dataclass(frozen=True)
class Tiling:
    """A tile is `down` by `across` blocks. Where that leaves teams over, they split the terms into slices."""

    block: Block
    down: int
    across: int
    depth: int
    """The terms that are staged at once."""
    capacity: int
    """Of the shared memory, in elements."""

    @property
    def rows(self) -> int:
        return self.down * self.block.rows

    @property
    def columns(self) -> int:
        return self.across * self.block.columns

    @property
    def slices(self) -> int:
        return THREADS // (self.block.threads * self.down * self.across)

    @property
    def staged(self) -> int:
        return (self.rows + self.columns + 2 * _PADDING) * self.depth

    @property
    def band(self) -> int:
        """The rows whose sums, of all slices, fit the shared memory together."""
        return min(self.rows, self.capacity // (self.columns * self.slices))

    def is_possible(self) -> bool:
        has_work_for_all = 0 < self.slices * self.block.depth <= self.depth
        loads_evenly = min(self.rows, self.columns) * self.depth >= THREADS >= self.columns
        return has_work_for_all and loads_evenly and self.staged <= self.capacity and self.band >= self.block.rows

    def cost(self, batches: int, rows: int, terms: int, columns: int) -> float:
        """A rough count of the instructions on the busiest processor."""
        waves = math.ceil(batches * math.ceil(rows / self.rows) * math.ceil(columns / self.columns) / _PROCESSORS)
        multiplying = self.rows * self.columns * (1 + 2 / self.block.rows + 2 / self.block.columns)
        chunk = self.depth * (multiplying + 16 * (self.rows + self.columns)) + 64 * THREADS
        gathering = 8 * self.rows * self.columns * self.slices * (self.rows // self.band)
        return waves * (math.ceil(terms / self.depth) * chunk + gathering)


def tilings(blocks: Sequence[Block], element_bytes: int) -> Iterator[Tiling]:
    counts, depths = (1, 2, 4, 8, 16, 32, 64), (8, 16, 32, 64)
    for block, down, across, depth in itertools.product(blocks, counts, counts, depths):
        if (tiling := Tiling(block, down, across, depth, _SHARED_BYTES // element_bytes)).is_possible():
            yield tiling


def tile_kernel(name: str, p: Product, tiling: Tiling) -> DeviceKernel:
    groups = (*p.batches, ceil_div(product(p.rows), tiling.rows), ceil_div(p.columns, tiling.columns))
    return DeviceKernel(name, groups, THREADS, lambda k, group, thread: _Tile(k, p, tiling, group, thread).write())


class _Tile:
    """What one thread does. Shared memory holds [term, row] and [term, column], and in the end [slice, row, column]."""

    def __init__(self, k: DeviceWriter, p: Product, t: Tiling, group: At, thread: Dim) -> None:
        self.k, self.p, self.t, self.thread = k, p, t, thread
        self.batch, self.first_row, self.first_column = group[:-2], group[-2] * t.rows, group[-1] * t.columns
        self.shared = k.array(p.dtype, max(t.staged, t.slices * t.band * t.columns), shared=True)
        self.slice, down, across, self.member = k.unravel(thread, (t.slices, t.down, t.across, t.block.threads))
        self.block_row, self.block_column = down * t.block.rows, across * t.block.columns
        self.sums = [k.variable(k.constant(0, p.dtype)) for _ in t.block.places(self.member)]

    def write(self) -> None:
        """Each round starts the loads of one chunk of terms, and multiplies the one before while they are under way."""
        k, t = self.k, self.t
        with k.loops([ceil_div(product(self.p.terms), t.depth) + 1]) as (chunk,):
            fetched = [*self._fetch_left(chunk * t.depth), *self._fetch_right(chunk * t.depth)]
            with k.block(f"if ({k.index(chunk)} > 0)"):
                self._multiply()
            k.barrier()
            for slot, value in fetched:
                k.put(self.shared, slot, value)
            k.barrier()
        with k.loops([t.rows // t.band]) as (band,):
            self._gather(band * t.band)
            k.barrier()
            self._finish(band * t.band)
            k.barrier()

    def _left_slot(self, row: Dim, term: Dim) -> Dim:
        return term * (self.t.rows + _PADDING) + row

    def _right_slot(self, column: Dim, term: Dim) -> Dim:
        return self._left_slot(0, self.t.depth) + term * (self.t.columns + _PADDING) + column

    def _fetch_left(self, start: Dim) -> Iterator[tuple[Dim, Value]]:
        """Neighbouring threads take neighbouring terms, as those lie side by side."""
        k, p, t = self.k, self.p, self.t
        first, term = k.unravel(self.thread, (THREADS // t.depth, t.depth))
        term_at = k.unravel(start + term, p.terms)
        for skipped in range(0, t.rows, THREADS // t.depth):
            row = self.first_row + first + skipped
            limits = ((start + term, product(p.terms)), *overhang(row, product(p.rows), t.rows))
            element = p.left(self.batch, k.unravel(row, p.rows), term_at)
            yield self._left_slot(first + skipped, term), p.load_left(k, element, limits)

    def _fetch_right(self, start: Dim) -> Iterator[tuple[Dim, Value]]:
        k, p, t = self.k, self.p, self.t
        first, column = k.unravel(self.thread, (THREADS // t.columns, t.columns))
        for skipped in range(0, t.depth, THREADS // t.columns):
            term = k.new_index(k.index(start + first + skipped))
            limits = ((term, product(p.terms)), *overhang(self.first_column + column, p.columns, t.columns))
            element = p.right(self.batch, coordinates(term, p.terms), self.first_column + column)
            yield self._right_slot(column, first + skipped), p.load_right(k, element, limits)

    def _multiply(self) -> None:
        k, t = self.k, self.t
        with k.loops([t.depth // (t.slices * t.block.depth)]) as (step,):
            first = (step * t.slices + self.slice) * t.block.depth
            t.block.multiply(
                k,
                self.member,
                lambda row, term: k.get(self.shared, self._left_slot(self.block_row + row, first + term)),
                lambda column, term: k.get(self.shared, self._right_slot(self.block_column + column, first + term)),
                self.sums,
            )

    def _gather(self, first: Dim) -> None:
        """Puts the sums of the band of rows that starts at `first` into shared memory."""
        k, t = self.k, self.t
        with k.within([self.block_row - first], [t.band]):
            corner = k.new_index(
                k.index((self.slice * t.band + self.block_row - first) * t.columns + self.block_column)
            )
            for (row, column), total in zip(t.block.places(self.member), self.sums):
                k.put(self.shared, corner + row * t.columns + column, total)

    def _finish(self, first: Dim) -> None:
        """Adds up the slices. Neighbouring threads store neighbouring columns."""
        k, p, t = self.k, self.p, self.t
        with k.loops([ceil_div(t.band * t.columns, THREADS)]) as (step,):
            slot = k.new_index(k.index(step * THREADS + self.thread))
            with k.within([slot], [t.band * t.columns]):
                total = k.variable(k.get(self.shared, slot))
                for other in range(1, t.slices):
                    k.accumulate("add", total, k.get(self.shared, other * t.band * t.columns + slot))
                row, column = self.first_row + first + slot // t.columns, self.first_column + slot % t.columns
                limits = overhang(row, product(p.rows), t.rows) + overhang(column, p.columns, t.columns)
                p.finish(k, p.result(self.batch, k.unravel(row, p.rows), column), total, limits)
