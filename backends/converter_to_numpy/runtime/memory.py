"""The arena, in which layers compute, and the weights."""

import json
import mmap
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .network import Array, RunError

ALIGNMENT = 64


class Arena:
    """One block of memory for all input shapes. Nothing in it outlives a run."""

    def __init__(self) -> None:
        self.memory: Array = np.empty(0, np.uint8)

    def place(self, buffers: Sequence[tuple[int, int, int]]) -> list[Array]:
        """Memory for each (bytes, first step, last step), above the earlier ones that are alive with it."""
        skyline = np.zeros(max((last for _, _, last in buffers), default=0) + 1, np.int64)
        spans = []
        for nbytes, first, last in buffers:
            start = int(skyline[first : last + 1].max())
            skyline[first : last + 1] = end = start + -(-max(nbytes, 0) // ALIGNMENT) * ALIGNMENT
            spans.append(slice(start, end))
        if (height := int(skyline.max())) > len(self.memory):
            block = np.empty(height + ALIGNMENT, np.uint8)
            self.memory = block[-block.ctypes.data % ALIGNMENT :][:height]
        return [self.memory[span] for span in spans]


def map_weights(folder: Path) -> list[Array]:
    """Read-only views of weights.bin, which the system loads on demand and shares between processes."""
    index, path = json.loads((folder / "weights.json").read_bytes()), folder / "weights.bin"
    if (size := path.stat().st_size) != index["bytes"]:
        raise RunError(f"{path} has {size:,} bytes, and should have {index['bytes']:,}; copy the package again")
    with path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size else b""
    return [np.ndarray(shape, dtype, data, offset) for offset, dtype, shape in index["weights"]]
