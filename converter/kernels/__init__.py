"""What the C, CUDA and WGSL backends share: from a graph to steps, and from a step to a kernel in any dialect.

lower -> plan_memory -> schedule -> for each Compute, a tuned kernel or generic_kernel, through a Writer
"""

from converter.kernels.c_dialect import SCALARS_HEADER, CDialect
from converter.kernels.dialect import Dialect, Value
from converter.kernels.generic import Kernel, finish, generic_kernel, has_kernel, head_of
from converter.kernels.planning import SEQUENTIAL, lower, overwrites, reads_strided, writes_strided
from converter.kernels.program import (
    Allocate,
    Assign,
    Branch,
    Compute,
    Copy,
    Loop,
    Operand,
    Program,
    Read,
    Release,
    Step,
    walk,
)
from converter.kernels.scheduler import schedule
from converter.kernels.writer import Writer

__all__ = [
    "SCALARS_HEADER",
    "SEQUENTIAL",
    "Allocate",
    "Assign",
    "Branch",
    "CDialect",
    "Compute",
    "Copy",
    "Dialect",
    "Kernel",
    "Loop",
    "Operand",
    "Program",
    "Read",
    "Release",
    "Step",
    "Value",
    "Writer",
    "finish",
    "generic_kernel",
    "has_kernel",
    "head_of",
    "lower",
    "overwrites",
    "reads_strided",
    "schedule",
    "walk",
    "writes_strided",
]
