"""Operations that are otherwise layers: activations, pools, convolutions and resizing."""

from collections.abc import Callable
from functools import partial
from typing import Any

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor
from converter_from_keras.layers import images
from converter_from_keras.layers.activations import ACTIVATIONS
from converter_from_keras.layers.convolution import Window
from converter_from_keras.layers.normalization import rms_normalize
from converter_from_keras.operations.calling import as_dims, as_integers, as_tensor, as_tensors, operation
from converter_from_keras.table import call_with

_ONLY_IN_KERAS = (
    "celu glu hard_shrink hard_sigmoid hard_silu hard_tanh soft_shrink sparse_plus sparse_sigmoid sparsemax tanh_shrink"
)
_IN_TENSORFLOW = {
    **{name: f"nn.{name}" for name in ("elu", "gelu", "relu", "relu6", "selu", "silu", "softsign")},
    **{name: f"nn.{name} compat.v1.nn.{name} compat.v1.math.{name}" for name in ("softmax", "log_softmax")},
    **{name: f"math.{name}" for name in ("sigmoid", "softplus", "log_sigmoid")},
}


def _activation(name: str) -> Callable[..., Tensor]:
    return lambda b, x, *others, **keywords: call_with(
        ACTIVATIONS[name], [b, as_tensor(b, x, floats=True), *others], keywords
    )


for _name in (*_ONLY_IN_KERAS.split(), *_IN_TENSORFLOW):
    _class = _name.title().replace("_", "")
    operation(_class, _IN_TENSORFLOW.get(_name, ""), _class if _name in _IN_TENSORFLOW else "")(_activation(_name))
operation("LeakyRelu", "nn.leaky_relu", "LeakyRelu", alpha="negative_slope")(_activation("leaky_relu"))
operation("Squareplus", b="constant")(_activation("squareplus"))
operation("Mish")(_activation("mish"))
operation("ReLU")(_activation("relu"))
operation("RMSNorm")(rms_normalize)


@operation("Threshold")
def _threshold(b: Builder, x: Any, threshold: Any, default_value: Any) -> Tensor:
    x, threshold, default_value = as_tensors(b, x, threshold, default_value)
    return b.where(b.elementwise("greater", x, threshold), x, default_value)


def _channel_axis(data_format: Any) -> int:
    return 1 if data_format in ("channels_first", "NCW", "NCHW", "NCDHW") else -1


def _per_axis(b: Builder, values: Any, x: Tensor, channel_axis: int) -> tuple[int, ...]:
    """TensorFlow may also give numbers for the batch and the channels."""
    numbers = as_integers(values)
    if len(numbers) == x.rank:
        b.check.that(numbers[0] == numbers[channel_axis] == 1, "it must leave the batch and the channels alone")
        numbers = numbers[2:] if channel_axis == 1 else numbers[1:-1]
    b.check.that(x.rank >= 3 and min(numbers, default=0) >= 1, "it takes images, and positive sizes")
    return tuple(numbers * (x.rank - 2) if len(numbers) == 1 else numbers)


def _window(b: Builder, x: Tensor, strides: Any, dilations: Any, padding: Any, data_format: Any) -> Window:
    if str(padding).lower() not in ("valid", "same"):
        raise UnsupportedError(f"the padding {padding!r:.60} is not supported")
    axis = _channel_axis(data_format)
    return Window(_per_axis(b, strides, x, axis), _per_axis(b, dilations or 1, x, axis), padding.lower(), axis)


def _pool(
    is_max: bool,
    b: Builder,
    x: Any,
    pool_size: Any,
    strides: Any = None,
    padding: Any = "valid",
    data_format: Any = None,
) -> Tensor:
    x = as_tensor(b, x)
    window = _window(b, x, strides or pool_size, 1, padding, data_format)
    return window.pool(b, x, _per_axis(b, pool_size, x, window.channel_axis), is_max=is_max)


_POOLS = "nn.{0}_pool nn.{0}_pool1d nn.{0}_pool2d nn.{0}_pool3d compat.v1.nn.{0}_pool"
operation("MaxPool", _POOLS.format("max"), ksize="pool_size", value="x")(partial(_pool, True))
operation("AveragePool", _POOLS.format("avg"), ksize="pool_size", value="x")(partial(_pool, False))


@operation("Conv", "nn.conv2d nn.convolution", filters="kernel", dilations="dilation_rate")
def _conv(
    b: Builder,
    x: Any,
    kernel: Any,
    strides: Any = 1,
    padding: Any = "valid",
    data_format: Any = None,
    dilation_rate: Any = 1,
) -> Tensor:
    x, kernel = as_tensors(b, x, kernel)
    window = _window(b, x, strides or 1, dilation_rate, padding, data_format)
    filters = b.transpose(kernel, [-1, -2, *range(kernel.rank - 2)])
    return window.convolve(b, x, filters, groups=int(x.shape[window.channel_axis]) // max(int(filters.shape[1]), 1))


@operation("DepthwiseConv", "nn.depthwise_conv2d", filter="kernel", dilations="dilation_rate")
def _depthwise_conv(b: Builder, x: Any, kernel: Any, *others: Any, **keywords: Any) -> Any:
    kernel = as_tensor(b, kernel, floats=True)
    return call_with(_conv, [b, x, b.reshape(kernel, [*kernel.shape[:-2], 1, -1]), *others], keywords)


@operation("Resize", "image.resize", method="interpolation")
def _resize(
    b: Builder,
    x: Any,
    size: Any,
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    preserve_aspect_ratio: bool = False,
    fill_mode: str = "constant",
    fill_value: float = 0,
    data_format: Any = None,
) -> Tensor:
    if preserve_aspect_ratio:
        raise UnsupportedError("preserve_aspect_ratio is not supported", hint="give the exact size")
    x = as_tensor(b, x)
    axes = images.image_axes(b, x, _channel_axis(data_format))
    if crop_to_aspect_ratio:
        x = images.crop_to_aspect(b, x, axes, as_integers(size))
    elif pad_to_aspect_ratio:
        x = images.pad_to_aspect(b, x, axes, as_integers(size), fill_value)
    return images.resize(b, x, axes, as_dims(b, size), interpolation, antialias)


def _channels_last(b: Builder, x: Any, data_format: Any, block_size: Any) -> Tensor:
    x = as_tensor(b, x)
    b.check.that(x.rank == 4 and isinstance(block_size, int) and block_size > 0, "it takes images and a block size")
    return b.move_axis(x, _channel_axis(data_format), -1)


@operation("DepthToSpace", "nn.depth_to_space compat.v1.depth_to_space")
def _depth_to_space(b: Builder, x: Any, block_size: int, data_format: Any = None) -> Tensor:
    x = _channels_last(b, x, data_format, block_size)
    batch, height, width, channels = x.shape
    blocks = b.reshape(x, [batch, height, width, block_size, block_size, channels // block_size**2])
    y = b.reshape(b.move_axis(blocks, 3, 2), [batch, height * block_size, width * block_size, blocks.shape[-1]])
    return b.move_axis(y, -1, _channel_axis(data_format))


@operation("SpaceToDepth", "nn.space_to_depth compat.v1.space_to_depth")
def _space_to_depth(b: Builder, x: Any, block_size: int, data_format: Any = None) -> Tensor:
    x = _channels_last(b, x, data_format, block_size)
    batch, rows, columns = x.shape[0], x.shape[1] // block_size, x.shape[2] // block_size
    blocks = b.reshape(x, [batch, rows, block_size, columns, block_size, x.shape[3]])
    y = b.reshape(b.move_axis(blocks, 3, 2), [batch, rows, columns, x.shape[3] * block_size**2])
    return b.move_axis(y, -1, _channel_axis(data_format))


@operation("RGBToGrayscale", "image.rgb_to_grayscale")
def _to_grayscale(b: Builder, x: Any, data_format: Any = None) -> Tensor:
    x = as_tensor(b, x)
    b.check.that(x.dtype.kind == "f" and x.rank >= 3, "only images of floats are supported")
    axis = -1 if _channel_axis(data_format) == -1 else -3
    shares = b.align(b.tensor([0.2989, 0.587, 0.114], x.dtype), x.rank, x.rank + axis)
    return b.reduce("sum", b.mul(x, shares), [axis], keep=True)
