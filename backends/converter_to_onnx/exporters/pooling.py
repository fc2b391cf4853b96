"""Pooling, channels first."""

from dataclasses import replace
from typing import Any, TypeAlias

from converter.ir import Builder, Tensor, TensorType, layers
from converter.ir.dims import is_at_least, minimum, product
from converter.ir.windows import Pads, ceil_pads

from ..program import Value
from ..table import EXPORTERS, LOWERINGS, is_single, value_range
from ..writer import Writer
from .movement import flat_pads
from .windows import are_fixed, gather_windows, has_same_pads, no_pads, spatial_pads

Pool: TypeAlias = layers.MaxPool | layers.ArgMaxPool | layers.AveragePool


def _has_kernel(layer: Pool, x: TensorType) -> bool:
    is_byte = x.dtype.kind in "iu" and x.dtype.itemsize == 1
    takes_dilations = isinstance(layer, layers.MaxPool) or set(layer.dilations) == {1}
    is_simple = layer.channel_axis == 1 and x.rank <= 5 and are_fixed(layer.kernel, layer.strides)
    return is_simple and takes_dilations and (is_single(x) or is_byte)


def _padding(layer: Pool, x: TensorType) -> dict[str, Any] | None:
    """The attributes that give the layer's pads at every size, if there are such."""
    sizes, kernel = x.shape[2:], [int(width) for width in layer.kernel]
    if are_fixed(*layer.pads):
        fits = all(int(side) < width for pair, width in zip(layer.pads, kernel) for side in pair)
        return {"pads": flat_pads(layer.pads)} if fits else None
    if has_same_pads(layer, sizes, layer.kernel):
        return {"auto_pad": "SAME_UPPER"}
    even = tuple((before, before) for before, _ in layer.pads)
    # Runtimes disagree about a last window that starts past the image, so there must never be one.
    ends_inside = all(is_at_least(width, pad + stride) for width, (pad, _), stride in zip(kernel, even, layer.strides))
    rounded_up = (ceil_pads(sizes, kernel, layer.strides, even, clip=clip) for clip in (True, False))
    if are_fixed(*even) and set(layer.dilations) == {1} and ends_inside and layer.pads in rounded_up:
        return {"pads": flat_pads(even), "ceil_mode": 1}
    return None


def _options(layer: Pool, x: Tensor) -> dict[str, Any]:
    dilations = None if set(layer.dilations) == {1} else layer.dilations
    padding = _padding(layer, x.type) or {}
    return {"kernel_shape": layer.kernel, "strides": layer.strides, "dilations": dilations, **padding}


def _is_onnx_pool(layer: Pool, opset: int, x: TensorType) -> bool:
    return _has_kernel(layer, x) and _padding(layer, x) is not None


@EXPORTERS.register(layers.MaxPool, when=_is_onnx_pool)
def max_pool(w: Writer, layer: layers.MaxPool, x: Tensor) -> Value:
    return w.op("MaxPool", x, **_options(layer, x))


@LOWERINGS.register(layers.MaxPool)
def max_pool_padded(b: Builder, layer: layers.MaxPool, x: Tensor) -> Tensor:
    padded = _pad_with_lowest(b, x, layer.pads)
    if _has_kernel(layer, x.type):
        return b.apply(replace(layer, pads=no_pads(layer.pads)), padded)
    return b.reduce("max", gather_windows(b, layer, padded, layer.kernel), _taps(layer))


@LOWERINGS.register(layers.ArgMaxPool)
def arg_max_pool(b: Builder, layer: layers.ArgMaxPool, x: Tensor) -> Tensor:
    values = gather_windows(b, layer, _pad_with_lowest(b, x, layer.pads), layer.kernel)
    count = product(x.shape[2:])
    cells = b.pad(b.reshape(b.arange(count), (1, 1, *x.shape[2:])), spatial_pads(layer.pads), fill=count)
    is_worse = b.elementwise("less", values, b.reduce("max", values, _taps(layer), keep=True))
    return b.reduce("min", b.where(is_worse, count, gather_windows(b, layer, cells, layer.kernel)), _taps(layer))


def _counted(layer: layers.AveragePool) -> Pads:
    pairs = zip(layer.pads, layer.counted_pads or no_pads(layer.pads))
    return tuple((minimum(pads[0], counted[0]), minimum(pads[1], counted[1])) for pads, counted in pairs)


def _is_onnx_average(layer: layers.AveragePool, opset: int, x: TensorType) -> bool:
    if not _is_onnx_pool(layer, opset, x):
        return False
    return _counted(layer) == no_pads(layer.pads) or (_counted(layer) == layer.pads and are_fixed(*layer.pads))


@EXPORTERS.register(layers.AveragePool, when=_is_onnx_average)
def average_pool(w: Writer, layer: layers.AveragePool, x: Tensor) -> Value:
    if layer.kernel == x.shape[2:] and layer.pads == no_pads(layer.pads):
        return w.op("GlobalAveragePool", x)
    counts_pads = _counted(layer) != no_pads(layer.pads)
    return w.op("AveragePool", x, **_options(layer, x), count_include_pad=1 if counts_pads else None)


@LOWERINGS.register(layers.AveragePool)
def average_pool_padded(b: Builder, layer: layers.AveragePool, x: Tensor) -> Tensor:
    """Padding that counts joins the image. If ONNX cannot leave out the rest, a pool of ones corrects for it."""
    counted = _counted(layer)
    rest = tuple((pads[0] - inner[0], pads[1] - inner[1]) for pads, inner in zip(layer.pads, counted))
    x = b.pad(x, spatial_pads(counted))
    if counted != no_pads(rest):
        return b.apply(replace(layer, pads=rest, counted_pads=None), x)

    def mean(image: Tensor) -> Tensor:
        padded = b.pad(image, spatial_pads(rest))
        if _has_kernel(layer, x.type):
            return b.apply(replace(layer, pads=no_pads(rest), counted_pads=None), padded)
        return b.reduce("mean", gather_windows(b, layer, padded, layer.kernel), _taps(layer))

    return mean(x) if rest == no_pads(rest) else b.div(mean(x), mean(b.full((1, 1, *x.shape[2:]), 1, x.dtype)))


@EXPORTERS.register(layers.GlobalAveragePool, when=lambda layer, opset, x: layer.channel_axis == 1 and is_single(x))
def global_average_pool(w: Writer, layer: layers.GlobalAveragePool, x: Tensor) -> Value:
    return w.op("GlobalAveragePool", x)


def _pad_with_lowest(b: Builder, x: Tensor, pads: Pads) -> Tensor:
    return b.pad(x, spatial_pads(pads), fill=value_range(x.dtype)[0])


def _taps(layer: Pool) -> range:
    return range(-len(layer.kernel), 0)
