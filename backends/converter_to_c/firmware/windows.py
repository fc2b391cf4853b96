"""How a layer lies on its input, as a kernel sees it."""

import math
from typing import NamedTuple

from converter.ir import Shape, Tensor, TensorType, layers
from converter_to_c.firmware.structures import Window


class Placement(NamedTuple):
    window: Window
    steps: int
    images: int

    @property
    def pixels(self) -> int:
        """Of one output image."""
        return self.steps * self.window.out_width


def has_fixed_sizes(*tensors: Tensor) -> bool:
    return all(isinstance(size, int) for x in tensors for size in x.shape)


def on_image(
    layer: layers.Conv | layers.MaxPool | layers.AveragePool, kernel: Shape, x: TensorType, y: TensorType
) -> Placement | None:
    """A sequence counts as an image of one column. None for a volume, and for channels that come first."""
    if x.rank not in (3, 4) or layer.channel_axis == 1:
        return None

    def pair(values: Shape, second: int = 1) -> tuple[int, int]:
        return int(values[0]), int(values[1]) if len(values) > 1 else second

    steps, out_width = pair(y.shape[1:-1])
    pads = pair(tuple(before for before, _ in layer.pads), 0)
    sliding = *pair(kernel), *pair(layer.strides), *pair(layer.dilations), *pads
    return Placement(Window(*pair(x.shape[1:-1]), int(x.shape[-1]), out_width, *sliding), steps, int(x.shape[0]))


def on_vectors(x: TensorType) -> Placement:
    """For a fully connected layer, which is a 1x1 convolution on the vectors along the last axis."""
    *leading, channels = map(int, x.shape)
    height = leading[1] if len(leading) > 1 and leading[0] == 1 else 1
    width = math.prod(leading) // height
    return Placement(Window(height, width, channels, width), height, 1)


def has_cells_in_every_window(placement: Placement) -> bool:
    """The pooling kernels have no answer for a window that lies wholly in the padding, nor for one with holes."""
    w = placement.window
    last_top, last_left = (placement.steps - 1) * w.stride_y - w.pad_top, (w.out_width - 1) * w.stride_x - w.pad_left
    starts_inside = w.pad_top < w.kernel_height and w.pad_left < w.kernel_width
    return starts_inside and last_top < w.height and last_left < w.width and w.dilation_y == w.dilation_x == 1
