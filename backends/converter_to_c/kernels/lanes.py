"""The generic kernels of elementwise functions, copies and reductions, on vectors along the last axis."""

import numpy as np

from converter.codegen import Compute, Copy, generic_kernel, head_of
from converter.ir import layers
from converter.ir.dims import ceil_div, minimum, product
from converter_to_c.kernels.writer import LANES, VECTOR_FUNCTIONS, VectorWriter

_TASK_ELEMENTS = 2048
_NARROW = range(4)  # an axis of such a size is quicker on scalars


def suits_vectors(step: Compute) -> bool:
    head, inputs = head_of(step)
    functions = {part.function for part in step.layer.epilogue} if isinstance(step.layer, layers.Fused) else set()
    match head:
        case layers.Elementwise(function):
            functions.add(function)
        case layers.Reduce(axes=axes) if len(inputs[0].shape) - 1 not in axes:
            pass
        case Copy() if inputs[0].strides[-1:] == step.outputs[0].strides[-1:] or inputs[0].shape[-1] == 1:
            pass
        case _:
            return False
    if not functions <= VECTOR_FUNCTIONS or any(x.dtype != np.float32 for x in step.inputs + step.outputs):
        return False
    grid = generic_kernel(step).grid
    return bool(grid) and grid[-1] not in _NARROW


def write_on_vectors(k: VectorWriter, step: Compute) -> None:
    kernel = generic_kernel(step)
    *outer, size = kernel.grid
    cycles = sum(product(x.shape) for x in step.inputs + step.outputs) // LANES
    if not outer or isinstance(head_of(step)[0], layers.Reduce):
        width = LANES if outer else _TASK_ELEMENTS
        with (
            k.tasks([*outer, ceil_div(size, width)], cycles) as (*at, part),
            k.lanes(size, part * width, minimum((part + 1) * width, size)) as lane,
        ):
            kernel.write(k, (*at, lane))
        return
    lines, group = outer.pop(), max(1, _TASK_ELEMENTS // k.typical(size))
    with (
        k.tasks([*outer, ceil_div(lines, group)], cycles) as (*at, part),
        k.loops([minimum(lines - part * group, group)]) as (line,),
        k.lanes(size) as lane,
    ):
        kernel.write(k, (*at, part * group + line, lane))
