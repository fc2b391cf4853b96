"""From the graph as it was read to a memory plan of layers that have kernels."""

from collections.abc import Callable, Iterable, Sequence

from converter.codegen.bodies import ELEMENTS
from converter.codegen.generic import POINTWISE, has_kernel
from converter.ir import Graph, Layer, Node, Tensor, TensorType, layers
from converter.memory import View
from converter.passes import fuse, inline_quantized, legalize, set_layout, simplify

_SCHEDULED = (layers.If, layers.While, layers.ReadSizes)
_COPIED = (layers.Concat, layers.Slice, layers.Transpose, layers.Broadcast)
SEQUENTIAL = (layers.TopK, layers.NonZero, layers.NonMaxSuppression, layers.Bitcast)
"""The primitives that have no generic kernel. A backend brings routines for them, on contiguous operands."""


def lower(
    graph: Graph,
    *,
    optimize: bool,
    rounds_weights: bool = False,
    keeps: Callable[[Layer], bool] = lambda layer: False,
    fuses: Callable[[layers.Fused, Sequence[TensorType]], bool] = lambda layer, inputs: True,
) -> Graph:
    """The graph with its channels last and its epilogues fused.

    `keeps` names the composites that the backend has kernels of its own for, and `fuses` may decline an epilogue.
    """

    def handles(layer: Layer, inputs: Sequence[TensorType]) -> bool:
        return (
            has_kernel(layer) or isinstance(layer, (*_SCHEDULED, *_COPIED, *SEQUENTIAL, layers.Reshape)) or keeps(layer)
        )

    def accepts(layer: layers.Fused, inputs: Sequence[TensorType]) -> bool:
        return (type(layer.head) in ELEMENTS or isinstance(layer.head, POINTWISE)) and fuses(layer, inputs)

    graph = inline_quantized(graph, "exact")
    if optimize:
        graph = simplify(graph, rounds_weights=rounds_weights)
    # Before decomposing, so that composites move whole; and after, for the spatial layers that they leave.
    graph = set_layout(legalize(set_layout(graph, -1), handles), -1)
    return fuse(graph, accepts) if optimize else graph


def reads_strided(node: Node, tensor: Tensor, view: View) -> bool:
    """For a `Target`, as are the next two: what the generic kernels can do."""
    return has_kernel(node.layer) or isinstance(node.layer, (*_COPIED, layers.Reshape))


def writes_strided(node: Node, view: View) -> bool:
    return has_kernel(node.layer) or isinstance(node.layer, _COPIED)


def overwrites(node: Node) -> Iterable[Tensor]:
    """The inputs of which each point of the grid reads its own element alone."""
    layer = node.layer
    head, count = (layer.head, layer.head_inputs) if isinstance(layer, layers.Fused) else (layer, len(node.inputs))
    shared = () if isinstance(head, POINTWISE) else node.inputs[:count]
    return [tensor for tensor in node.inputs if tensor not in shared and tensor.dtype == node.outputs[0].dtype]
