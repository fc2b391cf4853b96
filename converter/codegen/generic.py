"""A kernel for any step that needs no order among its elements: a grid, and what to do at each point of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from converter.codegen.bodies import ELEMENTS, movement, reduction
from converter.codegen.dialect import Value
from converter.codegen.program import Compute, Copy, Operand
from converter.codegen.writer import Writer
from converter.ir import Dim, Layer, Shape, layers, with_dim
from converter.ir.broadcasting import align_right, merge_axes


@dataclass(frozen=True)
class Kernel:
    grid: Shape
    """The points are independent of each other. Along the last axis the output is most nearly contiguous."""
    write: Callable[[Writer, Shape], None]
    """Writes the statements for the point with the given coordinates."""


def has_kernel(layer: Layer) -> bool:
    head = layer.head if isinstance(layer, layers.Fused) else layer
    return type(head) in ELEMENTS or head.is_pointwise or isinstance(head, layers.CumSum | layers.ScatterND)


def generic_kernel(step: Compute) -> Kernel:
    (output,) = step.outputs
    match step.layer:
        case layers.CumSum(axis) as summed:
            grid = with_dim(output.shape, axis, 1)
            return Kernel(grid, lambda k, at: reduction.cumulative_sum(k, summed, at, step.inputs[0], output))
        case layers.ScatterND() as scatter:
            indices, updates = step.inputs
            grid = output.shape[int(indices.shape[-1]) :]
            return Kernel(grid, lambda k, at: movement.scatter(k, scatter, at, indices, updates, output))
    if head_of(step)[0].is_pointwise:
        step = collapsed(step)
    return Kernel(step.outputs[0].shape, partial(_write_element, step))


def head_of(step: Compute) -> tuple[Layer, tuple[Operand, ...]]:
    """The layer and its inputs, without the epilogue."""
    if isinstance(step.layer, layers.Fused):
        return step.layer.head, step.inputs[: step.layer.head_inputs]
    return step.layer, step.inputs


def finish(k: Writer, step: Compute, at: Sequence[Dim], value: Value) -> None:
    """Applies the step's epilogue to the head's `value` at `at`, and stores the result. Tuned kernels end with it."""
    for part in step.layer.epilogue if isinstance(step.layer, layers.Fused) else ():
        value = k.apply(part.function, *(value if i is None else k.load(step.inputs[i], at) for i in part.operands))
    k.store(step.outputs[0], at, value)


def _write_element(step: Compute, k: Writer, at: Shape) -> None:
    head, inputs = head_of(step)
    if head.is_pointwise:
        values = [k.load(operand, at) for operand in inputs]
        finish(k, step, at, values[0] if isinstance(head, Copy) else k.pointwise(head, values))
    else:
        finish(k, step, at, ELEMENTS[type(head)](k, head, at, *inputs))


def collapsed(step: Compute, min_rank: int = 0) -> Compute:
    """The same pointwise step over as few axes as the operands' strides allow."""
    operands, shape = (*step.inputs, *step.outputs), step.outputs[0].shape
    sizes, strides = merge_axes(shape, [operand.strides_within(len(shape)) for operand in operands])
    sizes, strides = align_right(sizes, max(len(sizes), min_rank)), [steps or (0,) * min_rank for steps in strides]
    *inputs, output = (replace(operand, shape=sizes, strides=steps) for operand, steps in zip(operands, strides))
    return replace(step, inputs=tuple(inputs), outputs=(output,))
