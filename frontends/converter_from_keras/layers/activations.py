"""Activation functions, and the layers that are one."""

from collections.abc import Callable, Sequence
from typing import Any

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, layers, normalize_axis
from converter_from_keras.architecture import LayerReader
from converter_from_keras.calls import Call, Masked
from converter_from_keras.table import OPERATORS, apply_inner, layer

MASKED_SCORE = -1e9
_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def relu(
    b: Builder, x: Tensor, negative_slope: float = 0, max_value: float | None = None, threshold: float = 0
) -> Tensor:
    if max_value is None and not threshold:
        return leaky_relu(b, x, negative_slope) if negative_slope else b.elementwise("relu", x)
    y = b.where(b.elementwise("greater", x, threshold), x, 0) if threshold else x
    if max_value is not None:
        y = b.clip(y, 0, max_value)
    return b.add(y, b.mul(b.minimum(b.sub(x, threshold), 0), negative_slope)) if negative_slope else y


def leaky_relu(b: Builder, x: Tensor, negative_slope: float = 0.2) -> Tensor:
    return b.elementwise("leaky_relu", x, negative_slope)


def elu(b: Builder, x: Tensor, alpha: float = 1) -> Tensor:
    return b.elementwise("elu", x, alpha)


def celu(b: Builder, x: Tensor, alpha: float = 1) -> Tensor:
    return b.add(b.maximum(x, 0), b.mul(b.elementwise("expm1", b.div(b.minimum(x, 0), alpha)), alpha))


def gelu(b: Builder, x: Tensor, approximate: bool = False) -> Tensor:
    return b.elementwise("gelu_tanh" if approximate else "gelu", x)


def glu(b: Builder, x: Tensor, axis: int = -1) -> Tensor:
    values, gates = b.split(x, 2, axis)
    return b.mul(values, b.elementwise("sigmoid", gates))


def softmax(b: Builder, x: Tensor, axis: int | Sequence[int] | None = -1) -> Tensor:
    axes = [-1] if axis is None else [axis] if isinstance(axis, int) else axis
    if len(axes) == 1:
        return b.apply(layers.Softmax(normalize_axis(axes[0], x.rank)), x)
    powers = b.elementwise("exp", b.sub(x, b.reduce("max", x, axes, keep=True)))
    return b.div(powers, b.reduce("sum", powers, axes, keep=True))


def log_softmax(b: Builder, x: Tensor, axis: int | None = -1) -> Tensor:
    return b.apply(layers.Softmax(normalize_axis(-1 if axis is None else axis, x.rank), log=True), x)


def sparsemax(b: Builder, x: Tensor, axis: int = -1) -> Tensor:
    """max(x - t, 0), where t makes the sum 1: the largest of (the sum of the k largest - 1) / k."""
    axis = normalize_axis(axis, x.rank)
    sums = b.apply(layers.CumSum(axis), b.top_k(x, x.shape[axis], axis)[0])
    counts = b.align(b.cast(b.add(b.arange(x.shape[axis]), 1), x.dtype), x.rank, axis)
    return b.maximum(b.sub(x, b.reduce("max", b.div(b.sub(sums, 1), counts), [axis], keep=True)), 0)


def soft_shrink(b: Builder, x: Tensor, threshold: float = 0.5) -> Tensor:
    return b.sub(x, b.clip(x, -threshold, threshold))


def hard_shrink(b: Builder, x: Tensor, threshold: float = 0.5) -> Tensor:
    return b.where(b.elementwise("greater", b.elementwise("abs", x), threshold), x, 0)


def squareplus(b: Builder, x: Tensor, constant: float = 4) -> Tensor:
    return b.mul(b.add(x, b.elementwise("sqrt", b.add(b.mul(x, x), constant))), 0.5)


def sparse_plus(b: Builder, x: Tensor) -> Tensor:
    raised = b.maximum(b.add(x, 1), 0)
    return b.where(b.elementwise("less", x, 1), b.mul(b.mul(raised, raised), 0.25), x)


def _plain(function: str, *parameters: float) -> Callable[[Builder, Tensor], Tensor]:
    return lambda b, x: b.elementwise(function, x, *parameters)


ACTIVATIONS: dict[str, Callable[..., Tensor]] = {
    **{function.__name__: function for function in (relu, leaky_relu, elu, celu, gelu, glu, softmax, log_softmax)},
    **{function.__name__: function for function in (sparsemax, soft_shrink, hard_shrink, squareplus, sparse_plus)},
    **{name: _plain(name) for name in ("sigmoid", "tanh", "softplus", "silu", "mish", "hard_swish")},
    "linear": lambda b, x: x,
    "softmax_v2": softmax,
    "log_softmax_v2": log_softmax,
    "swish": _plain("silu"),
    "hard_silu": _plain("hard_swish"),
    "exponential": _plain("exp"),
    "relu6": _plain("clip", 0, 6),
    "hard_tanh": _plain("clip", -1, 1),
    "hard_sigmoid": _plain("hard_sigmoid", 1 / 6, 0.5),
    "sparse_sigmoid": _plain("hard_sigmoid", 0.5, 0.5),
    "selu": lambda b, x: b.mul(elu(b, x, _SELU_ALPHA), _SELU_SCALE),
    "softsign": lambda b, x: b.div(x, b.add(b.elementwise("abs", x), 1)),
    "log_sigmoid": lambda b, x: b.elementwise("neg", b.elementwise("softplus", b.elementwise("neg", x))),
    "tanh_shrink": lambda b, x: b.sub(x, b.elementwise("tanh", x)),
}


def activate(b: Builder, call: Call, x: Tensor, activation: Any) -> Tensor:
    """`activation` is a name, a function's description, or a layer's."""
    if isinstance(activation, dict) and activation.get("class_name") == "function":
        module, name = str(activation.get("module")), activation.get("config")
        is_built_in = module.partition(".")[0] in ("keras", "tf_keras", "tensorflow")
        activation = name if is_built_in else f"{module}.{name}"
    if isinstance(activation, dict):
        inner = LayerReader(call.layer.release, OPERATORS.lowerings).read(activation)
        if inner.type == "PReLU":
            raise UnsupportedError("its activation has weights", hint="make the PReLU a layer of its own")
        return apply_inner(b, call, inner, Masked(x, None)).tensor
    if activation == "hard_sigmoid" and call.layer.version == 2:
        return b.elementwise("hard_sigmoid", x, 0.2, 0.5)
    if not isinstance(activation, str) or activation not in ACTIVATIONS:
        raise UnsupportedError(
            f"the activation {activation!r:.60} is not built in, and its code is not in the file",
            hint=f"write the layer {call.type} in a few lines of Python, and pass that file with --plugin",
        )
    return ACTIVATIONS[activation](b, x)


def with_activation(b: Builder, call: Call, x: Tensor) -> Tensor:
    return activate(b, call, x, call.options.value("activation", "linear"))


@layer("Activation", keeps_mask=True)
def _activation(b: Builder, call: Call, x: Tensor) -> Tensor:
    return with_activation(b, call, x)


@layer("ReLU", keeps_mask=True)
def _relu(b: Builder, call: Call, x: Tensor) -> Tensor:
    options = call.options
    limit = None if options.get("max_value", None) is None else options.number("max_value")
    return relu(b, x, options.number("negative_slope", 0), limit, options.number("threshold", 0))


@layer("LeakyReLU", keeps_mask=True)
def _leaky_relu(b: Builder, call: Call, x: Tensor) -> Tensor:
    return leaky_relu(b, x, call.options.number("negative_slope", call.options.number("alpha", 0.3)))


@layer("ELU", keeps_mask=True)
def _elu(b: Builder, call: Call, x: Tensor) -> Tensor:
    return elu(b, x, call.options.number("alpha", 1))


@layer("ThresholdedReLU", keeps_mask=True)
def _thresholded_relu(b: Builder, call: Call, x: Tensor) -> Tensor:
    return b.where(b.elementwise("greater", x, call.options.number("theta", 1)), x, 0)


@layer("PReLU", keeps_mask=True)
def _prelu(b: Builder, call: Call, x: Tensor) -> Tensor:
    call.options.ignore("shared_axes")  # the shape of the slopes shows them
    return b.elementwise("leaky_relu", x, *call.weights(b, "alpha"))


@layer("Softmax", keeps_mask=True)
def _softmax(b: Builder, call: Call, x: Tensor) -> Tensor:
    axes, replaces = call.options.integers("axis", default=-1), call.options.flag("robust_masking")
    if call.layer.version == 2:
        return softmax(b, mask_scores(b, x, call.mask, replaces=replaces), axes)
    y = softmax(b, mask_scores(b, x, call.mask, replaces=True), axes)
    return b.where(call.mask, y, 0) if call.mask else y


def mask_scores(b: Builder, scores: Tensor, mask: Tensor | None, *, replaces: bool) -> Tensor:
    """Keras 2 adds a large negative number where the mask is false, and Keras 3 puts one in the score's place."""
    if mask is None:
        return scores
    return b.where(mask, scores, MASKED_SCORE if replaces else b.add(scores, MASKED_SCORE))
