"""Layers that normalize."""

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, layers, normalize_axis

from ..table import LAYERS, Operator
from ..weights import Learned

_COUNT = Learned((1,))


@LAYERS.register("BatchNorm")
def batch_norm(b: Builder, op: Operator, x: Tensor) -> Tensor:
    options, channels = op.options("batch_norm"), _per_channel(x)
    epsilon = options.number("eps", 1e-5)
    has_scale = options.flag("scale_bias", False) or "scale_filler" in options or "bias_filler" in options
    if has_scale or len(op.stored_sizes()) == 5:
        return _nvidia_batch_norm(b, op, x, max(epsilon, 1e-5))
    if not options.flag("use_global_stats", not op.is_training):
        return b.apply(layers.LayerNorm((0, *range(2, x.rank)), epsilon), x)
    statistics = _averages(b, *op.blobs(b, channels, channels, _COUNT))
    ones, zeros = (b.full(statistics[0].shape, value, x.dtype) for value in (1, 0))
    return b.apply(layers.BatchNorm(1, epsilon), x, ones, zeros, *statistics)


def _nvidia_batch_norm(b: Builder, op: Operator, x: Tensor, epsilon: float) -> Tensor:
    """NVIDIA's fork stores plain averages, with a scale and a shift after them, or up to version 0.15 before them."""
    _refuse_training(op)
    op.options("batch_norm").ignore("use_global_stats", "scale_filler", "bias_filler")
    channels, sizes = _per_channel(x), op.stored_sizes()
    if len(sizes) == 5 and sizes[4] == 1 and sizes[2] != 1:
        scales, shifts, means, variances, _ = op.blobs(b, channels, channels, channels, channels, _COUNT)
    else:
        means, variances, _, scales, shifts = op.blobs(b, channels, channels, _COUNT, channels, channels)
    return b.apply(layers.BatchNorm(1, epsilon), x, scales, shifts, means, variances)


@LAYERS.register("BN")
def forks_batch_norm(b: Builder, op: Operator, x: Tensor) -> Tensor:
    """SegNet's and ENet's has a scale and a shift. PSPNet's has the mean and the variance as well."""
    options, channels = op.options("bn"), _per_channel(x)
    if options.choice("bn_mode", ("LEARN", "INFERENCE"), "LEARN") == "INFERENCE":
        options.ignore("scale_filler", "shift_filler")
        return b.apply(layers.Scale(1), x, *op.blobs(b, channels, channels))
    if "bn_mode" in options or "scale_filler" in options or len(op.stored_sizes()) == 2:
        raise UnsupportedError(
            "without `bn_mode: INFERENCE`, SegNet's BN normalizes by the statistics of each batch",
            hint="give the prototxt and the weights that SegNet's compute_bn_statistics.py writes",
        )
    if not options.flag("frozen", False):
        _refuse_training(op)
    options.ignore("slope_filler", "bias_filler", "momentum")
    return b.apply(layers.BatchNorm(1, options.number("eps", 1e-5)), x, *op.blobs(b, *[channels] * 4))


def _per_channel(x: Tensor) -> Learned:
    return Learned((x.shape[normalize_axis(1, x.rank)],), is_vector=True)


def _averages(b: Builder, means: Tensor, variances: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
    """Caffe stores weighted sums of the statistics, and the sum of the weights."""
    factor = b.where(b.elementwise("equal", count, 0), 0, b.div(1, count))
    return b.mul(means, factor), b.mul(variances, factor)


def _refuse_training(op: Operator) -> None:
    if op.is_training:
        raise UnsupportedError("its own `phase: TRAIN` makes it use each batch's statistics", hint="remove that line")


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
