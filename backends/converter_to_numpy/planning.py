"""From the graph as it was read to the memory plan of the layers that will run."""

import functools
from collections.abc import Sequence

from converter.ir import Graph, Layer, Nested, Node, Tensor, TensorType, layers
from converter.memory import Plan, Target, View, plan_memory
from converter.passes import legalize
from converter_to_numpy.calls import choose_call


def plan(graph: Graph, optimize: bool) -> Plan:
    return plan_memory(legalize(graph, _handles), _target())


def _handles(layer: Layer, inputs: Sequence[TensorType]) -> bool:
    if isinstance(layer, Nested):
        return isinstance(layer, layers.If | layers.While)
    evaluate = type(layer).evaluate
    return evaluate is not Layer.evaluate and evaluate.__module__.startswith(layers.__name__)


def _target() -> Target:
    call_of = functools.cache(choose_call)

    def reads_strided(node: Node, tensor: Tensor, view: View) -> bool:
        return call.reads_strided if (call := call_of(node)) else not node.subgraphs

    return Target(
        reads_strided=reads_strided,
        writes_strided=lambda node, view: call.writes_strided if (call := call_of(node)) else True,
        overwrites=lambda node: call.overwrites if (call := call_of(node)) else (),
        scratch_bytes=lambda node: call.scratch_bytes if (call := call_of(node)) else 0,
    )
