"""How a layer on transposed tensors is written on the tensors as they were.

Throughout, the layer saw `transpose(inner, order)`, so what it called axis `a` is axis `order[a]` of `inner`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

from converter.ir import Dim, Layer, Shape, Tensor, layers

T = TypeVar("T")
Order: TypeAlias = tuple[int, ...]


def inverse(order: Sequence[int]) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def permuted_layer(layer: Layer, inputs: Sequence[Tensor], order: Order) -> Layer | None:
    """The layer whose result, transposed by `order`, is that of `layer`; None if there is none."""

    def by_axis(values: Sequence[T]) -> tuple[T, ...]:
        return tuple(values[axis] for axis in inverse(order))

    match layer:
        case layers.Elementwise() | layers.Cast() | layers.Requantize():
            return layer
        case layers.Gather() if _is_lookup(layer, inputs):
            return layer
        case layers.Concat() | layers.Softmax() | layers.LocalResponseNorm() | layers.ArgReduce() | layers.CumSum():
            return replace(layer, axis=order[layer.axis])
        case layers.BatchNorm() | layers.Scale() | layers.Bias() | layers.Gather():
            return replace(layer, axis=order[layer.axis]) if all(x.rank == 1 for x in inputs[1:]) else None
        case layers.Reduce() | layers.L2Normalize() | layers.LayerNorm():
            return replace(layer, axes=tuple(sorted(order[axis] for axis in layer.axes)))
        case layers.Resize():
            return replace(layer, axes=tuple(order[axis] for axis in layer.axes))
        case layers.Pad():
            return replace(layer, pads=by_axis(layer.pads))
        case layers.Slice():
            return layers.Slice(by_axis(layer.starts), by_axis(layer.shape), by_axis(layer.steps))
        case layers.Broadcast():
            return layers.Broadcast(by_axis(layer.shape))
        case layers.Tile() | layers.Repeat():
            return replace(layer, counts=by_axis(layer.counts))
        case layers.Quantize() | layers.Dequantize():
            axis = layer.quantization.axis
            return layer if axis is None else replace(layer, quantization=replace(layer.quantization, axis=order[axis]))
    return None


def permuted_inputs(layer: Layer, inputs: Sequence[Tensor]) -> list[int]:
    """The positions of the inputs whose axes are those of the output. The others are options, or follow an `axis`."""
    if isinstance(layer, layers.Concat):
        return list(range(len(inputs)))
    if isinstance(layer, layers.Elementwise | layers.LayerNorm | layers.Requantize):
        return [position for position, tensor in enumerate(inputs) if tensor.rank]
    if _is_lookup(layer, inputs):
        return [1]
    return [0] if inputs else []


def _is_lookup(layer: Layer, inputs: Sequence[Tensor]) -> bool:
    """A table of an elementwise function, as integer models have."""
    return isinstance(layer, layers.Gather) and inputs[0].rank == 1


def permuted_reshape(outer: Shape, order: Order, shape: Shape) -> tuple[Shape, Order] | None:
    """For a Reshape from `outer` to `shape`: the shape to give `inner`, and the order that then yields the result.

    There is none if the Reshape merges axes that are not neighbours in `inner`.
    """
    if 0 in outer:
        return None
    long_axes = sorted(order[axis] for axis, size in enumerate(outer) if size != 1)
    moved: dict[int, list[int]] = {}  # the axes of `shape`, under the place in `inner` where their elements start
    for old_axes, new_axes in _matching_runs(outer, shape):
        places = [long_axes.index(order[axis]) for axis in old_axes]
        if not places or places != list(range(places[0], places[0] + len(places))):
            return None
        moved[places[0]] = new_axes
    waiting = (axis for place in sorted(moved) for axis in moved[place])
    new_order = [axis if size == 1 else next(waiting) for axis, size in enumerate(shape)]
    return tuple(shape[axis] for axis in new_order), inverse(new_order)


def _matching_runs(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """The shortest runs of axes, without those of size 1, that hold the same elements in both shapes."""
    old_ends, new_ends = _running_products(old), _running_products(new)
    shared = set(old_ends.values()) & set(new_ends.values())

    def runs(ends: dict[int, Dim]) -> list[list[int]]:
        result: list[list[int]] = [[]]
        for axis, end in ends.items():
            result[-1].append(axis)
            if end in shared:
                result.append([])
        return result

    return [(a, b) for a, b in zip(runs(old_ends), runs(new_ends)) if a or b]


def _running_products(shape: Shape) -> dict[int, Dim]:
    products: dict[int, Dim] = {}
    total: Dim = 1
    for axis, size in enumerate(shape):
        if size != 1:
            products[axis] = total = total * size
    return products
