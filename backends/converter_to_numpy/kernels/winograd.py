"""3x3 convolutions by Winograd's F(4x4, 3x3), which needs a quarter of the multiplications."""

import math
from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from converter_to_numpy.kernels.chain import Operation, prepare_chain
from converter_to_numpy.kernels.common import Array, BoundCalls, copy
from converter_to_numpy.kernels.matrices import gemm_from_left
from converter_to_numpy.kernels.windows import Pads, Window, bands, load_band

_TILE = Window((6, 6), (4, 4))
_POINTS = (0, 0.625, -0.625, 1.5, -1.5)
"""Where the polynomials are evaluated, besides infinity. Points near 1 keep rounding errors small."""


def winograd_conv(
    x: Array, weights: Array, *, pads: Pads, then: Sequence[Operation] = (), out: Array, scratch: Array
) -> BoundCalls:
    """The weights are constant, [3, 3, in, out]."""
    chain = yield from prepare_chain(then, out.shape, out.dtype, scratch)
    of_input, of_filter, of_output = _transforms()
    (batch, height, width, outputs), channels = out.shape, x.shape[3]
    filters = (of_filter @ weights.reshape(9, -1)).reshape(36, channels, outputs)
    down, across = math.ceil(height / 4), math.ceil(width / 4)
    shapes = partial(winograd_shapes, channels, across, outputs)
    for (images, rows), (band, one, other) in bands((batch, down), out.dtype, chain.scratch, shapes):
        grid = len(band), rows.stop - rows.start, across
        index = images, slice(4 * rows.start, 4 * rows.stop)
        tiles = np.ndarray((6, 6, *grid, channels), x.dtype, one)
        spectra = np.ndarray(tiles.shape, x.dtype, other)
        multiplied = np.ndarray((6, 6, *grid, outputs), x.dtype, one)
        cells = np.ndarray((4, 4, *grid, outputs), x.dtype, other)
        image = np.ndarray((*grid[:2], 4, across, 4, outputs), x.dtype, one)
        result = out[index] if out.flags.c_contiguous else np.ndarray(out[index].shape, x.dtype, other)

        yield from load_band(x, _TILE._replace(pads=pads), (images, rows), 0, band)
        yield from copy(_TILE.slide(band, *grid[1:]).transpose(3, 4, 0, 1, 2, 5), out=tiles)
        yield from gemm_from_left(of_input, tiles, spectra)
        yield partial(np.matmul, spectra.reshape(36, -1, channels), filters, multiplied.reshape(36, -1, outputs))
        yield from gemm_from_left(of_output, multiplied, cells)
        yield from copy(cells.transpose(2, 3, 0, 4, 1, 5), out=image)
        yield from copy(image.reshape(len(band), -1, 4 * across, outputs)[:, : result.shape[1], :width], out=result)
        yield from chain.deliver(index, result, out)


def winograd_shapes(channels: int, across: int, outputs: int, rows: int) -> list[tuple[int, ...]]:
    """For some rows of tiles: the padded input, and two spaces that the stages write in turn."""
    band = _TILE.span(0, rows), _TILE.span(1, across), channels
    return [band, (rows, across, 36 * max(channels, outputs)), (rows, across, max(36 * channels, 16 * outputs))]


@cache
def _transforms() -> tuple[Array, ...]:
    """Of input tiles, of filters and of output tiles, each for both axes at once: the Toom-Cook construction."""

    def evaluation(terms: int) -> Array:
        return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])

    one_axis = np.linalg.inv(evaluation(6)).T, evaluation(3), evaluation(4).T
    return tuple(np.kron(matrix, matrix).astype(np.float32) for matrix in one_axis)
