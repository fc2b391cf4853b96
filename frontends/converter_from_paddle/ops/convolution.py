"""Convolutions, and the windows that they share with pooling."""

from collections.abc import Sequence

from converter.errors import InvalidModelError
from converter.ir import Builder, Dim, Shape, Tensor, layers
from converter.ir.dims import maximum, minimum, product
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


def with_overhang(sizes: Shape, extents: Sequence[Dim], strides: Sequence[int], pads: Pads) -> Pads:
    """Paddle's division rounds towards zero, so a window that is too large by less than a stride still counts."""
    if not len(sizes) == len(extents) == len(strides):
        raise InvalidModelError(f"the kernel and the strides do not fit {len(sizes)} spatial axes")
    grown = []
    for size, width, stride, (before, after) in zip(sizes, extents, strides, pads):
        uncovered = width - before - after
        if isinstance(uncovered, int) and uncovered > 1:  # otherwise the window fits even a single cell
            after += minimum(maximum(uncovered - size, 0), stride - 1)
        grown.append((before, after))
    return tuple(grown)


def _window(op: Call, sizes: Shape, kernel: Shape) -> tuple[tuple[int, ...], tuple[int, ...], Pads]:
    ones = (1,) * len(sizes)
    strides, dilations = tuple(op.numbers("strides", ones)), tuple(op.numbers("dilations", ones))
    if op.attribute("padding_algorithm", "") == "SAME":  # Paddle drops the dilation then
        dilations = ones
    return strides, dilations, window_pads(op, sizes, kernel, strides)


@lowers("conv2d depthwise_conv2d conv3d", "Input Filter -> Output")
def conv(b: Builder, op: Call, x: Tensor, weights: Tensor) -> Tensor:
    _, _, sizes = split_channels(b.check, x.type, op.channel_axis())
    strides, dilations, pads = _window(op, sizes, weights.shape[2:])
    if all(isinstance(size, int) for size in sizes):  # pads that depend on the size would slow every convolution
        pads = with_overhang(sizes, list(map(extent, weights.shape[2:], dilations)), strides, pads)
    return b.apply(layers.Conv(strides, dilations, pads, op.number("groups", 1), op.channel_axis()), x, weights)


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
    return patches(b, x, *(op.numbers(name) for name in ("kernel_sizes", "strides", "dilations", "paddings")))


def patches(
    b: Builder, x: Tensor, kernel: list[int], strides: list[int], dilations: list[int], paddings: list[int]
) -> Tensor:
    """[batch, channels * cells of the window, positions]. `paddings` are the top, left, bottom and right."""
    b.check.that(x.rank == 4 and len(paddings) == 4, "needs an image and four paddings")
    top, left, bottom, right = paddings
    pads = (top, bottom), (left, right)
    counts = count_windows(b.check, x.shape[2:], tuple(kernel), tuple(strides), tuple(dilations), pads)
    cells = b.pad(x, [(0, 0), (0, 0), *pads])
    for axis in (1, 0):
        taps = b.unsqueeze(b.mul(b.arange(kernel[axis]), dilations[axis]), [1])
        cells = b.gather(cells, b.add(taps, b.mul(b.arange(counts[axis]), strides[axis])), 2 + axis)
    cells = b.transpose(cells, [0, 1, 2, 4, 3, 5])
    return b.reshape(cells, [x.shape[0], x.shape[1] * product(kernel), product(counts)])
