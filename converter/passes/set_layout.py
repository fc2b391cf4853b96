"""Moves a graph to the channel axis that a backend prefers.

Each spatial layer gets a Transpose on either side. The one after it sinks through the layers that follow, until it
meets the one before the next spatial layer, and the two cancel.
"""

from collections.abc import Sequence
from dataclasses import replace

from converter.ir import Builder, Graph, Layer, Node, Tensor, layers, rewrite
from converter.ir.layer import Order, inverse
from converter.passes.merge_movement import merge_movement, moves_elements
from converter.passes.move_quantized_weights import move_quantized_weights
from converter.passes.permute_weights import permute_weights
from converter.passes.permuted_reshape import permuted_reshape
from converter.passes.remove_duplicates import remove_duplicates


def set_layout(graph: Graph, channel_axis: int) -> Graph:
    """Gives `channel_axis`, 1 or -1, to every convolution and pool. If all have it already, the graph stays as it is.

    Other layers' axes change with it, so a backend that handles only some axes must legalize afterwards.

    Given:  Conv(relu(Conv(x))), channels last, and a channel axis of 1
    Result: Transpose(Conv(relu(Conv(Transpose(x))))), channels first
    """
    if not any(_is_misplaced(node.layer, channel_axis) for node in graph.walk()):
        return graph
    moved = rewrite(graph, _Mover(graph, channel_axis).move)
    return remove_duplicates(permute_weights(move_quantized_weights(merge_movement(moved))))


def _is_misplaced(layer: Layer, channel_axis: int) -> bool:
    return layer.image_channel_axis not in (None, channel_axis)


class _Mover:
    def __init__(self, graph: Graph, channel_axis: int) -> None:
        self.channel_axis = channel_axis
        self.wanted: set[Tensor] = set()  # what a spatial layer will read in the new layout, or what that is made of
        for node in reversed(list(graph.walk())):
            if _is_misplaced(node.layer, channel_axis):
                self.wanted.add(node.inputs[0])
            elif self._is_wanted(node) and node.layer.permuted(self._back(node.outputs[0].rank), *node.inputs):
                self.wanted.update(node.inputs[position] for position in node.layer.permuted_inputs(*node.inputs))

    def move(self, b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        layer = node.layer
        if _is_misplaced(layer, self.channel_axis):
            return _apply_beneath(
                b, node, layer.with_channel_axis(self.channel_axis), inputs, self._back(inputs[0].rank)
            )
        if isinstance(layer, layers.Transpose):
            return _transpose(b, inputs[0], layer.order)
        if isinstance(layer, layers.Reshape):
            return self._move_reshape(b, node, layer, inputs[0])
        return self._sink(b, node, inputs) if len(node.outputs) == 1 else None

    def _is_wanted(self, node: Node) -> bool:
        return not self.wanted.isdisjoint(node.outputs) and node.outputs[0].rank >= 3

    def _back(self, rank: int) -> Order:
        """The order that turns the new layout into the old one."""
        return (0, *range(2, rank), 1) if self.channel_axis == 1 else (0, rank - 1, *range(1, rank - 1))

    def _sink(self, b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        """Moves a Transpose from before the layer to after it, if that adds none or a spatial layer will cancel it."""
        (output,) = node.outputs
        operands = [inputs[position] for position in node.layer.permuted_inputs(*inputs)]
        orders = [order for x in operands if x.rank == output.rank and (order := _beneath(b, x)[1])]
        # Runtimes look for a Dequantize right before its reader, so that one moves even with no Transpose before it.
        if not orders and not isinstance(node.layer, layers.Dequantize):
            return None
        order = next((order for order in orders if all(_is_free(b, x, order) for x in operands)), None)
        if self._is_wanted(node):
            order = order or self._back(output.rank)
        elif node.layer.innermost.prefers_own_axes:
            return None
        if order is None or (layer := node.layer.permuted(order, *inputs)) is None:
            return None
        return _apply_beneath(b, node, layer, inputs, order)

    def _move_reshape(self, b: Builder, node: Node, layer: layers.Reshape, x: Tensor) -> Tensor | None:
        inner, order = _beneath(b, x)
        if not order:
            return None
        if sunk := permuted_reshape(x.shape, order, layer.shape):
            shape, order = sunk
            return _named_transpose(b, node, b.apply(layers.Reshape(shape), inner), order)
        if not self._is_wanted(node):
            return None
        # The elements must move, as in a channel shuffle: let them move straight into the layout that is wanted.
        back = self._back(len(layer.shape))
        if hoisted := permuted_reshape(layer.shape, back, x.shape):
            _, order = hoisted
            reshape = layers.Reshape(tuple(layer.shape[axis] for axis in inverse(back)))
            return _named_transpose(b, node, b.apply(reshape, _transpose(b, x, inverse(order))), back)
        return None


def _apply_beneath(b: Builder, node: Node, layer: Layer, inputs: Sequence[Tensor], order: Order) -> Tensor:
    """`layer` on the inputs with `order` undone, and then transposed by it."""
    moved = list(inputs)
    for position in layer.permuted_inputs(*inputs):
        x = inputs[position]
        moved[position] = _transpose(b, b.unsqueeze(x, range(len(order) - x.rank)), inverse(order))
        moved[position].name = moved[position].name or x.name
    return _named_transpose(b, node, b.apply(layer, *moved), order)


def _named_transpose(b: Builder, node: Node, result: Tensor, order: Order) -> Tensor:
    """The Transpose is likely to cancel, so the source's name and scale go to the tensor beneath it."""
    (old,) = node.outputs
    result.name = old.name
    if old.quantization and old.quantization.axis is None:
        result.type = replace(result.type, quantization=old.quantization)
    return b.transpose(result, order)


def _beneath(b: Builder, x: Tensor) -> tuple[Tensor, Order | None]:
    """What x is a Transpose of, and by which order; or else x itself."""
    node = b.producer(x)
    return (node.inputs[0], node.layer.order) if node and isinstance(node.layer, layers.Transpose) else (x, None)


def _transpose(b: Builder, x: Tensor, order: Order) -> Tensor:
    inner, first = _beneath(b, x)
    return b.transpose(inner, [first[axis] for axis in order] if first else order)


def _is_constant(b: Builder, x: Tensor) -> bool:
    node = b.producer(x)
    return (node.inputs[0] if node and isinstance(node.layer, layers.Dequantize) else x).value is not None


def _is_free(b: Builder, x: Tensor, order: Order) -> bool:
    """Whether undoing `order` on x moves no elements when the model runs."""
    inner, first = _beneath(b, x)
    added = len(order) - x.rank
    undone = [axis - added for axis in inverse(order) if axis >= added]
    return _is_constant(b, x) or not moves_elements(inner.shape, [first[axis] for axis in undone] if first else undone)
