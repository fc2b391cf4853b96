"""What several families share."""

from collections.abc import Sequence

import numpy as np

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Dim, Operand, Quantization, Tensor, dims, layers, normalize_axis, windows, with_dim
from converter_from_tflite import records
from converter_from_tflite.operation import Op

CLAMPS = {"RELU6": (0, 6), "RELU_0_TO_1": (0, 1), "RELU_N1_TO_1": (-1, 1)}


def activation(b: Builder, name: str, x: Tensor) -> Tensor:
    if name in CLAMPS:
        return b.clip(x, *CLAMPS[name])
    if name in ("RELU", "TANH"):
        return b.elementwise(name.lower(), x)
    if name != "NONE":
        raise UnsupportedError(f"the activation {name} is not supported")
    return x


def activate(b: Builder, op: Op, x: Tensor) -> Tensor:
    """The fused activation of an operator that is not recurrent."""
    name = op.options.choice("fused_activation_function")
    if name == "TANH":
        raise UnsupportedError(
            "it has a fused TANH, which LiteRT skips", hint="export the model with TANH as an operator"
        )
    return activation(b, name, x)


def check_rank(x: Tensor, *ranks: int, what: str = "input") -> None:
    if x.rank not in ranks:
        needed = " or ".join(map(str, ranks))
        raise InvalidModelError(f"its {what} has the shape {list(x.shape)}, and needs {needed} axes")


def positive(op: Op, option: str) -> int:
    if (value := op.options.integer(option)) < 1:
        raise InvalidModelError(f"its option {option} is {value}, and must be positive")
    return value


def fixed(b: Builder, x: Tensor, what: str) -> list[int]:
    """The elements of a tensor that must be known at conversion."""
    sizes = b.sizes(x)
    if not all(isinstance(size, int) for size in sizes):
        raise UnsupportedError(f"its {what} must be constant, but depends on the model's inputs")
    return [int(size) for size in sizes]


def fixed_axis(b: Builder, x: Tensor) -> int:
    b.check.equal(x.size, 1, "needs one axis")
    return fixed(b, x, "axis")[0]


def one_size(b: Builder, x: Tensor) -> Dim:
    return b.sizes(b.reshape(x, ()))[0]


def if_negative(size: Dim, then: Dim) -> Dim:
    """`then if size < 0 else size`, also for a size that is known only when the model runs."""
    return size + dims.is_negative(size) * (then - size)


def pairs_of(b: Builder, x: Tensor) -> list[tuple[Dim, Dim]]:
    """The rows of an [n, 2] tensor of pads or crops."""
    b.check.equal(x.size % 2, 0, "its pads or crops do not come in pairs")
    sizes = b.as_sizes(b.sizes(x))
    return list(zip(sizes[::2], sizes[1::2], strict=True))


def pad_end(b: Builder, x: Tensor, axis: int, size: Dim, fill: Operand = 0) -> Tensor:
    """x cut or extended to `size` along `axis`."""
    axis = normalize_axis(axis, x.rank)
    pads = [(0, size if index == axis else 0) for index in range(x.rank)]
    return b.narrow(b.pad(x, pads, fill=fill), axis, 0, size)


def dilated(b: Builder, x: Tensor, dilations: Sequence[int], fill: Operand) -> Tensor:
    """x with `fill` between its elements, which then lie `dilations` apart."""
    b.check.that(len(dilations) == x.rank and min(dilations, default=1) >= 1, "needs a positive dilation for each axis")
    for axis, (size, step) in enumerate(zip(x.shape, dilations)):
        if step > 1:
            spaced = pad_end(b, b.unsqueeze(x, [axis + 1]), axis + 1, step, fill)
            x = b.reshape(spaced, with_dim(x.shape, axis, size * step))
            x = b.narrow(x, axis, 0, dims.maximum((size - 1) * step + 1, 0))
    return x


def window_cells(b: Builder, size: Dim, window: Dim, stride: int, dilation: int) -> Tensor:
    """[count, window]: the positions that each whole window covers, along an axis of `size`."""
    b.check.at_least(dims.minimum(window, min(stride, dilation)), 1, "a window's size, stride or dilation is below 1")
    count = dims.maximum((size - windows.extent(window, dilation)) // stride + 1, 0)
    return b.add(b.unsqueeze(b.mul(b.arange(count), stride), [1]), b.mul(b.arange(window), dilation))


def with_imaginary_zero(b: Builder, x: Tensor) -> Tensor:
    return b.pad(b.unsqueeze(x, [-1]), [(0, 0)] * x.rank + [(0, 1)])


def zero_of(op: Op) -> int:
    """What stands for zero in the output."""
    quantization = op.record.outputs[0].quantization
    return quantization.zero_points[0] if quantization else 0


def dequantize(b: Builder, x: Tensor) -> Tensor:
    return b.apply(layers.Dequantize(x.quantization), x) if x.quantization else b.cast(x, np.float32)


def dequantize_blocks(b: Builder, x: Tensor, record: records.Tensor) -> Tensor:
    """Each block becomes a row with a scale, so that a backend can still store the integers."""
    scales = tuple(record.block_scales.ravel().tolist())
    blocks = b.reshape(x, [len(scales), -1])
    return b.reshape(b.apply(layers.Dequantize(Quantization(scales, (0,) * len(scales), 0)), blocks), x.shape)


def as_float_weights(b: Builder, x: Tensor) -> Tensor:
    """The weights of a dynamic-range model, which LiteRT takes as int8 around zero even where the file says uint8."""
    if x.quantization is None:
        return x
    scales, axis = x.quantization.scales, x.quantization.axis
    signed = b.cast(x, np.int8) if x.dtype == np.uint8 else x
    return b.apply(layers.Dequantize(Quantization(scales, (0,) * len(scales), axis)), signed)
