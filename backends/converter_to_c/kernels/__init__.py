"""Writes the body of each step's kernel: a tuned one, a generic one on vectors or on scalars, or a routine."""

from collections.abc import Mapping

from converter.codegen import Compute, Copy, generic_kernel, has_kernel, head_of
from converter.ir import Symbol
from converter.ir.dims import product
from converter_to_c.kernels import lanes, routines
from converter_to_c.kernels.dialects import VECTOR_FUNCTIONS
from converter_to_c.kernels.tuned import TunedKernel
from converter_to_c.kernels.writer import KernelWriter, VectorWriter
from converter_to_c.processor import Processor

__all__ = ["VECTOR_FUNCTIONS", "KernelWriter", "routines", "write_kernel"]

_MIN_TASKS = 32


def write_kernel(step: Compute, processor: Processor, typical_sizes: Mapping[Symbol, int]) -> KernelWriter:
    head, inputs = head_of(step)
    k: KernelWriter
    if isinstance(head, TunedKernel):
        k = (VectorWriter if head.uses_vectors else KernelWriter)(step, processor, typical_sizes)
        head.write(k, *inputs)
    elif processor.has_vectors and lanes.suits_vectors(step):
        lanes.write_on_vectors(k := VectorWriter(step, processor, typical_sizes))
    elif has_kernel(step.layer):
        _write_on_scalars(k := KernelWriter(step, processor, typical_sizes))
    else:
        routines.write_routine(k := KernelWriter(step, processor, typical_sizes), step)
    return k


def _write_on_scalars(k: KernelWriter) -> None:
    kernel, step = generic_kernel(k.step), k.step
    lines = kernel.grid[:-1]
    shared = next((n for n in range(len(lines)) if k.typical(product(lines[:n])) >= _MIN_TASKS), len(lines))
    with k.tasks(lines[:shared], product(kernel.grid) // 4) as task, k.loops(lines[shared:]) as outer:
        if kernel.grid[-1:] not in ((), (1,)) and head_of(step)[0].is_pointwise and not isinstance(step.layer, Copy):
            k.line("INDEPENDENT")
        with k.loops(kernel.grid[-1:]) as inner:
            kernel.write(k, (*task, *outer, *inner))
