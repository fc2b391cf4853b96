"""Gives a product with constant weights the layer that can take a bias."""

from converter.ir import Graph, Tensor
from converter.ir.layers import FullyConnected, MatMul
from converter.passes.rules import Site, apply_rule


def recognize_fully_connected(graph: Graph) -> Graph:
    """
    Given:  MatMul(x, a constant matrix of floats)
    Result: FullyConnected(x, its transpose), which is a view of the same memory
    """
    return apply_rule(graph, _recognize, MatMul)


def _recognize(site: Site) -> Tensor | None:
    x, weights = site.inputs
    if weights.value is None or weights.rank != 2 or weights.dtype.kind != "f":
        return None
    return site.b.apply(FullyConnected(), x, site.b.constant(weights.value.T, weights.name))
