"""From the graph as it was read to the memory plan of the layers that will run."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from converter.ir import Builder, Graph, Layer, Nested, Node, Tensor, TensorType, layers, rewrite
from converter.memory import Plan, Target, View, plan_memory
from converter.passes import fuse, inline_quantized, legalize, set_layout, simplify
from converter_to_numpy.selection import accepts_fusion, choose_call, has_links

_QUICKER_DECOMPOSED = (
    layers.BatchNorm,
    layers.Bias,
    layers.L2Normalize,
    layers.LayerNorm,
    layers.LocalResponseNorm,
    layers.Repeat,
    layers.Resize,
    layers.Scale,
    layers.TensorDot,
    layers.Tile,
)


def plan(graph: Graph, optimize: bool) -> Plan:
    graph = inline_quantized(graph, "exact")
    if optimize:
        graph = simplify(graph)
    graph = legalize(set_layout(graph, -1), _is_worth_keeping if optimize else _has_evaluation)
    if any(map(_has_one_spatial_axis, graph.walk())):
        graph = rewrite(graph, _add_spatial_axis)
    graph = set_layout(graph, -1)
    if optimize:
        graph = fuse(graph, accepts_fusion)
    return plan_memory(graph, _target(graph))


def _has_evaluation(layer: Layer, inputs: Sequence[TensorType]) -> bool:
    if isinstance(layer, Nested):
        return isinstance(layer, layers.If | layers.While)
    evaluate = type(layer).evaluate
    return evaluate is not Layer.evaluate and evaluate.__module__.startswith(layers.__name__)


def _is_worth_keeping(layer: Layer, inputs: Sequence[TensorType]) -> bool:
    if inputs and inputs[0].dtype.name == "float16":  # each step of a decomposition would round
        return _has_evaluation(layer, inputs)
    if isinstance(layer, layers.Elementwise):
        return has_links(layer.function, inputs[0].dtype) or not layers.FUNCTIONS[layer.function].decompose
    return not isinstance(layer, _QUICKER_DECOMPOSED) and _has_evaluation(layer, inputs)


def _has_one_spatial_axis(node: Node) -> bool:
    is_windowed = isinstance(node.layer, layers.Conv | layers.ConvTranspose | layers.MaxPool | layers.AveragePool)
    return is_windowed and node.inputs[0].rank == 3


def _add_spatial_axis(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
    """The kernels know two spatial axes. They cut the first into bands, and a depthwise one merges the second."""
    if not _has_one_spatial_axis(node):
        return None
    fields, (x, *operands) = vars(node.layer), inputs
    new = 0 if operands and operands[0].shape[1] == 1 and fields["groups"] > 1 else 1
    neutral = dict.fromkeys(["kernel", "strides", "dilations"], 1) | dict.fromkeys(
        ["pads", "crops", "counted_pads"], (0, 0)
    )
    changes = {name: (*fields[name][:new], neutral[name], *fields[name][new:]) for name in neutral if fields.get(name)}
    axis = new + (2 if fields["channel_axis"] == 1 else 1)
    weights = [b.unsqueeze(tensor, [2 + new]) for tensor in operands[:1]]
    return b.squeeze(b.apply(replace(node.layer, **changes), b.unsqueeze(x, [axis]), *weights, *operands[1:]), [axis])


def _target(graph: Graph) -> Target:
    call_of = functools.cache(lambda node: choose_call(node, graph))

    def reads_strided(node: Node, tensor: Tensor, view: View) -> bool:
        return call.reads_strided if (call := call_of(node)) else not node.subgraphs

    return Target(
        reads_strided=reads_strided,
        writes_strided=lambda node, view: call.writes_strided if (call := call_of(node)) else True,
        overwrites=lambda node: call.overwrites if (call := call_of(node)) else (),
        scratch_bytes=lambda node: call.scratch_bytes if (call := call_of(node)) else 0,
    )
