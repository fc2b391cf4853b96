"""Cuts a product into tiles that fit the registers, and into tasks that fit the caches."""

from typing import NamedTuple

from converter.ir import Dim
from converter_to_c.kernels.sums import PANEL
from converter_to_c.kernels.writer import VectorWriter

_MAX_ROWS, _MAX_PANELS, _MAX_NARROW_VECTORS = 10, 5, 3
_REGISTERS, _NARROW_REGISTERS, _NARROW_LANES = 32, 16, 8
_NEAR_WORDS, _FAR_WORDS = 4 << 10, 96 << 10  # what an operand may take of the first and of the second cache
_MIN_DYNAMIC_ROWS = 4  # the typical batch is 1, and a larger one must not be slow
_MIN_CHUNKS = 8  # so that threads get even shares


class Tiling(NamedTuple):
    rows: int
    panels: int
    narrow: tuple[int, int]
    """The rows and vectors of a tile where there are 16 registers of 8 lanes, and not 32 of 16."""
    chunk: int
    """The rows of a task."""
    prefetch: bool

    @property
    def fields(self) -> dict[str, int]:
        """Those of `product` in product.h."""
        names = "tile_rows", "tile_panels", "narrow_rows", "narrow_vectors"
        return dict(zip(names, (self.rows, self.panels, *self.narrow)))


def choose_tiling(k: VectorWriter, *sizes: Dim) -> Tiling:
    rows, columns, terms, depth, groups = map(k.typical, sizes)
    is_fixed, panels = isinstance(sizes[0], int), -(-columns // PANEL)
    rows = rows if is_fixed else max(rows, _MIN_DYNAMIC_ROWS)

    def cycles(tile: tuple[int, int]) -> float:
        spills = tile[1] * terms * PANEL > 1.6 * _FAR_WORDS and rows > tile[0]
        return _cycles_per_term(tile, rows, panels) * (1.2 if spills else 1)

    widths, heights = range(1, _MAX_PANELS + 1), range(1, _MAX_ROWS + 1)
    height, width = min(((h, w) for h in heights for w in widths if (h + 1) * w < _REGISTERS - 1), key=cycles)
    narrow = _narrow_tile(rows, columns if isinstance(sizes[1], int) else None, width * PANEL)
    tiles, weights = -(-rows // height), terms * panels * PANEL
    if weights > _FAR_WORDS or (weights * groups > _NEAR_WORDS and (columns > rows or groups > 1)):
        # The rows stay in the second cache while the weights pass by. Two threads want an even number of tasks.
        chunks, blocks = -(-rows * depth // _FAR_WORDS), groups * -(-panels // width)
        chunks += chunks * blocks in range(1, _MIN_CHUNKS, 2)
        batch = 0 if is_fixed or rows > _MIN_DYNAMIC_ROWS else min(_FAR_WORDS // (depth * height), _MIN_CHUNKS)
        return Tiling(height, width, narrow, max(-(-tiles // chunks), batch) * height, prefetch=True)
    fitting = min(_NEAR_WORDS // (depth * height), tiles // _MIN_CHUNKS)
    return Tiling(height, width, narrow, max(fitting, 1) * height, prefetch=False)


def _narrow_tile(rows: int, columns: int | None, block: int) -> tuple[int, int]:
    """No tile may reach out of its block of columns."""
    needed, room = -(-min(columns or block, block) // _NARROW_LANES), block // _NARROW_LANES
    widths = [w for w in range(1, _MAX_NARROW_VECTORS + 1) if needed + -needed % w <= room]
    tiles = ((h, w) for h in range(1, _MAX_ROWS + 1) for w in widths if (h + 1) * w < _NARROW_REGISTERS)
    return min(tiles, key=lambda tile: _cycles_per_term(tile, rows, needed))


def _cycles_per_term(tile: tuple[int, int], rows: int, vectors: int) -> float:
    """Two multiply-adds or loads a cycle, and four cycles before a sum is ready again."""
    height, width = tile
    each = max(height * width / 2, (height + width) / 2, 4) + 0.1 * height + 0.3 * width
    return each * -(-rows // height) * -(-vectors // width)
