"""Joins elementwise functions to the layer before them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from converter.ir import Graph, Node, Tensor, TensorType
from converter.ir.broadcasting import fits_within
from converter.ir.layers import Elementwise, Fused, Step
from converter.passes.rules import Site, apply_rule

Accepts: TypeAlias = Callable[[Fused, Sequence[TensorType]], bool]
_MAX_STEPS = 8


def fuse(graph: Graph, accepts: Accepts) -> Graph:
    """Grows each epilogue step by step, as long as `accepts(fused layer, input types)` says yes.

    Given:  relu(add(Conv(x, w), residual)), where nothing else uses the values in between
    Result: Fused(Conv, [add, relu])(x, w, residual)
    """
    return apply_rule(graph, partial(_fuse, accepts), Elementwise)


def _fuse(accepts: Accepts, site: Site) -> Tensor | None:
    assert isinstance(site.node.layer, Elementwise)
    for position, value in reversed(list(enumerate(site.inputs))):
        before = site.private_producer(position)
        if not before or len(before.outputs) > 1 or before.subgraphs or before.layer.defines:
            continue
        if value.dtype != site.node.outputs[0].dtype or not all(
            fits_within(other.shape, value.shape) for other in site.inputs
        ):
            continue
        fused, inputs = _extended(before, site.node.layer.function, site.inputs)
        if len(fused.epilogue) <= _MAX_STEPS and accepts(fused, [tensor.type for tensor in inputs]):
            with site.merging(before, site.node):
                return site.b.apply(fused, *inputs)
    return None


def _extended(node: Node, function: str, operands: Sequence[Tensor]) -> tuple[Fused, list[Tensor]]:
    """The node's layer with one more step, and the inputs of that."""
    inputs = list(node.inputs)
    positions: list[int | None] = []
    for operand in operands:
        if operand is node.outputs[0]:
            positions.append(None)
        else:
            positions.append(len(inputs))
            inputs.append(operand)
    so_far = node.layer if isinstance(node.layer, Fused) else Fused(node.layer, len(node.inputs), ())
    return Fused(so_far.head, so_far.head_inputs, (*so_far.epilogue, Step(function, tuple(positions)))), inputs
