"""Convolutions by Winograd's method, which needs fewer multiplications for larger weights."""

import math
from dataclasses import replace

import numpy as np

from converter.ir import Array, Builder, Tensor, layers, with_dim
from converter.ir.dims import ceil_div, product
from converter_to_c.kernels.gemm import PackedGemm
from converter_to_c.kernels.winograd import WinogradInput, WinogradOutput
from converter_to_c.kernels.winograd_line import POINTS, WinogradLineInput, WinogradLineOutput
from converter_to_c.selection.direct import direct_convolution, output_size, padded

_MIN_CHANNELS = 16
_MIN_TILES = 9  # With fewer, reading the larger weights takes longer than the saved multiplications.
_SQUARE_FILTER = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_LINE_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)  # The last one is infinity.
_LINE_TAPS = range(3, POINTS)
_TRANSFORM_COST = 35  # For each channel of a tile, it takes as long as this many terms.
_MAX_LINE_COST = 0.65


def by_winograd(b: Builder, layer: layers.Conv, x: Tensor, filters: Array) -> Tensor | None:
    """Without the bias. It gives None where the method would not be quicker."""
    if layer.groups > 1 or min(filters.shape[:2]) < _MIN_CHANNELS:
        return None
    if (filters.shape[2:], layer.strides, layer.dilations) == ((3, 3), (1, 1), (1, 1)):
        return _in_squares(b, layer, x, filters)
    costs = {axis: _line_cost(layer, x, filters, axis) for axis in range(-len(layer.strides), 0)}
    axis = min(costs, key=lambda axis: costs[axis])
    return _along_axis(b, layer, x, filters, axis) if costs[axis] <= _MAX_LINE_COST else None


def _in_squares(b: Builder, layer: layers.Conv, x: Tensor, filters: Array) -> Tensor | None:
    outputs, channels = filters.shape[:2]
    height, width = (output_size(layer, x, filters.shape, axis) for axis in (-2, -1))
    if ceil_div(height, 4) * ceil_div(width, 4) in range(_MIN_TILES):
        return None
    transform = np.kron(_SQUARE_FILTER, _SQUARE_FILTER).astype(np.float32)
    weights = (transform @ filters.reshape(-1, 9).T).reshape(36 * outputs, channels, 1, 1)
    tiles = b.apply(WinogradInput(layer.pads[0][0], layer.pads[1][0], height, width), x)
    pointwise = layers.Conv((1, 1), (1, 1), ((0, 0), (0, 0)), 36, -1)
    return b.apply(WinogradOutput(height, width), b.apply(PackedGemm(pointwise), tiles, b.constant(weights)))


def _line_cost(layer: layers.Conv, x: Tensor, filters: Array, axis: int) -> float:
    """As a share of the direct method's. A dynamic size is taken to be long."""
    taps = filters.shape[axis]
    if taps not in _LINE_TAPS or layer.strides[axis] != 1 or layer.dilations[axis] != 1:
        return math.inf
    sizes = tuple(output_size(layer, x, filters.shape, each) for each in range(-len(layer.strides), 0))
    size, tile = sizes[axis], POINTS + 1 - taps
    if product(with_dim(sizes, len(sizes) + axis, ceil_div(size, tile))) in range(_MIN_TILES):
        return math.inf
    tiles_per_pixel = -(-size // tile) / size if isinstance(size, int) else 1 / tile
    tile_cost = POINTS * filters.size / taps + _TRANSFORM_COST * sum(filters.shape[:2])
    return float(tiles_per_pixel * tile_cost / filters.size)


def _along_axis(b: Builder, layer: layers.Conv, x: Tensor, filters: Array, axis: int) -> Tensor:
    taps, position = filters.shape[axis], x.rank - 1 + axis
    along = position, POINTS + 1 - taps, output_size(layer, x, filters.shape, axis)
    other_pads = [(0, 0), *layer.pads, (0, 0)]
    other_pads[position] = (0, 0)
    tiles = b.apply(WinogradLineInput(*along, layer.pads[axis][0]), padded(b, x, tuple(other_pads)))
    weights = np.expand_dims(np.tensordot(_line_filter(taps), filters, (1, axis)), axis).astype(np.float32)
    grouped = replace(layer, pads=((0, 0),) * len(layer.pads), groups=POINTS)
    products = direct_convolution(b, grouped, tiles, b.constant(weights.reshape(-1, *weights.shape[2:])))
    return b.apply(WinogradLineOutput(*along), products)


def _line_filter(taps: int) -> Array:
    """[point, tap]: a filter's value as a polynomial, over the product of the gaps to the other points."""
    gaps = [math.prod(point - other for other in _LINE_POINTS if other != point) for point in _LINE_POINTS]
    values = np.vander(_LINE_POINTS, taps, increasing=True) / np.array(gaps)[:, None]
    return np.vstack([values, np.eye(taps)[-1]])
