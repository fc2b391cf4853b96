"""What convolution and pooling share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

from converter.ir import Builder, Dim, Expr, Shape, Tensor, layers
from converter.ir.windows import Pads, extent, same_pads

from ..table import LOWERINGS

Windowed: TypeAlias = layers.Conv | layers.MaxPool | layers.ArgMaxPool | layers.AveragePool


def are_fixed(*groups: Sequence[Dim]) -> bool:
    return not any(isinstance(dim, Expr) for group in groups for dim in group)


def has_same_pads(layer: Windowed, sizes: Shape, kernel: Shape) -> bool:
    """Whether `auto_pad` gives the layer's pads. Runtimes mishandle it with dilations, or gaps between windows."""
    strides = [int(stride) for stride in layer.strides]
    is_dense = set(layer.dilations) == {1} and all(stride <= int(width) for stride, width in zip(strides, kernel))
    return is_dense and layer.pads == same_pads(sizes, kernel, strides, layer.dilations)


def spatial_pads(pads: Pads) -> Pads:
    return ((0, 0), (0, 0), *pads)


def no_pads(pads: Pads) -> Pads:
    return ((0, 0),) * len(pads)


def gather_windows(b: Builder, layer: Windowed, padded: Tensor, kernel: Shape) -> Tensor:
    """[batch, channels, *positions, *kernel]: for the types and the windows that runtimes have no kernel for."""
    for axis, (width, stride, dilation) in enumerate(zip(kernel, layer.strides, layer.dilations), 2):
        count = (padded.shape[axis] - extent(width, dilation)) // stride + 1
        cells = b.add(b.unsqueeze(b.mul(b.arange(count), stride), [1]), b.mul(b.arange(width), dilation))
        padded = b.move_axis(b.gather(padded, cells, axis), axis + 1, -1)
    return padded


@LOWERINGS.register(
    layers.Conv,
    layers.ConvTranspose,
    layers.MaxPool,
    layers.ArgMaxPool,
    layers.AveragePool,
    when=lambda layer, *_: layer.channel_axis != 1,
)
def move_channels_first(b: Builder, layer: Windowed | layers.ConvTranspose, x: Tensor, *others: Tensor) -> Tensor:
    return b.move_axis(b.apply(replace(layer, channel_axis=1), b.move_axis(x, -1, 1), *others), 1, -1)
