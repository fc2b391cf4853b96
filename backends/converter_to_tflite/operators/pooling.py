"""Pooling. The layout pass has put the channels last."""

from dataclasses import replace

import numpy as np

from converter.ir import Builder, Shape, Tensor, layers, windows
from converter.ir.dims import minimum, product

from ..table import Op, exporter, rule
from .common import NARROW, fused_activation, pad_image, padding_mode, scalar_of

Pool = layers.MaxPool | layers.AveragePool
AnyPool = Pool | layers.ArgMaxPool


def _has_operator(layer: Pool, x: Tensor) -> bool:
    has_fixed_window = all(isinstance(size, int) for size in (*layer.kernel, *layer.strides))
    return x.rank == 4 and x.dtype.name in ("float32", *NARROW) and has_fixed_window and set(layer.dilations) == {1}


def _padding(layer: Pool, x: Tensor) -> str | None:
    """Where SAME serves an average, the padding must not count."""
    mode = padding_mode(x.shape[1:-1], layer.kernel, layer.strides, layer.dilations, layer.pads)
    counts_padding = isinstance(layer, layers.AveragePool) and any(pair != (0, 0) for pair in _counted_pads(layer))
    return None if mode == "SAME" and counts_padding else mode


def _counted_pads(layer: layers.AveragePool) -> windows.Pads:
    counted = layer.counted_pads or ((0, 0),) * len(layer.pads)
    return tuple((minimum(a[0], b[0]), minimum(a[1], b[1])) for a, b in zip(counted, layer.pads))


def _unpadded(layer: Pool) -> Pool:
    layer = replace(layer, pads=((0, 0),) * len(layer.pads))
    return replace(layer, counted_pads=None) if isinstance(layer, layers.AveragePool) else layer


@rule(layers.MaxPool, layers.AveragePool, integer=True)
def pool_a_line_as_an_image(b: Builder, op: Op[Pool], x: Tensor) -> Tensor | None:
    if x.rank != 3:
        return None
    old = op.layer
    layer = replace(
        old, kernel=(1, *old.kernel), strides=(1, *old.strides), dilations=(1, *old.dilations), pads=((0, 0), *old.pads)
    )
    if isinstance(layer, layers.AveragePool) and layer.counted_pads:
        layer = replace(layer, counted_pads=((0, 0), *layer.counted_pads))
    return b.squeeze(op.apply(b, layer, b.unsqueeze(x, [1])), [1])


@rule(layers.MaxPool, integer=True)
def pad_before_max_pool(b: Builder, op: Op[layers.MaxPool], x: Tensor) -> Tensor | None:
    if not _has_operator(op.layer, x) or _padding(op.layer, x):
        return None
    # Delegates take a PAD with zeros, and few take one with another value.
    fill = 0 if _is_rectified(b, x) and _windows_touch_the_image(op.layer) else _lowest(x)
    return op.apply(b, _unpadded(op.layer), pad_image(b, x, op.layer.pads, fill))


def _lowest(x: Tensor) -> float:
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).min
    return -np.inf if x.dtype.kind == "f" else False


def _is_rectified(b: Builder, x: Tensor) -> bool:
    """Whether x is sure to have no negative element."""
    node = b.producer(x)
    if node is None or x.dtype.kind != "f":
        return False
    if node.layer == layers.Elementwise("clip"):
        return all(limit is not None and limit >= 0 for limit in map(scalar_of, node.inputs[1:]))
    if isinstance(node.layer, layers.Concat):
        return all((part := b.producer(y)) and part.layer == layers.Elementwise("relu") for y in node.inputs)
    return node.layer == layers.Elementwise("relu")


def _windows_touch_the_image(layer: Pool) -> bool:
    return all(
        isinstance(side, int) and side < int(width) for width, pair in zip(layer.kernel, layer.pads) for side in pair
    )


@rule(layers.AveragePool)
def pad_before_average_pool(b: Builder, op: Op[layers.AveragePool], x: Tensor) -> Tensor | None:
    """The zeros then count everywhere, and a factor for each window puts that right."""
    layer = op.layer
    if set(layer.pads) == {(0, 0)} or (_has_operator(layer, x) and _padding(layer, x)):
        return None
    y = b.apply(_unpadded(layer), pad_image(b, x, layer.pads, 0))
    counted = _counted_pads(layer)
    if counted == layer.pads:
        return y
    ones = pad_image(b, b.full((1, *x.shape[1:-1], 1), 1, x.dtype), counted, 1)
    uncounted = tuple((pair[0] - part[0], pair[1] - part[1]) for pair, part in zip(layer.pads, counted))
    shares = b.apply(_unpadded(layer), pad_image(b, ones, uncounted, 0))
    return b.mul(y, b.div(1, shares))


@rule(layers.MaxPool, layers.AveragePool)
def pool_by_gathering(b: Builder, op: Op[Pool], x: Tensor) -> Tensor | None:
    """Any other window is gathered and reduced, one axis after another."""
    if _has_operator(op.layer, x):
        return None
    y = pad_image(b, x, op.layer.pads, _lowest(x))
    for axis in range(1, x.rank - 1):
        taps = _gather_windows(b, op.layer, y, axis, op.result.shape)
        y = b.reduce("max" if isinstance(op.layer, layers.MaxPool) else "mean", taps, [axis + 1])
    return y


def _gather_windows(b: Builder, layer: AnyPool, padded: Tensor, axis: int, counts: Shape) -> Tensor:
    """`axis` becomes two: the windows along it, and the cells of each."""
    starts = b.mul(b.arange(counts[axis]), layer.strides[axis - 1])
    offsets = b.mul(b.arange(layer.kernel[axis - 1]), layer.dilations[axis - 1])
    return b.gather(padded, b.add(b.unsqueeze(starts, [1]), offsets), axis)


@rule(layers.ArgMaxPool)
def find_maxima_by_gathering(b: Builder, op: Op[layers.ArgMaxPool], x: Tensor) -> Tensor:
    sizes = x.shape[1:-1]
    count = product(sizes)
    cells = b.reshape(b.cast(b.arange(count), np.int32), (1, *sizes, 1))
    values = pad_image(b, x, op.layer.pads, _lowest(x))
    cells = b.pad(cells, [(0, 0), *op.layer.pads, (0, 0)], fill=count)
    for axis in range(len(sizes), 0, -1):
        values, cells = (_gather_windows(b, op.layer, y, axis, op.result.shape) for y in (values, cells))
    taps = range(2, 2 * len(sizes) + 1, 2)
    is_beaten = b.elementwise("less", values, b.reduce("max", values, taps, keep=True))
    return b.cast(b.reduce("min", b.where(is_beaten, count, cells), taps), np.int64)


@exporter(layers.MaxPool, layers.AveragePool, integer=True)
def pool(b: Builder, op: Op[Pool], x: Tensor) -> Tensor | None:
    layer = op.layer
    if not _has_operator(layer, x) or not (padding := _padding(layer, x)):
        return None
    return op.builtin(
        b,
        "MAX_POOL_2D" if isinstance(layer, layers.MaxPool) else "AVERAGE_POOL_2D",
        x,
        padding=padding,
        filter_height=layer.kernel[0],
        filter_width=layer.kernel[1],
        stride_h=layer.strides[0],
        stride_w=layer.strides[1],
        fused_activation_function=fused_activation(op),
    )


@rule(layers.GlobalAveragePool, integer=True)
def pool_by_mean(b: Builder, op: Op[layers.GlobalAveragePool], x: Tensor) -> Tensor:
    return op.apply(b, layers.Reduce("mean", tuple(range(1, x.rank - 1))), x)
