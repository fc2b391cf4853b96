"""Brings layers into the forms that the kernels know."""

from collections.abc import Sequence
from dataclasses import replace

from converter.ir import Builder, Graph, Node, Tensor, layers, rewrite

_NEUTRAL = {"kernel": 1, "strides": 1, "dilations": 1, "pads": (0, 0), "crops": (0, 0), "counted_pads": (0, 0)}


def fit_to_kernels(graph: Graph) -> Graph:
    if any(_has_one_spatial_axis(node) or _resizes_several_axes(node) for node in graph.walk()):
        return rewrite(graph, _fit)
    return graph


def _fit(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
    if _has_one_spatial_axis(node):
        return _add_spatial_axis(b, node, *inputs)
    return _resize_axis_by_axis(b, node, *inputs) if _resizes_several_axes(node) else None


def _has_one_spatial_axis(node: Node) -> bool:
    is_windowed = isinstance(node.layer, layers.Conv | layers.ConvTranspose | layers.MaxPool | layers.AveragePool)
    return is_windowed and node.inputs[0].rank == 3


def _resizes_several_axes(node: Node) -> bool:
    return isinstance(node.layer, layers.Resize) and len(node.layer.axes) > 1


def _add_spatial_axis(b: Builder, node: Node, x: Tensor, *operands: Tensor) -> Tensor:
    """The kernels cut the first spatial axis into bands, and a depthwise one merges the second into long rows."""
    fields = vars(node.layer)
    new = 0 if operands and operands[0].shape[1] == 1 and fields["groups"] > 1 else 1
    changes = {key: (*fields[key][:new], _NEUTRAL[key], *fields[key][new:]) for key in _NEUTRAL if fields.get(key)}
    axis = new + (2 if fields["channel_axis"] == 1 else 1)
    weights = [b.unsqueeze(tensor, [2 + new]) for tensor in operands[:1]]
    return b.squeeze(b.apply(replace(node.layer, **changes), b.unsqueeze(x, [axis]), *weights, *operands[1:]), [axis])


def _resize_axis_by_axis(b: Builder, node: Node, x: Tensor) -> Tensor:
    """The last axis first: its inner loop is the shortest, and most resizes enlarge."""
    layer = node.layer
    assert isinstance(layer, layers.Resize)
    for index in sorted(range(len(layer.axes)), key=layer.axes.__getitem__, reverse=True):
        one = slice(index, index + 1)
        x = b.apply(
            replace(layer, axes=layer.axes[one], sizes=layer.sizes[one], ratios=layer.ratios and layer.ratios[one]), x
        )
    return x
