"""Brings a float graph to the layers that have integer forms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from converter.ir import Builder, Graph, Node, Tensor, layers, rewrite
from converter.ir.dims import minimum
from converter.passes import simplify
from converter.passes.affine import as_affine
from converter.passes.fold_affine import fold_affine_backward
from converter.quantization.calibration.settings import Settings
from converter.quantization.qdq.support import has_integer_form

_MOST_ROUNDS = 4  # of decomposing: a composite may hold others


def prepare(graph: Graph, settings: Settings) -> Graph:
    # A normalization that is folded into the next layer's weights would spoil their rounding.
    graph = simplify(rewrite(graph, _expand_weights), rounds_weights=True)
    if not settings.integer_only:
        return graph

    def decompose(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | tuple[Tensor, ...] | None:
        if settings.keeps_float(node) or has_integer_form(node, settings.activations):
            return None
        if not node.outputs or node.outputs[0].dtype != np.float32:
            return None
        return _simpler(b, node, inputs)

    def lower_affine(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        return None if settings.keeps_float(node) else _affine_as_convolution(b, node, inputs)

    for _ in range(_MOST_ROUNDS):
        graph = rewrite(rewrite(fold_affine_backward(graph), lower_affine), decompose)
    return graph


def scale_channels(b: Builder, x: Tensor, axis: int, factors: Tensor, *shifts: Tensor) -> Tensor:
    """A depthwise 1x1 convolution. Unlike a multiplication, its integer form has an exact factor for each channel."""
    layer = layers.Conv((1, 1), (1, 1), ((0, 0), (0, 0)), int(x.shape[axis]), 1 if axis == 1 else -1)
    return b.apply(layer, x, b.reshape(factors, (-1, 1, 1, 1)), *shifts)


def _expand_weights(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
    """Weights that the source stores in 8 bits are rounded anew."""
    if isinstance(node.layer, layers.Dequantize) and inputs[0].value is not None:
        return node.layer.decompose(b, inputs[0])
    return None


def _affine_as_convolution(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
    affine = as_affine(node.layer, inputs)
    if affine is None or affine.x.rank != 4 or affine.axis not in (1, 3):
        return None
    return scale_channels(b, affine.x, affine.axis, *(b.tensor(v, np.float32) for v in (affine.factor, affine.shift)))


def _simpler(b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | tuple[Tensor, ...] | None:
    match node.layer:
        case layers.Elementwise("neg"):
            return b.mul(inputs[0], -1)
        case layers.Elementwise("div") if inputs[1].value is not None:
            return b.mul(inputs[0], b.div(1, inputs[1]))
        case layers.Elementwise("pow") if inputs[1].value is not None and inputs[1].value.tolist() == 2:
            return b.mul(inputs[0], inputs[0])
        case layers.Elementwise("div") if (root := b.producer(inputs[1])) and root.layer == layers.Elementwise("sqrt"):
            return b.mul(inputs[0], b.elementwise("rsqrt", *root.inputs))
        case layers.AveragePool() as pool:
            return _pool_of_padded(b, pool, inputs[0])
        case layers.Resize(mode="linear", ratios=tuple()) as resize:
            return _resize_by_sizes(b, resize, inputs[0])
        case layers.Elementwise("hard_sigmoid" | "hard_swish" | "silu"):
            return node.layer.decompose(b, *inputs)
        case layers.BatchNorm() | layers.Bias() | layers.LayerNorm() | layers.Scale() | layers.TensorDot():
            return node.layer.decompose(b, *inputs)
    return None


def _pool_of_padded(b: Builder, pool: layers.AveragePool, x: Tensor) -> Tensor:
    """The padding that the average counts becomes zeros of the input."""
    assert pool.counted_pads is not None
    pairs = zip(pool.pads, pool.counted_pads)
    counted = tuple((minimum(pads[0], most[0]), minimum(pads[1], most[1])) for pads, most in pairs)
    rest = tuple((pads[0] - zeros[0], pads[1] - zeros[1]) for pads, zeros in zip(pool.pads, counted))
    if set(counted) != {(0, 0)}:
        by_axis = ((0, 0), (0, 0), *counted) if pool.channel_axis == 1 else ((0, 0), *counted, (0, 0))
        x = b.apply(layers.Pad(by_axis), x, b.tensor(0, x.dtype))
    return b.apply(replace(pool, pads=rest, counted_pads=None), x)


def _resize_by_sizes(b: Builder, resize: layers.Resize, x: Tensor) -> Tensor | None:
    """The ratios of an enlargement by whole numbers say no more than its sizes do."""
    assert resize.ratios is not None
    for axis, size, ratio in zip(resize.axes, resize.sizes, resize.ratios):
        if not (1 / ratio).is_integer() or x.shape[axis] * int(1 / ratio) != size:
            return None
    return b.apply(replace(resize, ratios=None), x)
