"""The generic kernels of elementwise functions, casts, copies and reductions, on vectors along the last axis."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from converter.codegen import Compute, Copy, collapsed, generic_kernel, head_of
from converter.ir import Dim, Shape, layers
from converter.ir.dims import ceil_div, minimum, product
from converter_to_c.kernels.dialects import VECTOR_FUNCTIONS
from converter_to_c.kernels.writer import LANES, VectorWriter

_BYTES = (np.int8, np.uint8)
_TASK_ELEMENTS = 2048
_NARROW = range(4)  # An axis of such a size is quicker on scalars.


def suits_vectors(step: Compute) -> bool:
    head, inputs = head_of(step)
    functions = {part.function for part in step.layer.epilogue} if isinstance(step.layer, layers.Fused) else set()
    floats = step.inputs + step.outputs
    match head:
        case layers.Elementwise(function):
            functions.add(function)
        case layers.Reduce(axes=axes) if len(inputs[0].shape) - 1 not in axes:
            pass
        case Copy() if inputs[0].strides[-1:] == step.outputs[0].strides[-1:] or inputs[0].shape[-1] == 1:
            pass
        case layers.Cast() if _casts_dense_rows(step):
            floats = step.inputs[1:]
        case _:
            return False
    if not functions <= VECTOR_FUNCTIONS or any(x.dtype != np.float32 for x in floats):
        return False
    grid = generic_kernel(step).grid
    return bool(grid) and grid[-1] not in _NARROW


def _casts_dense_rows(step: Compute) -> bool:
    """From bytes or int32 to floats, or from floats to bytes."""
    merged = collapsed(step)
    x, y = merged.inputs[0], merged.outputs[0]
    to_floats = x.dtype in (*_BYTES, np.int32) and y.dtype == np.float32
    to_bytes = x.dtype == np.float32 and y.dtype in _BYTES and not isinstance(step.layer, layers.Fused)
    return (to_floats or to_bytes) and x.strides[-1:] == y.strides[-1:] == (1,)


def _write_cast(k: VectorWriter, cycles: Dim) -> None:
    k.step = collapsed(k.step)
    x = k.step.inputs[0]
    with vector_loops(k, k.output.shape, cycles) as at:
        if x.dtype == np.float32:
            k.line(f"store_bytes({k.pointer(k.output, at, written=True)}, count, low_bytes({k.load(x, at).text}));")
        else:
            k.finish(at, k.let(f"to_floats({k.load_integers(x, at)})", np.float32))


def write_on_vectors(k: VectorWriter) -> None:
    kernel = generic_kernel(k.step)
    cycles = sum(product(x.shape) for x in k.step.inputs + k.step.outputs) // LANES
    if isinstance(head_of(k.step)[0], layers.Cast):
        _write_cast(k, cycles)
        return
    with vector_loops(k, kernel.grid, cycles, is_heavy=isinstance(head_of(k.step)[0], layers.Reduce)) as at:
        kernel.write(k, at)


@contextmanager
def vector_loops(k: VectorWriter, grid: Shape, cycles: Dim, *, is_heavy: bool = False) -> Iterator[Shape]:
    """Runs the block for each vector along the grid's last axis. If one `is_heavy`, it is a task by itself."""
    *outer, size = grid
    if not outer or is_heavy:
        width = LANES if outer else _TASK_ELEMENTS
        with (
            k.tasks([*outer, ceil_div(size, width)], cycles) as (*at, part),
            k.lanes(size, part * width, minimum((part + 1) * width, size)) as lane,
        ):
            yield (*at, lane)
        return
    lines, group = outer.pop(), max(1, _TASK_ELEMENTS // k.typical(size))
    with (
        k.tasks([*outer, ceil_div(lines, group)], cycles) as (*at, part),
        k.loops([minimum(lines - part * group, group)]) as (line,),
        k.lanes(size) as lane,
    ):
        yield (*at, part * group + line, lane)
