"""The layers that read earlier ones."""

from functools import reduce

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Dim, Tensor, with_dim
from converter.ir.dims import substitute, symbols_of

from ..table import SECTIONS, Operator, as_image
from .activations import activate

_LARGE_SIZE = 1 << 16
_SIZE_ADVICE = "the image's height and width must suit the net, which for most means multiples of 32"


@SECTIONS.register("route")
def route(b: Builder, op: Operator, *sources: Tensor) -> Tensor:
    """With `groups`, it takes one part of each source."""
    groups, group = op.section.integer("groups", 1, least=1), op.section.integer("group_id", 0, least=0)
    b.check.that(group < groups, "group_id must be less than groups")
    images, parts = [as_image(b, x) for x in sources], []
    for x in images:
        _check_same_size(b, x, images[0])
        b.check.equal(x.shape[1] % groups, 0, f"{x.shape[1]} channels do not divide into {groups} groups")
        parts.append(b.narrow(x, 1, x.shape[1] // groups * group, x.shape[1] // groups))
    return b.concat(parts, 1)


@SECTIONS.register("shortcut")
def shortcut(b: Builder, op: Operator, x: Tensor, *sources: Tensor) -> Tensor:
    if (op.section.number("alpha", 1), op.section.number("beta", 1)) != (1, 1):
        raise UnsupportedError(
            "alpha and beta weigh the two sides in the original Darknet, and AlexeyAB's fork ignores them",
            hint="remove them if the fork trained the net",
        )
    x = as_image(b, x)
    terms = [x, *(_fitted(b, as_image(b, source), x) for source in sources)]
    if (weights := _shortcut_weights(b, op, len(terms), x.shape[1])) is not None:
        terms = [b.mul(term, b.align(row, 4, 1)) for term, row in zip(terms, b.unstack(weights, 0))]
    return activate(b, op, reduce(b.add, terms))


def _fitted(b: Builder, source: Tensor, like: Tensor) -> Tensor:
    """`source` in the shape of `like`. It loses the channels that it has too many, and gets zeros for those it lacks.

    Of a larger image every n-th cell is taken, and a smaller one is spread over every n-th cell.
    """
    larger, smaller = _ratio(source.shape[3], like.shape[3]), _ratio(like.shape[3], source.shape[3])
    if larger == smaller == 1:
        _check_same_size(b, source, like)
    for axis in (2, 3):
        if larger > 1:
            b.check.equal((source.shape[axis] + larger - 1) // larger, like.shape[axis], _SIZE_ADVICE)
            source = b.slice(source, axis, step=larger)
        elif smaller > 1:
            b.check.equal(source.shape[axis] * smaller, like.shape[axis], _SIZE_ADVICE)
            gaps = [(0, smaller - 1 if other == axis + 1 else 0) for other in range(5)]
            spread = b.pad(b.unsqueeze(source, [axis + 1]), gaps)
            source = b.reshape(spread, with_dim(source.shape, axis, like.shape[axis]))
    return b.pad(source, [(0, 0), (0, like.shape[1] - source.shape[1]), (0, 0), (0, 0)])


def _ratio(size: Dim, other: Dim) -> int:
    """How often `other` fits into `size`, and at least 1. Dynamic sizes are compared on a large image."""
    large = dict.fromkeys(symbols_of([size, other]), _LARGE_SIZE)
    return max(int(substitute(size, large)) // max(int(substitute(other, large)), 1), 1)


def _shortcut_weights(b: Builder, op: Operator, terms: int, channels: Dim) -> Tensor | None:
    """[terms, 1 or channels], normalized as Darknet does when it loads a net for inference."""
    kind, normalization = op.section.text("weights_type", "none"), op.section.text("weights_normalization", "none")
    if kind == "none":
        return None
    if kind not in ("per_feature", "per_layer", "per_channel"):
        raise InvalidModelError(f"weights_type is {kind!r}", hint="it must be none, per_feature or per_channel")
    weights = op.take(b, "weights", (terms, channels if kind == "per_channel" else 1))
    if normalization == "none":
        return weights
    if normalization in ("relu", "avg_relu"):
        weights = b.maximum(weights, 1e-3)
    elif normalization == "softmax":
        weights = b.elementwise("exp", b.sub(weights, b.reduce("max", weights, [0], keep=True)))
    else:
        raise InvalidModelError(f"weights_normalization is {normalization!r}", hint="it must be none, relu or softmax")
    return b.div(weights, b.add(b.reduce("sum", weights, [0], keep=True), 1e-4))


@SECTIONS.register("scale_channels")
def scale_channels(b: Builder, op: Operator, factors: Tensor, x: Tensor) -> Tensor:
    """The layer before it has a factor for each channel of the source, or with `scale_wh` for each cell."""
    factors, x = as_image(b, factors), as_image(b, x)
    shape = with_dim(x.shape, 1, 1) if op.section.flag("scale_wh") else (*x.shape[:2], 1, 1)
    b.check.same_shape(factors.shape, shape, "the layer before it")
    return activate(b, op, b.mul(x, b.reshape(factors, shape)))


@SECTIONS.register("sam")
def spatial_attention(b: Builder, op: Operator, factors: Tensor, x: Tensor) -> Tensor:
    factors, x = as_image(b, factors), as_image(b, x)
    b.check.same_shape(factors.shape, x.shape, "the layer before it")
    return activate(b, op, b.mul(x, b.reshape(factors, x.shape)))


def _check_same_size(b: Builder, one: Tensor, other: Tensor) -> None:
    for size, other_size in zip(one.shape[2:], other.shape[2:]):
        b.check.equal(size, other_size, f"it joins images of different sizes; {_SIZE_ADVICE}")
