"""From the graph as it was read to the memory plan of the layers that will run."""

import functools
from collections.abc import Sequence

from converter.ir import Graph, Layer, Nested, Node, Tensor, TensorType, layers
from converter.memory import Plan, Target, View, plan_memory
from converter.passes import fuse, inline_quantized, legalize, set_layout, simplify
from converter_to_numpy.rewrites import fit_to_kernels
from converter_to_numpy.selection import accepts_fusion, choose_call, has_links

_QUICKER_DECOMPOSED = (
    layers.BatchNorm,
    layers.Bias,
    layers.GRU,
    layers.L2Normalize,
    layers.LayerNorm,
    layers.LocalResponseNorm,
    layers.LSTM,
    layers.Repeat,
    layers.RNN,
    layers.Scale,
    layers.TensorDot,
    layers.Tile,
)


def plan(graph: Graph, optimize: bool, *, winograd: bool = True, rounds_weights: bool = False) -> Plan:
    graph = inline_quantized(graph, "exact")
    if optimize:
        graph = simplify(graph, rounds_weights=rounds_weights)
    graph = legalize(set_layout(graph, -1), _is_worth_keeping if optimize else _has_evaluation)
    graph = set_layout(fit_to_kernels(graph), -1)  # a decomposition may have brought new spatial layers
    if optimize:
        graph = fuse(graph, accepts_fusion)
    return plan_memory(graph, _target(graph, optimize and winograd))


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


def _target(graph: Graph, winograd: bool) -> Target:
    call_of = functools.cache(lambda node: choose_call(node, graph, winograd))

    def reads_strided(node: Node, tensor: Tensor, view: View) -> bool:
        return call.reads_strided if (call := call_of(node)) else not node.subgraphs

    return Target(
        reads_strided=reads_strided,
        writes_strided=lambda node, view: call.writes_strided if (call := call_of(node)) else True,
        overwrites=lambda node: call.overwrites if (call := call_of(node)) else (),
        scratch_bytes=lambda node: call.scratch_bytes if (call := call_of(node)) else 0,
    )
