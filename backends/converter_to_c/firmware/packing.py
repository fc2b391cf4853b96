"""Lays a layer's constants out as its kernel reads them. The headers in c/ describe each layout."""

import numpy as np

from converter.ir import Array


def joined(*parts: Array) -> Array:
    """The bytes of the parts, one after another."""
    return np.frombuffer(b"".join(part.astype(part.dtype.newbyteorder("<")).tobytes() for part in parts), np.uint8)


def padded(array: Array, *multiples: int) -> Array:
    """With zeros, so that its first axes are multiples of these."""
    pads = [(0, -size % multiple) for size, multiple in zip(array.shape, multiples)]
    return np.pad(array, pads + [(0, 0)] * (array.ndim - len(pads)))


def as_patches(weights: Array) -> Array:
    """From [outputs, channels, *kernel] to [outputs, terms], in the order of a window's elements."""
    return np.moveaxis(weights, 1, -1).reshape(len(weights), -1)


def channel_data(bias: Array, multipliers: Array, shifts: Array) -> Array:
    columns = bias.astype(np.int32), multipliers.astype(np.int32), shifts.astype(np.int8)
    return joined(*(padded(column, 4) for column in columns))


def in_chunks(weights: Array, chunk: int) -> Array:
    """From [outputs, terms] to [outputs / 4][terms / chunk][4][chunk]."""
    whole = padded(weights.astype(np.int8), 4, chunk)
    return whole.reshape(len(whole) // 4, 4, -1, chunk).swapaxes(1, 2)


def depthwise_weights(weights: Array, chunk: int) -> Array:
    """From [channels, taps] to [channels / 4][taps][4]."""
    groups = padded(weights.astype(np.int16), 4).reshape(-1, 4, weights.shape[1])
    return (groups[:, [0, 2, 1, 3]] if chunk == 4 else groups).swapaxes(1, 2)


def float_weights(weights: Array, bias: Array) -> Array:
    """From [outputs, terms] to [outputs / 8][1 + terms][8], where the bias comes first."""
    rows = padded(np.column_stack([bias, weights]), 8)
    return np.ascontiguousarray(rows.reshape(len(rows) // 8, 8, -1).swapaxes(1, 2)).reshape(-1)
