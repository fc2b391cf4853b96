"""A product in tiles: a workgroup stages both factors in shared memory, and keeps the sums in registers."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from converter.codegen.device.kernel import QUAD, DeviceKernel, thread_per_point
from converter.codegen.device.steps import LayerSteps
from converter.codegen.device.tiled_products import At, Limits, MatrixProduct, coordinates, overhang, quad_elements
from converter.codegen.device.tiling import Quad, Tiling
from converter.codegen.device.writer import DeviceWriter
from converter.codegen.program import Operand
from converter.ir import Dim, Shape
from converter.ir.dims import ceil_div, product


def add_tiles(out: LayerSteps, name: str, p: MatrixProduct, t: Tiling) -> None:
    groups = (t.parts, *p.batches, ceil_div(product(p.rows), t.rows), ceil_div(p.columns, t.columns))
    quads = (*p.batches, product(p.rows), ceil_div(p.columns, QUAD))
    parts = out.scratch("partial_sums", p.dtype, (t.parts, *quads, QUAD)) if t.parts > 1 else None
    out.launch(
        DeviceKernel(name, groups, t.threads, lambda k, group, thread: _Tile(k, p, t, parts, group, thread).write())
    )
    if parts is not None:
        out.launch(thread_per_point(f"{name}_sum", quads, partial(_add_parts, p, t, parts)))


class _Fetched(NamedTuple):
    """A quad on its way into shared memory. A thread that is outside the limits has none."""

    slot: Dim
    values: Quad
    limits: Limits


class _Tile:
    """What one thread does. Shared memory holds [row, term] and [term, column], and in the end [slice, row, column]."""

    def __init__(
        self, k: DeviceWriter, p: MatrixProduct, t: Tiling, parts: Operand | None, group: At, thread: Dim
    ) -> None:
        self.k, self.p, self.t, self.partial_sums, self.thread = k, p, t, parts, thread
        self.part, *self.batch = group[:-2]
        self.width = t.columns // QUAD
        self.first_row, self.first_quad = group[-2] * t.rows, group[-1] * self.width
        self.chunks = ceil_div(product(p.terms), t.depth * t.parts)
        self.shared = k.shared_array("tiles", p.dtype, t.shared_quads, quads=True)
        self.slice, self.down, self.across, self.member = k.unravel(
            thread, (t.slices, t.down, t.across, t.block.threads), ("slice", "down", "across", "member")
        )
        self.sums = [
            [k.variable(k.constant(0, p.dtype), "total") for _ in range(QUAD)] for _ in t.block.places(self.member)
        ]

    def write(self) -> None:
        """Each round starts the loads of one chunk of terms, and multiplies the one before while they are under way."""
        k, t = self.k, self.t
        with k.loops([self.chunks + 1], "chunk") as (chunk,):
            fetched = [*self._fetch_left(chunk), *self._fetch_right(chunk)]
            with k.block(f"if ({k.index(chunk)} > 0)"):
                self._multiply()
            k.barrier()
            with k.within([chunk], [self.chunks]):
                for slot, values, limits in fetched:
                    with k.within([at for at, _ in limits], [size for _, size in limits]):
                        k.put_quad(self.shared, slot, values)
                k.barrier()
        with k.loops([t.rows // t.band], "band") as (band,):
            self._gather(band * t.band)
            k.barrier()
            self._finish(band * t.band)
            if t.band < t.rows:
                k.barrier()

    def _row(self, row: Dim) -> Dim:
        """Where a row of the block lies in the tile. Single threads interleave, so that they read neighbouring rows."""
        t = self.t
        return self.down + row * t.down if t.block.threads == 1 else self.down * t.block.rows + row

    def _quad(self, quad: Dim) -> Dim:
        """As `_row`, for a quad of columns."""
        t = self.t
        return self.across + quad * t.across if t.block.threads == 1 else self.across * t.block.columns // QUAD + quad

    def _fetch_left(self, chunk: Dim) -> Iterator[_Fetched]:
        """Neighbouring threads take neighbouring terms, as those lie side by side."""
        k, p, t = self.k, self.p, self.t
        quads = t.depth // QUAD
        at_once = t.threads // quads
        first, quad = k.unravel(self.thread, (at_once, quads), ("left_row", "left_quad"))
        number = k.named_index("term_quad", (self.part * self.chunks + chunk) * quads + quad)
        terms = quad_elements(number, p.terms, t.depth * t.parts, k.unravel)
        for skipped in range(0, t.rows, at_once):
            row, in_tile = self.first_row + first + skipped, overhang(first, t.rows, at_once)
            limits = ((chunk, self.chunks), *in_tile, *overhang(row, product(p.rows), t.rows))
            row_at = coordinates(k.named_index("row", row), p.rows)
            elements = [p.left(self.batch, row_at, term.at).within(limits + term.limits) for term in terms]
            yield _Fetched(t.left_slot(first + skipped, quad), p.load_left(k, elements), in_tile)

    def _fetch_right(self, chunk: Dim) -> Iterator[_Fetched]:
        k, p, t = self.k, self.p, self.t
        at_once = t.threads // self.width
        first, quad = k.unravel(self.thread, (at_once, self.width), ("right_term", "right_quad"))
        columns = quad_elements(self.first_quad + quad, (p.columns,), t.columns, coordinates)
        for skipped in range(0, t.depth, at_once):
            term = k.named_index("term", (self.part * self.chunks + chunk) * t.depth + first + skipped)
            in_tile = overhang(first, t.depth, at_once)
            limits = ((chunk, self.chunks), *in_tile, *overhang(term, product(p.terms), t.depth * t.parts))
            term_at = coordinates(term, p.terms)
            elements = [p.right(self.batch, term_at, *column.at).within(limits + column.limits) for column in columns]
            yield _Fetched(t.right_slot(quad, first + skipped), p.load_right(k, elements), in_tile)

    def _multiply(self) -> None:
        k, t = self.k, self.t
        with k.loops([t.depth // (t.slices * t.block.depth)]) as (step,):
            first = (step * t.slices + self.slice) * t.block.depth
            t.block.multiply(
                k,
                self.member,
                lambda row, quad: k.get_quad(
                    self.shared, t.left_slot(self._row(row), first // QUAD + quad), "left_tile"
                ),
                lambda quad, term: k.get_quad(self.shared, t.right_slot(self._quad(quad), first + term), "right_tile"),
                self.sums,
            )

    def _gather(self, first: Dim) -> None:
        """Puts the sums of the band of rows that starts at `first` into shared memory."""
        k, t = self.k, self.t
        for (row, quad), totals in zip(t.block.places(self.member), self.sums):
            in_band = self._row(row) - first
            with k.within([in_band] if t.band < t.rows else [], [t.band]):
                k.put_quad(self.shared, (self.slice * t.band + in_band) * self.width + self._quad(quad), totals)

    def _finish(self, first: Dim) -> None:
        """Adds up the slices. Neighbouring threads store neighbouring columns."""
        k, p, t = self.k, self.p, self.t
        count = t.band * self.width
        with k.loops([ceil_div(count, t.threads)]) as (step,):
            slot = k.named_index("slot", step * t.threads + self.thread)
            in_band, quad = k.unravel(slot, (t.band, self.width), ("band_row", "column_quad"))
            row, quad = self.first_row + first + in_band, self.first_quad + quad
            with k.within([slot, row, quad], [count, product(p.rows), ceil_div(p.columns, QUAD)]):
                totals = [k.variable(value, "total") for value in k.get_quad(self.shared, slot, "sums")]
                if t.slices > 1:
                    with k.loops([t.slices - 1]) as (other,):
                        _add_to(k, totals, k.get_quad(self.shared, (other + 1) * count + slot, "sums"))
                if self.partial_sums is None:
                    _store_results(k, p, (*self.batch, row, quad), totals)
                else:
                    k.store_many(self.partial_sums, _lanes((self.part, *self.batch, row, quad)), totals)


def _add_parts(p: MatrixProduct, t: Tiling, partial_sums: Operand, k: DeviceWriter, at: Shape) -> None:
    """Always in the same order, so that a run gives the same bits every time."""
    first, *others = (k.load_many(partial_sums, _lanes((part, *at))) for part in range(t.parts))
    totals = [k.variable(value, "total") for value in first]
    for other in others:
        _add_to(k, totals, other)
    _store_results(k, p, at, totals)


def _store_results(k: DeviceWriter, p: MatrixProduct, at: At, totals: Quad) -> None:
    """`at` is the batch, the row and the quad of columns."""
    *batch, row, quad = at
    row_at, columns = (
        coordinates(k.named_index("row", row), p.rows),
        quad_elements(quad, (p.columns,), QUAD, coordinates),
    )
    p.finish(k, [p.result(batch, row_at, *column.at).within(column.limits) for column in columns], totals)


def _lanes(at: Shape) -> Sequence[Shape]:
    return [(*at, lane) for lane in range(QUAD)]


def _add_to(k: DeviceWriter, totals: Quad, addends: Quad) -> None:
    for total, addend in zip(totals, addends):
        k.accumulate("add", total, addend)
