"""Layers that normalize."""

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, layers, normalize_axis

from ..table import LAYERS, Operator
from ..weights import Learned


@LAYERS.register("BatchNorm")
def batch_norm(b: Builder, op: Operator, x: Tensor) -> Tensor:
    options, channels = op.options("batch_norm"), (x.shape[normalize_axis(1, x.rank)],)
    epsilon = options.number("eps", 1e-5)
    if not options.flag("use_global_stats", not op.is_training):
        return b.apply(layers.LayerNorm((0, *range(2, x.rank)), epsilon), x)
    means, variances, count = op.blobs(b, Learned(channels), Learned(channels), Learned((1,)))
    factor = b.where(b.elementwise("equal", count, 0), 0, b.div(1, count))
    ones, zeros = (b.full(means.shape, value, x.dtype) for value in (1, 0))
    return b.apply(layers.BatchNorm(1, epsilon), x, ones, zeros, b.mul(means, factor), b.mul(variances, factor))


@LAYERS.register("BN")
def folded_batch_norm(b: Builder, op: Operator, x: Tensor) -> Tensor:
    """SegNet's and ENet's. Other forks give the name to layers with other blobs, and have no `bn_mode`."""
    options, shape = op.options("bn"), (x.shape[normalize_axis(1, x.rank)], 1, 1)
    if options.choice("bn_mode", ("LEARN", "INFERENCE"), "LEARN") != "INFERENCE":
        raise UnsupportedError("only SegNet's form, with `bn_mode: INFERENCE`, is supported")
    options.ignore("scale_filler", "shift_filler")
    return b.apply(layers.Scale(1), x, *(b.reshape(blob, [-1]) for blob in op.blobs(b, Learned(shape), Learned(shape))))


@LAYERS.register("LRN")
def local_response_norm(b: Builder, op: Operator, x: Tensor) -> Tensor:
    options = op.options("lrn")
    alpha, beta, bias = options.number("alpha", 1), options.number("beta", 0.75), options.number("k", 1)
    size = options.integer("local_size", 5, least=1)
    reach = size // 2
    b.check.that(size % 2 == 1, "local_size must be odd")
    b.check.that(x.rank == 4, "needs a bottom with four axes")
    if options.choice("norm_region", ("ACROSS_CHANNELS", "WITHIN_CHANNEL"), "ACROSS_CHANNELS") == "ACROSS_CHANNELS":
        return b.apply(layers.LocalResponseNorm(1, reach, reach, alpha / size, beta, bias), x)
    pads = ((reach, reach),) * 2
    means = b.apply(layers.AveragePool((size, size), (1, 1), (1, 1), pads, counted_pads=pads), b.mul(x, x))
    return b.mul(x, b.elementwise("pow", b.add(b.mul(means, alpha), 1), -beta))  # Caffe ignores k here


@LAYERS.register("MVN")
def mean_variance_norm(b: Builder, op: Operator, x: Tensor) -> Tensor:
    """The top always has four axes, and `eps` is added to the deviation."""
    options, x = op.options("mvn"), b.unsqueeze(x, range(x.rank, 4))
    axes, epsilon = range(1 if options.flag("across_channels", False) else 2, x.rank), options.number("eps", 1e-9)
    centred = b.centre(x, axes)
    if not options.flag("normalize_variance", True):
        return centred
    deviation = b.elementwise("sqrt", b.reduce("mean", b.mul(centred, centred), axes, keep=True))
    return b.div(centred, b.add(deviation, epsilon))


@LAYERS.register("Normalize")
def normalize(b: Builder, op: Operator, x: Tensor) -> Tensor:
    """SSD's."""
    options, channels = op.options("norm"), x.shape[normalize_axis(1, x.rank)]
    axes = tuple(range(1, x.rank)) if options.flag("across_spatial", True) else (1,)
    shape = () if options.flag("channel_shared", True) else (channels,)
    (scales,) = op.blobs(b, Learned(shape, options.filler("scale_filler", 1)))
    return b.apply(layers.Scale(1), b.apply(layers.L2Normalize(axes, options.number("eps", 1e-10)), x), scales)


@LAYERS.register("Softmax")
def softmax(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.apply(layers.Softmax(normalize_axis(op.options("softmax").integer("axis", 1), x.rank)), x)
