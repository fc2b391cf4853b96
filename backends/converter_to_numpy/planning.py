"""From the graph as it was read to the memory plan of the layers that will run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from converter.ir import Graph, Layer, Nested, Node, Tensor, TensorType, layers
from converter.memory import Plan, Target, View, plan_memory
from converter.passes import Pass, fuse, legalize, run_passes, set_layout, simplifying_passes, skip_unread_pixels
from converter_to_numpy.rewrites import fit_to_kernels, inline_quantized
from converter_to_numpy.selection import accepts_fusion, choose_call, is_chainable
from converter_to_numpy.selection.integers import decomposition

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
    graph = run_passes(graph, _pipeline(optimize, rounds_weights))
    return plan_memory(graph, _target(graph, optimize and winograd))


def lower_decomposition(node: Node, optimize: bool) -> Graph:
    """The layers that compute an integer operator without a kernel, as a subgraph of the inputs that are computed."""
    assert isinstance(node.layer, layers.IntegerOperator)
    graph = decomposition(node.layer, node.inputs)
    for _, run in _pipeline(optimize, rounds_weights=False):
        graph = run(graph)
    return replace(graph, symbols=())


def _pipeline(optimize: bool, rounds_weights: bool) -> list[Pass]:
    return [
        Pass("inline_quantized", inline_quantized),
        *(simplifying_passes(rounds_weights=rounds_weights) if optimize else []),
        Pass("set_layout", partial(set_layout, channel_axis=-1)),  # first, so that composites move whole
        Pass("legalize", partial(legalize, handles=_is_worth_keeping if optimize else _has_evaluation)),
        Pass("fit_to_kernels", fit_to_kernels),
        Pass("set_layout", partial(set_layout, channel_axis=-1)),  # for the spatial layers that composites leave
        *([Pass("skip_unread_pixels", skip_unread_pixels)] if optimize else []),
        *([Pass("fuse", partial(fuse, accepts=accepts_fusion))] if optimize else []),
    ]


def _has_evaluation(layer: Layer, inputs: Sequence[TensorType]) -> bool:
    if isinstance(layer, layers.IntegerOperator):
        return not layer.symbols  # the sizes that its decomposition defines might take the names of those
    if isinstance(layer, Nested):
        return isinstance(layer, layers.If | layers.While)
    return layers.is_built_in(layer) and type(layer).evaluate is not Layer.evaluate


def _is_worth_keeping(layer: Layer, inputs: Sequence[TensorType]) -> bool:
    if inputs and inputs[0].dtype.name == "float16":  # each layer of a decomposition would round
        return _has_evaluation(layer, inputs)
    if isinstance(layer, layers.Elementwise):
        return is_chainable(layer.function, inputs[0].dtype) or not layers.FUNCTIONS[layer.function].decompose
    return not isinstance(layer, _QUICKER_DECOMPOSED) and _has_evaluation(layer, inputs)


def _runs_a_block(node: Node) -> bool:
    """For a node without a kernel: whether it holds layers of its own, whose kernels want contiguous inputs."""
    return bool(node.subgraphs) or isinstance(node.layer, layers.IntegerOperator)


def _target(graph: Graph, winograd: bool) -> Target:
    call_of = cache(lambda node: choose_call(node, graph, winograd))

    def reads_strided(node: Node, tensor: Tensor, view: View) -> bool:
        return call.reads_strided if (call := call_of(node)) else not _runs_a_block(node)

    return Target(
        reads_strided=reads_strided,
        writes_strided=lambda node, view: call.writes_strided if (call := call_of(node)) else True,
        overwrites=lambda node: call.overwrites if (call := call_of(node)) else (),
        scratch_bytes=lambda node: call.scratch_bytes if (call := call_of(node)) else 0,
    )
