"""Chooses the kernels of each layer."""

from dataclasses import replace

import numpy as np

from converter.codegen.device.dialect import DeviceDialect
from converter.codegen.device.kernel import STATUS, kernel_name, thread_per_point
from converter.codegen.device.steps import LayerSteps
from converter.codegen.device.tiled import add_tiled
from converter.codegen.device.tiling import Gpu
from converter.codegen.device.writer import DeviceWriter
from converter.codegen.generic import generic_kernel, head_of
from converter.codegen.program import Compute, Copy, Operand
from converter.ir import Shape, Tensor, TensorType, layers
from converter.ir.dims import product


def add_layer(out: LayerSteps, dialect: DeviceDialect, gpu: Gpu) -> None:
    step = out.compute
    match step.layer:
        case Copy():
            add_copy(out, *step.inputs, *step.outputs, as_bits=not dialect.supports(step.outputs[0].dtype))
        case layers.Bitcast():
            width = min(x.dtype.itemsize for x in step.inputs + step.outputs)
            add_copy(out, *(_as_bits(_flat(x), width, flat=True) for x in step.inputs + step.outputs))
        case _ if not add_tiled(out, gpu):
            kernel = generic_kernel(step)
            out.launch(thread_per_point(kernel_name(head_of(step)[0]), kernel.grid, kernel.write))


def add_copy(out: LayerSteps, source: Operand, destination: Operand, *, as_bits: bool = False) -> None:
    """With `as_bits` the elements move as unsigned integers, which every dialect has."""
    if as_bits or source.dtype == np.float16:
        source, destination = (_as_bits(x, x.dtype.itemsize) for x in (source, destination))
    out.name(source, "input")
    out.name(destination, "output")
    kernel = generic_kernel(Compute(Copy(), (source,), (destination,), ()))

    def write_state(k: DeviceWriter, at: Shape) -> None:
        """A run that fails leaves the states as they were."""
        with k.when(k.apply("equal", k.load(STATUS, [0]), k.constant(0, STATUS.dtype))):
            kernel.write(k, at)

    if destination.storage is None:
        out.launch(thread_per_point("copy", kernel.grid, kernel.write))
    else:
        out.launch(thread_per_point("write_state", kernel.grid, write_state))


def _flat(operand: Operand) -> Operand:
    return replace(operand, shape=(product(operand.shape),), strides=(1,))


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
