"""Convolutions of [batch, height, width, channels]."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from converter_to_numpy.kernels.chain import Operation, prepare_chain
from converter_to_numpy.kernels.common import NO_SCRATCH, Array, BoundCalls, contiguous, copy, largest_divisor, repeated
from converter_to_numpy.kernels.matrices import dense_layer, gemm
from converter_to_numpy.kernels.windows import Window, bands, inside, load_band, padded

_DEPTHWISE_ROW = 2048
"""The length to which a depthwise filter is repeated."""


def conv(
    x: Array, weights: Array, *, window: Window, then: Sequence[Operation] = (), out: Array, scratch: Array
) -> BoundCalls:
    """Gathers each window into a row of a matrix. The weights are [*kernel, in / groups, out]."""
    chain = yield from prepare_chain(then, out.shape, out.dtype, scratch)
    filters = (yield from contiguous(weights)).reshape(-1, out.shape[3])
    groups, is_staged = x.shape[3] // weights.shape[2], not out.flags.c_contiguous
    shapes = partial(conv_shapes, window, x.shape[3], out.shape[2], out.shape[3], is_staged)
    for index, (band, patches, stage) in bands(out.shape, out.dtype, chain.scratch, shapes):
        result = stage if is_staged else out[index]
        windows = window.slide((yield from padded(x, window, index, 0, band)), *result.shape[1:3])
        by_group = np.moveaxis(windows.reshape(*windows.shape[:-1], groups, -1), -2, 0)
        yield from copy(by_group, out=patches.reshape(by_group.shape))
        if groups == 1:
            yield gemm(patches, filters, result)
        else:
            rows = patches.reshape(groups, -1, len(filters))
            yield partial(np.matmul, rows, _split_columns(filters, groups), _split_columns(result, groups))
        yield from chain.deliver(index, result, out)


def conv_shapes(
    window: Window, channels: int, width: int, outputs: int, is_staged: bool, rows: int
) -> list[tuple[int, ...]]:
    patches = rows, width, math.prod(window.kernel) * channels
    stage = rows if is_staged else 0, width, outputs
    return [window.band_shape(rows, width, channels), patches, stage]


def pointwise_conv(x: Array, weights: Array, **options: Any) -> BoundCalls:
    """For a kernel of one cell, the input is the matrix as it lies."""
    return dense_layer(x, weights[0, 0], **options)


def depthwise_conv(
    x: Array, weights: Array, *, window: Window, then: Sequence[Operation] = (), out: Array, scratch: Array = NO_SCRATCH
) -> BoundCalls:
    """One filter for each channel, [*kernel, 1, channels]. Neighbouring pixels are merged into long rows."""
    chain = yield from prepare_chain(then, out.shape, out.dtype, scratch)
    width, channels = out.shape[2:]
    gathers = _gathers_columns(window, channels)
    merged = largest_divisor(width, _DEPTHWISE_ROW // channels) if gathers or window.strides[1] == 1 else 1
    filters = yield from repeated(weights[:, :, 0], merged)
    shapes = partial(depthwise_shapes, window, channels, width)
    for index, (band,) in bands(out.shape, out.dtype, chain.scratch, shapes):
        if gathers:
            for column in range(window.kernel[1]):
                yield from load_band(x, window, index, 0, band[:, :, column], column)
            source, (image, row, tap, cell, _) = band, band.strides
        else:
            source = yield from padded(x, window, index, 0, band)
            image, row, cell, _ = source.strides
            tap, cell = cell * window.dilations[1], cell * window.strides[1]
        result = out[index].reshape(*out[index].shape[:2], -1, filters.shape[2])
        strides = image, row * window.strides[0], cell * merged, row * window.dilations[0], tap, x.itemsize
        windows = as_strided(source, result.shape[:3] + filters.shape, strides)
        yield partial(np.einsum, "nhwijc,ijc->nhwc", windows, filters, out=result)
        yield from chain.run(index, out[index])


def depthwise_shapes(window: Window, channels: int, width: int, rows: int) -> list[tuple[int, ...]]:
    if _gathers_columns(window, channels):
        return [(window.span(0, rows), window.kernel[1], width, channels)]
    return [window.band_shape(rows, width, channels)]


def _gathers_columns(window: Window, channels: int) -> bool:
    """With a stride, pixels merge only if those under each column of the kernel are first brought together."""
    return window.strides[1] > 1 and channels < 128


def conv_transpose(
    x: Array,
    weights: Array,
    *,
    window: Window,
    groups: int = 1,
    then: Sequence[Operation] = (),
    out: Array,
    scratch: Array,
) -> BoundCalls:
    """Multiplies each pixel by the whole kernel, then adds the results to the output, one tap at a time.

    The weights are [in, *kernel, out / groups]. The window slides over the output, and its pads crop that.
    """
    chain = yield from prepare_chain(then, out.shape, out.dtype, scratch)
    filters = (yield from contiguous(weights)).reshape(groups, len(weights) // groups, -1)
    is_tiling = window == Window(window.kernel, window.kernel)  # then each output cell is written once
    if not is_tiling:
        yield partial(out.fill, 0)
    shapes = partial(conv_transpose_shapes, window, x.shape[2], out.shape[3])
    for (images, rows), (columns,) in bands(x.shape, x.dtype, chain.scratch, shapes):
        source = x[images, rows]
        yield partial(np.matmul, _split_columns(source, groups), filters, _split_columns(columns, groups))
        by_tap = columns.reshape(*source.shape[:3], groups, *window.kernel, -1)
        for i, j in np.ndindex(window.kernel):
            top = rows.start * window.strides[0] + i * window.dilations[0] - window.pads[0][0]
            from_rows, to_rows = inside(top, window.strides[0], source.shape[1], out.shape[1])
            left = j * window.dilations[1] - window.pads[1][0]
            from_columns, to_columns = inside(left, window.strides[1], source.shape[2], out.shape[2])
            part = by_tap[:, from_rows, from_columns, :, i, j]
            place = out[images, to_rows, to_columns].reshape(part.shape)
            yield from copy(part, out=place) if is_tiling else [partial(np.add, place, part, place)]
    yield from chain.run((), out)


def conv_transpose_shapes(window: Window, width: int, outputs: int, rows: int) -> list[tuple[int, ...]]:
    return [(rows, width, math.prod(window.kernel) * outputs)]


def _split_columns(x: Array, groups: int) -> Array:
    """[groups, all leading axes, last axis / groups]: a view."""
    return x.reshape(-1, groups, x.shape[-1] // groups).swapaxes(0, 1)
