"""Convolutions, over any number of spatial axes. The channel axis is 1 or -1."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from converter.ir.checks import Checks
from converter.ir.dims import Dim, minimum, product
from converter.ir.layer import Spatial
from converter.ir.types import Array, TensorType
from converter.ir.windows import (
    Pads,
    check_window,
    count_windows,
    describe_window,
    extent,
    join_channels,
    sliding_windows,
    split_channels,
)

if TYPE_CHECKING:
    from converter.ir.graph import Tensor


class _Convolution(Spatial):
    sums_products = True
    output_channel_axis: ClassVar[int]
    """Of the weights."""


@dataclass(frozen=True, eq=False, repr=False)
class Conv(_Convolution):
    """Cross-correlation of a zero-padded input with weights [out, in / groups, *kernel], and perhaps a bias [out]."""

    output_channel_axis = 0
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    pads: Pads
    groups: int = 1
    channel_axis: int = 1

    def infer(self, check: Checks, x: TensorType, weights: TensorType, *bias: TensorType) -> TensorType:
        batch, channels, sizes = split_channels(check, x, self.channel_axis)
        reason = _check_weights(check, x, weights, self.groups)
        check.equal(channels, weights.shape[1] * self.groups, reason)
        if bias:
            check.same_shape(bias[0].shape, weights.shape[:1], "the bias")
        counts = count_windows(check, sizes, weights.shape[2:], self.strides, self.dilations, self.pads)
        dtype = check.same_dtype(x, weights, *bias, kinds="iuf")
        return TensorType(dtype, join_channels(batch, weights.shape[0], counts, self.channel_axis))

    def evaluate(self, x: Array, weights: Array, bias: Array | None = None) -> Array:
        x = np.moveaxis(x, self.channel_axis, 1)
        outputs, depth, *kernel = weights.shape
        windows = sliding_windows(x, kernel, self.strides, self.dilations, self.pads, 0)
        counts = windows.shape[2 : x.ndim]
        patches = windows.reshape(len(x), self.groups, depth, math.prod(counts), math.prod(kernel))
        filters = weights.reshape(self.groups, outputs // self.groups, depth, math.prod(kernel))
        y: Array = np.einsum("ngcpk,gock->npgo", patches, filters, optimize=True).reshape(len(x), *counts, outputs)
        return np.moveaxis(y if bias is None else y + bias, -1, self.channel_axis)

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return 2 * outputs[0].size * product(inputs[1].shape[1:])

    def title(self, *inputs: Tensor) -> str:
        window = describe_window(inputs[1].shape[2:], self.strides, self.dilations)
        if self.groups > 1 and inputs[1].shape[1] == 1:
            return f"Depthwise conv {window}"
        return f"Conv {window}, {self.groups} groups" if self.groups > 1 else f"Conv {window}"


@dataclass(frozen=True, eq=False, repr=False)
class ConvTranspose(_Convolution):
    """Spreads each input cell over a window, with weights [in, out / groups, *kernel], and perhaps a bias [out].

    `crops` are cut from the full result. A negative one adds cells, which hold the bias alone.
    """

    output_channel_axis = 1
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    crops: Pads
    groups: int = 1
    channel_axis: int = 1

    def infer(self, check: Checks, x: TensorType, weights: TensorType, *bias: TensorType) -> TensorType:
        batch, channels, sizes = split_channels(check, x, self.channel_axis)
        check.equal(channels, weights.shape[0], _check_weights(check, x, weights, self.groups))
        outputs, kernel = weights.shape[1] * self.groups, weights.shape[2:]
        if bias:
            check.same_shape(bias[0].shape, (outputs,), "the bias")
        check_window(check, sizes, kernel, self.strides, self.dilations, self.crops)
        counts = []
        for size, width, stride, dilation, crop in zip(sizes, kernel, self.strides, self.dilations, self.crops):
            counts.append((size - 1) * stride + extent(width, dilation) - sum(crop))
            check.at_least(minimum(size, counts[-1]), 1, "the input is too small")
        dtype = check.same_dtype(x, weights, *bias, kinds="iuf")
        return TensorType(dtype, join_channels(batch, outputs, counts, self.channel_axis))

    def evaluate(self, x: Array, weights: Array, bias: Array | None = None) -> Array:
        x = np.moveaxis(x, self.channel_axis, -1)
        (batch, *sizes, channels), (_, depth, *kernel) = x.shape, weights.shape
        grouped = x.reshape(batch, *sizes, self.groups, channels // self.groups)
        filters = weights.reshape(self.groups, channels // self.groups, depth, *kernel)
        full = [(n - 1) * s + (k - 1) * d + 1 for n, k, s, d in zip(sizes, kernel, self.strides, self.dilations)]
        y = np.zeros((batch, *full, self.groups * depth), x.dtype)
        for tap in np.ndindex(*kernel):
            cells = [
                slice(t * d, t * d + (n - 1) * s + 1, s) for t, n, s, d in zip(tap, sizes, self.strides, self.dilations)
            ]
            target = y[:, *cells]
            target += np.einsum("...gc,gco->...go", grouped, filters[..., *tap], optimize=True).reshape(target.shape)
        crops = np.array([(0, 0), *self.crops, (0, 0)])
        y = np.pad(y, np.maximum(-crops, 0))
        y = y[*(slice(before, size - after) for size, (before, after) in zip(y.shape, np.maximum(crops, 0)))]
        return np.moveaxis(y if bias is None else y + bias, -1, self.channel_axis)

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return 2 * inputs[0].size * product(inputs[1].shape[1:])

    def title(self, *inputs: Tensor) -> str:
        return f"Transposed conv {describe_window(inputs[1].shape[2:], self.strides, self.dilations)}"


def _check_weights(check: Checks, x: TensorType, weights: TensorType, groups: int) -> str:
    reason = f"weights {list(weights.shape)} in {groups} group(s) do not fit the input {list(x.shape)}"
    check.that(weights.rank == x.rank and groups > 0, reason)
    check.equal(weights.shape[0] % groups, 0, reason)
    return reason
