"""WebGPU, as the shared kernel generator sees it."""

from pathlib import Path

from converter.codegen.device import DeviceTarget, Gpu
from converter_to_webgpu.dialect import WgslDialect

PAGE_BYTES = 128 * 2**20  # WebGPU's default limit for a binding
_SHARED_BYTES = 16384  # and for a workgroup's arrays
_LAUNCH_CYCLES = 20_000  # every run records each launch anew, from Python


def webgpu_target(*, tunable: bool = False) -> DeviceTarget:
    return DeviceTarget(
        dialect=WgslDialect(PAGE_BYTES),
        kernel_file="shaders/{}.wgsl",
        driver=Path(__file__).with_name("driver.py"),
        gpu=Gpu(_SHARED_BYTES, _LAUNCH_CYCLES),
        page_bytes=PAGE_BYTES,
        tunable=tunable,
    )
