"""What the GPU backends share, so that each is only a dialect and a driver."""

from converter.kernels.device.kernel import DeviceDialect, DeviceKernel, DeviceWriter, Slots, spread, stored_as
from converter.kernels.device.package import write_device_package
from converter.kernels.device.target import DeviceTarget

__all__ = [
    "DeviceDialect",
    "DeviceKernel",
    "DeviceTarget",
    "DeviceWriter",
    "Slots",
    "spread",
    "stored_as",
    "write_device_package",
]
