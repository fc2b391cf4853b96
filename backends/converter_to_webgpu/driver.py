"""Runs the kernels through wgpu, within the limits that every WebGPU device has.

No binding may be larger than 128 MiB, so each space is a row of pages, and a tensor may lie across several.
"""

import functools
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from converter.codegen.device.runtime.driver import ALIGNMENT, Driver, Launch, Place, Space, View
from converter.codegen.device.runtime.model import DeviceModel
from converter.packaging.base import Array, RunError

Page: TypeAlias = tuple[Space, int]

_WORD = 4
_MAX_GROUPS = 65535
_LIMITS = {
    "max-storage-buffer-binding-size": 128 * 2**20,
    "max-storage-buffers-per-shader-stage": 8,
    "max-compute-workgroups-per-dimension": _MAX_GROUPS,
    "max-compute-workgroup-storage-size": 16384,
    "max-compute-invocations-per-workgroup": 256,
}


class Piece(NamedTuple):
    """The part of a stretch of memory that lies in one page."""

    page: Page
    offset: int
    size: int
    before: int
    """The bytes of the stretch in earlier pages."""


def find_adapters() -> list[Any]:
    """The best first."""
    try:
        import wgpu
    except ImportError as error:
        raise RunError("WebGPU needs the wgpu package: pip install wgpu") from error
    with _without_display_complaints():
        found = wgpu.gpu.enumerate_adapters_sync()
    adapters = [x for x in found if x.info["backend_type"] in ("Vulkan", "Metal", "D3D12")]
    if not adapters:
        raise RunError(
            "WebGPU finds no Vulkan, Metal or Direct3D 12 device: install the GPU's driver, or for a slow software "
            "device on Linux the packages mesa-vulkan-drivers and libvulkan1"
        )
    ranks = {"DiscreteGPU": 0, "IntegratedGPU": 1, "CPU": 3}
    return sorted(adapters, key=lambda adapter: ranks.get(adapter.info["adapter_type"], 2))


def adapter_name(adapter: Any) -> str:
    return f"{adapter.info['device']}, through {adapter.info['backend_type']}"


class WebGpuDriver(Driver):
    failures: ClassVar = {
        **Driver.failures,
        2: "a layer has a loop of over 65,535 rounds, which Mesa's software device cuts short: use a GPU",
    }

    def __init__(self, program: Mapping[str, Any], sources: Mapping[str, str]) -> None:
        self._device = _open_device()
        self.name = adapter_name(self._device.adapter)
        self._kernels, self._page_bytes, self._sources = program["kernels"], program["page_bytes"], sources
        self._pages: dict[Page, Any] = {}
        self._pipelines: dict[tuple[str, int], Any] = {}

    def reserve(self, space: Space, nbytes: int) -> None:
        from wgpu import GPUError

        try:
            for piece in self._pieces(space, 0, nbytes):
                if piece.page not in self._pages or self._pages[piece.page].size < piece.size:
                    self._enlarge(piece.page, piece.size)
        except GPUError as error:
            raise RunError(f"{self.name} has no room for {nbytes:,} bytes of {space}: {error}") from error

    def write(self, place: Place, array: Array) -> None:
        data = np.ascontiguousarray(array, array.dtype.newbyteorder("=")).reshape(-1).view(np.uint8)
        if data.size % _WORD:
            data = np.pad(data, (0, -data.size % _WORD))
        for page, offset, size, before in self._pieces(place.space, place.offset, data.size):
            self._device.queue.write_buffer(self._pages[page], offset, data[before : before + size])

    def read(self, views: Sequence[View]) -> list[Array]:
        encoder, copies, arrays = self._device.create_command_encoder(), [], []
        for place, dtype, shape in views:
            skipped, nbytes = place.offset % _WORD, math.prod(shape) * np.dtype(dtype).itemsize
            words = np.empty(-(-(skipped + nbytes) // _WORD) * _WORD if nbytes else 0, np.uint8)
            arrays.append(words[skipped : skipped + nbytes].view(dtype).reshape(shape))
            for page, offset, size, before in self._pieces(place.space, place.offset - skipped, words.size):
                staging = self._device.create_buffer(size=size, usage="MAP_READ|COPY_DST")
                encoder.copy_buffer_to_buffer(self._pages[page], offset, staging, 0, size)
                copies.append((staging, words[before : before + size]))
        self._device.queue.submit([encoder.finish()])
        for staging, destination in copies:
            staging.map_sync("READ")
            destination[:] = staging.read_mapped(copy=False)
            staging.destroy()
        return arrays

    def prepare(self, launches: Sequence[Launch]) -> Callable[[], None]:
        longest = max((1 + len(launch.arguments) + len(launch.sizes) for launch in launches), default=1)
        stride = -(-longest * _WORD // ALIGNMENT) * ALIGNMENT
        table = np.zeros((len(launches) + 1, stride // _WORD), np.int32)
        for row, launch in zip(table, launches):
            row[: 1 + len(launch.arguments) + len(launch.sizes)] = self._parameters(launch)
        buffer = self._device.create_buffer_with_data(data=table, usage="UNIFORM")
        dispatches = [
            self._bind(launch, {"buffer": buffer, "offset": index * stride, "size": stride})
            for index, launch in enumerate(launches)
        ]
        return functools.partial(_submit, self._device, dispatches)

    def _enlarge(self, page: Page, size: int) -> None:
        larger = self._device.create_buffer(size=size, usage="STORAGE|COPY_SRC|COPY_DST")
        if (old := self._pages.get(page)) is not None:
            encoder = self._device.create_command_encoder()
            encoder.copy_buffer_to_buffer(old, 0, larger, 0, old.size)
            self._device.queue.submit([encoder.finish()])
        self._pages[page] = larger

    def _parameters(self, launch: Launch) -> list[int]:
        """The fields of the shader's `Launch`."""
        addresses = []
        for place in launch.arguments:
            first = self._pages_of(place)[0]
            skipped_pages = first[1] - self._bound_pages(launch, place.space).index(first)
            addresses.append(place.offset - skipped_pages * self._page_bytes)
        if (largest := max(map(abs, (launch.groups, *launch.sizes)))) >= 2**31:
            raise RunError(f"{launch.label!r} has a size of {largest:,}, and WebGPU counts in 32 bits")
        return [launch.groups, *addresses, *launch.sizes]

    def _bind(self, launch: Launch, parameters: dict[str, Any]) -> tuple[Any, Any, int]:
        kernel, arena = self._kernels[launch.kernel], self._bound_pages(launch, "arena")
        buffers = [self._pages[page] for page in arena]
        buffers += map(_placeholder, range(len(arena), kernel["arena_pages"]))
        buffers += [self._pages[page] for page in self._bound_pages(launch, "weights")]
        resources = [parameters, *({"buffer": buffer} for buffer in buffers)]
        entries = [{"binding": index, "resource": resource} for index, resource in enumerate(resources)]
        layout = _bindings_layout(kernel["arena_pages"], kernel["weights_pages"])
        if (key := (launch.kernel, len(arena))) not in self._pipelines:
            stage = {"module": self._device.create_shader_module(code=self._sources[kernel["file"]])}
            if kernel["arena_pages"] > 1:
                stage["constants"] = {"arena_pages": len(arena)}
            layouts = self._device.create_pipeline_layout(bind_group_layouts=[layout])
            self._pipelines[key] = self._device.create_compute_pipeline(layout=layouts, compute=stage)
        return self._pipelines[key], self._device.create_bind_group(layout=layout, entries=entries), launch.groups

    def _bound_pages(self, launch: Launch, space: Space) -> list[Page]:
        pages = sorted({page for place in launch.arguments if place.space == space for page in self._pages_of(place)})
        if len(pages) > (most := self._kernels[launch.kernel][f"{space}_pages"]):
            raise RunError(
                f"the tensors of {launch.label!r} lie in {len(pages)} pages of {self._page_bytes >> 20} MiB, and "
                f"WebGPU gives its kernel {most}; use a smaller input, or another target"
            )
        return pages

    def _pages_of(self, place: Place) -> list[Page]:
        """An empty block is given the first page, since a kernel needs something to bind."""
        pieces = self._pieces(place.space, place.start, place.end - place.start)
        return [piece.page for piece in pieces] or [(place.space, 0)]

    def _pieces(self, space: Space, start: int, nbytes: int) -> Iterator[Piece]:
        before = 0
        while before < nbytes:
            index, offset = divmod(start + before, self._page_bytes)
            size = min(nbytes - before, self._page_bytes - offset)
            yield Piece((space, index), offset, size, before)
            before += size


class GpuModel(DeviceModel):
    _driver_class = WebGpuDriver


@contextmanager
def _without_display_complaints() -> Iterator[None]:
    """Mesa looks for a Wayland display, and prints an error if this variable is not set. No display is needed."""
    if "XDG_RUNTIME_DIR" in os.environ:
        yield
        return
    os.environ["XDG_RUNTIME_DIR"] = os.devnull
    try:
        yield
    finally:
        del os.environ["XDG_RUNTIME_DIR"]


@functools.cache
def _open_device() -> Any:
    return find_adapters()[0].request_device_sync(required_limits=_LIMITS)


@functools.cache
def _bindings_layout(arena_pages: int, weights_pages: int) -> Any:
    kinds = ["uniform", *["storage"] * arena_pages, *["read-only-storage"] * weights_pages]
    entries = [{"binding": i, "visibility": "COMPUTE", "buffer": {"type": kind}} for i, kind in enumerate(kinds)]
    return _open_device().create_bind_group_layout(entries=entries)


@functools.cache
def _placeholder(binding: int) -> Any:
    """For a page that a launch does not use. Writable bindings may not overlap, so each has one of its own."""
    return _open_device().create_buffer(size=ALIGNMENT, usage="STORAGE")


def _submit(device: Any, dispatches: Sequence[tuple[Any, Any, int]]) -> None:
    encoder = device.create_command_encoder()
    commands = encoder.begin_compute_pass()
    for pipeline, bindings, groups in dispatches:
        commands.set_pipeline(pipeline)
        commands.set_bind_group(0, bindings)
        rows = math.ceil(groups / _MAX_GROUPS)
        commands.dispatch_workgroups(math.ceil(groups / rows), rows)
    commands.end()
    device.queue.submit([encoder.finish()])
