"""Calls the compiled model."""

import ctypes
import os
import weakref
from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np

from converter.packaging.base import FOLDER, Array, BaseModel, RunError, Timings, aligned_bytes, foreign_file, read_file

from .build import load_library, open_library, prebuilt_path, this_platform

_ALIGNMENT = 64
_POOL_BYTES = 8192  # This is room enough for a thread_pool.
_DEFAULT_MAX_THREADS = 8
_SMALL_INPUT_BYTES = 16384  # Up to this size, copying an array is quicker than asking for its address.
_DONE, _REFUSED = 0, 1  # The one other status asks for a larger arena.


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
            raise RunError(
                f"{FOLDER} lies inside an archive, where its library can be neither built nor loaded; unpack it"
            )
        if self._fingerprint.encode() not in read_file("model.c"):
            raise foreign_file("model.c")
        prebuilt = prebuilt_path(FOLDER, this_platform(), self._fingerprint)
        is_prebuilt = prebuilt.is_file()
        library = open_library(prebuilt) if is_prebuilt else load_library(FOLDER / "model.c", FOLDER.glob("*.h"))
        self._run = library[f"{self._prefix}_run"]
        self._outputs = (ctypes.c_ssize_t * sum(1 + max(rank, 1) for _, rank in self._results))()
        self._state = _aligned(self._state_bytes)
        self._context = _Context(self._weights_file.ctypes.data, self._state.ctypes.data)
        self._process = os.getpid()
        self._context_pointer = ctypes.byref(self._context)
        self._grow_arena(0)
        self._prepared_sizes: tuple[int, ...] | None = None
        library[f"{self._prefix}_init"](self._context_pointer)

        initial = [self._weights[index] for index in self._initial_states]
        starts = np.cumsum([0, *(-(-state.nbytes // _ALIGNMENT) * _ALIGNMENT for state in initial)])
        self._states = [np.ndarray(x.shape, x.dtype, self._state, at) for x, at in zip(initial, starts)]
        if self._shares_work and (count := self.threads or _default_threads()) > 1:
            pool_sources = FOLDER / "thread_pool.c", [FOLDER / "thread_pool.h", FOLDER / "system.h"]
            self._start_threads(library if is_prebuilt else load_library(*pool_sources), count)

    def _start_threads(self, library: ctypes.CDLL, count: int) -> None:
        pool = _aligned(_POOL_BYTES)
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
        self._viewed_outputs = b""

    def _compute(self, inputs: Sequence[Array], sizes: tuple[int, ...], timings: Timings | None) -> Sequence[Array]:
        if sizes != self._prepared_sizes:
            self._prepare_inputs(inputs, sizes)
        large = []  # This keeps the arrays alive during the call.
        for position, copy in enumerate(self._input_copies):
            if copy is None:
                large.append(np.ascontiguousarray(inputs[position], inputs[position].dtype.type))
                self._inputs[position] = large[-1].ctypes.data
            else:
                copy[...] = inputs[position]
        if timings is None:
            self._call()
        else:
            self._call_timed(timings)
        if (outputs := bytes(self._outputs)) != self._viewed_outputs:
            self._output_views, self._viewed_outputs = list(self._view_outputs()), outputs
        return [view.copy() for view in self._output_views]

    def _prepare_inputs(self, inputs: Sequence[Array], sizes: tuple[int, ...]) -> None:
        """Fills the model's structure of inputs, which then serves every run with these sizes."""
        self._input_copies = [
            np.empty(x.shape, x.dtype.type) if x.nbytes <= _SMALL_INPUT_BYTES else None for x in inputs
        ]
        addresses = [0 if copy is None else copy.ctypes.data for copy in self._input_copies]
        self._inputs = (ctypes.c_ssize_t * (len(inputs) + len(sizes)))(*addresses, *sizes)
        self._prepared_sizes = sizes

    def _call(self) -> None:
        if self._shares_work and os.getpid() != self._process:  # Threads do not survive a fork.
            self._context.share = None
        while (status := self._run(self._context_pointer, self._inputs, self._outputs)) != _DONE:
            if status == _REFUSED:
                raise RunError(self._context.error.decode())
            self._grow_arena(max(self._context.needed_bytes, 2 * len(self._arena)))

    def _call_timed(self, timings: Timings) -> None:
        seconds = (ctypes.c_double * len(self._layers))()
        self._context.seconds = ctypes.addressof(seconds)
        try:
            self._call()
        finally:
            self._context.seconds = None
        for layer, spent in zip(self._layers, seconds):
            timings[layer] = timings.get(layer, 0) + spent

    def _view_outputs(self) -> Iterator[Array]:
        at = 0
        for dtype, rank in self._results:
            address, *shape = self._outputs[at : at + 1 + rank]
            yield np.ndarray(shape, dtype, self._arena, address - self._context.arena)
            at += 1 + max(rank, 1)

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
