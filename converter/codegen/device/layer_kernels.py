"""Chooses the kernels of each layer."""

import numpy as np

from converter.codegen.device.elements import add_elements
from converter.codegen.device.kernel import STATUS, flattened, thread_per_point
from converter.codegen.device.prefix_sums import add_cumulative_sum
from converter.codegen.device.scatter import add_scatter
from converter.codegen.device.selection import add_non_zero, add_top_k
from converter.codegen.device.steps import LayerSteps
from converter.codegen.device.suppression import add_suppression
from converter.codegen.device.target import DeviceTarget
from converter.codegen.device.tiled import add_tiled
from converter.codegen.device.writer import DeviceWriter
from converter.codegen.generic import generic_kernel
from converter.codegen.program import Compute, Copy, Operand
from converter.ir import Shape, Tensor, TensorType, layers


def add_layer(out: LayerSteps, target: DeviceTarget) -> None:
    step = out.compute
    match step.layer:
        case Copy():
            add_copy(out, *step.inputs, *step.outputs, as_bits=not target.dialect.supports(step.outputs[0].dtype))
        case layers.Bitcast():
            width = min(x.dtype.itemsize for x in step.inputs + step.outputs)
            add_copy(out, *(_as_bits(flattened(x), width, flat=True) for x in step.inputs + step.outputs))
        case layers.CumSum() as layer:
            add_cumulative_sum(out, layer)
        case layers.ScatterND() as layer:
            add_scatter(out, layer)
        case layers.TopK() as layer:
            add_top_k(out, layer)
        case layers.NonZero() as layer:
            add_non_zero(out, layer)
        case layers.NonMaxSuppression() as layer:
            add_suppression(out, layer)
        case _:
            add_tiled(out, target.gpu, tunable=target.tunable)


def add_copy(out: LayerSteps, source: Operand, destination: Operand, *, as_bits: bool = False) -> None:
    """With `as_bits` the elements move as unsigned integers, which every dialect has."""
    if as_bits or source.dtype == np.float16:
        source, destination = (_as_bits(x, x.dtype.itemsize) for x in (source, destination))
    out.name(source, "input")
    out.name(destination, "output")
    step = Compute(Copy(), (source,), (destination,), ())
    if destination.storage is None:
        add_elements(out, step)
        return
    kernel = generic_kernel(step)

    def write_state(k: DeviceWriter, at: Shape) -> None:
        """A run that fails leaves the states as they were."""
        with k.when(k.apply("equal", k.load(STATUS, [0]), k.constant(0, STATUS.dtype))):
            kernel.write(k, at)

    out.launch(thread_per_point("write_state", kernel.grid, write_state))


def _as_bits(operand: Operand, width: int, *, flat: bool = False) -> Operand:
    """The same memory as unsigned integers of at most `width` bytes, in one more axis unless it is `flat`."""
    dtype = np.dtype(f"u{min(width, 8)}")
    parts, storage = operand.dtype.itemsize // dtype.itemsize, operand.storage
    if (literal := operand.literal) is not None:
        storage = Tensor(TensorType(dtype, (parts,)), value=literal.reshape(1).view(dtype))
    if flat:
        return Operand(storage, operand.offset, dtype, (operand.shape[0] * parts,), (1,))
    strides = (*(stride * parts for stride in operand.strides), 1)
    return Operand(storage, operand.offset, dtype, (*operand.shape, parts), strides)
