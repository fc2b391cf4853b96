"""Reorders a FullyConnected layer's weights once, in place of its input at every run."""

from converter.ir import Graph, Tensor
from converter.ir.dims import product
from converter.ir.layer import inverse
from converter.ir.layers import FullyConnected, IntegerOperator, IntegerProduct, Reshape, Transpose
from converter.passes.rules import Site, apply_rule

_MAX_WEIGHTS = 1 << 22  # beside a larger matrix the Transpose costs nothing, and a copy of the matrix costs much


def permute_weights(graph: Graph) -> Graph:
    """
    Given:  FullyConnected(Reshape(Transpose(x)), weights), where the Transpose moves only axes that are flattened
    Result: FullyConnected(Reshape(x), weights with their columns in another order)
    """
    return apply_rule(graph, _permute, FullyConnected, IntegerOperator, IntegerProduct)


def _permute(site: Site) -> Tensor | None:
    if not isinstance(site.node.layer.innermost, FullyConnected):
        return None
    b, (flat, weights, *bias) = site.b, site.inputs
    if weights.value is None or weights.value.size > _MAX_WEIGHTS:
        return None
    reshape = site.producer(flat)
    if not (reshape and isinstance(reshape.layer, Reshape)):
        return None
    transpose = site.producer(reshape.inputs[0])
    if not (transpose and isinstance(transpose.layer, Transpose)):
        return None
    order, shape = transpose.layer.order, reshape.inputs[0].shape
    first_moved = next((axis for axis in range(len(order)) if order[axis] != axis), 0)
    start = next((axis for axis in range(first_moved + 1) if product(shape[axis:]) == weights.shape[1]), None)
    if start is None or not all(isinstance(size, int) for size in shape[start:]):
        return None
    columns = weights.value.reshape(len(weights.value), *map(int, shape[start:]))
    columns = columns.transpose(0, *(axis - start + 1 for axis in inverse(order)[start:]))
    with site.merging(reshape, transpose):
        x = b.apply(reshape.layer, *transpose.inputs)
    x.name = flat.name
    return b.apply(
        site.node.layer, x, b.constant(columns.reshape(weights.value.shape), weights.name, weights.quantization), *bias
    )
