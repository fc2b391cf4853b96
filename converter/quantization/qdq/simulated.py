"""Finds quantization that a model spells out in float arithmetic, as PaddleSlim's do, and gives it QDQ form."""

import math
from collections.abc import Sequence

import numpy as np

from converter.ir import Array, Builder, Graph, Node, Quantization, Tensor, layers, rewrite
from converter.quantization.qdq.products import PRODUCTS
from converter.quantization.qdq.stored import stored_form

_INT8 = np.dtype(np.int8)
_GRID_TOLERANCE = 1e-3  # of a step


def recognize_simulated_quantization(graph: Graph) -> Graph:
    """
    Given:  Conv(clip(round(x * (127 / range)), -128, 127) * range / 127, weights that are whole numbers of steps)
    Result: Conv(Dequantize(Quantize(x)), Dequantize(those numbers))
    """
    return rewrite(rewrite(graph, _activations), _weights)


def _activations(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
    if node.layer != layers.Elementwise("div") or inputs[0].dtype != np.float32:
        return None
    top, restored = _number(inputs[1]), _step_back(b, inputs[0], "mul")
    if not top or not restored or not (rounded := _before_rounding(b, restored[0])):
        return None
    (steps, low, high), scale = rounded, restored[1][0] / top
    scaled = _step_back(b, steps, "mul")
    if not scaled or scale <= 0 or not math.isclose(scaled[1][0] * scale, 1, rel_tol=1e-5):
        return None
    x, encoding = scaled[0], Quantization((scale,), (0,))
    if (low, high) != (-128, 127):
        x = b.clip(x, low * scale, high * scale)
    return b.apply(layers.Dequantize(encoding), b.apply(layers.Quantize(encoding, _INT8), x))


def _before_rounding(b: Builder, whole: Tensor) -> tuple[Tensor, float, float] | None:
    """The numbers that were rounded to give `whole`, and the bounds of the result, if int8 holds those."""
    if (clipped := _step_back(b, whole, "clip")) and (rounded := _step_back(b, clipped[0], "round")):
        low, high = clipped[1]
        return (rounded[0], low, high) if -128 <= low < high <= 127 and low.is_integer() and high.is_integer() else None
    # The other form clips before it scales. That clip stays, so saturation has nothing left to do.
    rounded = _step_back(b, whole, "round_away")
    scaled = rounded and _step_back(b, rounded[0], "mul")
    clipped = scaled and _step_back(b, scaled[0], "clip")
    if rounded and scaled and clipped and all(abs(bound * scaled[1][0]) < 127.5 for bound in clipped[1]):
        return rounded[0], -128, 127
    return None


def _step_back(b: Builder, y: Tensor, function: str) -> tuple[Tensor, list[float]] | None:
    """If y is `function` of a tensor and some numbers: that tensor and those numbers."""
    node = b.producer(y)
    if node is None or node.layer != layers.Elementwise(function):
        return None
    numbers = [number for x in node.inputs[1:] if (number := _number(x)) is not None]
    return (node.inputs[0], numbers) if len(numbers) == len(node.inputs) - 1 else None


def _number(x: Tensor) -> float | None:
    return float(x.value) if x.value is not None and x.rank == 0 else None


def _weights(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
    """Constant weights have been folded to floats, so their integers must be found again."""
    if not isinstance(node.layer, PRODUCTS) or not stored_form(b, inputs[0]):
        return None
    weights = inputs[1]
    if weights.value is None or not weights.size:
        return None
    for axis in (None, node.layer.output_channel_axis % weights.rank):
        if (scales := _grid(weights.value, axis)) is not None:
            encoding = Quantization(tuple(scales.ravel().tolist()), (0,) * scales.size, axis)
            steps = b.constant(np.rint(weights.value / scales).astype(_INT8), weights.name, encoding)
            return b.apply(node.layer, inputs[0], b.apply(layers.Dequantize(encoding), steps), *inputs[2:])
    return None


def _grid(weights: Array, axis: int | None) -> Array | None:
    """The step along `axis` if every weight is a whole number of steps, and the largest 127 of them."""
    largest = np.abs(weights).max(tuple(other for other in range(weights.ndim) if other != axis), keepdims=True)
    scales: Array = np.where(largest > 0, largest / 127, np.float32(1))
    with np.errstate(all="ignore"):
        steps = weights / scales
        return scales if np.all(np.abs(steps - np.rint(steps)) < _GRID_TOLERANCE) else None
