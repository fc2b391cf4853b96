"""WebGPU, as the shared kernel generator sees it."""

from pathlib import Path

from converter.kernels.device import DeviceTarget, tiled_kernels
from converter_to_webgpu.dialect import WgslDialect

_FOLDER = Path(__file__).parent

TARGET = DeviceTarget(
    dialect=WgslDialect(),
    source_name="kernels.wgsl",
    prelude="\n".join((_FOLDER / name).read_text("utf-8") for name in ("integers.wgsl", "floats.wgsl")),
    driver=_FOLDER / "driver.py",
    tuned=tiled_kernels,
)
