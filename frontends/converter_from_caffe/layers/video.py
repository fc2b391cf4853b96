"""Convolution and pooling of clips [batch, channels, frames, height, width], as in C3D and in video-caffe."""

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor, layers
from converter.ir.windows import ceil_pads

from ..options import Options
from ..table import LAYERS, Operator
from ..weights import Learned


@LAYERS.register("Convolution3D", "Deconvolution3D")
def c3d_convolution(b: Builder, op: Operator, x: Tensor) -> Tensor:
    options = _c3d_options(op, "convolution")
    options.ignore("group", "filter_group")  # in C3D, every filter sees every channel whatever these say
    kernel, strides, pads = _c3d_window(b, options, x, options.integer("temporal_pad", 0, least=0))
    channels, count, padding = x.shape[1], options.integer("num_output", least=1), tuple(zip(pads, pads))
    if op.type == "Convolution3D":
        blobs = _blobs(b, op, options, Learned((count, channels, *kernel)), options.flag("bias_term", True))
        return b.apply(layers.Conv(strides, (1, 1, 1), padding), x, *blobs)
    has_bias = op.options("convolution").flag("bias_term", True)  # C3D 1.1 looks for it in the block of 1.0
    options.ignore("bias_term")
    blobs = _blobs(b, op, options, Learned((channels, count, *kernel)), has_bias)
    return b.apply(layers.ConvTranspose(strides, (1, 1, 1), padding), x, *blobs)


@LAYERS.register("Pooling3D")
def c3d_pooling(b: Builder, op: Operator, x: Tensor) -> Tensor:
    options = _c3d_options(op, "pooling")
    kernel, strides, pads = _c3d_window(b, options, x, temporal_pad=0)
    b.check.that(not (any(pads) and _is_max(options)), "C3D pads only an average")
    return _pool(b, options, x, kernel, strides, pads, clip=False)


@LAYERS.register("NdConvolution")
def nd_convolution(b: Builder, op: Operator, x: Tensor) -> Tensor:
    options = op.options("convolution")
    kernel, strides, pads = _nd_window(b, options, x)
    count, groups = options.integer("num_output", least=1), options.integer("group", 1, least=1)
    weights = Learned((count, x.shape[1] // groups, *kernel))
    layer = layers.Conv(strides, (1,) * len(kernel), tuple(zip(pads, pads)), groups)
    return b.apply(layer, x, *_blobs(b, op, options, weights, options.flag("bias_term", True)))


@LAYERS.register("NdPooling")
def nd_pooling(b: Builder, op: Operator, x: Tensor) -> Tensor:
    options = op.options("pooling")
    kernel, strides, pads = _nd_window(b, options, x)
    if not _is_max(options):
        for size, width, stride, pad in zip(x.shape[2:], kernel, strides, pads):
            reason = "the last window of the average hangs over the edge, where cuDNN's answer is not defined"
            b.check.equal((size + 2 * pad - width) % stride, 0, reason)
    return _pool(b, options, x, kernel, strides, pads, clip=any(pads))


def _c3d_options(op: Operator, block: str) -> Options:
    """C3D 1.1 has blocks of its own, and 1.0 adds its options to the usual ones."""
    return op.options(f"{block}3d" if f"{block}3d_param" in op.fields else block)


def _c3d_window(b: Builder, options: Options, x: Tensor, temporal_pad: int) -> list[tuple[int, ...]]:
    """The kernel, the strides and the pads."""
    b.check.that(x.rank == 5, f"needs a bottom with five axes, but got the shape {list(x.shape)}")
    size, stride = options.integer("kernel_size", least=1), options.integer("stride", 1, least=1)
    pad = options.integer("pad", 0, least=0)
    return [
        (options.integer("kernel_depth", least=1), size, size),
        (options.integer("temporal_stride", 1, least=1), stride, stride),
        (temporal_pad, pad, pad),
    ]


def _nd_window(b: Builder, options: Options, x: Tensor) -> list[tuple[int, ...]]:
    """The kernel, the strides and the pads."""
    axes = x.rank - 2
    kernel = options.message("kernel_shape").integers("dim")
    strides = options.message("stride_shape").integers("dim") or [1] * axes
    pads = options.message("pad_shape").integers("dim") or [0] * axes
    fits = len(kernel) == len(strides) == len(pads) == axes > 0 and min(kernel + strides) > 0 and min(pads) >= 0
    b.check.that(fits, f"kernel_shape, stride_shape and pad_shape do not fit a bottom of the shape {list(x.shape)}")
    return [tuple(kernel), tuple(strides), tuple(pads)]


def _blobs(b: Builder, op: Operator, options: Options, weights: Learned, has_bias: bool) -> list[Tensor]:
    weights = weights._replace(filler=options.filler("weight_filler"))
    bias = Learned((options.integer("num_output"),), options.filler("bias_filler", 0), is_vector=True)
    return op.blobs(b, weights, bias) if has_bias else op.blobs(b, weights)


def _is_max(options: Options) -> bool:
    method = options.choice("pool", ("MAX", "AVE", "STOCHASTIC"), "MAX")
    if method == "STOCHASTIC":
        raise UnsupportedError("STOCHASTIC pooling is not supported")
    return method == "MAX"


def _pool(
    b: Builder,
    options: Options,
    x: Tensor,
    kernel: tuple[int, ...],
    strides: tuple[int, ...],
    pads: tuple[int, ...],
    *,
    clip: bool,
) -> Tensor:
    """The number of windows rounds up. With `clip`, a last one that would start past the clip's end is left out."""
    padding = tuple(zip(pads, pads))
    window = kernel, strides, (1,) * len(kernel), ceil_pads(x.shape[2:], kernel, strides, padding, clip=clip)
    y = b.apply(layers.MaxPool(*window) if _is_max(options) else layers.AveragePool(*window, counted_pads=padding), x)
    for size, count, width, stride, pad in zip(x.shape[2:], y.shape[2:], kernel, strides, pads):
        if width < stride:
            b.check.at_least(size + 2 * pad - 1, (count - 1) * stride, "the last window holds no cell")
    return y
