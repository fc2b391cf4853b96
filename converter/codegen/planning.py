"""From the graph as it was read to a memory plan of layers that have kernels."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from converter.codegen.bodies import ELEMENTS
from converter.codegen.generic import has_kernel
from converter.ir import Layer, Node, Tensor, TensorType, layers
from converter.memory import View
from converter.passes import Pass, inline_quantized, legalize, set_layout, simplifying_passes

_SCHEDULED = (layers.If, layers.While, layers.ReadSizes)
_COPIED = (layers.Concat, layers.Slice, layers.Transpose, layers.Broadcast)
SEQUENTIAL = (layers.TopK, layers.NonZero, layers.NonMaxSuppression, layers.Bitcast)
"""The primitives that have no generic kernel. A backend brings routines for them, on contiguous operands."""


def lowering_passes(*, optimize: bool, rounds_weights: bool, keeps: Callable[[Layer], bool]) -> list[Pass]:
    """To a graph that has its channels last, and a kernel for each layer.

    `keeps` names the composites that the backend has kernels of its own for.
    """

    def handles(layer: Layer, inputs: Sequence[TensorType]) -> bool:
        return can_schedule(layer) or keeps(layer)

    return [
        Pass("inline_quantized", partial(inline_quantized, form="exact")),
        *(simplifying_passes(rounds_weights=rounds_weights) if optimize else []),
        Pass("set_layout", partial(set_layout, channel_axis=-1)),  # first, so that composites move whole
        Pass("legalize", partial(legalize, handles=handles)),
        Pass("set_layout", partial(set_layout, channel_axis=-1)),  # for the spatial layers that composites leave
    ]


def can_schedule(layer: Layer) -> bool:
    """Whether it has a generic kernel or a routine, or becomes steps that need no kernel of their own."""
    return has_kernel(layer) or isinstance(layer, (*_SCHEDULED, *_COPIED, *SEQUENTIAL, layers.Reshape))


def takes_epilogue(layer: Layer) -> bool:
    """Whether its generic kernel computes one element at a time, to which further functions can be applied."""
    return type(layer) in ELEMENTS or layer.is_pointwise


def reads_strided(node: Node, tensor: Tensor, view: View) -> bool:
    """For a `Target`, as are the next two: what the generic kernels can do."""
    return has_kernel(node.layer) or isinstance(node.layer, (*_COPIED, layers.Reshape))


def writes_strided(node: Node, view: View) -> bool:
    return has_kernel(node.layer) or isinstance(node.layer, _COPIED)


def overwrites(node: Node) -> Iterable[Tensor]:
    """The inputs of which each point of the grid reads its own element alone."""
    layer = node.layer
    head, count = (layer.head, layer.head_inputs) if isinstance(layer, layers.Fused) else (layer, len(node.inputs))
    shared = () if head.is_pointwise else node.inputs[:count]
    return [tensor for tensor in node.inputs if tensor not in shared and tensor.dtype == node.outputs[0].dtype]
