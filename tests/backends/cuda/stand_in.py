"""Takes CuPy's place, for the calls that the driver makes. Device memory is host memory, and starts out as NaNs.

Work on a stream is put off until someone waits for it, so that a missing wait shows in the answer.
"""

import ctypes
import math
import struct
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

import numpy as np

from tests.backends.cuda import host


class Stream:
    def __init__(self, non_blocking):
        self.work, self._before_capture, self.ptr = [], None, id(self)

    def __enter__(self):
        _current.append(self)

    def __exit__(self, *error):
        _current.pop()

    def synchronize(self):
        assert self._before_capture is None
        while self.work:
            self.work.pop(0)()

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

    def launch(self, stream):
        Graph.launched += 1
        stream.work += self.work


class Device(nullcontext):
    id = 0
    compute_capability = "80"


class Memory:
    def __init__(self, size):
        self.size, self.bytes = size, np.full(size, 0xFF, np.uint8)


class MemoryPointer:
    def __init__(self, mem, offset):
        assert 0 <= offset <= mem.size
        self.mem, self.offset, self.ptr = mem, offset, mem.bytes.ctypes.data + offset

    def __add__(self, offset):
        return MemoryPointer(self.mem, self.offset + offset)

    def copy_from_device_async(self, source, size, stream):
        self._copy(self.ptr, source.ptr, size, stream)

    def copy_from_host_async(self, address, size, stream):
        self._copy(self.ptr, address, size, stream)

    def copy_to_host_async(self, address, size, stream):
        self._copy(address, self.ptr, size, stream)

    def _copy(self, destination, source, size, stream):
        assert self.offset + size <= self.mem.size
        stream.work.append(partial(ctypes.memmove, destination, source, size))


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
    if interface := getattr(values, "__cuda_array_interface__", None):
        array = ndarray(interface["shape"], interface["typestr"])
        array.data.ptr = interface["data"][0]
        return array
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
        function = partial(self._launch, name)
        function.kernel = SimpleNamespace(ptr=id(function))
        _functions[id(function)] = function, self._module.parameters[name].split(",")
        return function

    def _launch(self, name, grid, block, args):
        values = [ctypes.c_int32(x) if isinstance(x, np.int32) else ctypes.c_void_p(x.ptr) for x in args]
        _current[-1].work.append(partial(self._module.launch, name, *grid, *block, values))


_functions = {}


def cuLaunchKernelEx(config, handle, parameters, extra):  # noqa: N802
    """Reads its arguments at the byte offsets that cuda.h gives them."""
    raw = ctypes.string_at(config, 52)
    grid, block, (stream, attributes, count) = raw[:12], raw[12:24], struct.unpack("PPI", raw[32:])
    assert (
        count == 1 and stream == _current[-1].ptr and struct.unpack("i4xi", ctypes.string_at(attributes, 12)) == (6, 1)
    )
    function, declarations = _functions[handle.value]
    values = [
        SimpleNamespace(ptr=ctypes.c_void_p.from_address(at).value)
        if "*" in text
        else np.int32(ctypes.c_int32.from_address(at).value)
        for text, at in zip(declarations, parameters, strict=True)
    ]
    function(struct.unpack("III", grid)[:1], struct.unpack("III", block)[:1], values)
    return 0


cuda = SimpleNamespace(
    Device=Device,
    Memory=Memory,
    MemoryPointer=MemoryPointer,
    Stream=Stream,
    alloc_pinned_memory=bytearray,
    compiler=SimpleNamespace(CompileException=type("CompileException", (Exception,), {})),
    get_current_stream=lambda: _current[-1],
    runtime=SimpleNamespace(
        driverGetVersion=lambda: 13000,
        pointerGetAttributes=lambda address: SimpleNamespace(device=0),
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda number: {"name": b"the host"},
    ),
)
