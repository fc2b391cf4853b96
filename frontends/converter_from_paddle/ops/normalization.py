"""Normalization layers."""

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, layers, with_dim
from converter_from_paddle.table import Call, lowers


@lowers("batch_norm sync_batch_norm", "X Mean Variance Scale? Bias? -> Y")
def batch_norm(
    b: Builder, op: Call, x: Tensor, mean: Tensor, variance: Tensor, scale: Tensor | None, bias: Tensor | None
) -> Tensor:
    is_test = op.attribute("is_test", False) > op.attribute("trainable_statistics", False)
    if not (op.attribute("use_global_stats", False) or is_test):
        raise UnsupportedError(
            "uses each batch's own statistics", hint="call eval() on the network before exporting it"
        )
    vectors = scale or b.full(mean.shape, 1, x.dtype), bias or b.full(mean.shape, 0, x.dtype), mean, variance
    layer = layers.BatchNorm(op.channel_axis() % x.rank, op.number("epsilon", 1e-5))
    return b.apply(layer, x, *(b.cast(vector, x.dtype) for vector in vectors))


@lowers("affine_channel", "X Scale Bias -> Out")
def affine_channel(b: Builder, op: Call, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return b.apply(layers.Scale(op.channel_axis() % x.rank), x, scale, bias)


@lowers("layer_norm", "X Scale? Bias? -> Y")
def layer_norm(b: Builder, op: Call, x: Tensor, scale: Tensor | None, bias: Tensor | None) -> Tensor:
    start = op.axis("begin_norm_axis", x.rank, 1)
    if bias and not scale:
        scale = b.full(bias.shape, 1, x.dtype)
    affine = [b.reshape(b.cast(vector, x.dtype), x.shape[start:]) for vector in (scale, bias) if vector]
    return b.apply(layers.LayerNorm(tuple(range(start, x.rank)), op.number("epsilon", 1e-5)), x, *affine)


@lowers("instance_norm", "X Scale? Bias? -> Y")
def instance_norm(b: Builder, op: Call, x: Tensor, scale: Tensor | None, bias: Tensor | None) -> Tensor:
    y = b.apply(layers.LayerNorm(tuple(range(2, x.rank)), op.number("epsilon", 1e-5)), x)
    return _per_channel(b, y, scale, bias, 1)


@lowers("group_norm", "X Scale? Bias? -> Y")
def group_norm(b: Builder, op: Call, x: Tensor, scale: Tensor | None, bias: Tensor | None) -> Tensor:
    axis, groups = op.channel_axis() % x.rank, op.number("groups")
    grouped = b.reshape(x, with_dim(x.shape, axis, groups, x.shape[axis] // groups))
    within = tuple(other for other in range(1, grouped.rank) if other != axis)
    y = b.apply(layers.LayerNorm(within, op.number("epsilon", 1e-5)), grouped)
    return _per_channel(b, b.reshape(y, x.shape), scale, bias, axis)


def _per_channel(b: Builder, x: Tensor, scale: Tensor | None, bias: Tensor | None, axis: int) -> Tensor:
    if scale:
        return b.apply(layers.Scale(axis), x, *filter(None, (scale, bias)))
    return b.apply(layers.Bias(axis), x, bias) if bias else x


@lowers("norm")
def l2_normalize(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.apply(layers.L2Normalize((op.axis("axis", x.rank),), op.number("epsilon", 1e-10)), x)


@lowers("lrn")
def local_response_norm(b: Builder, op: Call, x: Tensor) -> Tensor:
    width = op.number("n", 5)
    factors = op.number("alpha", 1e-4), op.number("beta", 0.75), op.number("k", 2.0)
    return b.apply(layers.LocalResponseNorm(op.channel_axis() % x.rank, (width - 1) // 2, width // 2, *factors), x)
