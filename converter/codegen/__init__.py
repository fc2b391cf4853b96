"""What the C, CUDA and WGSL backends share: from a graph to steps, and from a step to a kernel in any dialect.

lowering_passes -> plan_memory -> schedule -> for each Compute, a tuned kernel or generic_kernel, through a Writer
"""

from converter.codegen.c_dialect import SCALARS_HEADER, CDialect
from converter.codegen.dialect import Dialect, Value
from converter.codegen.generic import Kernel, collapsed, finish, generic_kernel, has_kernel, head_of
from converter.codegen.planning import (
    SEQUENTIAL,
    can_schedule,
    lowering_passes,
    overwrites,
    reads_strided,
    takes_epilogue,
    writes_strided,
)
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
    "can_schedule",
    "collapsed",
    "finish",
    "generic_kernel",
    "has_kernel",
    "head_of",
    "lowering_passes",
    "overwrites",
    "reads_strided",
    "schedule",
    "takes_epilogue",
    "walk",
    "writes_strided",
]
