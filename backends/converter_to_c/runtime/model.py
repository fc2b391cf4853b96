"""Calls the compiled model."""

import ctypes
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from converter.emitting.base import Array, BaseModel, RunError, Timings

from .build import build_library

_ALIGNMENT = 64
_REFUSED, _ARENA_TOO_SMALL = 1, 2


class _Context(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("weights", "state", "arena")),
        ("arena_bytes", ctypes.c_size_t),
        ("seconds", ctypes.c_void_p),
        ("error", ctypes.c_char_p),
        ("needed_bytes", ctypes.c_size_t),
    )


class CModel(BaseModel):
    _prefix: ClassVar[str]
    _results: ClassVar[Sequence[tuple[str, int]]]
    """The element type and the rank of each output."""
    _layers: ClassVar[Sequence[tuple[str, str]]]

    def __init__(self, threads: int | None = None) -> None:
        super().__init__(threads)
        self._run = getattr(ctypes.CDLL(str(build_library(Path(__file__).parent.parent))), f"{self._prefix}_run")
        initial = [self._weights[index] for index in self._initial_states]
        starts = np.cumsum([0, *(-(-state.nbytes // _ALIGNMENT) * _ALIGNMENT for state in initial)])
        self._state_memory, self._arena = _aligned(int(starts[-1])), _aligned(0)
        self._states = [np.ndarray(x.shape, x.dtype, self._state_memory, at) for x, at in zip(initial, starts)]
        self._context = _Context(
            self._weights[0].ctypes.data if self._weights else None, self._state_memory.ctypes.data
        )
        self.reset()

    def _compute(self, inputs: Sequence[Array], sizes: tuple[int, ...], timings: Timings | None) -> Sequence[Array]:
        dense = [np.ascontiguousarray(x, x.dtype.name) for x in inputs]
        tables = np.array(sizes, np.intp), np.array([x.ctypes.data for x in dense], np.intp)
        outputs = np.zeros((len(self._results), 1 + max(1, *(rank for _, rank in self._results))), np.intp)
        seconds, context = np.zeros(len(self._layers)), self._context
        context.seconds = None if timings is None else seconds.ctypes.data
        while True:
            context.arena, context.arena_bytes = self._arena.ctypes.data, len(self._arena)
            status = self._run(ctypes.byref(context), *(table.ctypes for table in (*tables, outputs)))
            if status != _ARENA_TOO_SMALL:
                break
            self._arena = _aligned(max(context.needed_bytes, 2 * len(self._arena)))
        if status == _REFUSED:
            raise RunError(context.error.decode())
        if timings is not None:
            for layer, spent in zip(self._layers, seconds):
                timings[layer] = timings.get(layer, 0) + spent
        return [
            np.ndarray(shape[:rank], dtype, self._arena, address - context.arena).copy()
            for (dtype, rank), (address, *shape) in zip(self._results, outputs.tolist())
        ]

    def _read_states(self) -> list[Array]:
        return [state.copy() for state in self._states]

    def _write_states(self, values: Sequence[Array]) -> None:
        for state, value in zip(self._states, values, strict=True):
            state[...] = value


def _aligned(nbytes: int) -> Array:
    block = np.empty(nbytes + 2 * _ALIGNMENT, np.uint8)
    return block[-block.ctypes.data % _ALIGNMENT :][: nbytes + _ALIGNMENT]
