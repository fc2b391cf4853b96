"""Shortens chains of layers that only rearrange elements."""

from collections.abc import Sequence

from converter.ir import Graph, Layer, Shape, Tensor
from converter.ir.layers import Reshape, Slice, Transpose
from converter.passes.rules import Site, apply_rule


def merge_movement(graph: Graph) -> Graph:
    """
    Given:  Reshape(Reshape(x)), Slice(Slice(x)) or Transpose(Transpose(x)); a Transpose that moves only axes of size 1
    Result: one such layer, or none if it would change nothing; a Reshape
    """
    return apply_rule(graph, _merge, Reshape, Slice, Transpose)


def moves_elements(shape: Shape, order: Sequence[int]) -> bool:
    """Whether this order of the axes changes the order of the elements."""
    long_axes = [axis for axis in order if shape[axis] != 1]
    return long_axes != sorted(long_axes)


def _merge(site: Site) -> Tensor | None:
    (x,) = site.inputs
    layer, merged = _plainest(site.node.layer, x), [site.node]
    while layer and (before := site.producer(x)) and (both := _compose(before.layer, layer)):
        (x,) = before.inputs
        layer, merged = _plainest(both, x), [before, *merged]
    if layer == site.node.layer and x is site.inputs[0]:
        return None
    with site.merging(*merged):
        return site.b.apply(layer, x) if layer else x


def _plainest(layer: Layer, x: Tensor) -> Layer | None:
    """None for a layer that changes nothing."""
    match layer:
        case Transpose(order) if not moves_elements(x.shape, order):
            return _plainest(Reshape(tuple(x.shape[axis] for axis in order)), x)
        case Reshape(shape) if shape == x.shape:
            return None
        case Slice(starts, shape, steps) if shape == x.shape and set(starts) <= {0} and set(steps) <= {1}:
            return None
    return layer


def _compose(first: Layer, second: Layer) -> Layer | None:
    match first, second:
        case Reshape(), Reshape():
            return second
        case Transpose(inner), Transpose(outer):
            return Transpose(tuple(inner[axis] for axis in outer))
        case Slice(starts, _, steps), Slice(offsets, shape, strides):
            starts = tuple(start + offset * step for start, offset, step in zip(starts, offsets, steps))
            return Slice(starts, shape, tuple(step * stride for step, stride in zip(steps, strides)))
    return None
