"""The general matrix product and convolution, whose options say which axis is which."""

from converter.ir import Builder, Tensor, einsum, layers
from converter_from_tflite.operation import Op, register
from converter_from_tflite.stablehlo.shapes import padded, per_axis


@register("STABLEHLO_DOT_GENERAL")
def dot_general(b: Builder, op: Op, left: Tensor, right: Tensor) -> Tensor:
    """The output has the batch axes, then the other kept axes of each operand."""
    op.options.ignore("precision_config")
    batch, summed = (op.options.integers(f"lhs_{kind}_dimensions") for kind in ("batching", "contracting"))
    partners = per_axis(op, "rhs_batching_dimensions", len(batch))
    partners += per_axis(op, "rhs_contracting_dimensions", len(summed))
    b.check.axes(batch + summed, left.rank)
    b.check.axes(partners, right.rank)
    left_labels = [chr(0x100 + axis) for axis in range(left.rank)]
    right_labels = [chr(0x140 + axis) for axis in range(right.rank)]
    for axis, partner in zip(batch + summed, partners):
        right_labels[partner] = left_labels[axis]
    result = [left_labels[axis] for axis in batch]
    result += [label for label in left_labels if label not in right_labels]
    result += [label for label in right_labels if label not in left_labels]
    equation = "".join([*left_labels, ",", *right_labels, "->", *result])
    return einsum(b, equation, b.cast(left, op.output_dtype()), b.cast(right, op.output_dtype()))


@register("STABLEHLO_CONVOLUTION")
def convolution(b: Builder, op: Op, x: Tensor, filters: Tensor) -> Tensor:
    op.options.ignore("precision_config")
    b.check.that(op.options.integer("batch_group_count") <= 1, "groups of the batch are not supported")
    b.check.at_least(x.rank, 3, "the input has no spatial axis")
    rank = x.rank - 2

    def order(operand: str, first: str, second: str) -> list[int]:
        axes = [op.options.integer(f"{operand}_{name}_dimension") for name in (first, second)]
        axes += per_axis(op, f"{operand}_spatial_dimensions", rank)
        b.check.axes(axes, rank + 2)
        return axes

    x = b.transpose(b.cast(x, op.output_dtype()), order("input", "batch", "feature"))
    weights = b.transpose(b.cast(filters, op.output_dtype()), order("kernel", "output_feature", "input_feature"))
    for axis, is_reversed in enumerate(per_axis(op, "window_reversal", rank, 0), start=2):
        if is_reversed:
            weights = b.slice(weights, axis, step=-1)
    sides = per_axis(op, "padding", 2 * rank, 0)
    pairs = list(zip(sides[::2], sides[1::2]))
    gaps = per_axis(op, "lhs_dilation", rank, 1)
    if min(sides) < 0 or max(gaps) > 1:
        x = padded(b, x, [1, 1, *gaps], [(0, 0), (0, 0), *pairs], 0)
        pairs = [(0, 0)] * rank
    strides, dilations = per_axis(op, "window_strides", rank, 1), per_axis(op, "rhs_dilation", rank, 1)
    groups = max(op.options.integer("feature_group_count"), 1)
    y = b.apply(layers.Conv(strides, dilations, tuple(pairs), groups), x, weights)
    return b.transpose(y, map(order("output", "batch", "feature").index, range(y.rank)))
