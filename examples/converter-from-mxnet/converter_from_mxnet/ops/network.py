"""Activations, normalization, dense layers, and the losses that end a trained network."""

from collections.abc import Callable

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, layers, normalize_axis
from converter_from_mxnet.operator import TABLE, Operator
from converter_from_mxnet.ops.elementwise import unary

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805
_ACTIVATIONS: dict[str, Callable[[Builder, Tensor], Tensor]] = {
    "softrelu": lambda b, x: b.elementwise("softplus", x),
    "log_sigmoid": lambda b, x: b.mul(b.elementwise("softplus", b.mul(x, -1)), -1),
    "mish": lambda b, x: b.elementwise("mish", x),
}


@TABLE.register("Activation")
def activation(b: Builder, op: Operator, x: Tensor) -> Tensor:
    kind = op.choice("act_type", ["relu", "sigmoid", "tanh", "softsign", *_ACTIVATIONS])
    return _ACTIVATIONS[kind](b, x) if kind in _ACTIVATIONS else unary(kind, b, op, x)


@TABLE.register("LeakyReLU")
def leaky_relu(b: Builder, op: Operator, x: Tensor, *learned: Tensor) -> Tensor:
    slope, mean_slope = (
        op.number("slope", 0.25),
        (op.number("lower_bound", 0.125) + op.number("upper_bound", 0.334)) / 2,
    )
    match op.choice("act_type", ["leaky", "rrelu", "prelu", "elu", "selu", "gelu"], "leaky"):
        case "leaky":
            return b.elementwise("leaky_relu", x, slope)
        case "rrelu":
            return b.elementwise("leaky_relu", x, mean_slope)
        case "prelu":
            (slopes,) = learned
            return b.elementwise("leaky_relu", x, b.align(slopes, x.rank, min(x.rank, 2) - slopes.rank))
        case "elu":
            return b.elementwise("elu", x, slope)
        case "selu":
            return b.mul(b.elementwise("elu", x, _SELU_ALPHA), _SELU_SCALE)
        case _:
            return b.elementwise("gelu", x)


@TABLE.register("softmax", "log_softmax", "softmin")
def softmax(b: Builder, op: Operator, x: Tensor, lengths: Tensor | None = None) -> Tensor:
    op.ignore("use_length")  # the second input tells
    axis, x = normalize_axis(op.integer("axis", -1), x.rank), b.cast(x, op.text("dtype", x.dtype.name))
    if (temperature := op.number("temperature", 1) * (-1 if op.type == "softmin" else 1)) != 1:
        x = b.div(x, temperature)
    layer = layers.Softmax(axis, log=op.type == "log_softmax")
    if lengths is None:
        return b.apply(layer, x)
    positions = b.align(b.arange(x.shape[axis]), x.rank, axis)
    counts = b.elementwise("less", positions, b.unsqueeze(b.cast(lengths, np.int64), [axis]))
    return b.where(counts, b.apply(layer, b.where(counts, x, np.finfo(x.dtype).min)), 0)


@TABLE.register("SoftmaxOutput", "Softmax")
def softmax_output(b: Builder, op: Operator, x: Tensor) -> Tensor:
    op.ignore("grad_scale", "ignore_label", "use_ignore", "normalization", "out_grad", "smooth_alpha")
    per_cell, per_row = op.flag("multi_output"), op.flag("preserve_shape")
    if per_cell or per_row:
        return b.apply(layers.Softmax(1 if per_cell else x.rank - 1), x)
    return b.reshape(b.apply(layers.Softmax(1), b.as_matrix(x, 1)), x.shape)


@TABLE.register("SoftmaxActivation")
def softmax_activation(b: Builder, op: Operator, x: Tensor) -> Tensor:
    is_per_channel = op.choice("mode", ["instance", "channel"], "instance") == "channel"
    return b.apply(layers.Softmax(1 if is_per_channel else x.rank - 1), x)


@TABLE.register("_copy", "identity", "_np_copy", "_npi_copy", "BlockGrad", "stop_gradient", "make_loss", "MakeLoss")
@TABLE.register("LinearRegressionOutput", "MAERegressionOutput", "SVMOutput")
def identity(b: Builder, op: Operator, x: Tensor) -> Tensor:
    op.ignore("grad_scale", "valid_thresh", "normalization", "margin", "regularization_coefficient", "use_linear")
    return x


@TABLE.register("LogisticRegressionOutput")
def logistic_output(b: Builder, op: Operator, x: Tensor) -> Tensor:
    op.ignore("grad_scale")
    return b.elementwise("sigmoid", x)


@TABLE.register("Dropout")
def dropout(b: Builder, op: Operator, x: Tensor) -> Tensor:
    op.ignore("axes")
    op.choice("mode", ["training"] if op.number("p", 0.5) else ["training", "always"], "training")
    return x


@TABLE.register("FullyConnected")
def fully_connected(b: Builder, op: Operator, x: Tensor, weights: Tensor, *bias: Tensor) -> Tensor:
    check_learned(b, op, weights.shape[0] == op.integer("num_hidden"), bias)
    x = b.as_matrix(x, 1) if op.flag("flatten", True) else x
    return b.apply(layers.FullyConnected(), x, weights, *(b.reshape(vector, [-1]) for vector in bias))


def check_learned(b: Builder, op: Operator, fits: bool, bias: tuple[Tensor, ...], no_bias: bool = False) -> None:
    b.check.that(fits, "the weights do not have the shape that the options give; is this the right .params file?")
    b.check.that(len(bias) == (not op.flag("no_bias", no_bias)), "no_bias does not agree with the inputs")


@TABLE.register("BatchNorm", "BatchNorm_v1", "CuDNNBatchNorm", "_contrib_SyncBatchNorm")
def batch_norm(b: Builder, op: Operator, x: Tensor, *vectors: Tensor) -> Tensor:
    op.ignore("output_mean_var", "ndev", "key")
    dtype = np.promote_types(x.dtype, np.float32)  # a float16 network keeps its statistics in float32
    gamma, beta, mean, variance = (b.cast(vector, dtype) for vector in vectors)
    gamma = b.full(gamma.shape, 1, dtype) if op.flag("fix_gamma", True) else gamma
    layer = layers.BatchNorm(normalize_axis(op.integer("axis", 1), x.rank), op.number("eps", 1e-3))
    return b.cast(b.apply(layer, b.cast(x, dtype), gamma, beta, mean, variance), x.dtype)


@TABLE.register("LayerNorm")
def layer_norm(b: Builder, op: Operator, x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    op.ignore("output_mean_var")
    axis = normalize_axis(op.integer("axis", -1), x.rank)
    vectors = (b.align(vector, x.rank - axis, 0) for vector in (gamma, beta))
    return b.apply(layers.LayerNorm((axis,), op.number("eps", 1e-5)), x, *vectors)


@TABLE.register("InstanceNorm")
def instance_norm(b: Builder, op: Operator, x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    y = b.apply(layers.LayerNorm(tuple(range(2, x.rank)), op.number("eps", 1e-3)), x)
    return b.apply(layers.Scale(1), y, gamma, beta)


@TABLE.register("GroupNorm")
def group_norm(b: Builder, op: Operator, x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    """MXNet 1 learns a gamma for each group, and MXNet 2 one for each channel."""
    op.ignore("output_mean_var")
    groups = b.reshape(x, [x.shape[0], op.integer("num_groups", 1), -1])
    y = b.reshape(b.apply(layers.LayerNorm((2,), op.number("eps", 1e-5)), groups), x.shape)
    return b.apply(layers.Scale(1), y, *(b.repeat(v, x.shape[1] // v.shape[0], 0) for v in (gamma, beta)))


@TABLE.register("L2Normalization")
def l2_normalization(b: Builder, op: Operator, x: Tensor) -> Tensor:
    axes = {"instance": range(1, x.rank), "channel": range(1, 2), "spatial": range(2, x.rank)}
    return b.apply(layers.L2Normalize(tuple(axes[op.choice("mode", axes, "instance")]), op.number("eps", 1e-10)), x)


@TABLE.register("LRN")
def local_response_norm(b: Builder, op: Operator, x: Tensor) -> Tensor:
    if (size := op.integer("nsize")) % 2 == 0:
        raise UnsupportedError("MXNet takes only an odd nsize")
    alpha, beta, bias = op.number("alpha", 1e-4), op.number("beta", 0.75), op.number("knorm", 2)
    return b.apply(layers.LocalResponseNorm(1, size // 2, size // 2, alpha / size, beta, bias), x)
