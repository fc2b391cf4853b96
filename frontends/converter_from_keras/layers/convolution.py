"""Convolutions and pools. Keras keeps a kernel as [*size, in, out]."""

from typing import NamedTuple, Self

import numpy as np

from converter.ir import Array, Builder, Dim, Shape, Tensor, adaptive_pool, layers
from converter.ir.dims import maximum
from converter.ir.windows import Pads, extent, same_pads
from converter_from_keras.calls import Call, Options
from converter_from_keras.layers.activations import with_activation
from converter_from_keras.table import layer


def in_ranks(*patterns: str, ranks: str = "123") -> list[str]:
    return [pattern.format(rank) for pattern in patterns for rank in ranks]


def spatial_rank(b: Builder, call: Call, x: Tensor) -> int:
    """The number in the layer's name, which the input must fit."""
    rank = int(next(filter(str.isdigit, call.type)))
    b.check.that(x.rank == rank + 2, f"it takes {rank + 2} axes, and is given {x.type}")
    return rank


def spatial_axes(x: Tensor, channel_axis: int) -> range:
    return range(2, x.rank) if channel_axis == 1 else range(1, x.rank - 1)


class Window(NamedTuple):
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    padding: str
    channel_axis: int

    @classmethod
    def of(cls, b: Builder, options: Options, rank: int, default_strides: tuple[int, ...] | int = 1) -> Self:
        strides, dilations = (
            options.integers("strides", rank, default_strides),
            options.integers("dilation_rate", rank, 1),
        )
        b.check.that(min(*strides, *dilations) >= 1, "its strides and dilations must be positive")
        return cls(strides, dilations, options.choice("padding", "valid", "same", "causal"), options.channel_axis())

    def pads(self, x: Tensor, kernel: Shape) -> Pads:
        if self.padding == "same":
            sizes = tuple(x.shape[axis] for axis in spatial_axes(x, self.channel_axis))
            return same_pads(sizes, kernel, self.strides, self.dilations)
        if self.padding == "causal":
            return tuple((extent(size, dilation) - 1, 0) for size, dilation in zip(kernel, self.dilations))
        return ((0, 0),) * len(kernel)

    def convolve(self, b: Builder, x: Tensor, filters: Tensor, *bias: Tensor, groups: int = 1) -> Tensor:
        """The filters are [out, in / groups, *size]."""
        conv = layers.Conv(self.strides, self.dilations, self.pads(x, filters.shape[2:]), groups, self.channel_axis)
        return b.apply(conv, x, filters, *bias)

    def pool(self, b: Builder, x: Tensor, size: tuple[int, ...], *, is_max: bool) -> Tensor:
        pool = layers.MaxPool if is_max else layers.AveragePool
        return b.apply(pool(size, self.strides, self.dilations, self.pads(x, size), self.channel_axis), x)


def as_filters(kernel: Array) -> Array:
    return np.moveaxis(kernel, (-1, -2), (0, 1))


def _kernel(b: Builder, call: Call, name: str, rank: int) -> Array:
    kernel = call.array(name, rank + 2)
    b.check.same_shape(kernel.shape[:rank], call.options.integers("kernel_size", rank), "its kernel")
    return kernel


def _finish(b: Builder, call: Call, y: Tensor, channel_axis: int) -> Tensor:
    b.check.equal(y.shape[channel_axis], call.options.integer("filters"), "its kernel does not fit its filters")
    return with_activation(b, call, y)


@layer(*in_ranks("Conv{}D", "Convolution{}D"))
def _conv(b: Builder, call: Call, x: Tensor) -> Tensor:
    """Keras 2 takes several axes as the batch."""
    rank = int(call.type[-2])
    batch, image = x.shape[: -rank - 1], x.shape[-rank - 1 :]
    b.check.that(bool(batch), f"it takes {rank + 2} axes, and is given {x.type}")
    window, filters = Window.of(b, call.options, rank), as_filters(_kernel(b, call, "kernel", rank))
    operands = call.constant(b, "kernel", filters), *call.weights(b, "bias")
    y = window.convolve(b, b.reshape(x, [-1, *image]), *operands, groups=call.options.integer("groups", 1))
    return _finish(b, call, b.reshape(y, [*batch, *y.shape[1:]]), -1 if window.channel_axis == -1 else -rank - 1)


def _depthwise(b: Builder, call: Call, x: Tensor, name: str, *bias: Tensor) -> tuple[Tensor, Window]:
    rank = spatial_rank(b, call, x)
    call.options.ignore("depth_multiplier", "groups")  # the kernel shows the first, and Keras pays no heed to the other
    window, kernel = Window.of(b, call.options, rank), _kernel(b, call, name, rank)
    filters = as_filters(kernel.reshape(*kernel.shape[:rank], 1, kernel.shape[-2] * kernel.shape[-1]))
    return window.convolve(b, x, call.constant(b, name, filters), *bias, groups=kernel.shape[-2]), window


@layer(*in_ranks("DepthwiseConv{}D", ranks="12"))
def _depthwise_conv(b: Builder, call: Call, x: Tensor) -> Tensor:
    return with_activation(b, call, _depthwise(b, call, x, "kernel", *call.weights(b, "bias"))[0])


@layer(*in_ranks("SeparableConv{}D", ranks="12"))
def _separable_conv(b: Builder, call: Call, x: Tensor) -> Tensor:
    y, window = _depthwise(b, call, x, "depthwise_kernel")
    ones = (1,) * len(window.strides)
    filters = call.constant(b, "pointwise_kernel", as_filters(call.array("pointwise_kernel", x.rank)))
    y = Window(ones, ones, "valid", window.channel_axis).convolve(b, y, filters, *call.weights(b, "bias"))
    return _finish(b, call, y, window.channel_axis)


@layer(*in_ranks("Conv{}DTranspose"))
def _conv_transpose(b: Builder, call: Call, x: Tensor) -> Tensor:
    """The gradient of the convolution that would turn its output into its input. The kernel is [*size, out, in]."""
    rank, options = spatial_rank(b, call, x), call.options
    b.check.that(options.integer("groups", 1) == 1, "a transposed convolution has no groups")
    window, kernel = Window.of(b, options, rank), _kernel(b, call, "kernel", rank)
    extras = options.integers("output_padding", rank) if options.get("output_padding", None) is not None else None
    crops: list[tuple[Dim, Dim]] = []
    for axis, (stride, dilation) in enumerate(zip(window.strides, window.dilations)):
        width = extent(kernel.shape[axis], dilation)
        if window.padding == "valid":
            total = -(extras[axis] if extras else maximum(stride - width, 0))
        else:
            total = width - width % 2 - extras[axis] if extras else width - stride
        before = maximum(total, 0) // 2
        crops.append((before, total - before))
    conv = layers.ConvTranspose(window.strides, window.dilations, tuple(crops), 1, window.channel_axis)
    y = b.apply(conv, x, call.constant(b, "kernel", as_filters(kernel)), *call.weights(b, "bias"))
    return _finish(b, call, y, window.channel_axis)


@layer(*in_ranks("MaxPooling{}D", "AveragePooling{}D"))
def _pool(b: Builder, call: Call, x: Tensor) -> Tensor:
    size = call.options.integers("pool_size", rank := spatial_rank(b, call, x), 2)
    return Window.of(b, call.options, rank, size).pool(b, x, size, is_max="Max" in call.type)


@layer(*in_ranks("GlobalMaxPooling{}D", "GlobalAveragePooling{}D"))
def _global_pool(b: Builder, call: Call, x: Tensor) -> Tensor:
    rank, channel_axis = spatial_rank(b, call, x), call.options.channel_axis()
    axes = spatial_axes(x, channel_axis)
    if "Max" in call.type:
        y = b.reduce("max", x, axes, keep=True)
    elif rank == 1 and call.mask:
        mask = b.unsqueeze(call.mask, [channel_axis])
        counts = b.reduce("sum", b.cast(mask, x.dtype), axes, keep=True)
        y = b.div(b.reduce("sum", b.where(mask, x, 0), axes, keep=True), counts)
    else:
        y = b.apply(layers.GlobalAveragePool(channel_axis), x)
    return y if call.options.flag("keepdims") else b.squeeze(y, axes)


@layer(*in_ranks("AdaptiveMaxPooling{}D", "AdaptiveAveragePooling{}D"))
def _adaptive_pool(b: Builder, call: Call, x: Tensor) -> Tensor:
    bins = call.options.integers("output_size", spatial_rank(b, call, x))
    return adaptive_pool(b, x, bins, call.options.channel_axis(), is_max="Max" in call.type)


@layer(*in_ranks("LocallyConnected{}D", ranks="12"))
def _locally_connected(b: Builder, call: Call, x: Tensor) -> Tensor:
    """Each position has a kernel of its own: [positions, the values in a window, out]."""
    rank, options = spatial_rank(b, call, x), call.options
    window, size = Window.of(b, options, rank), options.integers("kernel_size", rank)
    is_usual = options.integer("implementation", 1) == 1 and (window.padding, window.channel_axis) == ("valid", -1)
    b.check.that(is_usual, "only its first implementation is supported, with channels last")
    taps = [x]
    for axis, (width, stride) in enumerate(zip(size, window.strides), 1):
        length = x.shape[axis] - width + 1
        taps = [b.slice(tap, axis, start, start + length, stride) for tap in taps for start in range(width)]
    patches, kernel = b.concat(taps, -1), call.constant(b, "kernel", call.array("kernel", 3))
    y = b.matmul(b.reshape(patches, [x.shape[0], kernel.shape[0], 1, kernel.shape[1]]), kernel)
    y = b.reshape(y, [*patches.shape[:-1], kernel.shape[2]])
    for bias in call.weights(b, "bias"):
        y = b.add(y, bias)
    return _finish(b, call, y, -1)
