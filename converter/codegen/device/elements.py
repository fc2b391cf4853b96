"""Layers whose elements are independent: a thread for each, or for each quad of them."""

from functools import partial

from converter.codegen.device.kernel import QUAD, kernel_name, thread_per_point
from converter.codegen.device.steps import LayerSteps
from converter.codegen.device.tiled_products import finish_many
from converter.codegen.device.writer import DeviceWriter
from converter.codegen.generic import collapsed, generic_kernel, head_of
from converter.codegen.program import Compute, Copy
from converter.ir import Shape


def add_elements(out: LayerSteps, step: Compute | None = None) -> None:
    """`step` is the layer's own, unless one is given."""
    step = step or out.compute
    head = head_of(step)[0]
    if head.is_pointwise and _fills_quads(merged := collapsed(step)):
        *outer, last = merged.outputs[0].shape
        out.launch(thread_per_point(kernel_name(head), (*outer, last // QUAD), partial(_write_quad, merged)))
    else:
        kernel = generic_kernel(step)
        out.launch(thread_per_point(kernel_name(head), kernel.grid, kernel.write))


def _fills_quads(step: Compute) -> bool:
    """Only narrow types gain by it."""
    (y,) = step.outputs
    return y.dtype.itemsize < 4 and len(y.shape) > 0 and y.shape[-1] % QUAD == 0 and y.strides[-1] == 1


def _write_quad(step: Compute, k: DeviceWriter, at: Shape) -> None:
    """A packed type is then stored in whole words."""
    (head, inputs), places = head_of(step), [(*at[:-1], at[-1] * QUAD + lane) for lane in range(QUAD)]
    lanes = zip(*(k.load_many(operand, places) for operand in inputs))
    finish_many(k, step, places, [x[0] if isinstance(head, Copy) else k.pointwise(head, x) for x in lanes])
