"""Pooling of [batch, height, width, channels]: down the columns first, where the inner loop is a whole row."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from converter_to_numpy.kernels.chain import Operation, prepare_chain
from converter_to_numpy.kernels.common import NO_SCRATCH, Array, BoundCalls
from converter_to_numpy.kernels.reduction import reduce_axis
from converter_to_numpy.kernels.windows import Pads, Window, bands, padded


def max_pool(
    x: Array, *, window: Window, then: Sequence[Operation] = (), out: Array, scratch: Array = NO_SCRATCH
) -> BoundCalls:
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    yield from _pool(np.maximum, lowest, x, window, then, out, scratch)


def average_pool(
    x: Array,
    *,
    window: Window,
    counted: Pads = ((0, 0), (0, 0)),
    then: Sequence[Operation] = (),
    out: Array,
    scratch: Array = NO_SCRATCH,
) -> BoundCalls:
    """Divides each sum by the number of its cells that lie in the image or in the `counted` pads."""
    counts = []
    for axis, (before, after) in enumerate(counted):
        starts = np.arange(out.shape[1 + axis]) * window.strides[axis] - window.pads[axis][0]
        cells = starts[:, None] + np.arange(window.kernel[axis]) * window.dilations[axis]
        counts.append(np.count_nonzero((cells >= -before) & (cells < x.shape[1 + axis] + after), 1))
    divisors = np.outer(*counts).astype(x.dtype)[..., None]
    divisor = divisors.flat[0] if divisors.min() == divisors.max() else divisors
    yield from _pool(np.add, 0, x, window, [(np.divide, ..., divisor), *then], out, scratch)


def pool_shapes(window: Window, channels: int, width: int, rows: int) -> list[tuple[int, ...]]:
    return [window.band_shape(rows, width, channels), (rows, window.span(1, width), channels)]


def _pool(
    combine: np.ufunc, fill: float, x: Array, window: Window, then: Sequence[Operation], out: Array, scratch: Array
) -> BoundCalls:
    chain = yield from prepare_chain(then, out.shape, out.dtype, scratch)
    down = Window((window.kernel[0], 1), (window.strides[0], 1), window.dilations)
    across = Window((1, window.kernel[1]), (1, window.strides[1]), window.dilations)
    shapes = partial(pool_shapes, window, x.shape[3], out.shape[2])
    for index, (band, columns) in bands(out.shape, out.dtype, chain.scratch, shapes):
        source, result = (yield from padded(x, window, index, fill, band)), out[index]
        yield from reduce_axis(combine, down.slide(source, *columns.shape[1:3])[:, :, :, :, 0], 3, columns)
        yield from reduce_axis(combine, across.slide(columns, *result.shape[1:3])[:, :, :, 0], 3, result)
        yield from chain.run(index, result)
