"""Convolutions, and the windows that they share with pooling."""

from collections.abc import Sequence

from converter.errors import InvalidModelError
from converter.ir import Builder, Dim, Shape, Tensor, layers
from converter.ir.dims import product
from converter.ir.windows import Pads, count_windows, extent, same_pads, split_channels
from converter_from_paddle.table import Call, lowers


def window_pads(op: Call, sizes: Shape, kernel: Sequence[Dim], strides: Sequence[int]) -> Pads:
    rank = len(sizes)
    amounts, algorithm = op.numbers("paddings", [0] * rank), op.attribute("padding_algorithm", "EXPLICIT")
    if algorithm == "SAME":
        return same_pads(sizes, kernel, strides, [1] * rank)
    if algorithm == "VALID":
        return ((0, 0),) * rank
    if len(amounts) not in (rank, 2 * rank):
        raise InvalidModelError(f"paddings {amounts} do not fit {rank} spatial axes")
    return tuple(zip(amounts, amounts) if len(amounts) == rank else zip(amounts[::2], amounts[1::2]))


def _window(op: Call, sizes: Shape, kernel: Shape) -> tuple[tuple[int, ...], tuple[int, ...], Pads]:
    ones = (1,) * len(sizes)
    strides, dilations = tuple(op.numbers("strides", ones)), tuple(op.numbers("dilations", ones))
    if op.attribute("padding_algorithm", "") == "SAME":  # Paddle drops the dilation then
        dilations = ones
    return strides, dilations, window_pads(op, sizes, kernel, strides)


@lowers("conv2d depthwise_conv2d conv3d", "Input Filter -> Output")
def conv(b: Builder, op: Call, x: Tensor, weights: Tensor) -> Tensor:
    _, _, sizes = split_channels(b.check, x.type, op.channel_axis())
    layer = layers.Conv(*_window(op, sizes, weights.shape[2:]), op.number("groups", 1), op.channel_axis())
    return b.apply(layer, x, weights)


@lowers("conv2d_transpose depthwise_conv2d_transpose conv3d_transpose", "Input Filter | output_size -> Output")
def conv_transpose(b: Builder, op: Call, x: Tensor, weights: Tensor) -> Tensor:
    _, _, sizes = split_channels(b.check, x.type, op.channel_axis())
    strides, dilations, pads = _window(op, sizes, weights.shape[2:])
    extra = op.sizes("output_padding", []) or [0] * len(sizes)
    for axis, wanted in enumerate(op.sizes("output_size", [])):
        full = (sizes[axis] - 1) * strides[axis] + extent(weights.shape[2 + axis], dilations[axis])
        extra[axis] = wanted - full + sum(pads[axis])
    crops = tuple((before, after - more) for (before, after), more in zip(pads, extra))
    layer = layers.ConvTranspose(strides, dilations, crops, op.number("groups", 1), op.channel_axis())
    return b.apply(layer, x, weights)


@lowers("unfold", "X -> Y")
def unfold(b: Builder, op: Call, x: Tensor) -> Tensor:
    kernel, strides, dilations = (tuple(op.numbers(name)) for name in ("kernel_sizes", "strides", "dilations"))
    top, left, bottom, right = op.numbers("paddings")
    pads = (top, bottom), (left, right)
    counts = count_windows(b.check, x.shape[2:], kernel, strides, dilations, pads)
    patches = b.pad(x, [(0, 0), (0, 0), *pads])
    for axis in (1, 0):
        taps = b.unsqueeze(b.mul(b.arange(kernel[axis]), dilations[axis]), [1])
        patches = b.gather(patches, b.add(taps, b.mul(b.arange(counts[axis]), strides[axis])), 2 + axis)
    patches = b.transpose(patches, [0, 1, 2, 4, 3, 5])
    return b.reshape(patches, [x.shape[0], x.shape[1] * product(kernel), product(counts)])
