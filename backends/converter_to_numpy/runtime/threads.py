"""Limits the threads of NumPy's BLAS, for which NumPy has no call of its own."""

import ctypes
import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np

_GETTERS_AND_SETTERS = [
    ("scipy_openblas_get_num_threads64_", "scipy_openblas_set_num_threads64_"),
    ("scipy_openblas_get_num_threads", "scipy_openblas_set_num_threads"),
    ("openblas_get_num_threads", "openblas_set_num_threads"),
    ("MKL_Get_Max_Threads", "MKL_Set_Num_Threads"),
]


class BlasThreads:
    """Sets the limit within a `with` block. It does nothing for None, or with a BLAS other than OpenBLAS and MKL."""

    def __init__(self, count: int | None) -> None:
        self._count = count
        self._restore: Callable[[], object] | None = None

    def __enter__(self) -> None:
        if self._count is None or (controls := _find_controls()) is None:
            return
        get_threads, set_threads = controls
        if (before := get_threads()) != self._count:
            self._restore = functools.partial(set_threads, before)
            set_threads(self._count)

    def __exit__(self, *_: object) -> None:
        if self._restore:
            self._restore()


@functools.cache
def _find_controls() -> tuple[Callable[[], int], Callable[[int], object]] | None:
    # Unix finds a symbol through the module that links to its library; Windows needs the library itself.
    numpy = Path(np.__file__).parent
    for path in (*numpy.glob("_core/_multiarray_umath.*.so"), *numpy.parent.glob("numpy.libs/*openblas*.dll")):
        library = ctypes.CDLL(str(path))
        for getter, setter in _GETTERS_AND_SETTERS:
            if hasattr(library, getter):
                return getattr(library, getter), getattr(library, setter)
    return None
