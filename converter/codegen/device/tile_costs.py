"""Chooses a tiling by a model of its time on a large GPU."""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from converter.codegen.device.kernel import QUAD
from converter.codegen.device.tiling import Block, Gpu, Tiling, tilings

_PROCESSORS = 132
_PARTS = (1, 2, 3, 4, 6, 8, 12, 16)


class Extent(NamedTuple):
    """The sizes of a product."""

    batches: int
    rows: int
    terms: int
    columns: int


@cache
def best_tiling(size: Extent, gpu: Gpu, blocks: tuple[Block, ...], element_bytes: int, may_split: bool) -> Tiling:
    fitting = tilings(blocks, gpu.shared_bytes // (QUAD * element_bytes))
    choices = [(tiling, parts) for tiling in fitting for parts in (useful_parts(size, tiling) if may_split else [1])]
    tiling, parts = min(choices, key=lambda choice: cycles(size, choice[0], choice[1], gpu))
    return replace(tiling, parts=parts)


def useful_parts(size: Extent, t: Tiling) -> list[int]:
    """Splitting the terms helps only while processors are idle."""
    tiles, chunks = _tiles(size, t), math.ceil(size.terms / t.depth)
    return [parts for parts in _PARTS if parts == 1 or (parts <= chunks and tiles * parts <= 4 * _PROCESSORS)]


def cycles(size: Extent, t: Tiling, parts: int, gpu: Gpu) -> float:
    groups = math.ceil(_tiles(size, t) * parts / _PROCESSORS)
    registers = 32 + t.block.rows * t.block.columns / t.block.threads * 1.5 + 6 * t.fetched_quads
    resident = max(min(groups, int(65536 / (registers * t.threads)), 14000 // t.shared_quads, 2048 // t.threads), 1)
    chunks = math.ceil(size.terms / (t.depth * parts))
    speed = 128 if t.block.threads == 1 else 512
    multiplying = t.rows * t.columns * t.depth / speed * (1 + 1.5 / t.block.rows + 1.5 / t.block.columns)
    multiplying *= max(1, 160 / (resident * t.threads))
    chunk = multiplying + 0.07 * (t.rows + t.columns) * t.depth + 30
    gathering = t.rows * t.columns * (0.1 + 0.06 * t.slices)
    waves = groups / resident
    total = waves * (chunks * math.hypot(700, resident * chunk) + 1000 + resident * gathering)
    if parts > 1:
        total += gpu.launch_cycles + size.batches * size.rows * size.columns * parts / 600
    return total


def _tiles(size: Extent, t: Tiling) -> int:
    return size.batches * math.ceil(size.rows / t.rows) * math.ceil(size.columns / t.columns)
