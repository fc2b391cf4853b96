"""Runs kernels through CuPy, on the device that was current when the model was made."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from converter.emitting.base import Array, RunError, Timings
from converter.kernels.device.runtime.driver import Driver, Launch, Place, Space, View
from converter.kernels.device.runtime.memory import aligned
from converter.kernels.device.runtime.model import DeviceModel

COMPILER_OPTIONS = ("--fmad=false",)  # each operation rounds as in the source model; products ask for fmaf themselves

_INSTALL = 'install the CuPy for your NVIDIA driver, such as `pip install "cupy-cuda12x[ctk]"`'
_LARGEST_BLOCK = 2**31 - 1  # kernels index with 32 bits
_DLPACK_CUDA = (2, 13)  # device memory, managed memory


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
    def __init__(self, source: str) -> None:
        self._cupy = cupy = import_cupy()
        self._device, self._stream = cupy.cuda.Device(), cupy.cuda.Stream(non_blocking=True)
        self.name = device_names()[self._device.id]
        module = cupy.RawModule(code=source, options=COMPILER_OPTIONS)
        try:
            module.compile()  # CuPy keeps the result on disk
        except cupy.cuda.compiler.CompileException as error:
            raise RunError(f"NVRTC cannot compile the kernels for {self.name}: {error}") from error
        except (ImportError, OSError, RuntimeError) as error:
            raise RunError(f"CuPy cannot use NVRTC ({error}): {_INSTALL}") from error
        self._kernel = cache(module.get_function)
        self._spaces: dict[Space, Any] = {}
        self._pinned, self._pinned_used = np.empty(0, np.uint8), 0

    def reserve(self, space: Space, nbytes: int) -> None:
        cuda = self._cupy.cuda
        with self._current():
            try:
                larger = cuda.MemoryPointer(cuda.Memory(nbytes), 0)  # outside CuPy's pool, which would keep old ones
            except RuntimeError as error:
                raise RunError(f"{self.name} has no room for {nbytes:,} bytes of {space}: {error}") from error
            if (old := self._spaces.get(space)) is not None:
                larger.copy_from_device_async(old, old.mem.size)
                self._wait()
            self._spaces[space] = larger

    def write(self, place: Place, array: Array) -> None:
        dtype, is_on_device = array.dtype.newbyteorder("="), isinstance(array, self._cupy.ndarray)
        if is_on_device:
            self._follow_caller()
        with self._current():
            if is_on_device:
                self._address(place).copy_from_device_async(array.data, array.nbytes)
            elif place.space == "weights":  # written once, and too large to pin
                source = np.ascontiguousarray(array, dtype)
                self._address(place).copy_from_host_async(source.ctypes.data, source.nbytes)
                self._wait()
            else:
                (source,) = self._staged([View(place, dtype.name, array.shape)])
                np.copyto(source, array)
                self._address(place).copy_from_host_async(source.ctypes.data, source.nbytes)

    def prepare(self, launches: Sequence[Launch]) -> Callable[[], None]:
        if not launches:
            return lambda: None
        with self._current():
            calls = [self._bind(launch) for launch in launches]
            self._stream.begin_capture()
            try:
                for call in calls:
                    call()
            finally:
                graph = self._stream.end_capture()
        return partial(self._replay, graph)

    def read(self, views: Sequence[View]) -> list[Array]:
        with self._current():
            arrays = self._staged(views)
            for view, array in zip(views, arrays):
                self._address(view.place).copy_to_host_async(array.ctypes.data, array.nbytes)
            self._wait()
        return [array.copy() for array in arrays]

    def adopt(self, name: str, tensor: Any) -> Any:
        """Another library's tensor as a contiguous CuPy array, which is ready in the caller's stream."""
        if (number := tensor.__dlpack_device__()[1]) != self._device.id:
            raise RunError(f"input {name!r} is on CUDA device {number}, and the model on device {self._device.id}")
        with self._device:
            try:
                return self._cupy.asarray(self._cupy.from_dlpack(tensor), order="C")
            except (BufferError, RuntimeError, TypeError) as error:
                raise RunError(f"input {name!r} cannot be shared through DLPack: {error}") from error

    def copies(self, views: Sequence[View]) -> list[Any]:
        """New CuPy arrays, which are filled by the next read."""
        with self._device:
            arrays = [self._cupy.empty(view.shape, view.dtype) for view in views]
            self._follow_caller()  # CuPy's pool hands out memory that the caller's stream may still be using
            for view, array in zip(views, arrays):
                array.data.copy_from_device_async(self._address(view.place), array.nbytes, self._stream)
        return arrays

    def _follow_caller(self) -> None:
        """Our stream waits for all that the caller's has been given."""
        with self._device:
            self._stream.wait_event(self._cupy.cuda.get_current_stream().record())

    def _bind(self, launch: Launch) -> Callable[[], None]:
        extents = [place.end - place.start for place in launch.arguments]
        if (largest := max(map(abs, (*extents, *launch.sizes, launch.groups * launch.threads)))) > _LARGEST_BLOCK:
            raise RunError(f"{launch.label!r} needs an index of {largest:,}, past 32 bits; use smaller inputs")
        arguments = (*map(self._address, launch.arguments), *map(np.int32, launch.sizes))
        return partial(self._kernel(launch.kernel), (launch.groups,), (launch.threads,), arguments)

    def _replay(self, graph: Any) -> None:
        with self._current():
            graph.launch()

    def _staged(self, views: Sequence[View]) -> list[Array]:
        """Arrays in pinned memory, which are the caller's until the next wait."""
        sizes = [aligned(math.prod(view.shape) * np.dtype(view.dtype).itemsize) for view in views]
        if (needed := self._pinned_used + sum(sizes)) > self._pinned.size:
            self._wait()
            self._pinned = np.ndarray(needed, np.uint8, self._cupy.cuda.alloc_pinned_memory(needed))
        arrays: list[Array] = []
        for view, size in zip(views, sizes):
            arrays.append(np.ndarray(view.shape, view.dtype, self._pinned, self._pinned_used))
            self._pinned_used += size
        return arrays

    def _wait(self) -> None:
        self._stream.synchronize()
        self._pinned_used = 0

    def _address(self, place: Place) -> Any:
        return self._spaces[place.space] + place.offset

    @contextmanager
    def _current(self) -> Iterator[None]:
        with self._device, self._stream:
            yield


class GpuModel(DeviceModel):
    """If an input is on the device, as any tensor with DLPack, the outputs stay there as CuPy arrays."""

    _driver_class = CudaDriver
    _driver: CudaDriver

    def _in_order(self, inputs: Mapping[str, ArrayLike]) -> list[Array]:
        names = [name for name, value in inputs.items() if _is_on_device(value)] if isinstance(inputs, Mapping) else []
        arrays = super()._in_order({**inputs, **dict.fromkeys(names, ())} if names else inputs)
        adopted = {self.aliases.get(name, name): self._driver.adopt(name, inputs[name]) for name in names}
        return [adopted.get(name, array) for name, array in zip(self.inputs, arrays)]

    def _compute(self, inputs: Sequence[Array], sizes: tuple[int, ...], timings: Timings | None) -> Sequence[Array]:
        self._stays_on_device = not all(isinstance(array, np.ndarray) for array in inputs)
        return super()._compute(inputs, sizes, timings)

    def _outputs(self, views: Sequence[View]) -> list[Array]:
        if not self._stays_on_device:
            return super()._outputs(views)
        arrays = self._driver.copies(views)
        self._memory.read([])
        return arrays


def _is_on_device(value: object) -> bool:
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in _DLPACK_CUDA
