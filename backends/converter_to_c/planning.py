"""From the graph as it was read to the steps that model.c takes."""

from collections.abc import Iterable, Sequence
from functools import partial

from converter import codegen
from converter.ir import Dim, Graph, Layer, Nested, Node, Tensor, TensorType, layers, rewrite
from converter.memory import Plan, Target, View, plan_memory
from converter.passes import Pass, fuse, legalize, run_passes, set_layout, simplifying_passes, skip_unread_pixels
from converter_to_c.kernels import VECTOR_FUNCTIONS, routines
from converter_to_c.kernels.tuned import TunedKernel
from converter_to_c.processor import Processor
from converter_to_c.selection import composite_rule, select_kernels


def plan(
    graph: Graph, processor: Processor, *, optimize: bool = True, winograd: bool = True, rounds_weights: bool = False
) -> Plan:
    passes = pipeline(processor, optimize=optimize, winograd=winograd, rounds_weights=rounds_weights)
    return plan_memory(run_passes(graph, passes), memory_target(processor))


def pipeline(processor: Processor, *, optimize: bool, winograd: bool, rounds_weights: bool) -> list[Pass]:
    # Winograd's method would enlarge weights that are to be stored small, and the error of rounding them.
    allows_winograd = winograd and not rounds_weights
    return [
        Pass("inline_integer_subgraphs", _inline_integer_subgraphs),
        *(simplifying_passes(rounds_weights=rounds_weights) if optimize else []),
        # This comes before legalize, so that composites move whole.
        Pass("set_layout", partial(set_layout, channel_axis=-1)),
        Pass("legalize", partial(legalize, handles=_handles, lower=composite_rule(processor))),
        # Decomposing may have left new spatial layers.
        Pass("set_layout", partial(set_layout, channel_axis=-1)),
        *([Pass("skip_unread_pixels", skip_unread_pixels)] if optimize else []),
        Pass("select_kernels", partial(select_kernels, processor=processor, allows_winograd=allows_winograd)),
        *([Pass("fuse", partial(fuse, accepts=_can_fuse))] if optimize else []),
    ]


def memory_target(processor: Processor) -> Target:
    return Target(
        alignment=processor.alignment,
        reads_strided=_reads_strided,
        writes_strided=_writes_strided,
        overwrites=_overwrites,
        scratch_bytes=_scratch_bytes,
    )


def _inline_integer_subgraphs(graph: Graph) -> Graph:
    """Replaces each `Quantized` layer by its exact form. An `IntegerOperator` stays whole."""

    def exact_form(layer: Nested) -> Graph | None:
        return layer.exact if isinstance(layer, layers.Quantized) else None

    has_any = any(isinstance(node.layer, layers.Quantized) for node in graph.walk())
    return rewrite(graph, inline=exact_form) if has_any else graph


def _handles(layer: Layer, inputs: Sequence[TensorType]) -> bool:
    return isinstance(layer, TunedKernel) or codegen.can_schedule(layer)


def _can_fuse(layer: layers.Fused, inputs: Sequence[TensorType]) -> bool:
    if isinstance(layer.head, TunedKernel):
        return layer.head.takes_epilogue and layer.epilogue[-1].function in VECTOR_FUNCTIONS
    return codegen.has_kernel(layer) and not isinstance(layer.head, layers.CumSum | layers.ScatterND)


def _tuned_head(node: Node) -> tuple[TunedKernel | None, Sequence[Tensor]]:
    """The node's tuned kernel, and the inputs of that without those of the epilogue."""
    layer = node.layer
    head, count = (layer.head, layer.head_inputs) if isinstance(layer, layers.Fused) else (layer, len(node.inputs))
    return head if isinstance(head, TunedKernel) else None, node.inputs[:count]


def _reads_strided(node: Node, tensor: Tensor, view: View) -> bool:
    head, inputs = _tuned_head(node)
    if head is None:
        return codegen.reads_strided(node, tensor, view)
    return all(head.reads_strided(position, view) for position, x in enumerate(inputs) if x is tensor)


def _writes_strided(node: Node, view: View) -> bool:
    head = _tuned_head(node)[0]
    if head is None:
        return codegen.writes_strided(node, view)
    return head.writes_strided and view.strides[-1] == 1


def _overwrites(node: Node) -> Iterable[Tensor]:
    head, inputs = _tuned_head(node)
    in_place = [x for x in inputs if x.dtype == node.outputs[0].dtype] if head and head.works_in_place else []
    return [*in_place, *codegen.overwrites(node)]


def _scratch_bytes(node: Node) -> Dim:
    head, inputs = _tuned_head(node)
    return head.scratch_bytes(*(x.type for x in inputs)) if head else routines.scratch_bytes(node)
