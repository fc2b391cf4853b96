"""The layers of YOLO, which Darknet, Paddle and Caffe's forks all have."""

from converter.ir.builder import Builder
from converter.ir.graph import Tensor
from converter.ir.recipes.box_coding import cell_grid
from converter.ir.recorder import Operand


def yolo_cells(b: Builder, x: Tensor, anchors: int, fields: int) -> Tensor:
    """A head's input [batch, anchors * fields, rows, columns], as [batch, rows, columns, anchors, fields]."""
    b.check.that(x.rank == 4, f"needs an image, but got the shape {list(x.shape)}")
    batch, channels, rows, columns = x.shape
    reason = f"{anchors} anchors with {fields} values each need {anchors * fields} channels, but there are {channels}"
    b.check.equal(channels, anchors * fields, reason)
    return b.reshape(b.move_axis(x, 1, -1), (batch, rows, columns, anchors, fields))


def decode_yolo(
    b: Builder, offsets: Tensor, factors: Tensor, anchors: Operand, scale_x_y: float = 1
) -> tuple[Tensor, Tensor]:
    """The boxes' centres and sizes, as fractions of the image.

    `offsets` place each centre in its cell, from 0 to 1, and `scale_x_y` stretches them about the cell's middle.
    `factors` multiply the `anchors` [anchors, 2], which are fractions of the image too. Both `offsets` and `factors`
    are [batch, rows, columns, anchors, 2].
    """
    rows, columns = offsets.shape[1:3]
    if scale_x_y != 1:
        offsets = b.sub(b.mul(offsets, scale_x_y), (scale_x_y - 1) / 2)
    grid = b.unsqueeze(cell_grid(b, rows, columns, offsets.dtype), [2])
    return b.div(b.add(offsets, grid), [columns, rows]), b.mul(factors, anchors)


def reorg(b: Builder, x: Tensor, stride: int, *, reverse: bool = False) -> Tensor:
    """YOLOv2's passthrough. Its result has the shape that SpaceToDepth gives, but another order.

    It reads the input's memory as if that were an image `stride` times as wide. The reverse is a plain DepthToSpace.
    """
    b.check.that(x.rank == 4, f"needs an image, but got the shape {list(x.shape)}")
    (batch, channels, height, width), area = x.shape, stride * stride
    if reverse:
        b.check.equal(channels % area, 0, f"{channels} channels do not divide by the stride's square, {area}")
        blocks = b.reshape(x, (batch, stride, stride, channels // area * height, width))
        shape = batch, channels // area, height * stride, width * stride
        return b.reshape(b.transpose(blocks, [0, 3, 1, 4, 2]), shape)
    for size in (height, width):
        b.check.equal(size % stride, 0, f"the image's size {size} does not divide by the stride {stride}")
    blocks = b.reshape(x, (batch, channels * height // area, stride, width, stride))
    return b.reshape(b.transpose(blocks, [0, 2, 4, 1, 3]), (batch, channels * area, height // stride, width // stride))
