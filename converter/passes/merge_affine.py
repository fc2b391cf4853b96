"""Merges neighbouring layers that scale and shift."""

from dataclasses import replace
from functools import partial

from converter.ir import Graph, Node, Tensor, layers
from converter.passes.affine import AFFINE_LAYERS, as_affine, variable_producer
from converter.passes.rules import Site, apply_rule

_STEP_FUNCTIONS = {"floor", "ceil", "round", "round_away", "trunc", "floor_mod", "trunc_mod", "sign"}


def merge_affine(graph: Graph) -> Graph:
    """
    Given:  two of BatchNorm, Scale, Bias and arithmetic with a constant, along the same axis
    Result: one Scale or Bias
    """
    return apply_rule(graph, partial(_merge, _rounded_later(graph)), *AFFINE_LAYERS)


def _merge(rounded_later: set[Tensor], site: Site) -> Tensor | None:
    before = variable_producer(site)
    if before is None or not isinstance(before.layer, AFFINE_LAYERS) or site.node.outputs[0] in rounded_later:
        return None
    first = as_affine(before.layer, before.inputs)
    if not (first and first.has_small_shift and (second := as_affine(site.node.layer, site.inputs))):
        return None
    if len(axes := {axis for axis in (first.axis, second.axis) if axis is not None}) > 1:
        return None
    if not replace(first, shift=first.shift * second.factor).has_small_shift:
        return None
    b, x, axis = site.b, first.x, axes.pop() if axes else 0
    factor, shift = first.factor * second.factor, first.shift * second.factor + second.shift
    with site.merging(before, site.node):
        if (factor == 1).all():
            return b.apply(layers.Bias(axis), x, b.tensor(shift, x.dtype))
        operands = (factor, shift) if shift.any() else (factor,)
        return b.apply(layers.Scale(axis), x, *(b.tensor(operand, x.dtype) for operand in operands))


def _rounded_later(graph: Graph) -> set[Tensor]:
    """Values whose last bit can change a whole number, as in floor(x * 5 / 3), with no sum of products in between."""
    tensors: set[Tensor] = set()
    for node in reversed(list(graph.walk())):
        if _rounds(node) or not (node.layer.sums_products or tensors.isdisjoint(node.outputs)):
            tensors.update(node.inputs)
    return tensors


def _rounds(node: Node) -> bool:
    if isinstance(node.layer, layers.Elementwise) and node.layer.function in _STEP_FUNCTIONS:
        return True
    return bool(node.subgraphs) or any(output.dtype.kind != "f" for output in node.outputs)
