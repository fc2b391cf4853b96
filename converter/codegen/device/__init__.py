"""What the GPU backends share, so that each is only a dialect and a driver.

plan -> schedule -> Expansion into launches -> a DeviceWriter for each -> DeviceProgram: data, and the kernels' sources
"""

from converter.codegen.device.dialect import Access, DeviceDialect, Pages
from converter.codegen.device.kernel import QUAD
from converter.codegen.device.package import write_device_package, write_program
from converter.codegen.device.program_writer import DeviceProgram
from converter.codegen.device.target import DeviceTarget
from converter.codegen.device.tiling import PLAIN_BLOCKS, Block, Gpu, Quad, Staged
from converter.codegen.device.unused_code import used_definitions
from converter.codegen.device.writer import Argument, DeviceWriter

__all__ = [
    "PLAIN_BLOCKS",
    "QUAD",
    "Access",
    "Argument",
    "Block",
    "DeviceDialect",
    "DeviceProgram",
    "DeviceTarget",
    "DeviceWriter",
    "Gpu",
    "Pages",
    "Quad",
    "Staged",
    "used_definitions",
    "write_device_package",
    "write_program",
]
