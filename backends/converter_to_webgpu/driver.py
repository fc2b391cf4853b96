"""Runs the kernels through wgpu, within the limits that every WebGPU device has.

No binding may be larger than 128 MiB, so each space is a row of pages, and a tensor may lie across several.
"""

import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np

from converter.codegen.device.runtime.driver import ALIGNMENT, STATUS, Driver, Launch, Place, Space, View
from converter.codegen.device.runtime.model import DeviceModel
from converter.packaging.base import Array, RunError

Page: TypeAlias = tuple[Space, int]

PAGE_BYTES = 128 * 2**20
_MAX_PAGES = 8
_MAX_GROUPS = 65535
_LIMITS = {
    "max-storage-buffer-binding-size": PAGE_BYTES,
    "max-storage-buffers-per-shader-stage": _MAX_PAGES,
    "max-compute-workgroups-per-dimension": _MAX_GROUPS,
    "max-compute-workgroup-storage-size": 16384,
    "max-compute-invocations-per-workgroup": 256,
}

_ENTRY = """
@compute @workgroup_size({threads})
fn main(
    @builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) grid: vec3u, @builtin(local_invocation_index) thread: u32
) {{
    let group = i32(id.y * grid.x + id.x);
    if (group < launch.groups) {{ {kernel}(group, i32(thread){sizes}); }}
    {check}
}}"""

# Mesa's software device gives a thread 65,535 rounds in all, and from then on leaves each loop after one.
_CHECK_LOOPS = """var rounds = 0;
    while (rounds < 2 + (launch.groups >> 31)) {{ rounds++; }}
    if (rounds < 2) {{ store_quad{status}(0, vec4u(2)); }}"""


def find_adapters() -> list[Any]:
    """The best first."""
    try:
        import wgpu
    except ImportError as error:
        raise RunError("WebGPU needs the wgpu package: pip install wgpu") from error
    adapters = [x for x in wgpu.gpu.enumerate_adapters_sync() if x.info["backend_type"] in ("Vulkan", "Metal", "D3D12")]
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

    def __init__(self, source: str) -> None:
        self._device = _open_device()
        self.name = adapter_name(self._device.adapter)
        self._cuts_loops = "llvmpipe" in self.name
        self._prelude, *parts = re.split(r"^// Kernel (\w+)$", source, flags=re.MULTILINE)
        self._kernels = dict(zip(parts[::2], parts[1::2]))
        self._pages: dict[Page, Any] = {}
        self._pipelines: dict[str, Any] = {}

    def element_bytes(self, dtype: np.dtype[Any]) -> int:
        return _stored_type(dtype).itemsize

    def reserve(self, space: Space, nbytes: int) -> None:
        from wgpu import GPUError

        try:
            for page, _, size, _ in _pieces(space, 0, nbytes):
                if page not in self._pages or self._pages[page].size < size:
                    self._enlarge(page, size)
        except GPUError as error:
            raise RunError(f"{self.name} has no room for {nbytes:,} bytes of {space}: {error}") from error

    def write(self, place: Place, array: Array) -> None:
        data = _as_words(array).reshape(-1).view(np.uint8)
        for page, offset, size, done in _pieces(place.space, place.offset, len(data)):
            self._device.queue.write_buffer(self._pages[page], offset, data[done : done + size])

    def read(self, views: Sequence[View]) -> list[Array]:
        arrays = [np.empty(view.shape, _stored_type(np.dtype(view.dtype))) for view in views]
        encoder, copies = self._device.create_command_encoder(), []
        for (place, _, _), array in zip(views, arrays):
            for page, offset, size, done in _pieces(place.space, place.offset, array.nbytes):
                staging = self._device.create_buffer(size=size, usage="MAP_READ|COPY_DST")
                encoder.copy_buffer_to_buffer(self._pages[page], offset, staging, 0, size)
                copies.append((staging, array.reshape(-1).view(np.uint8)[done : done + size]))
        self._device.queue.submit([encoder.finish()])
        for staging, destination in copies:
            staging.map_sync("READ")
            destination[:] = staging.read_mapped(copy=False)
            staging.destroy()
        return [_from_words(array, np.dtype(view.dtype)) for view, array in zip(views, arrays)]

    def prepare(self, launches: Sequence[Launch]) -> Callable[[], None]:
        if self._cuts_loops:
            launches = [launch._replace(arguments=(*launch.arguments, STATUS)) for launch in launches]
        rows = [_parameters(launch) for launch in launches]
        stride = -(-max(map(len, rows), default=1) * 4 // ALIGNMENT) * ALIGNMENT
        table = np.zeros((len(rows) + 1, stride // 4), np.int32)
        for destination, row in zip(table, rows):
            destination[: len(row)] = row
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

    def _bind(self, launch: Launch, parameters: dict[str, Any]) -> tuple[Any, Any, int]:
        pages = list(dict.fromkeys(page for place in launch.arguments for page in _pages_of(place)))
        if len(pages) > _MAX_PAGES:
            raise RunError(
                f"the tensors of {launch.label!r} lie in {len(pages)} pages of {PAGE_BYTES >> 20} MiB, and WebGPU "
                f"gives a kernel {_MAX_PAGES}; use a smaller input, or another target"
            )
        source = self._kernels[launch.kernel]
        if (head := "\n".join(_kernel_head(launch, source, pages, self._cuts_loops))) not in self._pipelines:
            module = self._device.create_shader_module(code=self._prelude + source + head)
            self._pipelines[head] = self._device.create_compute_pipeline(layout="auto", compute={"module": module})
        pipeline = self._pipelines[head]
        resources = [parameters, *({"buffer": self._pages[page]} for page in pages)]
        entries = [{"binding": index, "resource": resource} for index, resource in enumerate(resources)]
        bindings = self._device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
        return pipeline, bindings, launch.groups


class GpuModel(DeviceModel):
    _driver_class = WebGpuDriver


@functools.cache
def _open_device() -> Any:
    return find_adapters()[0].request_device_sync(required_limits=_LIMITS)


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


def _parameters(launch: Launch) -> list[int]:
    """The fields of the kernel's `launch`. An argument's is its first word, counted from its first page."""
    starts = [(place.offset - _pages_of(place)[0][1] * PAGE_BYTES) // 4 for place in launch.arguments]
    if (largest := max(map(abs, (launch.groups, *launch.sizes)))) >= 2**31:
        raise RunError(f"{launch.label!r} has a size of {largest:,}, and WebGPU counts in 32 bits")
    return [launch.groups, *starts, *launch.sizes]


def _kernel_head(launch: Launch, source: str, pages: Sequence[Page], checks_loops: bool) -> Iterator[str]:
    """The WGSL that ties a kernel to its memory."""
    # A store to one word of a vector may rewrite the other three, so a kernel that stores words gets pages of words.
    in_quads = re.search(r"\bstore\d", source) is None
    element = "vec4u" if in_quads else "u32"
    sizes = [f"d{number}" for number in range(len(launch.sizes))]
    fields = ["groups", *(f"a{number}" for number in range(len(launch.arguments))), *sizes]
    yield f"struct Launch {{ {', '.join(f'{field}: i32' for field in fields)} }}"
    yield "@group(0) @binding(0) var<uniform> launch: Launch;"
    for index, (space, _) in enumerate(pages):
        access = "read_write" if space == "arena" else "read"
        yield f"@group(0) @binding({index + 1}) var<storage, {access}> page{index}: array<{element}>;"
    for number, place in enumerate(launch.arguments):
        own = [pages.index(page) for page in _pages_of(place)]
        yield from (_quad_accessors if in_quads else _word_accessors)(number, own, place.space == "arena")
    check = _CHECK_LOOPS.format(status=len(launch.arguments) - 1) if checks_loops else ""
    passed = "".join(f", launch.{size}" for size in sizes)
    yield _ENTRY.format(threads=launch.threads, kernel=launch.kernel, sizes=passed, check=check)


def _word_accessors(number: int, pages: Sequence[int], writable: bool) -> Iterator[str]:
    start, words = f"let at = launch.a{number} + i;", PAGE_BYTES // 4
    yield f"fn load{number}(i: i32) -> u32 {{ {start} {_on_element(pages, words, 'return {};')} }}"
    loads = ", ".join(f"load{number}(4 * i + {lane})" for lane in range(4))
    yield f"fn load_quad{number}(i: i32) -> vec4u {{ return vec4u({loads}); }}"
    if writable:
        yield f"fn store{number}(i: i32, word: u32) {{ {start} {_on_element(pages, words, '{} = word;')} }}"
        stores = " ".join(f"store{number}(4 * i + {lane}, quad[{lane}]);" for lane in range(4))
        yield f"fn store_quad{number}(i: i32, quad: vec4u) {{ {stores} }}"


def _quad_accessors(number: int, pages: Sequence[int], writable: bool) -> Iterator[str]:
    start, quads = f"let at = (launch.a{number} >> 2) + i;", PAGE_BYTES // 16
    yield f"fn load_quad{number}(i: i32) -> vec4u {{ {start} {_on_element(pages, quads, 'return {};')} }}"
    word = f"let word = launch.a{number} + i; let at = word >> 2;"
    yield f"fn load{number}(i: i32) -> u32 {{ {word} {_on_element(pages, quads, 'return {}[word & 3];')} }}"
    if writable:
        yield f"fn store_quad{number}(i: i32, quad: vec4u) {{ {start} {_on_element(pages, quads, '{} = quad;')} }}"


def _on_element(pages: Sequence[int], length: int, statement: str) -> str:
    """The statement, on element `at` of a row of pages that each hold `length`."""
    *bounded, last = (statement.format(f"page{page}[at - {index * length}]") for index, page in enumerate(pages))
    tests = "".join(f"if (at < {(index + 1) * length}) {{ {text} }} else " for index, text in enumerate(bounded))
    return f"{tests}{{ {last} }}"


def _pieces(space: Space, start: int, nbytes: int) -> Iterator[tuple[Page, int, int, int]]:
    """(page, offset in it, bytes in it, bytes before it) for each page of a stretch."""
    done = 0
    while done < nbytes:
        index, offset = divmod(start + done, PAGE_BYTES)
        size = min(nbytes - done, PAGE_BYTES - offset)
        yield (space, index), offset, size, done
        done += size


def _pages_of(place: Place) -> list[Page]:
    """An empty block is given the first page, since a kernel needs something to bind."""
    return [page for page, *_ in _pieces(place.space, place.start, place.end - place.start)] or [(place.space, 0)]


def _stored_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """An element takes at least a word."""
    return dtype.newbyteorder("=") if dtype.itemsize >= 4 else np.dtype(np.int32)


def _as_words(array: Array) -> Array:
    bits = array.astype(np.float16).view(np.uint16) if array.dtype.name == "float16" else array
    return np.ascontiguousarray(bits, _stored_type(array.dtype))


def _from_words(words: Array, dtype: np.dtype[Any]) -> Array:
    return words.astype(np.uint16).view(dtype) if dtype == np.float16 else words.astype(dtype, copy=False)
