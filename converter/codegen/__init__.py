"""What the C, CUDA and WGSL backends share: from a graph to steps, and from a step to a kernel in any dialect.

lower -> plan_memory -> schedule -> for each Compute, a tuned kernel or generic_kernel, through a Writer
"""

from converter.codegen.c_dialect import SCALARS_HEADER, CDialect
from converter.codegen.dialect import Dialect, Value
from converter.codegen.generic import Kernel, finish, generic_kernel, has_kernel, head_of
from converter.codegen.planning import SEQUENTIAL, lower, overwrites, reads_strided, writes_strided
from converter.codegen.program import (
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
from converter.codegen.scheduler import schedule
from converter.codegen.writer import Writer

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
