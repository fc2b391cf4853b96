"""What the GPU backends share, so that each is only a dialect and a driver."""

from converter.codegen.device.kernel import QUAD, DeviceDialect, DeviceWriter
from converter.codegen.device.package import write_device_package
from converter.codegen.device.target import DeviceTarget
from converter.codegen.device.tiling import PLAIN_BLOCKS, Block, Gpu, Quad, Staged

__all__ = [
    "PLAIN_BLOCKS",
    "QUAD",
    "Block",
    "DeviceDialect",
    "DeviceTarget",
    "DeviceWriter",
    "Gpu",
    "Quad",
    "Staged",
    "write_device_package",
]
