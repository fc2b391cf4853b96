"""The layers that change an image's size."""

import numpy as np

from converter.ir import Builder, Shape, Tensor, layers
from converter.ir.boxes import reorg
from converter.ir.windows import Pads

from ..table import SECTIONS, Operator, as_image


@SECTIONS.register("maxpool")
def max_pool(b: Builder, op: Operator, x: Tensor) -> Tensor:
    x = as_image(b, x)
    if op.section.flag("maxpool_depth"):
        count = op.section.integer("out_channels", 1, least=1)
        b.check.equal(x.shape[1] % count, 0, f"{x.shape[1]} channels do not divide by out_channels")
        return b.reduce("max", b.reshape(x, (x.shape[0], x.shape[1] // count, count, *x.shape[2:])), [1])
    (kernel, strides, pads), antialiasing = _window(b, op), op.section.integer("antialiasing", 0)
    if antialiasing:
        return blur(b, b.apply(layers.MaxPool(kernel, (1, 1), (1, 1), pads), x), antialiasing, strides)
    return b.apply(layers.MaxPool(kernel, strides, (1, 1), pads), x)


@SECTIONS.register("local_avgpool")
def average_pool(b: Builder, op: Operator, x: Tensor) -> Tensor:
    kernel, strides, pads = _window(b, op)
    return b.apply(layers.AveragePool(kernel, strides, (1, 1), pads), as_image(b, x))


def _window(b: Builder, op: Operator) -> tuple[Shape, tuple[int, ...], Pads]:
    """The kernel, the strides and the pads. `padding` is that of both sides together, and its odd cell comes last."""
    stride = op.section.integer("stride", 1, least=1)
    strides = tuple(op.section.integer(key, stride, least=1) for key in ("stride_y", "stride_x"))
    size = op.section.integer("size", stride, least=1)
    padding = op.section.integer("padding", size - 1, least=0)
    b.check.that(padding <= 2 * (size - 1), "with so much padding, a window could hold no cell of the image")
    return (size, size), strides, ((padding // 2, padding - padding // 2),) * 2


def blur(b: Builder, x: Tensor, antialiasing: int, strides: tuple[int, ...]) -> Tensor:
    """With `antialiasing`, a layer runs at stride 1, and this fixed filter takes the strides."""
    taps, pad = ([0.5, 0.5], 0) if antialiasing == 2 else ([0.25, 0.5, 0.25], 1)
    filters = b.full((x.shape[1], 1, len(taps), len(taps)), np.outer(taps, taps), np.float32)
    return b.apply(layers.Conv(strides, (1, 1), ((pad, pad),) * 2, int(x.shape[1])), x, filters)


@SECTIONS.register("avgpool")
def global_average(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.as_matrix(b.apply(layers.GlobalAveragePool(), as_image(b, x)), 1)


@SECTIONS.register("upsample")
def upsample(b: Builder, op: Operator, x: Tensor) -> Tensor:
    """`scale` multiplies the values. A negative stride shrinks the image, by adding up each block."""
    x, stride, scale = as_image(b, x), op.section.integer("stride", 2), op.section.number("scale", 1)
    b.check.that(stride != 0, "the stride is 0")
    if stride > 0:
        sizes = tuple(size * stride for size in x.shape[2:])
        y = b.apply(layers.Resize((2, 3), sizes, "nearest", "half_pixel", rounding="half_down"), x)
    else:
        _check_blocks(b, x, -stride)
        block, scale = (-stride, -stride), scale * stride * stride
        y = b.apply(layers.AveragePool(block, block, (1, 1), ((0, 0),) * 2), x)
    return y if scale == 1 else b.mul(y, scale)


@SECTIONS.register("reorg")
def passthrough(b: Builder, op: Operator, x: Tensor) -> Tensor:
    x, stride = as_image(b, x), op.section.integer("stride", 1, least=1)
    b.check.equal(x.shape[1] % stride**2, 0, f"{x.shape[1]} channels do not divide by the stride's square")
    return reorg(b, x, stride, reverse=op.section.flag("reverse"))


@SECTIONS.register("reorg3d")
def space_to_depth(b: Builder, op: Operator, x: Tensor) -> Tensor:
    x, stride = as_image(b, x), op.section.integer("stride", 1, least=1)
    _check_blocks(b, x, stride)
    (batch, channels), (rows, columns) = x.shape[:2], (size // stride for size in x.shape[2:])
    blocks = b.reshape(x, (batch, channels, rows, stride, columns, stride))
    return b.reshape(b.transpose(blocks, [0, 3, 5, 1, 2, 4]), (batch, channels * stride**2, rows, columns))


@SECTIONS.register("crop")
def crop(b: Builder, op: Operator, x: Tensor) -> Tensor:
    """At inference it takes the middle, and unless `noadjust` is set, it maps the range 0 to 1 onto -1 to 1."""
    x = as_image(b, x)
    for axis, key in (2, "crop_height"), (3, "crop_width"):
        size = op.section.integer(key, 1, least=1)
        x = b.narrow(x, axis, (x.shape[axis] - size) // 2, size)
    return x if op.section.flag("noadjust") else b.sub(b.mul(x, 2), 1)


def _check_blocks(b: Builder, x: Tensor, stride: int) -> None:
    for size in x.shape[2:]:
        b.check.equal(size % stride, 0, f"the image's size {size} does not divide by the stride {stride}")
