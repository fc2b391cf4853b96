"""Runs kernels through CuPy, on the device that was current when the model was made."""

import ctypes
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from converter.codegen.device.runtime.driver import STATUS, Driver, Launch, Place, Space, View
from converter.codegen.device.runtime.memory import Results, aligned
from converter.codegen.device.runtime.model import DeviceModel, check_process
from converter.packaging.base import Array, RunError, Timings

COMPILER_OPTIONS = ("--fmad=false",)  # each operation rounds as in the source model; products ask for fmaf themselves

_INSTALL = 'install the CuPy for your NVIDIA driver, such as `pip install "cupy-cuda12x[ctk]"`'
_LARGEST_BLOCK = 2**31 - 1  # kernels index with 32 bits
_DLPACK_CUDA = (2, 13)  # device memory, managed memory
_PROGRAMMATIC_STREAM_SERIALIZATION = 6  # the number of that launch attribute


def import_cupy() -> Any:
    """CuPy, if it has a device."""
    try:
        import cupy
    except ImportError as error:
        raise RunError(f"a CUDA model needs CuPy: {_INSTALL}") from error
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        advice = "check the NVIDIA driver with `nvidia-smi`, or convert with --to webgpu or --to numpy"
        raise RunError(f"CuPy finds no CUDA device ({error}): {advice}") from error
    return cupy


def device_names() -> list[str]:
    runtime = import_cupy().cuda.runtime
    return [runtime.getDeviceProperties(number)["name"].decode() for number in range(runtime.getDeviceCount())]


class CudaDriver(Driver):
    """Its device must be the current one during each call."""

    def __init__(self, program: Mapping[str, Any], sources: Mapping[str, str]) -> None:
        self._cupy = cupy = import_cupy()
        self.device = cupy.cuda.Device()
        self._stream = self._own_stream = cupy.cuda.Stream(non_blocking=True)
        self.name = device_names()[self.device.id]
        module = cupy.RawModule(code="".join(sources.values()), options=COMPILER_OPTIONS)
        try:
            module.compile()  # CuPy keeps the result on disk
        except cupy.cuda.compiler.CompileException as error:
            raise RunError(f"NVRTC cannot compile the kernels for {self.name}: {error}") from error
        except (ImportError, OSError, RuntimeError) as error:
            raise RunError(f"CuPy cannot use NVRTC ({error}): {_INSTALL}") from error
        self._threads = {name: kernel["threads"] for name, kernel in program["kernels"].items()}
        self._kernel = cache(module.get_function)
        self._overlaps = int(self.device.compute_capability) >= 90 and cupy.cuda.runtime.driverGetVersion() >= 12030
        self._spaces: dict[Space, Any] = {}
        self._pinned, self._pinned_used = np.empty(0, np.uint8), 0
        self.can_fail = False
        """Whether any kernel so far sets the status."""

    def reserve(self, space: Space, nbytes: int) -> None:
        cuda = self._cupy.cuda
        try:
            larger = cuda.MemoryPointer(cuda.Memory(nbytes), 0)  # outside CuPy's pool, which would keep old ones
        except RuntimeError as error:
            raise RunError(f"{self.name} has no room for {nbytes:,} bytes of {space}: {error}") from error
        if (old := self._spaces.get(space)) is not None:
            larger.copy_from_device_async(old, old.mem.size, self._stream)
            self.wait()
        self._spaces[space] = larger

    def write(self, place: Place, array: Array) -> None:
        if isinstance(array, self._cupy.ndarray):
            self._address(place).copy_from_device_async(array.data, array.nbytes, self._stream)
            return
        dtype = array.dtype.newbyteorder("=")
        if place.space == "weights":  # written once, and too large to pin
            source = np.ascontiguousarray(array, dtype)
            self._address(place).copy_from_host_async(source.ctypes.data, source.nbytes, self._stream)
            self.wait()
        else:
            (source,) = self._staged([(array.shape, dtype)])
            np.copyto(source, array)
            self._address(place).copy_from_host_async(source.ctypes.data, source.nbytes, self._stream)

    def prepare(self, launches: Sequence[Launch]) -> Callable[[], None]:
        calls = [self._bind(launch) for launch in launches]

        def launch_each(stream: Any) -> None:
            with stream:
                for call in calls:
                    call(stream)

        graph = self._capture(launch_each) if calls else None
        start = launch_each if graph is None else graph.launch
        return lambda: start(self._stream)

    def read(self, views: Sequence[View]) -> list[Array]:
        arrays = self._staged([(view.shape, np.dtype(view.dtype)) for view in views])
        for view, array in zip(views, arrays):
            self._address(view.place).copy_to_host_async(array.ctypes.data, array.nbytes, self._stream)
        self.wait()
        return [array.copy() for array in arrays]

    def wait(self) -> None:
        self._stream.synchronize()
        self._pinned_used = 0

    def choose_stream(self, *, callers: bool) -> None:
        """Arrays on the device are ready, and safe to allocate, only in the caller's current stream."""
        stream = self._cupy.cuda.get_current_stream() if callers else self._own_stream
        if stream is not self._stream:
            self.wait()
            self._stream = stream

    def adopt(self, name: str, tensor: Any) -> Any:
        """Another library's tensor as a contiguous CuPy array, which is ready in the caller's stream."""
        cupy = self._cupy
        with self.device:
            try:
                if hasattr(tensor, "__dlpack_device__"):
                    self._check_device(name, tensor.__dlpack_device__()[1])
                    array = tensor if isinstance(tensor, cupy.ndarray) else cupy.from_dlpack(tensor)
                else:
                    address = tensor.__cuda_array_interface__["data"][0]
                    if address:  # an empty array has none
                        self._check_device(name, cupy.cuda.runtime.pointerGetAttributes(address).device)
                    array = tensor
                return cupy.asarray(array, order="C")
            except (BufferError, RuntimeError, TypeError) as error:
                raise RunError(f"input {name!r} cannot be shared with CuPy: {error}") from error

    def copies(self, views: Sequence[View]) -> list[Any]:
        """New CuPy arrays, which are filled by the next wait."""
        arrays = [self._cupy.empty(view.shape, view.dtype) for view in views]
        for view, array in zip(views, arrays):
            array.data.copy_from_device_async(self._address(view.place), array.nbytes, self._stream)
        return arrays

    def _check_device(self, name: str, number: int) -> None:
        if number != self.device.id:
            raise RunError(f"input {name!r} is on CUDA device {number}, and the model on device {self.device.id}")

    def _bind(self, launch: Launch) -> Callable[[Any], None]:
        """A function that launches the kernel in a stream, which must be the current one."""
        threads = self._threads[launch.kernel]
        extents = [place.end - place.start for place in launch.arguments]
        if (largest := max(map(abs, (*extents, *launch.sizes, launch.groups * threads)))) > _LARGEST_BLOCK:
            raise RunError(f"{launch.label!r} needs an index of {largest:,}, past 32 bits; use smaller inputs")
        self.can_fail |= STATUS in launch.arguments
        kernel, addresses = self._kernel(launch.kernel), [self._address(place) for place in launch.arguments]
        if self._overlaps:
            return partial(
                _launch_overlapping, kernel.kernel.ptr, launch, threads, [address.ptr for address in addresses]
            )
        arguments = (*addresses, *map(np.int32, launch.sizes))
        return lambda stream: kernel((launch.groups,), (threads,), arguments)

    def _capture(self, launch_each: Callable[[Any], None]) -> Any:
        """A CUDA graph, or None if the capture was broken, as it is when another thread waits for the whole device."""
        stream = self._cupy.cuda.Stream(non_blocking=True)
        try:
            stream.begin_capture()
            try:
                launch_each(stream)
            finally:
                graph = stream.end_capture()
        except (RuntimeError, RunError):  # a launch that is at fault itself fails again without a graph
            return None
        return graph

    def _staged(self, types: Sequence[tuple[tuple[int, ...], np.dtype[Any]]]) -> list[Array]:
        """Arrays of these shapes and element types in pinned memory, which are the caller's until the next wait."""
        sizes = [aligned(math.prod(shape) * dtype.itemsize) for shape, dtype in types]
        if (needed := self._pinned_used + sum(sizes)) > self._pinned.size:
            self.wait()
            try:
                self._pinned = np.ndarray(needed, np.uint8, self._cupy.cuda.alloc_pinned_memory(needed))
            except (MemoryError, RuntimeError) as error:
                advice = "use smaller inputs, or pass them on the device"
                raise RunError(f"the host cannot pin {needed:,} bytes ({error}): {advice}") from error
        arrays: list[Array] = []
        for (shape, dtype), size in zip(types, sizes):
            arrays.append(np.ndarray(shape, dtype, self._pinned, self._pinned_used))
            self._pinned_used += size
        return arrays

    def _address(self, place: Place) -> Any:
        return self._spaces[place.space] + place.offset


class GpuModel(DeviceModel):
    """If an input is on the device, the outputs stay there as CuPy arrays."""

    _driver_class = CudaDriver
    _driver: CudaDriver

    def _in_order(self, inputs: Mapping[str, ArrayLike]) -> list[Array]:
        names = [name for name, value in inputs.items() if _is_on_device(value)] if isinstance(inputs, Mapping) else []
        arrays = super()._in_order({**inputs, **dict.fromkeys(names, ())} if names else inputs)
        adopted = {self.aliases.get(name, name): self._driver.adopt(name, inputs[name]) for name in names}
        return [adopted.get(name, array) for name, array in zip(self.inputs, arrays)]

    def _compute(self, inputs: Sequence[Array], sizes: tuple[int, ...], timings: Timings | None) -> Sequence[Array]:
        self._stays_on_device = not all(isinstance(array, np.ndarray) for array in inputs)
        check_process()
        with self._driver.device:
            self._driver.choose_stream(callers=self._stays_on_device)
            return super()._compute(inputs, sizes, timings)

    def _quickest_choices(self, inputs: Sequence[Array], sizes: Mapping[str, int]) -> dict[str, int]:
        with self._driver.device:
            self._driver.choose_stream(callers=not all(isinstance(array, np.ndarray) for array in inputs))
            return super()._quickest_choices(inputs, sizes)

    def _outputs(self, results: Results) -> list[Array]:
        if not self._stays_on_device:
            return super()._outputs(results)
        shapes = self._output_shapes(results, self._memory.read(results.counts) if results.counts else [])
        arrays = self._driver.copies([y._replace(shape=shape) for y, shape in zip(results.outputs, shapes)])
        if self._driver.can_fail:
            self._memory.read([])
        else:
            self._driver.wait()
        return arrays

    def _read_states(self) -> list[Array]:
        with self._driver.device:
            return super()._read_states()

    def _write_states(self, values: Sequence[Array]) -> None:
        with self._driver.device:
            super()._write_states(values)


def _is_on_device(value: object) -> bool:
    if hasattr(value, "__dlpack_device__"):
        return value.__dlpack_device__()[0] in _DLPACK_CUDA
    return hasattr(value, "__cuda_array_interface__")


class LaunchAttribute(ctypes.Structure):
    """The driver's CUlaunchAttribute."""

    _fields_ = (("id", ctypes.c_int), ("padding", ctypes.c_int), ("value", ctypes.c_int * 16))


class LaunchConfig(ctypes.Structure):
    """The driver's CUlaunchConfig."""

    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared_bytes", ctypes.c_uint),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.POINTER(LaunchAttribute)),
        ("attribute_count", ctypes.c_uint),
    )


@cache
def _driver_library() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def _launch_overlapping(function: int, launch: Launch, threads: int, addresses: Sequence[int], stream: Any) -> None:
    """Lets the kernel start before the one before it has ended. CuPy has no call for that."""
    values = [*map(ctypes.c_void_p, addresses), *map(ctypes.c_int32, launch.sizes)]
    parameters = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    attribute = LaunchAttribute(_PROGRAMMATIC_STREAM_SERIALIZATION, 0, (1,))
    config = LaunchConfig((launch.groups, 1, 1), (threads, 1, 1), 0, stream.ptr, ctypes.pointer(attribute), 1)
    if error := _driver_library().cuLaunchKernelEx(ctypes.byref(config), ctypes.c_void_p(function), parameters, None):
        raise RunError(f"CUDA cannot launch {launch.label!r}: its driver gives error {error}")
