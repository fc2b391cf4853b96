"""How a GPU backend describes itself, and how a graph is planned for it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from converter.codegen import planning
from converter.codegen.device.dialect import DeviceDialect
from converter.codegen.device.half_storage import with_half_storage
from converter.codegen.device.reductions import NORMALIZATIONS
from converter.codegen.device.runtime.driver import ALIGNMENT
from converter.codegen.device.tiling import Gpu
from converter.codegen.generic import has_kernel
from converter.codegen.program import Copy, Program
from converter.codegen.scheduler import schedule
from converter.ir import DType, Graph, Layer, Node, TensorType, layers
from converter.memory import Plan, Target, plan_memory
from converter.passes import Pass, fuse, run_passes

_SELECTIONS = (layers.TopK, layers.NonZero, layers.NonMaxSuppression)


@dataclass(frozen=True, kw_only=True)
class DeviceTarget:
    dialect: DeviceDialect
    kernel_file: str
    """Where a kernel's source goes. With `{}` for the kernel's name, each has a file of its own."""
    driver: Path
    """The module that defines `GpuModel`, a `DeviceModel` with its `Driver`. Each package gets a copy."""
    gpu: Gpu
    page_bytes: int | None = None
    """The largest buffer, on a target that limits it."""
    tunable: bool = False
    """Whether each tiled product gets several tilings, among which a measurement may choose."""
    half_storage: bool = False

    def plan(self, graph: Graph, optimize: bool, *, rounds_weights: bool = False) -> Plan:
        passes = planning.lowering_passes(optimize=optimize, rounds_weights=rounds_weights, keeps=_has_row_kernel)
        if optimize:
            passes.append(Pass("fuse", partial(fuse, accepts=self._fuses)))
        graph = run_passes(graph, passes)
        return plan_memory(with_half_storage(graph) if self.half_storage else graph, self._memory)

    def schedule(self, plan: Plan) -> Program:
        return schedule(plan, self._memory, named_offsets=True)

    def why_on_host(self, layer: Layer, dtypes: Iterable[DType]) -> str | None:
        """None for a layer that runs on the device."""
        lacking = [dtype for dtype in dtypes if not self.dialect.supports(dtype)]
        computes = has_kernel(layer) or _has_row_kernel(layer) or isinstance(layer, _SELECTIONS)
        return f"the target has no {lacking[0]}" if lacking and computes and not isinstance(layer, Copy) else None

    def _fuses(self, layer: layers.Fused, inputs: Sequence[TensorType]) -> bool:
        result = getattr(layer.head, "dtype", None)
        dtypes = [x.dtype for x in inputs] + ([] if result is None else [result])
        is_rounded_after_each_layer = np.float16 in dtypes
        return (
            planning.takes_epilogue(layer.head)
            and not is_rounded_after_each_layer
            and not self.why_on_host(layer, dtypes)
        )

    @property
    def _memory(self) -> Target:
        def on_device(node: Node) -> bool:
            return not self.why_on_host(node.layer, (tensor.dtype for tensor in node.inputs + node.outputs))

        return Target(
            alignment=ALIGNMENT,
            reads_strided=lambda node, tensor, view: on_device(node) and planning.reads_strided(node, tensor, view),
            writes_strided=lambda node, view: on_device(node) and planning.writes_strided(node, view),
            overwrites=planning.overwrites,
        )


def _has_row_kernel(layer: Layer) -> bool:
    return isinstance(layer, NORMALIZATIONS)
