"""Activation functions."""

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, layers, with_dim
from converter_from_paddle.table import Call, lowers

# Past this threshold, softplus and the identity agree in float32.
_EXACT_THRESHOLD = 15


@lowers("relu6")
def relu6(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.clip(x, 0, op.number("threshold", 6))


@lowers("hardtanh brelu")
def hardtanh(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.clip(x, op.number("t_min", 0), op.number("t_max", 24))


@lowers("leaky_relu")
def leaky_relu(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.elementwise("leaky_relu", x, op.number("alpha negative_slope", 0.02))


@lowers("prelu", "X Alpha -> Out")
def prelu(b: Builder, op: Call, x: Tensor, slope: Tensor) -> Tensor:
    channels = (-1,) if op.channel_axis() == -1 else (-1, *[1] * (x.rank - 2))
    shape = op.choice("mode", {"all": (), "channel": channels, "element": x.shape[1:]}, "all")
    return b.elementwise("leaky_relu", x, b.reshape(slope, shape))


@lowers("thresholded_relu")
def thresholded_relu(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.where(b.elementwise("greater", x, op.number("threshold", 1)), x, op.number("value", 0))


@lowers("elu")
def elu(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.elementwise("elu", x, op.number("alpha", 1))


@lowers("celu")
def celu(b: Builder, op: Call, x: Tensor) -> Tensor:
    alpha = op.number("alpha", 1)
    return b.where(b.elementwise("less", x, 0), b.mul(b.elementwise("expm1", b.div(x, alpha)), alpha), x)


@lowers("selu")
def selu(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.mul(b.elementwise("elu", x, op.number("alpha")), op.number("scale"))


@lowers("gelu")
def gelu(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.elementwise("gelu_tanh" if op.attribute("approximate", False) else "gelu", x)


@lowers("swish")
def swish(b: Builder, op: Call, x: Tensor) -> Tensor:
    beta = op.number("beta", 1)
    return b.elementwise("silu", x) if beta == 1 else b.mul(x, b.elementwise("sigmoid", b.mul(x, beta)))


@lowers("hardsigmoid hard_sigmoid")
def hardsigmoid(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.elementwise("hard_sigmoid", x, op.number("slope", 0.2), op.number("offset", 0.5))


@lowers("hardswish hard_swish")
def hardswish(b: Builder, op: Call, x: Tensor) -> Tensor:
    offset, threshold, scale = op.number("offset", 3), op.number("threshold", 6), op.number("scale", 6)
    if (offset, threshold, scale) == (3, 6, 6):
        return b.elementwise("hard_swish", x)
    return b.div(b.mul(x, b.clip(b.add(x, offset), 0, threshold)), scale)


@lowers("softplus")
def softplus(b: Builder, op: Call, x: Tensor) -> Tensor:
    beta, threshold = op.number("beta", 1), op.number("threshold", 20)
    return _softplus(b, x, threshold) if beta == 1 else b.div(_softplus(b, b.mul(x, beta), threshold), beta)


@lowers("mish")
def mish(b: Builder, op: Call, x: Tensor) -> Tensor:
    threshold = op.number("threshold lambda", 20)
    if threshold >= _EXACT_THRESHOLD:
        return b.elementwise("mish", x)
    return b.mul(x, b.elementwise("tanh", _softplus(b, x, threshold)))


def _softplus(b: Builder, x: Tensor, threshold: float) -> Tensor:
    y = b.elementwise("softplus", x)
    return y if threshold >= _EXACT_THRESHOLD else b.where(b.elementwise("greater", x, threshold), x, y)


@lowers("logsigmoid")
def logsigmoid(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.elementwise("neg", b.elementwise("softplus", b.elementwise("neg", x)))


@lowers("softsign")
def softsign(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.div(x, b.add(b.elementwise("abs", x), 1))


@lowers("stanh")
def stanh(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.mul(b.elementwise("tanh", b.mul(x, op.number("scale_a"))), op.number("scale_b"))


@lowers("tanh_shrink")
def tanh_shrink(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.sub(x, b.elementwise("tanh", x))


@lowers("hardshrink hard_shrink")
def hardshrink(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.where(b.elementwise("greater", b.elementwise("abs", x), op.number("threshold", 0.5)), x, 0)


@lowers("softshrink")
def softshrink(b: Builder, op: Call, x: Tensor) -> Tensor:
    threshold = op.number("lambda threshold", 0.5)
    return b.sub(x, b.clip(x, -threshold, threshold))


@lowers("maxout")
def maxout(b: Builder, op: Call, x: Tensor) -> Tensor:
    axis, groups = op.axis("axis", x.rank, 1), op.number("groups")
    return b.reduce("max", b.reshape(x, with_dim(x.shape, axis, x.shape[axis] // groups, groups)), [axis + 1])


@lowers("softmax log_softmax")
def softmax(b: Builder, op: Call, x: Tensor) -> Tensor:
    op.ignore("data_format")
    rows = b.reshape(x, x.shape or [1])
    layer = layers.Softmax(op.axis("axis", rows.rank, -1), log=op.type == "log_softmax")
    return b.reshape(b.apply(layer, rows), x.shape)


@lowers("dropout", "X _ | dropout_prob -> Out")
def dropout(b: Builder, op: Call, x: Tensor) -> Tensor:
    probability = dropout_probability(op)
    upscaled = op.attribute("dropout_implementation mode", "") == "upscale_in_train"
    return x if upscaled or not probability else b.mul(x, 1 - probability)


def dropout_probability(op: Call) -> float:
    """Refuses an operator that would really drop values."""
    op.ignore("seed fix_seed")
    probability: float = op.number("dropout_prob p", 0)
    if probability and not op.attribute("is_test", False):
        raise UnsupportedError("drops values at random", hint="call eval() on the network before exporting it")
    return probability
