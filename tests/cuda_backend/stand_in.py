"""Takes CuPy's place, for the calls that the driver makes. Device memory is host memory, and starts out as NaNs.

Work on a stream is put off until someone waits for it, so that a missing wait shows in the answer.
"""

import ctypes
import math
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

import numpy as np

from tests.cuda_backend import host


class Stream:
    def __init__(self, non_blocking):
        self.work, self._before_capture = [], None

    def __enter__(self):
        _current.append(self)

    def __exit__(self, *error):
        _current.pop()

    def synchronize(self):
        assert self._before_capture is None
        while self.work:
            self.work.pop(0)()

    def record(self):
        return self

    def wait_event(self, recorded):
        self.work.append(recorded.synchronize)

    def begin_capture(self):
        self._before_capture, self.work = self.work, []

    def end_capture(self):
        graph, self.work, self._before_capture = Graph(self.work), self._before_capture, None
        return graph


_current = [Stream(non_blocking=False)]


class Graph:
    made = launched = 0

    def __init__(self, work):
        Graph.made += 1
        self.work = work

    def launch(self):
        Graph.launched += 1
        _current[-1].work += self.work


class Device(nullcontext):
    id = 0


class Memory:
    def __init__(self, size):
        self.size, self.bytes = size, np.full(size, 0xFF, np.uint8)


class MemoryPointer:
    def __init__(self, mem, offset):
        assert 0 <= offset <= mem.size
        self.mem, self.offset, self.ptr = mem, offset, mem.bytes.ctypes.data + offset

    def __add__(self, offset):
        return MemoryPointer(self.mem, self.offset + offset)

    def copy_from_device_async(self, source, size, stream=None):
        self._copy(self.ptr, source.ptr, size, stream)

    def copy_from_host_async(self, address, size):
        self._copy(self.ptr, address, size)

    def copy_to_host_async(self, address, size):
        self._copy(address, self.ptr, size)

    def _copy(self, destination, source, size, stream=None):
        assert self.offset + size <= self.mem.size
        (stream or _current[-1]).work.append(partial(ctypes.memmove, destination, source, size))


class ndarray:  # noqa: N801
    def __init__(self, shape, dtype):
        self.shape, self.ndim, self.dtype = shape, len(shape), np.dtype(dtype)
        self.nbytes = math.prod(shape) * self.dtype.itemsize
        self.data = MemoryPointer(Memory(self.nbytes), 0)

    def __dlpack_device__(self):
        return 2, 0

    def get(self):
        _current[-1].synchronize()
        return self.data.mem.bytes.view(self.dtype).reshape(self.shape).copy()


empty = ndarray


def asarray(values, order="C"):
    if isinstance(values, ndarray):
        return values
    array, kept = ndarray(values.shape, values.dtype), values.tobytes()
    _current[-1].work.append(partial(ctypes.memmove, array.data.ptr, kept, len(kept)))
    return array


def from_dlpack(tensor):
    return tensor


class RawModule:
    def __init__(self, *, code, options):
        self._code = code

    def compile(self):
        self._module = host.Module(self._code)

    def get_function(self, name):
        return partial(self._launch, name)

    def _launch(self, name, grid, block, args):
        values = [ctypes.c_int32(x) if isinstance(x, np.int32) else ctypes.c_void_p(x.ptr) for x in args]
        _current[-1].work.append(partial(self._module.launch, name, *grid, *block, values))


cuda = SimpleNamespace(
    Device=Device,
    Memory=Memory,
    MemoryPointer=MemoryPointer,
    Stream=Stream,
    alloc_pinned_memory=bytearray,
    compiler=SimpleNamespace(CompileException=type("CompileException", (Exception,), {})),
    get_current_stream=lambda: _current[-1],
    runtime=SimpleNamespace(getDeviceCount=lambda: 1, getDeviceProperties=lambda number: {"name": b"the host"}),
)
