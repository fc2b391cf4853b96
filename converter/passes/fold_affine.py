"""Moves a scale and a shift into the weights and the bias of a neighbour."""

import numpy as np

from converter.ir import Array, Builder, Graph, Layer, Node, Tensor
from converter.ir.layers import Conv, ConvTranspose, FullyConnected, LayerNorm
from converter.passes.affine import AFFINE_LAYERS, Affine, as_affine, variable_producer
from converter.passes.rules import Site, apply_rule


def fold_affine_backward(graph: Graph) -> Graph:
    """
    Given:  Conv, ConvTranspose, FullyConnected or LayerNorm, then BatchNorm, Scale, Bias or arithmetic with a constant
    Result: the first layer alone, with other weights and another bias
    """
    return apply_rule(graph, _fold_backward, *AFFINE_LAYERS)


def fold_affine_forward(graph: Graph) -> Graph:
    """A convolution that pads takes no shift, since its zeros would be shifted too.

    Given:  BatchNorm, Scale, Bias or arithmetic with a constant, then Conv or FullyConnected
    Result: the second layer alone, with other weights and another bias
    """
    return apply_rule(graph, _fold_forward, Conv, FullyConnected)


def _fold_backward(site: Site) -> Tensor | None:
    before = variable_producer(site)
    if before is None or not isinstance(before.layer, Conv | ConvTranspose | FullyConnected | LayerNorm):
        return None
    if (affine := as_affine(site.node.layer, site.inputs)) is None:
        return None
    with site.merging(before, site.node):
        if isinstance(before.layer, LayerNorm):
            return _into_layer_norm(site.b, before, affine)
        return _into_outputs(site.b, before, affine)


def _into_outputs(b: Builder, node: Node, affine: Affine) -> Tensor | None:
    x, weights, *bias = node.inputs
    axis = _channel_axis(node.layer)
    channels = affine.x.shape[axis]
    if not (affine.runs_along(axis) and isinstance(channels, int) and _are_constants(*bias)):
        return None
    factor = np.broadcast_to(affine.factor, channels)
    if (factor != 1).any():
        if not _are_constants(weights):
            return None
        if isinstance(node.layer, ConvTranspose):
            weights = _scaled(b, weights, _second_axis(factor, weights, node.layer.groups))
        else:
            weights = _scaled(b, weights, factor[:, None])
    return b.apply(node.layer, x, weights, *_new_bias(b, bias, factor, affine.shift, x))


def _into_layer_norm(b: Builder, node: Node, affine: Affine) -> Tensor | None:
    x, *operands = node.inputs
    if not (affine.runs_along(-1) and isinstance(x.shape[-1], int) and _are_constants(*operands)):
        return None
    factor = np.broadcast_to(affine.factor, x.shape[-1])
    scale = b.tensor(factor * np.asarray(operands[0].value) if operands else factor, x.dtype)
    return b.apply(node.layer, x, scale, *_new_bias(b, operands[1:], factor, affine.shift, x))


def _fold_forward(site: Site) -> Tensor | None:
    b, layer, (_, weights, *bias) = site.b, site.node.layer, site.inputs
    before = site.private_producer(0)
    affine = as_affine(before.layer, before.inputs) if before and _are_constants(weights, *bias) else None
    if not (before and affine and affine.runs_along(_channel_axis(layer)) and affine.has_small_shift):
        return None
    if isinstance(layer, Conv) and set(layer.pads) != {(0, 0)} and affine.shift.any():
        return None
    groups = layer.groups if isinstance(layer, Conv) else 1
    sums = np.asarray(weights.value).sum(tuple(range(2, weights.rank)))
    shift = np.einsum("oi,oi->o", sums, _second_axis(affine.shift, weights, groups), dtype=np.float64)
    scaled = _scaled(b, weights, _second_axis(affine.factor, weights, groups))
    with site.merging(site.node, before):
        return b.apply(layer, affine.x, scaled, *_new_bias(b, bias, 1, shift, affine.x))


def _channel_axis(layer: Layer) -> int:
    return layer.channel_axis if isinstance(layer, Conv | ConvTranspose) else -1


def _are_constants(*tensors: Tensor) -> bool:
    return all(tensor.value is not None and tensor.value.size for tensor in tensors)


def _second_axis(vector: Array, weights: Tensor, groups: int) -> Array:
    """A value for each channel that the second axis of grouped weights counts, laid out as their first two axes."""
    rows, columns = map(int, weights.shape[:2])
    by_group = np.broadcast_to(vector, groups * columns).reshape(groups, 1, columns)
    return np.broadcast_to(by_group, (groups, rows // groups, columns)).reshape(rows, columns)


def _scaled(b: Builder, weights: Tensor, factors: Array) -> Tensor:
    """`factors` broadcast over the first two axes."""
    if (factors == 1).all():
        return weights
    aligned = factors.reshape(factors.shape + (1,) * (weights.rank - 2))
    return b.constant(np.multiply(np.asarray(weights.value), aligned, dtype=weights.dtype), weights.name)


def _new_bias(b: Builder, old: list[Tensor], factor: Array | float, shift: Array, x: Tensor) -> list[Tensor]:
    """No tensor, if it would be all zeros."""
    value = (np.asarray(old[0].value) if old else 0) * factor + shift
    return [b.constant(value.astype(x.dtype), old[0].name if old else "")] if value.any() else []
