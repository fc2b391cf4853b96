"""Drops layers that give their input back."""

from converter.ir import Graph, Layer, Tensor, layers
from converter.passes.rules import Site, apply_rule


def remove_no_ops(graph: Graph) -> Graph:
    """
    Given:  x * 1, x + 0, a Cast to the type of x, a Resize to its size, a pool over one cell, and their like
    Result: x
    """
    return apply_rule(graph, _unchanged_input, Layer)


def _unchanged_input(site: Site) -> Tensor | None:
    layer = site.node.layer
    match layer, site.inputs:
        case layers.Elementwise("add" | "mul"), [left, right] if layer.is_identity(right, left):
            return right
        case layers.Concat(axis), parts:
            filled = [part for part in parts if part.shape[axis] != 0]
            return filled[0] if len(filled) == 1 else None
    return site.inputs[0] if layer.is_identity(*site.inputs) else None
