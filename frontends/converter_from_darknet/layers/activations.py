"""The functions that `activation=` names, and the layers that are only such a function."""

from collections.abc import Callable, Collection

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, layers

from ..table import SECTIONS, Operator, as_image

_SUM_EPSILON = 1e-4


def _with_tails(b: Builder, x: Tensor, low: float, high: float, slope: float) -> Tensor:
    """Rises from 0 at `low` to 1 at `high`, and goes on with `slope` on both sides."""
    inside = b.clip(x, low, high)
    return b.add(b.div(b.sub(inside, low), high - low), b.mul(b.sub(x, inside), slope))


def _stair(b: Builder, x: Tensor) -> Tensor:
    """Flat from each even number to the next odd one, and rising from there."""
    level = b.elementwise("floor", b.mul(x, 0.5))
    return b.add(level, b.elementwise("relu", b.sub(x, b.add(b.mul(level, 2), 1))))


def _hard_mish(b: Builder, x: Tensor) -> Tensor:
    return b.mul(x, b.clip(b.add(b.mul(x, 0.5), 1), 0, 1))


def _share_of_channels(b: Builder, x: Tensor) -> Tensor:
    return b.div(x, b.add(b.reduce("sum", x, [1], keep=True), _SUM_EPSILON))


def _below_largest(b: Builder, x: Tensor) -> Tensor:
    return b.sub(x, b.reduce("max", x, [1], keep=True))


_EVERYWHERE: dict[str, Callable[[Builder, Tensor], Tensor]] = {
    "linear": lambda b, x: x,
    "logistic": lambda b, x: b.elementwise("sigmoid", x),
    "loggy": lambda b, x: b.elementwise("tanh", b.mul(x, 0.5)),
    "tanh": lambda b, x: b.elementwise("tanh", x),
    "relu": lambda b, x: b.elementwise("relu", x),
    "relu6": lambda b, x: b.clip(x, 0, 6),
    "leaky": lambda b, x: b.elementwise("leaky_relu", x, 0.1),
    "revleaky": lambda b, x: b.elementwise("leaky_relu", x, 0.1),
    "relie": lambda b, x: b.elementwise("leaky_relu", x, 0.01),
    "ramp": lambda b, x: b.add(b.elementwise("relu", x), b.mul(x, 0.1)),
    "elu": lambda b, x: b.elementwise("elu", x, 1),
    "selu": lambda b, x: b.mul(b.elementwise("elu", x, 1.6732), 1.0507),
    "gelu": lambda b, x: b.elementwise("gelu_tanh", x),
    "hardtan": lambda b, x: b.clip(x, -1, 1),
    "lhtan": lambda b, x: _with_tails(b, x, 0, 1, 0.001),
    "plse": lambda b, x: _with_tails(b, x, -4, 4, 0.01),
    "stair": _stair,
}
_IN_SOME_LAYERS: dict[str, Callable[[Builder, Tensor], Tensor]] = {
    "swish": lambda b, x: b.elementwise("silu", x),
    "mish": lambda b, x: b.elementwise("mish", x),
    "hard_mish": _hard_mish,
    "normalize_channels": lambda b, x: _share_of_channels(b, b.elementwise("relu", x)),
    "normalize_channels_softmax": lambda b, x: _share_of_channels(b, b.elementwise("exp", x)),
    "normalize_channels_softmax_maxval": lambda b, x: _share_of_channels(b, b.elementwise("exp", _below_largest(b, x))),
}
_LAYERS_WITH_MORE: dict[str, Collection[str]] = {"convolutional": _IN_SOME_LAYERS, "shortcut": ("swish", "mish")}


def activate(b: Builder, op: Operator, x: Tensor, default: str = "linear") -> Tensor:
    name = op.section.text("activation", default)
    if name in _EVERYWHERE:
        return _EVERYWHERE[name](b, x)
    if name in _LAYERS_WITH_MORE.get(op.type, ()):
        return _IN_SOME_LAYERS[name](b, x)
    if name in _IN_SOME_LAYERS:
        raise UnsupportedError(f"Darknet does not compute {name} in this kind of layer", hint="check the cfg")
    raise UnsupportedError(
        f"the activation {name!r} is not known",
        hint="Darknet takes such a name for relu, so write activation=relu if Darknet trained the net with this cfg",
    )


@SECTIONS.register("activation")
def activation(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return activate(b, op, as_image(b, x))


@SECTIONS.register("dropout", "empty", "cost")
def unchanged(b: Builder, op: Operator, x: Tensor) -> Tensor:
    if op.type == "cost":
        raise UnsupportedError("a [cost] gives the loss of training, and can only end a net", hint="remove it")
    return as_image(b, x)


@SECTIONS.register("softmax")
def softmax(b: Builder, op: Operator, x: Tensor) -> Tensor:
    """Over all values of an image, or over each of `groups` equal parts of them."""
    groups, temperature = op.section.integer("groups", 1, least=1), op.section.number("temperature", 1)
    b.check.that(temperature > 0, "the temperature must be positive")
    rows = b.as_matrix(x if temperature == 1 else b.div(x, temperature), 1)
    parts = b.reshape(rows, (rows.shape[0] * groups, rows.shape[1] // groups))
    return b.reshape(b.apply(layers.Softmax(1), parts), rows.shape)
