"""The layers that have weights. Each takes its arrays in the order of the file."""

from dataclasses import replace

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Dim, Tensor, layers

from ..table import SECTIONS, Operator, as_image, earlier_layer
from .activations import activate
from .resampling import blur

EPSILON = 1e-5


@SECTIONS.register("convolutional")
def convolution(b: Builder, op: Operator, x: Tensor) -> Tensor:
    x, section = as_image(b, x), op.section
    count, size = section.integer("filters", 1, least=1), section.integer("size", 1, least=1)
    groups, dilation = max(section.integer("groups", 1), 1), section.integer("dilation", 1, least=1) if size > 1 else 1
    padding = size // 2 if section.flag("pad") else section.integer("padding", 0, least=0)
    if dilation > 1 and 2 * padding != size - 1:
        raise UnsupportedError("Darknet dilates rightly only with an odd size and pad=1", hint="check the cfg")
    for channels in (x.shape[1], count):
        b.check.equal(channels % groups, 0, f"{channels} channels do not divide into {groups} groups")
    stride = section.integer("stride", 1, least=1)
    strides = tuple(given if (given := section.integer(key, 0)) > 0 else stride for key in ("stride_y", "stride_x"))

    owner, is_normalized = _owner(op), section.flag("batch_normalize") or section.flag("cbn")
    if owner is not op and is_normalized != ((owner.index, "variances") in op.net.weights.places):
        raise InvalidModelError("it and the layer of its share_index differ in batch_normalize")
    biases = owner.take(b, "biases", [count])
    statistics = _statistics(b, owner, count) if is_normalized else []
    filters = owner.take(b, "filters", (count, x.shape[1] // groups, size, size))
    if section.flag("flipped"):
        filters = b.reshape(b.transpose(b.reshape(filters, (-1, count)), [1, 0]), filters.shape)

    antialiasing, pads = section.integer("antialiasing", 0), ((padding * dilation,) * 2,) * 2
    layer = layers.Conv((1, 1) if antialiasing else strides, (dilation, dilation), pads, groups)
    y = (
        _normalize(b, b.apply(layer, x, filters), biases, *statistics)
        if statistics
        else b.apply(layer, x, filters, biases)
    )
    y = activate(b, op, y, "logistic")
    return blur(b, y, antialiasing, strides) if antialiasing else y


@SECTIONS.register("connected")
def connected(b: Builder, op: Operator, x: Tensor) -> Tensor:
    rows, count = b.as_matrix(x, 1), op.section.integer("output", 1, least=1)
    biases, weights = op.take(b, "biases", [count]), op.take(b, "weights", (count, rows.shape[1]))
    if op.net.weights.is_transposed:
        weights = b.transpose(b.reshape(weights, weights.shape[::-1]), [1, 0])
    if op.section.flag("batch_normalize"):
        y = _normalize(b, b.apply(layers.FullyConnected(), rows, weights), biases, *_statistics(b, op, count))
    else:
        y = b.apply(layers.FullyConnected(), rows, weights, biases)
    return activate(b, op, y, "logistic")


@SECTIONS.register("batchnorm")
def batch_norm(b: Builder, op: Operator, x: Tensor) -> Tensor:
    x = as_image(b, x)
    return _normalize(b, x, op.take(b, "biases", x.shape[1:2]), *_statistics(b, op, x.shape[1]))


def _owner(op: Operator) -> Operator:
    """The layer under whose index a convolution's weights are stored: itself, unless it has a share_index."""
    if "share_index" not in op.section.options:
        return op
    index = earlier_layer(op.index, op.section.integer("share_index"))
    if (index, "filters") not in op.net.weights.places:
        raise UnsupportedError(f"layer {index} has no filters to share", hint="name the convolution that stores them")
    return replace(op, index=index)


def _statistics(b: Builder, op: Operator, count: Dim) -> list[Tensor]:
    return [op.take(b, name, [count]) for name in ("scales", "means", "variances")]


def _normalize(b: Builder, x: Tensor, biases: Tensor, scales: Tensor, means: Tensor, variances: Tensor) -> Tensor:
    return b.apply(layers.BatchNorm(1, EPSILON), x, scales, biases, means, variances)
