"""Arranges weights as the kernels read them, and images as they see them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from converter.codegen import Operand
from converter.ir import Array
from converter_to_c.kernels.writer import KernelWriter, Packing

PANEL = 16
"""The output channels whose weights lie side by side. gemm.h and window.h have the same number."""
WORD = 4
"""The bytes that one lane multiplies at a time."""
T = TypeVar("T")


@dataclass(frozen=True)
class Panels:
    """Turns [group, column, *terms] into [panel, term, PANEL], with zeros up to `count` panels a group.

    A term of integers is as many of them as fill a word, which then lie along a fourth axis.
    """

    count: int

    def __call__(self, weights: Array) -> Array:
        groups, columns = weights.shape[:2]
        padded = np.zeros((groups, self.count * PANEL, *weights.shape[2:]), weights.dtype)
        padded[:, :columns] = weights
        if weights.dtype == np.float32:
            return padded.reshape(groups * self.count, PANEL, -1).swapaxes(1, 2)
        words = padded.reshape(groups * self.count, PANEL, -1).view(np.int32)  # Whole words move faster than bytes.
        return np.ascontiguousarray(words.swapaxes(1, 2))[..., None].view(weights.dtype)


def packed_weights(k: KernelWriter, weights: Array, panels: int) -> str:
    channel_axes = (0, 2) if weights.dtype == np.float32 else None
    return k.packed("weights", Packing(weights, Panels(panels), channel_axes))


def in_whole_panels(vector: Array, channels: int, groups: int) -> Array:
    """One value for each channel, as [group, column], with zeros after each group's last channel."""
    grouped = np.broadcast_to(vector.ravel(), channels).reshape(groups, -1)
    return np.pad(grouped, [(0, 0), (0, -grouped.shape[1] % PANEL)])


def two_axes(values: Sequence[T], neutral: T) -> tuple[T, T]:
    """A line is an image of height 1."""
    return (neutral, values[0]) if len(values) == 1 else (values[0], values[1])


def as_image(x: Operand) -> Operand:
    if len(x.shape) == 4:
        return x
    return replace(x, shape=(x.shape[0], 1, *x.shape[1:]), strides=(x.strides[0], 0, *x.strides[1:]))
