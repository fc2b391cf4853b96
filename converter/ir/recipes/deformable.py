"""Deformable convolution, as sampling and a matrix product."""

from collections.abc import Sequence

from converter.ir.builder import Builder
from converter.ir.dims import product
from converter.ir.graph import Tensor
from converter.ir.layers import GridSample
from converter.ir.windows import Pads, count_windows


def deformable_conv(
    b: Builder,
    x: Tensor,
    weights: Tensor,
    offsets: Tensor,
    mask: Tensor | None,
    *,
    strides: Sequence[int],
    dilations: Sequence[int],
    pads: Pads,
    groups: int = 1,
    offset_groups: int = 1,
) -> Tensor:
    """A channels-first convolution in which each tap of each window moves by an offset, and is scaled by `mask`.

    The channels of `offsets` are [offset_groups, *kernel, spatial axes], and those of `mask` [offset_groups, *kernel].
    """
    (batch, channels, *sizes), (outputs, depth, *kernel), rank = x.shape, weights.shape, x.rank - 2
    counts = count_windows(b.check, tuple(sizes), tuple(kernel), tuple(strides), tuple(dilations), pads)
    b.check.same_shape(offsets.shape, (batch, offset_groups * product(kernel) * rank, *counts), "the offset tensor")
    images = b.reshape(x, [batch * offset_groups, channels // offset_groups, *sizes])
    points = []
    for axis, shift in enumerate(b.unstack(b.reshape(offsets, [images.shape[0], *kernel, rank, *counts]), 1 + rank)):
        taps = b.align(b.mul(b.arange(kernel[axis]), dilations[axis]), 2 * rank, axis)
        starts = b.align(b.sub(b.mul(b.arange(counts[axis]), strides[axis]), pads[axis][0]), 2 * rank, rank + axis)
        positions = b.add(shift, b.cast(b.add(taps, starts), x.dtype))
        points.append(b.sub(b.div(b.add(b.mul(positions, 2), 1), sizes[axis]), 1))
    spread = product(kernel) * counts[0], *counts[1:]
    samples = b.apply(GridSample(), images, b.reshape(b.stack(points[::-1], -1), [images.shape[0], *spread, rank]))
    if mask is not None:
        samples = b.mul(samples, b.reshape(mask, [images.shape[0], 1, *spread]))
    patches = b.reshape(samples, [batch, groups, depth * product(kernel), product(counts)])
    y = b.matmul(b.reshape(weights, [groups, outputs // groups, depth * product(kernel)]), patches)
    return b.reshape(y, [batch, outputs, *counts])
