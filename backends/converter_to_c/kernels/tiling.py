"""Cuts a matrix product into tiles that fit the registers, and into tasks that fit the caches."""

from itertools import product
from typing import NamedTuple

from converter.ir import Dim
from converter_to_c.kernels.packing import PANEL, WORD
from converter_to_c.kernels.writer import KernelWriter
from converter_to_c.processor import Registers

_MAX_ROWS, _MAX_PANELS, _MAX_NARROW_VECTORS = 10, 7, 3
_USUAL_PANELS = 5  # A wider tile has few rows, and is only for columns that no other divides well.
_LONG_SUM = 256  # gemm.h has the same number.
_MIN_DYNAMIC_ROWS = 4  # The typical batch is 1, and a larger one must not be slow.
MIN_SPARSE_PANELS = 2  # With one, finding the terms that are not zero takes as long as multiplying by zeros.
_SPARSE_COSTS = {2: 1.3, 3: 1.15, 6: 1.05, 7: 1.1}  # Narrow tiles have more rows, which share fewer zeros.
_STRADDLING_COST = 1.07  # A narrow tile that ends within a panel uses only a part of each cache line there.
_MIN_SPARSE_CHUNK = 48  # So many rows repay bringing the weights into the first cache.
_MIN_TASKS = 8  # With so many, threads get even shares.


class GemmSizes(NamedTuple):
    rows: Dim
    columns: Dim
    terms: Dim
    """The words in each sum."""
    depth: Dim
    """The words of the input that belong to each row alone. A convolution's rows share the others."""
    groups: int = 1
    width: Dim = 0
    """How many rows are evenly spaced, if not all are."""


class Tiling(NamedTuple):
    rows: int
    panels: int
    narrow: tuple[int, int]
    """The rows and vectors of a tile for the processor's narrow registers."""
    chunk: int
    """The rows of a task."""
    prefetch: bool

    @property
    def fields(self) -> dict[str, int]:
        """Those of `gemm` in gemm.h."""
        names = "tile_rows", "tile_panels", "narrow_rows", "narrow_vectors"
        return dict(zip(names, (self.rows, self.panels, *self.narrow)))


def choose_tiling(k: KernelWriter, sizes: GemmSizes, *, sums_rows: bool = False, is_sparse: bool = False) -> Tiling:
    """With `sums_rows`, each row of a tile needs one more sum. `is_sparse` is for sparse_gemm.h."""
    processor = k.processor
    near_words, far_words = processor.first_cache_bytes // WORD, processor.second_cache_bytes // WORD
    rows, columns, terms, depth, groups, line = map(k.typical, sizes)
    is_fixed, panels = isinstance(sizes.rows, int), -(-columns // PANEL)
    rows = rows if is_fixed else max(rows, _MIN_DYNAMIC_ROWS)
    extra_sums = 1 if sums_rows else 0

    def fits(tile: tuple[int, int]) -> bool:
        if is_sparse and tile[1] < MIN_SPARSE_PANELS:
            return False
        return (tile[0] + 1) * (tile[1] + extra_sums) < processor.wide_registers.number - 1

    def cycles(tile: tuple[int, int]) -> float:
        leaves_cache = tile[1] * terms * PANEL > 1.6 * far_words and rows > tile[0]
        total = _cycles_per_term(tile, rows, panels, extra_sums)
        if tile[1] == panels and -columns % PANEL >= PANEL // 2:
            total *= 1 - 0.5 / panels  # The last vector is a half one.
        if not is_fixed and tile[0] not in (4, 8):
            total *= 1.03  # Users mostly choose sizes that these two divide.
        if is_sparse:
            total *= _SPARSE_COSTS.get(tile[1], 1)
        elif tile[1] > _USUAL_PANELS:
            total *= 1.1
        if sizes.width != 0 and terms <= _LONG_SUM and line % tile[0]:
            total *= 1 + min(tile[0] / line, 0.2)  # Such a share of the tiles spans two lines.
        return total * (1.2 if leaves_cache else 1)

    height, width = min(filter(fits, product(range(1, _MAX_ROWS + 1), range(1, _MAX_PANELS + 1))), key=cycles)
    known_columns = columns if isinstance(sizes.columns, int) else None
    narrow = _narrow_tile(processor.narrow_registers, rows, known_columns, width * PANEL)
    tiles, weights = -(-rows // height), terms * panels * PANEL
    if weights > far_words or (weights * groups > near_words and (columns > rows or groups > 1)):
        # The rows stay in the second cache while the weights pass by.
        room = far_words * 3 // 2 if is_sparse else far_words
        chunks, blocks = -(-rows * depth // room), groups * -(-panels // width)
        if chunks * blocks < _MIN_TASKS and chunks * blocks % 2 == 1:
            chunks += 1  # Two threads then get equal shares.
        batch = 0 if is_fixed or rows > _MIN_DYNAMIC_ROWS else min(far_words // (depth * height), _MIN_TASKS)
        return Tiling(height, width, narrow, max(-(-tiles // chunks), batch) * height, prefetch=True)
    fitting = min(near_words // (depth * height), tiles // _MIN_TASKS)
    if is_sparse:
        pairs = max(rows // (2 * _MIN_SPARSE_CHUNK), 1)  # Two threads then get equal shares.
        fitting = max(-(-tiles // (2 * pairs)), _MIN_SPARSE_CHUNK // (2 * height))
    return Tiling(height, width, narrow, max(fitting, 1) * height, prefetch=False)


def _narrow_tile(registers: Registers, rows: int, columns: int | None, block: int) -> tuple[int, int]:
    """No tile may reach out of its block of columns."""
    needed, room = -(-min(columns or block, block) // registers.lanes), block // registers.lanes
    if registers.loads_come_first:
        return _tile_with_all_operands(registers.number, rows, needed)
    widths = [w for w in range(1, _MAX_NARROW_VECTORS + 1) if needed + -needed % w <= room]
    tiles = ((h, w) for h in range(1, _MAX_ROWS + 1) for w in widths if (h + 1) * w < registers.number)

    def cycles(tile: tuple[int, int]) -> float:
        straddles = tile[1] < needed and tile[1] * registers.lanes % PANEL != 0
        return _cycles_per_term(tile, rows, needed) * (_STRADDLING_COST if straddles else 1)

    return min(tiles, key=cycles)


def _tile_with_all_operands(registers: int, rows: int, vectors: int) -> tuple[int, int]:
    """The sums, every operand and one product share the registers. Each of these widths divides a panel."""
    tiles = ((h, w) for h in range(1, _MAX_ROWS + 1) for w in (1, 2, 4) if h * w + h + w + 1 <= registers)

    def cycles(tile: tuple[int, int]) -> float:
        """A sum is ready again after three cycles. A row costs more than a vector, since it has its own address."""
        height, width = tile
        return (max(height * width / 2, 3) + 0.3 * height + 0.1 * width) * -(-rows // height) * -(-vectors // width)

    return min(tiles, key=cycles)


def _cycles_per_term(tile: tuple[int, int], rows: int, vectors: int, extra_sums: int = 0) -> float:
    """Two multiply-adds or loads a cycle, and four cycles before a sum is ready again."""
    height, width = tile
    each = max(height * (width + extra_sums) / 2, (height + width) / 2, 4) + 0.1 * height + 0.3 * width
    return each * -(-rows // height) * -(-vectors // width)
