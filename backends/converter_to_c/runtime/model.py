"""Calls the compiled model."""

import ctypes
import os
import weakref
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from converter.packaging.base import FOLDER, Array, BaseModel, RunError, Timings, aligned_bytes, foreign_file, read_file

from .build import load_library

_ALIGNMENT = 64
_POOL_BYTES = 8192  # room for a thread_pool
_DEFAULT_MAX_THREADS = 8
_REFUSED, _ARENA_TOO_SMALL = 1, 2


class _Context(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("weights", "state", "arena")),
        ("arena_bytes", ctypes.c_size_t),
        *((name, ctypes.c_void_p) for name in ("share", "pool", "seconds")),
        ("error", ctypes.c_char_p),
        ("needed_bytes", ctypes.c_size_t),
    )


class CModel(BaseModel):
    _prefix: ClassVar[str]
    _state_bytes: ClassVar[int]
    _shares_work: ClassVar[bool]
    _results: ClassVar[Sequence[tuple[str, int]]]
    """The element type and the rank of each output."""
    _layers: ClassVar[Sequence[tuple[str, str]]]

    def __init__(self, threads: int | None = None) -> None:
        super().__init__(threads)
        if not FOLDER.is_dir():
            raise RunError(f"{FOLDER} lies inside an archive, where the C compiler cannot read it; unpack it")
        if self._fingerprint.encode() not in read_file("model.c"):
            raise foreign_file("model.c")
        library = load_library(FOLDER / "model.c", FOLDER.glob("*.h"))
        self._run = library[f"{self._prefix}_run"]
        self._outputs = (ctypes.c_ssize_t * sum(1 + max(rank, 1) for _, rank in self._results))()
        self._state = _aligned(self._state_bytes)
        self._context = _Context(self._weights_file.ctypes.data, self._state.ctypes.data)
        self._process = os.getpid()
        self._grow_arena(0)
        library[f"{self._prefix}_init"](ctypes.byref(self._context))

        initial = [self._weights[index] for index in self._initial_states]
        starts = np.cumsum([0, *(-(-state.nbytes // _ALIGNMENT) * _ALIGNMENT for state in initial)])
        self._states = [np.ndarray(x.shape, x.dtype, self._state, at) for x, at in zip(initial, starts)]
        if self._shares_work and (count := self.threads or _default_threads()) > 1:
            self._start_threads(count)

    def _start_threads(self, count: int) -> None:
        library, pool = load_library(FOLDER / "thread_pool.c", [FOLDER / "thread_pool.h"]), _aligned(_POOL_BYTES)
        library.thread_pool_start(pool.ctypes, count)
        self._context.share = ctypes.cast(library.thread_pool_share, ctypes.c_void_p)
        self._context.pool = pool.ctypes.data
        weakref.finalize(self, _stop_threads, library, pool, self._process)

    def _grow_arena(self, nbytes: int) -> None:
        try:
            self._arena = _aligned(nbytes)
        except MemoryError as error:
            raise RunError(f"these inputs need {nbytes:,} bytes of memory, which is more than there is") from error
        self._context.arena, self._context.arena_bytes = self._arena.ctypes.data, len(self._arena)

    def _compute(self, inputs: Sequence[Array], sizes: tuple[int, ...], timings: Timings | None) -> Sequence[Array]:
        dense = [np.ascontiguousarray(x, x.dtype.type) for x in inputs]
        arguments = (ctypes.c_ssize_t * (len(dense) + len(sizes)))(*[x.ctypes.data for x in dense], *sizes)
        context, seconds = self._context, None if timings is None else (ctypes.c_double * len(self._layers))()
        context.seconds = None if seconds is None else ctypes.addressof(seconds)
        if os.getpid() != self._process:  # threads do not survive a fork
            context.share = None
        while (status := self._run(ctypes.byref(context), arguments, self._outputs)) == _ARENA_TOO_SMALL:
            self._grow_arena(max(context.needed_bytes, 2 * len(self._arena)))
        if status == _REFUSED:
            raise RunError(context.error.decode())
        if timings is not None:
            for layer, spent in zip(self._layers, seconds or ()):
                timings[layer] = timings.get(layer, 0) + spent
        results, at = [], 0
        for dtype, rank in self._results:
            address, *shape = self._outputs[at : at + 1 + rank]
            results.append(np.ndarray(shape, dtype, self._arena, address - context.arena).copy())
            at += 1 + max(rank, 1)
        return results

    def _read_states(self) -> list[Array]:
        return [state.copy() for state in self._states]

    def _write_states(self, values: Sequence[Array]) -> None:
        for state, value in zip(self._states, values, strict=True):
            state[...] = value


def _default_threads() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, _DEFAULT_MAX_THREADS)


def _stop_threads(library: ctypes.CDLL, pool: Array, owner: int) -> None:
    if os.getpid() == owner:
        library.thread_pool_stop(pool.ctypes)


def _aligned(nbytes: int) -> Array:
    """With room to spare, so that an empty tensor at the end still lies inside."""
    return aligned_bytes(nbytes + _ALIGNMENT)
