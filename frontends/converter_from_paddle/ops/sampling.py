"""Operators that read an image between its cells."""

from converter.ir import Builder, Tensor, deformable_conv, layers
from converter.ir.dims import maximum, product
from converter_from_paddle.ops.boxes import image_of_each
from converter_from_paddle.table import Call, lowers


@lowers("grid_sample grid_sampler", "X Grid -> Output")
def grid_sample(b: Builder, op: Call, x: Tensor, grid: Tensor) -> Tensor:
    mode = op.choice("mode", {"bilinear": "linear", "nearest": "nearest"}, "bilinear")
    outside = op.choice("padding_mode", {name: name for name in ("zeros", "border", "reflection")}, "zeros")
    return b.apply(layers.GridSample(mode, outside, op.attribute("align_corners", True)), x, grid)


@lowers("affine_grid", "Theta | output_shape -> Output")
def affine_grid(b: Builder, op: Call, theta: Tensor) -> Tensor:
    sizes, aligned = b.as_sizes(op.sizes("OutputShape output_shape")[2:]), op.attribute("align_corners", True)
    columns = [b.full(sizes, 1, theta.dtype)]
    for axis, size in enumerate(sizes):
        doubled = b.cast(b.sub(b.mul(b.arange(size), 2), maximum(size - 1, int(aligned))), theta.dtype)
        line = b.div(doubled, maximum(size - 1, 1) if aligned else size)
        columns.insert(0, b.broadcast(b.align(line, len(sizes), axis), sizes))
    points = b.reshape(b.stack(columns, -1), [product(sizes), len(columns)])
    return b.reshape(b.matmul(points, b.transpose(theta, [0, 2, 1])), [theta.shape[0], *sizes, len(sizes)])


@lowers("deformable_conv deformable_conv_v1", "Input Offset Filter Mask? -> Output")
def deformable(b: Builder, op: Call, x: Tensor, offsets: Tensor, weights: Tensor, mask: Tensor | None) -> Tensor:
    return deformable_conv(
        b,
        x,
        weights,
        offsets,
        mask,
        strides=op.numbers("strides"),
        dilations=op.numbers("dilations"),
        pads=tuple((amount, amount) for amount in op.numbers("paddings")),
        groups=op.number("groups", 1),
        offset_groups=op.number("deformable_groups", 1),
    )


@lowers("roi_align", "X ROIs RoisNum? -> Out")
def roi_align(b: Builder, op: Call, x: Tensor, boxes: Tensor, counts: Tensor | None) -> Tensor:
    bins, samples = (op.number("pooled_height"), op.number("pooled_width")), max(op.number("sampling_ratio", 0), 0)
    layer = layers.RoiAlign(bins, op.number("spatial_scale", 1.0), samples, op.attribute("aligned", False))
    return b.apply(layer, x, boxes, image_of_each(b, boxes, counts, x.shape[0]))
