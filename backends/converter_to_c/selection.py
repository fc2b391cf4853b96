"""Gives layers to the tuned kernels, in the forms that those need. All else stays with the generic ones."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from converter.ir import Array, Builder, Dim, Graph, Layer, Node, Tensor, layers, rewrite
from converter.ir.dims import ceil_div, is_at_least
from converter.ir.windows import Pads
from converter_to_c.tuned import Tuned, WinogradGather, WinogradSpread

COMPOSITES = (layers.Resize, layers.Softmax, layers.LocalResponseNorm)
"""Those that may have a tuned kernel."""

_MAX_TAPS, _MAX_SPAN = 16, 64  # of a window along a line, since its code is unrolled
_MAX_LRN_CHANNELS = 2048  # their squares lie on the stack
_WINOGRAD_MIN_CHANNELS, _WINOGRAD_MIN_TILES = 16, 9
_WINOGRAD_FILTER = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24


def select_kernels(graph: Graph, winograd: bool) -> Graph:
    """The graph must have its channels last."""
    return rewrite(graph, _Selector(graph, winograd).select)


class _Selector:
    def __init__(self, graph: Graph, winograd: bool) -> None:
        self.winograd = winograd
        self.uses = Counter(tensor for node in graph.walk() for tensor in node.inputs)
        self.uses.update(graph.results)
        self.uses.update(tensor for node in graph.walk() for inner in node.subgraphs for tensor in inner.results)

    def select(self, b: Builder, node: Node, inputs: Sequence[Tensor]) -> Tensor | None:
        if not inputs or any(0 in tensor.shape for tensor in inputs):
            return None
        x, *others = inputs
        producer = b.producer(x) if self.uses[node.inputs[0]] == 1 else None
        has_weights = all(tensor.value is not None for tensor in others)
        match node.layer:
            case layers.IntegerProduct() as layer if has_weights:
                return _integer_product(b, layer, producer, *inputs)
            case layers.Requantize() as layer if has_weights and producer:
                return _requantized(b, layer, producer, *others)
            case layers.Pad(mode="constant") as layer if x.rank and _is_zero(others[0]):
                return b.apply(Tuned("pad", layer), *inputs)
            case _ if x.dtype != np.float32:
                return None
            case layers.Conv() as layer if has_weights and x.rank in (3, 4):
                return self._convolution(b, layer, *inputs)
            case layers.ConvTranspose() as layer if has_weights and x.rank in (3, 4):
                return self._transposed_convolution(b, layer, *inputs)
            case layers.FullyConnected() as layer if has_weights:
                return _biased(b, b.apply(Tuned("product", layer), x, others[0]), *others[1:])
            case layers.MatMul() if has_weights and others[0].rank == 2:
                return b.apply(Tuned("product", layers.FullyConnected()), x, b.transpose(others[0], [1, 0]))
            case layers.MatMul() as layer:
                return b.apply(Tuned("product", layer), *inputs)
        return _without_weights(b, node.layer, x)

    def _convolution(self, b: Builder, layer: layers.Conv, x: Tensor, weights: Tensor, *bias: Tensor) -> Tensor:
        y = _winograd(b, layer, x, _value(weights)) if self.winograd else None
        return _biased(b, y or _direct_convolution(b, layer, x, weights), *bias)

    def _transposed_convolution(
        self, b: Builder, layer: layers.ConvTranspose, x: Tensor, weights: Tensor, *bias: Tensor
    ) -> Tensor | None:
        """A convolution that computes the stride's phases side by side, which are then interleaved."""
        if set(layer.dilations) != {1} or not all(is_at_least(crop, 0) for pair in layer.crops for crop in pair):
            return None
        strides, groups, rank = layer.strides, layer.groups, len(layer.strides)
        phased = _phase_weights(_value(weights), strides, groups)
        pads = tuple((taps - 1, taps - 1) for taps in phased.shape[2:])
        tiled = [b.constant(np.tile(_value(v).reshape(groups, -1), math.prod(strides)).ravel()) for v in bias]
        y = self._convolution(b, layers.Conv((1,) * rank, (1,) * rank, pads, groups, -1), x, b.constant(phased), *tiled)
        batch, *sizes, _ = y.shape
        y = b.reshape(y, [batch, *sizes, groups, *strides, weights.shape[1]])
        pairs = [axis for i in range(1, rank + 1) for axis in (i, rank + 1 + i)]
        y = b.transpose(y, [0, *pairs, rank + 1, y.rank - 1])
        y = b.reshape(y, [batch, *(size * stride for size, stride in zip(sizes, strides)), groups * weights.shape[1]])
        for axis, (stride, (before, after)) in enumerate(zip(strides, layer.crops), 1):
            y = b.narrow(y, axis, before, (x.shape[axis] - 1) * stride + weights.shape[axis + 1] - before - after)
        return y


def _phase_weights(weights: Array, strides: Sequence[int], groups: int) -> Array:
    """From [in, out / groups, *kernel] to [groups * phases * out / groups, in / groups, *taps]."""
    channels, outputs, *kernel = weights.shape
    padded = np.pad(weights, [(0, 0), (0, 0), *((0, -size % stride) for size, stride in zip(kernel, strides))])
    taps = [size // stride for size, stride in zip(padded.shape[2:], strides)]
    split = padded.reshape(groups, channels // groups, outputs, *(n for pair in zip(taps, strides) for n in pair))
    tap_axes = tuple(range(3, split.ndim, 2))
    ordered = np.flip(split, tap_axes).transpose(0, *(axis + 1 for axis in tap_axes), 2, 1, *tap_axes)
    return ordered.reshape(-1, channels // groups, *taps)


def _direct_convolution(b: Builder, layer: layers.Conv, x: Tensor, weights: Tensor, *bias: Tensor) -> Tensor:
    is_depthwise = 1 < layer.groups == weights.shape[0] and weights.shape[1] == 1
    if is_depthwise and _fits_window(weights.shape[2:], layer.strides, layer.dilations):
        return b.apply(Tuned("window", layer), x, weights, *bias)
    if x.dtype == np.int16:
        x, weights = _with_even_depth(b, x, weights, layer.groups)
    bare = replace(layer, pads=((0, 0),) * len(layer.pads))
    return b.apply(Tuned("product", bare), _padded(b, x, ((0, 0), *layer.pads, (0, 0))), weights, *bias)


def _padded(b: Builder, x: Tensor, pads: Pads) -> Tensor:
    """Pads before a Transpose, which the product can then read through."""
    if all(pair == (0, 0) for pair in pads):
        return x
    if (node := b.producer(x)) and isinstance(node.layer, layers.Transpose):
        order = node.layer.order
        return b.transpose(_padded(b, node.inputs[0], tuple(pads[order.index(i)] for i in range(x.rank))), order)
    return b.apply(Tuned("pad", layers.Pad(pads)), x, b.tensor(0, x.dtype))


def _winograd(b: Builder, layer: layers.Conv, x: Tensor, weights: Array) -> Tensor | None:
    outputs, channels, *kernel = weights.shape
    if (kernel, layer.strides, layer.dilations, layer.groups) != ([3, 3], (1, 1), (1, 1), 1):
        return None
    height, width = (size + sum(pads) - 2 for size, pads in zip(x.shape[1:3], layer.pads))
    tiles = ceil_div(height, 4) * ceil_div(width, 4)
    if min(outputs, channels) < _WINOGRAD_MIN_CHANNELS or tiles in range(_WINOGRAD_MIN_TILES):
        return None
    transform = np.kron(_WINOGRAD_FILTER, _WINOGRAD_FILTER).astype(np.float32)
    filters = (transform @ weights.reshape(-1, 9).T).reshape(36 * outputs, channels, 1, 1)
    spread = b.apply(Tuned("spread", WinogradSpread(layer.pads[0][0], layer.pads[1][0], height, width)), x)
    pointwise = layers.Conv((1, 1), (1, 1), ((0, 0), (0, 0)), 36, -1)
    products = b.apply(Tuned("product", pointwise), spread, b.constant(filters))
    return b.apply(Tuned("gather", WinogradGather(height, width)), products)


def _integer_product(
    b: Builder, layer: layers.IntegerProduct, producer: Node | None, x: Tensor, weights: Tensor, *bias: Tensor
) -> Tensor | None:
    """Less their zero points, 8-bit operands fit 16 bits, which every processor multiplies in pairs without loss."""
    product = layer.product
    is_convolution = isinstance(product, layers.Conv) and x.rank in (3, 4)
    if x.dtype.itemsize > 1 or weights.dtype.itemsize > 1 or layer.dtype != np.int32:
        return None
    if not is_convolution and not isinstance(product, layers.FullyConnected):
        return None
    x, weights = _centred(b, x, layer.zero_points[0], producer), b.sub(b.cast(weights, np.int16), layer.zero_points[1])
    bias = bias or (b.constant(np.zeros(int(weights.shape[0]), np.int32)),)
    if isinstance(product, layers.Conv):
        return _direct_convolution(b, product, x, weights, *bias)
    return b.apply(Tuned("product", product), *_with_even_depth(b, x, weights, 1), *bias)


def _centred(b: Builder, x: Tensor, zero_point: int, producer: Node | None) -> Tensor:
    """x less its zero point as int16, straight from the kernel that computes x if nothing else reads that."""
    if not (producer and isinstance(producer.layer, Tuned) and (old := producer.layer.requantize)):
        return b.sub(b.cast(x, np.int16), zero_point)
    moved = (value - zero_point for value in (old.zero_point, old.low, old.high))
    requantize = replace(old, dtype=np.dtype(np.int16), **dict(zip(("zero_point", "low", "high"), moved)))  # type: ignore[arg-type]
    with b.source(*producer.origins):
        return b.apply(replace(producer.layer, requantize=requantize), *producer.inputs)


def _with_even_depth(b: Builder, x: Tensor, weights: Tensor, groups: int) -> tuple[Tensor, Tensor]:
    *leading, channels = x.shape
    if (depth := weights.shape[1]) % 2 == 0:
        return x, weights
    grouped = _padded(b, b.reshape(x, [*leading, groups, depth]), ((0, 0),) * x.rank + ((0, 1),))
    filters = np.pad(_value(weights), [(0, int(axis == 1)) for axis in range(weights.rank)])
    return b.reshape(grouped, [*leading, channels + groups]), b.constant(filters)


def _requantized(b: Builder, layer: layers.Requantize, producer: Node, *scaling: Tensor) -> Tensor | None:
    head, channels = producer.layer, producer.outputs[0].shape[-1]
    if not isinstance(head, Tuned) or not head.takes_epilogue or head.requantize:
        return None
    is_per_channel = all(
        v.rank <= producer.outputs[0].rank and v.size in (1, v.shape[-1:] == (channels,) and channels) for v in scaling
    )
    if layer.rounding == "float64" or layer.dtype.itemsize > 2 or not is_per_channel:
        return None
    with b.source(*producer.origins):
        return b.apply(replace(head, requantize=layer), *producer.inputs, *scaling)


def _without_weights(b: Builder, layer: Layer, x: Tensor) -> Tensor | None:
    last = x.rank - 1
    match layer:
        case layers.AveragePool() if layer.kernel == x.shape[1:-1] and not any(p != (0, 0) for p in layer.pads):
            return b.reduce("mean", x, range(1, last), keep=True)
        case layers.AveragePool() if set(layer.dilations) != {1}:
            return None
        case layers.MaxPool() | layers.AveragePool() if x.rank in (3, 4):
            return (
                b.apply(Tuned("window", layer), x)
                if _fits_window(layer.kernel, layer.strides, layer.dilations)
                else None
            )
        case layers.Resize(axes=(1, 2), mode="nearest" | "linear") if x.rank == 4:
            return b.apply(Tuned("resize", layer), x)
        case layers.Softmax(log=False) if layer.axis == last:
            return b.apply(Tuned("softmax", layer), x)
        case layers.LocalResponseNorm(beta=0.75) if layer.axis == last:
            fits = x.shape[-1] + layer.before + layer.after in range(_MAX_LRN_CHANNELS)
            return b.apply(Tuned("lrn", layer), x) if fits else None
    return None


def _fits_window(kernel: Sequence[Dim], strides: Sequence[Dim], dilations: Sequence[int]) -> bool:
    if not all(isinstance(size, int) for size in (*kernel, *strides)):
        return False
    return int(kernel[-1]) <= _MAX_TAPS and int(strides[-1] + kernel[-1] * dilations[-1]) <= _MAX_SPAN


def _biased(b: Builder, y: Tensor, *bias: Tensor) -> Tensor:
    return b.add(y, bias[0]) if bias else y


def _is_zero(fill: Tensor) -> bool:
    return fill.value is not None and not any(fill.value.tobytes())


def _value(constant: Tensor) -> Array:
    assert constant.value is not None
    return constant.value
