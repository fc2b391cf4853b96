"""Pooling, resizing, and moves between space and depth or batch."""

from converter.errors import UnsupportedError
from converter.ir import Builder, Shape, Tensor, dims, layers, windows
from converter_from_tflite.operation import Op, register
from converter_from_tflite.ops.common import activate, check_rank, fixed, pairs_of, positive, zero_of
from converter_from_tflite.ops.linear import window_pads


def pool_window(op: Op, x: Tensor) -> tuple[Shape, Shape, tuple[int, ...], windows.Pads]:
    """The kernel, strides, dilations and pads."""
    check_rank(x, 4)
    kernel = positive(op, "filter_height"), positive(op, "filter_width")
    strides = positive(op, "stride_h"), positive(op, "stride_w")
    return kernel, strides, (1, 1), window_pads(op, x.shape[1:-1], kernel, strides, (1, 1))


def pool_layer(op: Op, x: Tensor) -> layers.MaxPool | layers.AveragePool:
    layer = layers.MaxPool if op.type == "MAX_POOL_2D" else layers.AveragePool
    return layer(*pool_window(op, x), channel_axis=-1)


@register("MAX_POOL_2D", "AVERAGE_POOL_2D")
def pool(b: Builder, op: Op, x: Tensor) -> Tensor:
    return activate(b, op, b.apply(pool_layer(op, x), x))


@register("L2_POOL_2D")
def l2_pool(b: Builder, op: Op, x: Tensor) -> Tensor:
    mean_square = b.apply(layers.AveragePool(*pool_window(op, x), channel_axis=-1), b.mul(x, x))
    return activate(b, op, b.elementwise("sqrt", mean_square))


@register("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(b: Builder, op: Op, x: Tensor, size: Tensor) -> Tensor:
    return b.apply(resize_layer(b, op, x, size), x)


def resize_layer(b: Builder, op: Op, x: Tensor, size: Tensor) -> layers.Resize:
    corners, centres = op.options.flag("align_corners"), op.options.flag("half_pixel_centers")
    if corners and centres:
        raise UnsupportedError("align_corners and half_pixel_centers exclude each other")
    b.check.equal(x.rank, 4, "the input has the wrong rank")
    return layers.Resize(
        axes=(1, 2),
        sizes=b.as_sizes(b.sizes(size)),
        mode="linear" if op.type == "RESIZE_BILINEAR" else "nearest",
        coordinates="align_corners" if corners else "half_pixel" if centres else "asymmetric",
        rounding="half_up" if corners or centres else "floor",
    )


@register("SPACE_TO_DEPTH")
def space_to_depth(b: Builder, op: Op, x: Tensor) -> Tensor:
    check_rank(x, 4)
    (batch, height, width, channels), block = x.shape, positive(op, "block_size")
    blocks = b.reshape(x, [batch, height // block, block, width // block, block * channels])
    return b.reshape(b.move_axis(blocks, 2, 3), [batch, height // block, width // block, block * block * channels])


@register("DEPTH_TO_SPACE")
def depth_to_space(b: Builder, op: Op, x: Tensor) -> Tensor:
    check_rank(x, 4)
    (batch, height, width, channels), block = x.shape, positive(op, "block_size")
    blocks = b.reshape(x, [batch, height, width, block, channels // block])
    return b.reshape(b.move_axis(blocks, 3, 2), [batch, height * block, width * block, channels // (block * block)])


@register("SPACE_TO_BATCH_ND")
def space_to_batch(b: Builder, op: Op, x: Tensor, block_shape: Tensor, pads: Tensor) -> Tensor:
    blocks = _block_sizes(b, x, block_shape)
    batch, *sizes, channels = (x := b.pad(x, [(0, 0), *pairs_of(b, pads), (0, 0)], fill=zero_of(op))).shape
    counts = [size // block for size, block in zip(sizes, blocks, strict=True)]
    split = b.reshape(x, [batch, *(size for pair in zip(counts, blocks) for size in pair), channels])
    return b.reshape(b.transpose(split, _blocks_first(len(blocks))), [batch * dims.product(blocks), *counts, channels])


@register("BATCH_TO_SPACE_ND")
def batch_to_space(b: Builder, op: Op, x: Tensor, block_shape: Tensor, crops: Tensor) -> Tensor:
    blocks = _block_sizes(b, x, block_shape)
    batch, (_, *counts, channels), order = x.shape[0] // dims.product(blocks), x.shape, _blocks_first(len(blocks))
    split = b.transpose(b.reshape(x, [*blocks, batch, *counts, channels]), map(order.index, range(len(order))))
    y = b.reshape(split, [batch, *(count * block for count, block in zip(counts, blocks, strict=True)), channels])
    b.check.equal(crops.size, 2 * len(blocks), "needs two crops for each axis of the block")
    for axis, (before, after) in enumerate(pairs_of(b, crops), start=1):
        y = b.narrow(y, axis, before, y.shape[axis] - before - after)
    return y


def _block_sizes(b: Builder, x: Tensor, block_shape: Tensor) -> list[int]:
    blocks = fixed(b, block_shape, "block shape")
    check_rank(x, len(blocks) + 2)
    b.check.at_least(min(blocks, default=1), 1, "a block's size must be positive")
    return blocks


def _blocks_first(rank: int) -> list[int]:
    """From [batch, count, block, count, block, ..., channels] to [*blocks, batch, *counts, channels]."""
    return [*range(2, 2 * rank + 1, 2), 0, *range(1, 2 * rank + 2, 2)]
