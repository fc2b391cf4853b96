"""Describes CUDA to the shared generator."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from converter.kernels import SCALARS_HEADER, Compute
from converter.kernels.device import DeviceKernel, DeviceTarget, tiled_kernels
from converter_to_cuda.dialect import CudaDialect
from converter_to_cuda.tensor_cores import warp_blocks

_HERE = Path(__file__).parent


def cuda_target(precision: str | None = None) -> DeviceTarget:
    headers = [_HERE / "prelude.h", SCALARS_HEADER] + [_HERE / "tensor_cores.h"] * bool(precision)
    return DeviceTarget(
        dialect=CudaDialect(),
        source_name="kernels.cu",
        prelude="\n".join(header.read_text("utf-8") for header in headers),
        driver=_HERE / "driver.py",
        tuned=partial(_tuned, precision),
    )


def _tuned(precision: str | None, step: Compute) -> Sequence[DeviceKernel] | None:
    if precision and step.outputs[0].dtype == np.float32:
        return tiled_kernels(step, warp_blocks(precision))
    return tiled_kernels(step)
