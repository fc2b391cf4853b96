"""Drops layers that give their input back."""

import math

from converter.ir import Graph, Layer, Tensor, layers
from converter.passes.rules import Site, apply_rule, fits_within, is_filled_with

_NEUTRAL_OPERANDS = {
    "add": (0,),
    "sub": (0,),
    "mul": (1,),
    "div": (1,),
    "pow": (1,),
    "max": (-math.inf,),
    "min": (math.inf,),
    "clip": (-math.inf, math.inf),
    "leaky_relu": (1,),
}


def remove_no_ops(graph: Graph) -> Graph:
    """
    Given:  x * 1, x + 0, a Cast to the type of x, a Resize to its size, a pool over one cell, and their like
    Result: x
    """
    return apply_rule(graph, _unchanged_input, Layer)


def _unchanged_input(site: Site) -> Tensor | None:
    match site.node.layer, site.inputs:
        case layers.Elementwise("add" | "mul" as function), [left, right] if _is_neutral(function, right, left):
            return right
        case layers.Concat(axis), parts:
            filled = [part for part in parts if part.shape[axis] != 0]
            return filled[0] if len(filled) == 1 else None
        case layer, [x, *operands] if _does_nothing(layer, x, operands):
            return site.inputs[0]
    return None


def _does_nothing(layer: Layer, x: Tensor, operands: list[Tensor]) -> bool:
    match layer:
        case layers.Elementwise(function):
            return _is_neutral(function, x, *operands)
        case layers.Scale():
            return all(map(is_filled_with, operands, (1, 0)))
        case layers.Bias():
            return is_filled_with(operands[0], 0)
        case layers.Cast(dtype) | layers.Bitcast(dtype):
            return dtype == x.dtype
        case layers.Broadcast(shape):
            return shape == x.shape
        case layers.Pad(pads):
            return set(pads) <= {(0, 0)}
        case layers.Tile(counts) | layers.Repeat(counts):
            return set(counts) <= {1}
        case layers.Reduce(_, axes):
            return all(x.shape[axis] == 1 for axis in axes)
        case layers.Resize(axes, sizes, ratios=ratios):
            return sizes == tuple(x.shape[axis] for axis in axes) and set(ratios or ()) <= {1}
        case layers.MaxPool(kernel, strides, _, pads) | layers.AveragePool(kernel, strides, _, pads):
            return {*kernel, *strides} == {1} and set(pads) == {(0, 0)}
    return False


def _is_neutral(function: str, x: Tensor, *operands: Tensor) -> bool:
    return function in _NEUTRAL_OPERANDS and all(
        fits_within(operand, x) and is_filled_with(operand, number)
        for operand, number in zip(operands, _NEUTRAL_OPERANDS[function])
    )
