"""WebGPU, as the shared kernel generator sees it."""

from pathlib import Path

from converter.codegen.device import DeviceTarget, Gpu
from converter_to_webgpu.dialect import WgslDialect

_FOLDER = Path(__file__).parent
_SHARED_BYTES = 16384  # WebGPU's default limit
_LAUNCH_CYCLES = 20_000  # every run records each launch anew, from Python

TARGET = DeviceTarget(
    dialect=WgslDialect(),
    source_name="kernels.wgsl",
    prelude="\n".join((_FOLDER / name).read_text("utf-8") for name in ("integers.wgsl", "floats.wgsl")),
    driver=_FOLDER / "driver.py",
    gpu=Gpu(_SHARED_BYTES, _LAUNCH_CYCLES),
)
