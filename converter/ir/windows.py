"""The geometry of sliding windows, shared by convolution and pooling."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from converter.ir.checks import Checks
from converter.ir.dims import Dim, Shape, ceil_div, maximum, minimum
from converter.ir.types import Array, TensorType

Pads: TypeAlias = tuple[tuple[Dim, Dim], ...]
"""(before, after) for each axis."""


def extent(kernel: Dim, dilation: int) -> Dim:
    return (kernel - 1) * dilation + 1


def same_pads(sizes: Shape, kernel: Sequence[Dim], strides: Sequence[int], dilations: Sequence[int]) -> Pads:
    """The pads that give ceil(size / stride) windows, with the odd cell last."""
    totals = [
        maximum((ceil_div(size, stride) - 1) * stride + extent(width, dilation) - size, 0)
        for size, width, stride, dilation in zip(sizes, kernel, strides, dilations)
    ]
    return tuple((total // 2, total - total // 2) for total in totals)


def ceil_pads(sizes: Shape, extents: Sequence[Dim], strides: Sequence[Dim], pads: Pads, *, clip: bool) -> Pads:
    """`pads`, grown at the end so that the number of windows rounds up.

    With `clip`, a last window that would start past the image is not added.
    """
    grown = []
    for size, width, stride, (before, after) in zip(sizes, extents, strides, pads):
        last = ceil_div(size + before + after - width, stride)
        if clip:
            last = minimum(last, (size + before - 1) // stride)
        grown.append((before, maximum(last * stride + width - size - before, 0)))
    return tuple(grown)


def split_channels(check: Checks, x: TensorType, channel_axis: int) -> tuple[Dim, Dim, Shape]:
    """The batch, the channels and the spatial sizes."""
    check.that(channel_axis in (1, -1), "the channel axis must be 1 or -1")
    check.that(x.rank >= 3, f"needs a batch, channels and a spatial axis, but got {x}")
    return x.shape[0], x.shape[channel_axis], x.shape[2:] if channel_axis == 1 else x.shape[1:-1]


def join_channels(batch: Dim, channels: Dim, sizes: Sequence[Dim], channel_axis: int) -> Shape:
    return (batch, channels, *sizes) if channel_axis == 1 else (batch, *sizes, channels)


def check_window(check: Checks, sizes: Shape, kernel: Shape, strides: Shape, dilations: Shape, pads: Pads) -> None:
    fits = len(sizes) == len(kernel) == len(strides) == len(dilations) == len(pads)
    check.that(fits, f"kernel {list(kernel)}, strides, dilations and pads must each cover {len(sizes)} spatial axes")
    for value in (*kernel, *strides, *dilations):
        check.at_least(value, 1, "kernel sizes, strides and dilations must be positive")


def count_windows(
    check: Checks, sizes: Shape, kernel: Shape, strides: Shape, dilations: tuple[int, ...], pads: Pads
) -> Shape:
    check_window(check, sizes, kernel, strides, dilations, pads)
    counts = []
    for size, width, stride, dilation, (before, after) in zip(sizes, kernel, strides, dilations, pads):
        check.at_least(minimum(before, after), 0, "pads must not be negative")
        check.at_least(size + before + after, extent(width, dilation), "the input is smaller than the window")
        counts.append((size + before + after - extent(width, dilation)) // stride + 1)
    return tuple(counts)


def sliding_windows(
    x: Array, kernel: Sequence[Any], strides: Sequence[Any], dilations: Sequence[int], pads: Sequence[Any], fill: Any
) -> Array:
    """[batch, channels, *positions, *kernel], from a channels-first `x` padded with `fill`."""
    padded = np.pad(x, [(0, 0), (0, 0), *pads], constant_values=fill)
    extents = [(width - 1) * dilation + 1 for width, dilation in zip(kernel, dilations)]
    windows = sliding_window_view(padded, tuple(extents), axis=tuple(range(2, x.ndim)))
    return windows[tuple(slice(None, None, step) for step in (1, 1, *strides, *dilations))]


def describe_window(kernel: Sequence[Dim], strides: Sequence[Dim], dilations: Sequence[int]) -> str:
    """As in "3x3, stride 2"."""
    parts = ["x".join(map(str, kernel))]
    for name, values in ("stride", strides), ("dilation", dilations):
        if set(values) != {1}:
            parts.append(f"{name} {values[0] if len(set(values)) == 1 else 'x'.join(map(str, values))}")
    return ", ".join(parts)
