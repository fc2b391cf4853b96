"""Brings layers into the forms that the kernels know."""

from collections.abc import Sequence
from dataclasses import replace

from converter.ir import Builder, Graph, Layer, Node, Tensor, layers, rewrite

_NEUTRAL = {"kernel": 1, "strides": 1, "dilations": 1, "pads": (0, 0), "crops": (0, 0), "counted_pads": (0, 0)}


def inline_quantized(graph: Graph) -> Graph:
    """Puts the exact form of each `Quantized` in its place. An `IntegerOperator` stays whole."""
    if not any(isinstance(node.layer, layers.Quantized) for node in graph.walk()):
        return graph
    return rewrite(graph, inline=lambda layer: layer.exact if isinstance(layer, layers.Quantized) else None)


def fit_to_kernels(graph: Graph) -> Graph:
    return rewrite(graph, _fit) if any(map(_is_unfit, graph.walk())) else graph


def _is_unfit(node: Node) -> bool:
    if isinstance(node.layer.innermost, layers.Conv | layers.ConvTranspose | layers.MaxPool | layers.AveragePool):
        return node.inputs[0].rank == 3
    match node.layer:
        case layers.Resize(axes):
            return len(axes) > 1
        case layers.Pad(pads, mode):
            return mode != "constant" and len(pads) - pads.count((0, 0)) > 1
    return False


def _fit(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
    if not _is_unfit(node):
        return None
    if isinstance(node.layer, layers.Resize):
        return _resize_axis_by_axis(b, node.layer, *inputs)
    if isinstance(node.layer, layers.Pad):
        return _pad_axis_by_axis(b, node.layer, *inputs)
    return _add_spatial_axis(b, node.layer, *inputs)


def _add_spatial_axis(b: Builder, layer: Layer, x: Tensor, *operands: Tensor) -> Tensor:
    """The kernels cut the first spatial axis into bands, and a depthwise one merges the second into long rows."""
    fields = vars(layer.innermost)
    new = 0 if operands and operands[0].shape[1] == 1 and fields["groups"] > 1 else 1
    changes = {key: (*fields[key][:new], _NEUTRAL[key], *fields[key][new:]) for key in _NEUTRAL if fields.get(key)}
    axis = new + (2 if fields["channel_axis"] == 1 else 1)
    weights = [b.unsqueeze(tensor, [2 + new]) for tensor in operands[:1]]
    wider = replace(layer.innermost, **changes)
    if isinstance(layer, layers.IntegerOperator):
        wider = replace(layer, layer=wider)
    return b.squeeze(b.apply(wider, b.unsqueeze(x, [axis]), *weights, *operands[1:]), [axis])


def _resize_axis_by_axis(b: Builder, layer: layers.Resize, x: Tensor) -> Tensor:
    """The last axis first: its inner loop is the shortest, and most resizes enlarge."""
    for index in sorted(range(len(layer.axes)), key=layer.axes.__getitem__, reverse=True):
        one = slice(index, index + 1)
        ratios = layer.ratios and layer.ratios[one]
        x = b.apply(replace(layer, axes=layer.axes[one], sizes=layer.sizes[one], ratios=ratios), x)
    return x


def _pad_axis_by_axis(b: Builder, layer: layers.Pad, x: Tensor, fill: Tensor) -> Tensor:
    for axis, pad in reversed(list(enumerate(layer.pads))):
        if pad != (0, 0):
            x = b.apply(
                replace(layer, pads=tuple(pad if other == axis else (0, 0) for other in range(x.rank))), x, fill
            )
    return x
