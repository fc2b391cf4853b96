"""From the graph as it was read to the steps that model.c takes."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from converter import codegen
from converter.ir import Graph, Node, Tensor, TensorType, layers
from converter.memory import Plan, Target, View, plan_memory
from converter.passes import Pass, fuse, run_passes
from converter_to_c.kernels import VECTOR_FUNCTIONS, routines
from converter_to_c.selection import COMPOSITES, select_kernels
from converter_to_c.tuned import Tuned

_FEW_CHANNELS = 4  # an image with so few is read where it lies, even if its channels come first


def plan(graph: Graph, optimize: bool, *, winograd: bool = True, rounds_weights: bool = False) -> Plan:
    return plan_memory(run_passes(graph, _pipeline(optimize, winograd, rounds_weights)), TARGET)


def _pipeline(optimize: bool, winograd: bool, rounds_weights: bool) -> list[Pass]:
    lower = partial(codegen.lowering_passes, rounds_weights=rounds_weights)
    if not optimize:
        return lower(optimize=False, keeps=lambda layer: False)
    return [
        *lower(optimize=True, keeps=lambda layer: isinstance(layer, COMPOSITES)),
        # Winograd's method would enlarge weights that are to be stored small, and the error of rounding them.
        Pass("select_kernels", partial(select_kernels, winograd=winograd and not rounds_weights)),
        *lower(optimize=False, keeps=lambda layer: isinstance(layer, Tuned)),
        Pass("fuse", partial(fuse, accepts=_accepts)),
    ]


def _accepts(layer: layers.Fused, inputs: Sequence[TensorType]) -> bool:
    is_vector = layer.epilogue[-1].function in VECTOR_FUNCTIONS and inputs[0].dtype == np.float32
    if isinstance(layer.head, Tuned):
        return layer.head.takes_epilogue and is_vector
    return codegen.has_kernel(layer) and not isinstance(layer.head, layers.CumSum | layers.ScatterND)


def _tuned_head(node: Node) -> tuple[Tuned | None, Sequence[Tensor]]:
    layer = node.layer
    head, count = (layer.head, layer.head_inputs) if isinstance(layer, layers.Fused) else (layer, len(node.inputs))
    return head if isinstance(head, Tuned) else None, node.inputs[:count]


def _reads_strided(node: Node, tensor: Tensor, view: View) -> bool:
    head, inputs = _tuned_head(node)
    if head is None:
        return codegen.reads_strided(node, tensor, view)
    if tensor not in inputs:
        return True
    if head.kind not in ("product", "window", "resize") or tensor.dtype != np.float32 or tensor.rank > 4:
        return False
    is_thin = head.kind == "product" and tensor not in inputs[1:] and tensor.shape[-1] in range(_FEW_CHANNELS + 1)
    return view.strides[-1] == 1 or is_thin


def _writes_strided(node: Node, view: View) -> bool:
    head = _tuned_head(node)[0]
    return head.takes_epilogue and view.strides[-1] == 1 if head else codegen.writes_strided(node, view)


def _overwrites(node: Node) -> Iterable[Tensor]:
    return node.inputs if isinstance(node.layer, Tuned) and node.layer.kind == "softmax" else codegen.overwrites(node)


TARGET = Target(
    reads_strided=_reads_strided,
    writes_strided=_writes_strided,
    overwrites=_overwrites,
    scratch_bytes=routines.scratch_bytes,
)
