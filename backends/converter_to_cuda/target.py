"""Describes CUDA to the shared generator."""

from pathlib import Path

from converter.codegen.device import PLAIN_BLOCKS, DeviceTarget, Gpu
from converter_to_cuda.dialect import CudaDialect
from converter_to_cuda.tensor_cores import warp_blocks

_HERE = Path(__file__).parent
_SHARED_BYTES = 48 * 1024  # what a kernel may declare on every card
_LAUNCH_CYCLES = 3000


def cuda_target(precision: str | None = None, *, half_storage: bool = False, tunable: bool = False) -> DeviceTarget:
    return DeviceTarget(
        dialect=CudaDialect(tensor_cores=precision is not None),
        kernel_file="kernels.cu",
        driver=_HERE / "driver.py",
        gpu=Gpu(_SHARED_BYTES, _LAUNCH_CYCLES, warp_blocks(precision) if precision else PLAIN_BLOCKS),
        half_storage=half_storage,
        tunable=tunable,
    )
