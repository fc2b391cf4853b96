"""What the GPU backends share, so that each is only a dialect and a driver."""

from converter.kernels.device.kernel import DeviceDialect, DeviceKernel, DeviceWriter, Slots, spread, stored_as
from converter.kernels.device.package import write_device_package
from converter.kernels.device.target import DeviceTarget
from converter.kernels.device.tiled import tiled_kernels
from converter.kernels.device.tiled_matrices import Block, Staged

__all__ = [
    "Block",
    "DeviceDialect",
    "DeviceKernel",
    "DeviceTarget",
    "DeviceWriter",
    "Slots",
    "Staged",
    "spread",
    "stored_as",
    "tiled_kernels",
    "write_device_package",
]
