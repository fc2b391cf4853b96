"""Limits the threads of NumPy's BLAS, for which NumPy has no call of its own."""

import ctypes
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

_GETTERS_AND_SETTERS = [
    ("scipy_openblas_get_num_threads64_", "scipy_openblas_set_num_threads64_"),
    ("scipy_openblas_get_num_threads", "scipy_openblas_set_num_threads"),
    ("openblas_get_num_threads", "openblas_set_num_threads"),
    ("MKL_Get_Max_Threads", "MKL_Set_Num_Threads"),
]


@contextmanager
def blas_threads(count: int | None) -> Iterator[None]:
    """Does nothing for None, or with a BLAS other than OpenBLAS and MKL."""
    if count is None or (controls := _find_controls()) is None:
        yield
        return
    get_threads, set_threads = controls
    before = get_threads()
    set_threads(count)
    try:
        yield
    finally:
        set_threads(before)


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
