"""From the graph as it was read to the steps that model.c takes."""

from converter import kernels
from converter.ir import Graph
from converter.memory import Target, plan_memory
from converter_to_c.routines import scratch_bytes

TARGET = Target(
    reads_strided=kernels.reads_strided,
    writes_strided=kernels.writes_strided,
    overwrites=kernels.overwrites,
    scratch_bytes=scratch_bytes,
)


def make_program(graph: Graph, optimize: bool) -> kernels.Program:
    return kernels.schedule(plan_memory(kernels.lower(graph, optimize=optimize), TARGET), TARGET)
