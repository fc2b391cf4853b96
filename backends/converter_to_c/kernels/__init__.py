"""Writes the body of each step's kernel: a tuned one, a generic one on vectors or on scalars, or a routine."""

from collections.abc import Callable, Mapping

from converter.codegen import Compute, Copy, generic_kernel, has_kernel, head_of
from converter.ir import Symbol
from converter_to_c.kernels import images, lanes, products, routines, rows, sums
from converter_to_c.kernels.writer import VECTOR_FUNCTIONS, KernelWriter, VectorWriter
from converter_to_c.tuned import Kind, Tuned

__all__ = ["VECTOR_FUNCTIONS", "KernelWriter", "routines", "write_kernel"]

_TUNED: dict[Kind, Callable[..., None]] = {
    "product": products.write_product,
    "window": images.write_window,
    "resize": images.write_resize,
    "spread": images.write_winograd_spread,
    "gather": images.write_winograd_gather,
    "softmax": rows.write_softmax,
    "lrn": rows.write_local_response,
    "pad": rows.write_pad,
    "requantize": sums.write_requantize,
}


def write_kernel(step: Compute, typical: Mapping[Symbol, int], optimize: bool) -> KernelWriter:
    """`typical` has the dynamic sizes to tune for."""
    head, inputs = head_of(step)
    k: KernelWriter
    if isinstance(head, Tuned):
        _TUNED[head.kind](k := VectorWriter(typical), step, head.layer, *inputs)
    elif optimize and lanes.suits_vectors(step):
        lanes.write_on_vectors(k := VectorWriter(typical), step)
    elif has_kernel(step.layer):
        _write_on_scalars(k := KernelWriter(), step)
    else:
        routines.write_routine(k := KernelWriter(), step)
    return k


def _write_on_scalars(k: KernelWriter, step: Compute) -> None:
    kernel = generic_kernel(step)
    with k.loops(kernel.grid[:-1]) as outer:
        if kernel.grid[-1:] not in ((), (1,)) and head_of(step)[0].is_pointwise and not isinstance(step.layer, Copy):
            k.line("INDEPENDENT")
        with k.loops(kernel.grid[-1:]) as inner:
            kernel.write(k, (*outer, *inner))
