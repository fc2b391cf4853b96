"""Convolutions and matrix products. Float and integer models share the first step, to a layer and its operands."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from converter.ir import Builder, Shape, Tensor, TensorType, broadcasting, layers, windows
from converter_from_tflite.dynamic_range import integer_sums, rounds_activations
from converter_from_tflite.operands import call_checked
from converter_from_tflite.operation import Op, register
from converter_from_tflite.ops.common import activate, as_float_weights, check_rank, positive

LinearLayer = layers.Conv | layers.ConvTranspose | layers.FullyConnected | layers.MatMul
LinearForm = tuple[LinearLayer, Tensor, Tensor, *tuple[Tensor, ...]]
"""The layer, its input, its weights and any bias."""


def window_pads(op: Op, sizes: Shape, kernel: Shape, strides: Sequence[int], dilations: Sequence[int]) -> windows.Pads:
    if op.options.choice("padding") == "VALID":
        return ((0, 0),) * len(sizes)
    return windows.same_pads(sizes, kernel, strides, dilations)


def conv(b: Builder, op: Op, x: Tensor, filters: Tensor, bias: Tensor | None = None) -> LinearForm:
    match op.type:
        case "CONV_2D":
            weights = _permute(b, filters, (0, 3, 1, 2))
        case "CONV_3D":
            weights = _permute(b, filters, (4, 3, 0, 1, 2))
        case _:
            op.options.ignore("depth_multiplier")  # LiteRT goes by the shapes too
            weights = _permute(b, filters, (3, 0, 1, 2))
    strides, dilations = _strides_and_dilations(b, op, x)
    pads = window_pads(op, x.shape[1:-1], weights.shape[2:], strides, dilations)
    b.check.at_least(weights.shape[1], 1, "its filters are empty")
    groups = x.shape[-1] // weights.shape[1]
    if op.type != "DEPTHWISE_CONV_2D" and not isinstance(groups, int):
        groups = 1
    return layers.Conv(strides, dilations, pads, int(groups), channel_axis=-1), x, weights, *_vector(b, bias)


def transpose_conv(
    b: Builder, op: Op, shape: Tensor, filters: Tensor, x: Tensor, bias: Tensor | None = None
) -> LinearForm:
    weights = _permute(b, filters, (3, 0, 1, 2) if op.type == "TRANSPOSE_CONV" else (4, 3, 0, 1, 2))
    strides, dilations = _strides_and_dilations(b, op, x)
    b.check.equal(shape.size, x.rank, "the output's shape has the wrong length")
    sizes = b.as_sizes(b.sizes(shape)[1:-1])
    pads = window_pads(op, sizes, weights.shape[2:], strides, dilations)
    return conv_transpose_layer(x, weights, strides, dilations, pads, sizes), x, weights, *_vector(b, bias)


def conv_transpose_layer(
    x: Tensor, weights: Tensor, strides: tuple[int, ...], dilations: tuple[int, ...], pads: windows.Pads, sizes: Shape
) -> layers.ConvTranspose:
    """The adjoint of the convolution that takes an image of `sizes`, with `pads`, to x."""
    crops = []
    for axis, ((before, _), size) in enumerate(zip(pads, sizes, strict=True)):
        full = (x.shape[1 + axis] - 1) * strides[axis] + windows.extent(weights.shape[2 + axis], dilations[axis])
        crops.append((before, full - before - size))
    return layers.ConvTranspose(strides, dilations, tuple(crops), channel_axis=-1)


def fully_connected(b: Builder, op: Op, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> LinearForm:
    check_rank(weights, 2, what="matrix of weights")
    rows = x if op.options.flag("keep_num_dims") else b.reshape(x, [-1, weights.shape[-1]])
    return layers.FullyConnected(), rows, weights, *_vector(b, bias)


def batch_matmul(b: Builder, op: Op, first: Tensor, second: Tensor) -> LinearForm:
    b.check.at_least(min(first.rank, second.rank), 2, "its inputs must hold matrices")
    matrices = [
        _permute(b, x, (*range(x.rank - 2), x.rank - 1, x.rank - 2)) if op.options.flag(option) else x
        for x, option in [(first, "adj_x"), (second, "adj_y")]
    ]
    batches = broadcasting.stretched([x.shape[:-2] for x in matrices])
    left, right = (b.broadcast(x, batch + x.shape[-2:]) for x, batch in zip(matrices, batches))
    return layers.MatMul(), left, right


LINEAR_FORMS: dict[str, Callable[..., LinearForm]] = {
    "BATCH_MATMUL": batch_matmul,
    "CONV_2D": conv,
    "CONV_3D": conv,
    "CONV_3D_TRANSPOSE": transpose_conv,
    "DEPTHWISE_CONV_2D": conv,
    "FULLY_CONNECTED": fully_connected,
    "TRANSPOSE_CONV": transpose_conv,
}


def linear_form(b: Builder, op: Op, inputs: Sequence[Tensor | None]) -> LinearForm:
    return call_checked(LINEAR_FORMS[op.type], b, op, inputs)


@register(*LINEAR_FORMS)
def linear(b: Builder, op: Op, *inputs: Tensor | None) -> Tensor:
    layer, x, weights, *bias = linear_form(b, op, inputs)
    b.check.same_dtype(x.type, kinds="f")
    if rounds_activations(op):
        y = integer_sums(b, op, layer, x, weights, *bias)
    else:
        y = b.apply(layer, x, as_float_weights(b, weights), *bias)
    return y if op.type == "BATCH_MATMUL" else activate(b, op, y)


def _strides_and_dilations(b: Builder, op: Op, x: Tensor) -> tuple[tuple[int, ...], tuple[int, ...]]:
    axes = "dhw" if "3D" in op.type else "hw"
    b.check.equal(x.rank, len(axes) + 2, "the input has the wrong rank")
    strides = tuple(positive(op, f"stride_{axis}") for axis in axes)
    if op.type == "TRANSPOSE_CONV":
        return strides, (1, 1)
    return strides, tuple(op.options.integer(f"dilation_{axis}_factor") for axis in axes)


def _vector(b: Builder, bias: Tensor | None) -> tuple[Tensor, ...]:
    return (b.reshape(bias, [-1]),) if bias else ()


def _permute(b: Builder, x: Tensor, order: tuple[int, ...]) -> Tensor:
    """A transpose that leaves quantized weights as integers, with their scales on the axis that they belong to."""
    check_rank(x, len(order), what="tensor of weights")
    node = b.producer(x)
    if node and isinstance(node.layer, layers.Dequantize) and node.inputs[0].quantization == node.layer.quantization:
        integers = _permute(b, node.inputs[0], order)
        return b.apply(replace(node.layer, quantization=integers.quantization or node.layer.quantization), integers)
    y = b.apply(layers.Transpose(order), x)
    if x.quantization and x.quantization.axis is not None:
        y.type = TensorType(y.dtype, y.shape, replace(x.quantization, axis=order.index(x.quantization.axis)))
    return y
