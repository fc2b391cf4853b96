"""How a GPU backend describes itself, and which kernels a graph becomes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from converter.codegen import planning
from converter.codegen.device.kernel import STATUS, DeviceDialect, DeviceKernel, kernel_name, spread
from converter.codegen.device.runtime.driver import ALIGNMENT
from converter.codegen.device.tiled import scratch_bytes, tiled_kernels
from converter.codegen.device.tiled_rows import NORMALIZATIONS
from converter.codegen.device.tiling import Gpu
from converter.codegen.generic import Kernel, generic_kernel, has_kernel, head_of
from converter.codegen.program import Compute, Copy, Operand, Program
from converter.codegen.scheduler import schedule
from converter.codegen.writer import Writer
from converter.ir import DType, Graph, Layer, Node, Shape, Tensor, TensorType, layers
from converter.memory import Plan, Target, plan_memory
from converter.passes import Pass, fuse, run_passes


@dataclass(frozen=True, kw_only=True)
class DeviceTarget:
    dialect: DeviceDialect
    source_name: str
    """Of the file that holds the kernels."""
    prelude: str
    """What that file starts with."""
    driver: Path
    """The module that defines `GpuModel`, a `DeviceModel` with its `Driver`. Each package gets a copy."""
    gpu: Gpu

    def plan(self, graph: Graph, optimize: bool, *, rounds_weights: bool = False) -> Plan:
        passes = planning.lowering_passes(optimize=optimize, rounds_weights=rounds_weights, keeps=_has_row_kernel)
        if optimize:
            passes.append(Pass("fuse", partial(fuse, accepts=self._fuses)))
        return plan_memory(run_passes(graph, passes), self._memory)

    def program(self, graph: Graph, optimize: bool, *, rounds_weights: bool = False) -> Program:
        return schedule(self.plan(graph, optimize, rounds_weights=rounds_weights), self._memory, named_offsets=True)

    def why_on_host(self, layer: Layer, dtypes: Iterable[DType]) -> str | None:
        """None for a layer that runs on the device."""
        if isinstance(layer, planning.SEQUENTIAL):
            return "there is no GPU kernel for that"
        lacking = [dtype for dtype in dtypes if not self.dialect.supports(dtype)]
        computes = has_kernel(layer) or _has_row_kernel(layer)
        return f"the target has no {lacking[0]}" if lacking and computes and not isinstance(layer, Copy) else None

    def kernels(self, step: Compute) -> Sequence[DeviceKernel]:
        if not isinstance(step.layer, Copy):
            return tiled_kernels(step, self.gpu) or [spread(kernel_name(head_of(step)[0]), generic_kernel(step))]
        if not self.dialect.supports(step.outputs[0].dtype):
            step = replace(step, inputs=(_as_bits(*step.inputs),), outputs=(_as_bits(*step.outputs),))
        kernel = generic_kernel(step)
        if step.outputs[0].storage is not None:
            return [spread("write_state", _unless_failed(kernel))]
        return [spread("copy", kernel)]

    def _fuses(self, layer: layers.Fused, inputs: Sequence[TensorType]) -> bool:
        result = getattr(layer.head, "dtype", None)
        dtypes = [x.dtype for x in inputs] + ([] if result is None else [result])
        return planning.takes_epilogue(layer.head) and not self.why_on_host(layer, dtypes)

    @property
    def _memory(self) -> Target:
        def on_device(node: Node) -> bool:
            return not self.why_on_host(node.layer, (tensor.dtype for tensor in node.inputs + node.outputs))

        return Target(
            alignment=ALIGNMENT,
            element_bytes=self.dialect.element_bytes,
            reads_strided=lambda node, tensor, view: on_device(node) and planning.reads_strided(node, tensor, view),
            writes_strided=lambda node, view: on_device(node) and planning.writes_strided(node, view),
            overwrites=planning.overwrites,
            scratch_bytes=lambda node: scratch_bytes(node, self.gpu) if on_device(node) else 0,
        )


def _has_row_kernel(layer: Layer) -> bool:
    return isinstance(layer, NORMALIZATIONS)


def _as_bits(operand: Operand) -> Operand:
    """The same memory as unsigned integers, in one more axis."""
    dtype = np.dtype(f"u{min(operand.dtype.itemsize, 8)}")
    count, storage = operand.dtype.itemsize // dtype.itemsize, operand.storage
    if (literal := operand.literal) is not None:
        storage = Tensor(TensorType(dtype, (count,)), value=literal.reshape(1).view(dtype))
    strides = (*(stride * count for stride in operand.strides), 1)
    return Operand(storage, operand.offset, dtype, (*operand.shape, count), strides)


def _unless_failed(kernel: Kernel) -> Kernel:
    """A run that fails leaves the states as they were."""

    def write(k: Writer, at: Shape) -> None:
        with k.when(k.apply("equal", k.load(STATUS, ()), k.constant(0, STATUS.dtype))):
            kernel.write(k, at)

    return Kernel(kernel.grid, write)
