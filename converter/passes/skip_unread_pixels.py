"""Stops computing the pixels that a strided 1x1 convolution would step over, as at the end of a ResNet's stage."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

from converter.ir import Builder, Graph, Node, Tensor, rewrite
from converter.ir.layers import Conv, Elementwise

Strides: TypeAlias = tuple[int, ...]


def skip_unread_pixels(graph: Graph) -> Graph:
    """The graph must have its channels last.

    Given:  Conv(relu(add(Conv(x), y))), where the outer one is 1x1 with a stride, and all readers have that stride
    Result: Conv(relu(add(Conv(x), Slice(y)))), where the inner one has the stride
    """
    if not (thinned := _find_thinned(graph)):
        return graph

    def thin(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        if isinstance(node.layer, Conv) and (node.inputs[0] in thinned or node.outputs[0] in thinned):
            ones = (1,) * len(node.layer.strides)
            before, after = thinned.get(node.inputs[0], ones), thinned.get(node.outputs[0], ones)
            strides = tuple(own * more // done for own, more, done in zip(node.layer.strides, after, before))
            return b.apply(replace(node.layer, strides=strides), *inputs)
        if isinstance(node.layer, Elementwise) and (steps := thinned.get(node.outputs[0])):
            shape = node.outputs[0].shape
            return b.apply(node.layer, *(_sliced(b, x, steps) if x.shape == shape else x for x in inputs))
        return None

    return rewrite(graph, thin)


def _find_thinned(graph: Graph) -> dict[Tensor, Strides]:
    """The tensors of which only pixels so far apart are read, and whose layers can leave out the others."""
    thinned: dict[Tensor, Strides] = {}
    results = set(graph.results)
    for node in reversed(graph.nodes):
        if _can_thin(node) and (y := node.outputs[0]) not in results:
            wanted = {_strides_read(reader, y, thinned) for reader in graph.readers[y]}
            if len(wanted) == 1 and (strides := wanted.pop()) and max(strides) > 1:
                thinned[y] = strides
    return thinned


def _can_thin(node: Node) -> bool:
    if not isinstance(node.layer, Conv | Elementwise):
        return False
    shape = node.outputs[0].shape
    if not all(isinstance(size, int) for size in shape[1:-1]):
        return False
    if isinstance(node.layer, Conv):
        return node.layer.channel_axis == -1
    return all(x.shape == shape or set(x.shape[:-1][2 - len(shape) :]) <= {1} for x in node.inputs)


def _strides_read(reader: Node, x: Tensor, thinned: dict[Tensor, Strides]) -> Strides | None:
    layer = reader.layer
    if isinstance(layer, Elementwise) and x.shape == reader.outputs[0].shape:
        return thinned.get(reader.outputs[0])
    if not isinstance(layer, Conv) or layer.channel_axis != -1 or x in reader.inputs[1:]:
        return None
    if set(reader.inputs[1].shape[2:]) != {1} or set(layer.pads) != {(0, 0)}:
        return None
    more = thinned.get(reader.outputs[0], (1,) * len(layer.strides))
    return tuple(own * factor for own, factor in zip(layer.strides, more))


def _sliced(b: Builder, x: Tensor, steps: Strides) -> Tensor:
    for axis, step in enumerate(steps, 1):
        x = b.slice(x, axis, step=step)
    return x
