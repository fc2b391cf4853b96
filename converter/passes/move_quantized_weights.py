"""Rearranges integer weights at conversion, although their Dequantize stays."""

from dataclasses import replace

import numpy as np

from converter.ir import Graph, Tensor
from converter.ir.dims import product
from converter.ir.layers import Dequantize, Reshape, Transpose
from converter.passes.rules import Site, apply_rule


def move_quantized_weights(graph: Graph) -> Graph:
    """
    Given:  Transpose(Dequantize(constant)) or Reshape(Dequantize(constant))
    Result: Dequantize(another constant), with its scales along the axis where they now lie
    """
    return apply_rule(graph, _move, Reshape, Transpose)


def _move(site: Site) -> Tensor | None:
    layer, before = site.node.layer, site.producer(site.inputs[0])
    if not (before and isinstance(before.layer, Dequantize)) or before.inputs[0].value is None or layer.symbols:
        return None
    (weights,), quantization = before.inputs, before.layer.quantization
    if quantization.axis is not None:
        if (axis := _new_axis(site, quantization.axis)) is None:
            return None
        quantization = replace(quantization, axis=axis)
    with site.merging(before, site.node):
        moved = site.b.constant(np.asarray(layer.evaluate(weights.value)), weights.name, quantization)
        return site.b.apply(Dequantize(quantization), moved)


def _new_axis(site: Site, axis: int) -> int | None:
    if isinstance(site.node.layer, Transpose):
        return site.node.layer.order.index(axis)
    old, new = site.inputs[0].shape, site.node.outputs[0].shape
    same_place = (i for i, size in enumerate(new) if size == old[axis] and product(new[:i]) == product(old[:axis]))
    return next(same_place, None)
