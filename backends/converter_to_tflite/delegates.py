"""Tells the user which layers GPU and NPU delegates leave to the processor, and how to cut them off."""

import shlex

import numpy as np

from converter.ir import Graph, Node, Tensor, layers

from .builtin import Builtin

_NOT_DELEGATED = {
    "ATAN2", "BITCAST", "BITWISE_XOR", "CONV_3D", "NON_MAX_SUPPRESSION_V4", "RANGE", "RIGHT_SHIFT", "TOPK_V2",
    "UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_MIN", "UNSORTED_SEGMENT_PROD", "UNSORTED_SEGMENT_SUM", "WHERE",
}  # fmt: skip
_MOST_NAMED = 3


def remarks_on_delegates(graph: Graph, source: Graph) -> list[str]:
    """`graph` holds built-in operators, and `source` is what it was made from."""
    remarks = []
    if source.symbols:
        remarks.append("GPU and NPU delegates and TFLite Micro need fixed sizes; give them with --input-shape")
    if obstacles := [node for node in graph.nodes if _is_obstacle(node)]:
        names = list(dict.fromkeys(str(node.origins[0]) if node.origins else node.layer.title() for node in obstacles))
        listed = ", ".join(names[:_MOST_NAMED])
        if len(names) > _MOST_NAMED:
            listed += f" and {len(names) - _MOST_NAMED} more"
        remark = f"GPU and NPU delegates cannot take {listed}, which will run on the CPU"
        if cut := _cut_before(source, obstacles):
            flags = " ".join(f"--output-name {shlex.quote(name)}" for name in cut)
            remark += f"; to end the model before that, add {flags}"
        remarks.append(remark)
    return remarks


def _is_obstacle(node: Node) -> bool:
    if not isinstance(node.layer, Builtin):
        return isinstance(node.layer, layers.If | layers.While)
    is_wide = any(y.dtype in (np.int64, np.float64) for y in node.outputs) and node.layer.code not in (
        "ARG_MAX",
        "RESHAPE",
    )
    return is_wide or node.layer.code in _NOT_DELEGATED


def _cut_before(source: Graph, obstacles: list[Node]) -> list[str]:
    """The names of the last tensors of the source model that none of the obstacles leads to."""
    blamed = {node.origins[0] for node in obstacles if node.origins}
    behind: set[Tensor] = set()
    from_data = {*source.inputs, *(state.read for state in source.states)}
    for node in source.nodes:
        if not blamed.isdisjoint(node.origins) or not behind.isdisjoint(node.inputs):
            behind.update(node.outputs)
        if not from_data.isdisjoint(node.inputs):
            from_data.update(node.outputs)

    wanted, cut = set(source.outputs.values()), []
    for node in reversed(source.nodes):
        for y in filter(wanted.__contains__, node.outputs):
            can_be_named = any(y.name in origin.tensors for origin in node.origins)
            if y in behind or not can_be_named:
                wanted.update(node.inputs)
            elif y in from_data:
                cut.append(y.name)
    return cut[::-1] if behind else []
