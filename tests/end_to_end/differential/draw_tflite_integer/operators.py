"""One function for each family of operators: it appends a random member to the net."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tests.frontends.tflite.writer import Tensor, constant

from .net import ACTIVATIONS, half_range, span

STEPS = []
SIGNED = ("int8", "int16")
BYTES = ("int8", "uint8")


class Step(NamedTuple):
    draw: Callable
    dtypes: tuple
    ranks: range
    weight: int

    def takes(self, x):
        return x.dtype in self.dtypes and len(x.shape) in self.ranks


def step(dtypes=("int8", "uint8", "int16"), ranks=range(1, 6), weight=1):
    def register(draw):
        STEPS.append(Step(draw, dtypes, ranks, weight))
        return draw

    return register


def only_if(condition, choice):
    return [choice] if condition else []


def filters_and_bias(net, x, shape, axis, depth, options, may_pack=True):
    """Returns filters, bias and an output tensor to suit. Adds the options that go with them."""
    filters = net.constant(shape, "uint8" if x.dtype == "uint8" else "int8", 1 / math.sqrt(depth))
    if x.dtype != "uint8":
        filters.zero_point = 0
        if net.chance(0.7):
            filters.scale, filters.axis = net.scale(filters.scale, shape[axis]), axis
        if may_pack and net.chance(0.15):
            filters.data, filters.dtype = net.elements((math.prod(shape) + 1) // 2, "int8"), "int4"
            filters.scale = filters.scale * 16
    narrow = x.dtype != "int16" or (axis == 0 and net.chance(0.4))
    if x.dtype == "int16" and narrow:
        options["quantized_bias_type"] = "INT32"
    values = net.elements(shape[axis], "int32" if narrow else "int64", 30 * half_range(x.dtype))
    options["fused_activation_function"] = net.pick(*ACTIVATIONS)
    return filters, constant(values, scale=x.scale * filters.scale), net.tensor(x.dtype, 1.5 * span(x))


def window(net, x, dilated=False):
    """Returns a kernel's size, and options under which it fits."""
    options = {"padding": net.pick("SAME", "VALID"), "stride_h": net.integer(1, 3), "stride_w": net.integer(1, 3)}
    kernel, dilation = ([net.integer(1, high) for _ in "hw"] for high in (4, 2 if dilated else 1))
    if any((k - 1) * d >= size for k, d, size in zip(kernel, dilation, x.shape[1:])):
        options["padding"] = "SAME"
    return kernel, options | ({"dilation_h_factor": dilation[0], "dilation_w_factor": dilation[1]} if dilated else {})


@step(ranks=[4], weight=3)
def convolution(net, x):
    kernel, options = window(net, x, dilated=True)
    groups = net.pick(1, 1, *(n for n in (2, 3) if x.shape[3] % n == 0))
    shape = [groups * net.integer(1, 4), *kernel, x.shape[3] // groups]
    filters, bias, out = filters_and_bias(net, x, shape, 0, math.prod(shape[1:]), options)
    return net.op("CONV_2D", x, filters, bias, out=out, **options)


@step(ranks=[4], weight=2)
def depthwise_convolution(net, x):
    kernel, options = window(net, x, dilated=True)
    options["depth_multiplier"] = net.pick(1, 1, 2, 3)
    shape = [1, *kernel, x.shape[3] * options["depth_multiplier"]]
    filters, bias, out = filters_and_bias(net, x, shape, 3, math.prod(kernel), options, x.dtype == "int8")
    return net.op("DEPTHWISE_CONV_2D", x, filters, *net.pick([bias], [bias], []), out=out, **options)


@step(ranks=[4], weight=2)
def transposed_convolution(net, x):
    kernel, options = window(net, x)
    strides, same = (options["stride_h"], options["stride_w"]), options["padding"] == "SAME"
    sizes = [(n - 1) * s + (1 if same else k) + net.integer(0, s - 1) for n, s, k in zip(x.shape[1:], strides, kernel)]
    shape = [net.integer(1, 4), *kernel, x.shape[3]]
    filters, bias, out = filters_and_bias(net, x, shape, 0, math.prod(shape[1:]), options, may_pack=False)
    inputs = [[x.shape[0], *sizes, shape[0]], filters, x, *net.pick([bias], [])]
    return net.op("TRANSPOSE_CONV", *inputs, out=out, **options)


@step(weight=3)
def fully_connected(net, x):
    options = {"keep_num_dims": net.chance(0.4)}
    depth = x.shape[-1] if options["keep_num_dims"] else math.prod(x.shape[-net.integer(1, 3) :])
    filters, bias, out = filters_and_bias(net, x, [net.integer(1, 9), depth], 0, depth, options)
    if x.dtype == "int8" and np.ndim(filters.scale) == 0 and net.chance(0.3):
        filters.zero_point = net.integer(-20, 20)
    if x.dtype == "uint8" and net.chance(0.2):
        return net.op("FULLY_CONNECTED", x, filters, bias, out=net.tensor("int16", span(x)), **options)
    if x.dtype == "int16" and filters.dtype == "int8" and net.chance(0.3):
        filters.data, filters.dtype = net.elements(filters.shape, "int16", 200), "int16"
        options["quantized_bias_type"] = bias.dtype.name.upper()
    return net.op("FULLY_CONNECTED", x, filters, net.pick(bias, bias, None), out=out, **options)


@step(SIGNED, ranks=range(2, 6))
def batch_matmul(net, x):
    adj_x, adj_y = net.chance(0.3), net.chance(0.3)
    matrix = [x.shape[-2 if adj_x else -1], net.integer(1, 6)]
    batch = [net.pick(size, 1) for size in x.shape[net.integer(0, 2) : -2]]
    y = net.pick(net.input, net.constant)([*batch, *matrix[:: -1 if adj_y else 1]], net.pick(x.dtype, "int8"), 1)
    if x.dtype == "int16":
        y.zero_point = 0
    out = "int32" if x.dtype == "int8" and net.chance(0.2) else net.tensor(x.dtype, 2 * span(x))
    return net.op("BATCH_MATMUL", x, y, out=out, adj_x=adj_x, adj_y=adj_y)


def partner(net, x, reach=None):
    """A second operand, which often broadcasts."""
    shape = x.shape if net.chance(0.5) else [net.pick(size, 1) for size in x.shape[net.integer(0, 3) :]]
    return net.pick(net.input, net.constant)(shape, x.dtype, reach or span(x) * net.pick(0.3, 1, 3))


@step(weight=3)
def add_or_subtract(net, x):
    y = partner(net, x)
    options = {"fused_activation_function": net.pick(*ACTIVATIONS), "pot_scale_int16": net.chance(0.5)}
    out = net.tensor(x.dtype, span(x) + span(y))
    if net.ties and options["pot_scale_int16"]:
        out.scale = max(x.scale, y.scale)
    return net.op(net.pick("ADD", "SUB"), *net.pick([x, y], [y, x]), out=out, **options)


@step(weight=2)
def multiply(net, x):
    if x.dtype == "int16" and x.zero_point == 0 and net.chance(0.15):
        return net.op("MUL", x, x, out=net.tensor(net.pick(*BYTES), 1), fused_activation_function="NONE")
    y = partner(net, x)
    out = net.tensor(x.dtype, span(x) * span(y))
    return net.op("MUL", x, y, out=out, fused_activation_function=net.pick(*ACTIVATIONS))


@step()
def divide(net, x):
    y = net.constant(x.shape[net.integer(0, 3) :], x.dtype, 2, zero_point=0)
    y.data[y.data == 0] = 1
    out = net.tensor(x.dtype, net.pick(1, 4) * span(x))
    return net.op("DIV", x, y, out=out, fused_activation_function=net.pick(*ACTIVATIONS))


@step(["int8"])
def squared_difference(net, x):
    y = partner(net, x)
    return net.op("SQUARED_DIFFERENCE", x, y, out=net.tensor(x.dtype, (span(x) + span(y)) ** 2))


@step()
def compare(net, x):
    kind = net.pick("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
    return net.op(kind, x, partner(net, x, min(span(x), 30)), out="bool")  # LiteRT aborts on a scale of 1 or more


@step(weight=3)
def piecewise_linear(net, x):
    kinds = ["RELU", "RELU6", "LEAKY_RELU"]
    if x.dtype in BYTES:
        kinds += ["RELU_N1_TO_1", "RELU_0_TO_1", "HARD_SWISH", "HARD_SWISH"]
    if x.dtype in SIGNED:
        kinds.append("ABS")
    kind = net.pick(*kinds)
    options = {"alpha": net.pick(0.01, 0.25, -0.3, 1.5)} if kind == "LEAKY_RELU" else {}
    return net.op(kind, x, out=net.pick(None, net.tensor(x.dtype, span(x)), net.tensor(x.dtype, 4)), **options)


@step()
def prelu(net, x):
    alpha = net.constant([net.pick(size, 1) for size in x.shape[1:]], "uint8" if x.dtype == "uint8" else "int8", 1)
    return net.op("PRELU", x, alpha, out=net.tensor(x.dtype, span(x)))


def probabilities(dtype):
    return Tensor((), dtype, 1 / (np.iinfo(dtype).max + 1 if dtype == "int16" else 256), -128 * (dtype == "int8"))


@step(weight=2)
def sigmoid(net, x):
    if net.chance(0.5):
        return net.op("LOGISTIC", x, out=probabilities(x.dtype))
    return net.op("TANH", x, out=Tensor((), x.dtype, 1 / half_range(x.dtype), 128 * (x.dtype == "uint8")))


@step()
def gelu(net, x):
    return net.op("GELU", x, out=net.tensor(x.dtype, span(x)), approximate=net.chance(0.5))


@step(SIGNED)
def exponential(net, x):
    kind = net.pick("EXP", "LOG", *only_if(x.dtype == "int8", "ELU"))
    return net.op(kind, x, out=net.tensor(x.dtype, math.exp(min(span(x), 6)) if kind == "EXP" else span(x)))


@step(SIGNED)
def root(net, x):
    return net.op(net.pick("SQRT", "RSQRT"), net.op("RELU", x), out=net.tensor(x.dtype, 3))


@step(weight=2)
def softmax(net, x):
    out = probabilities(x.dtype)
    if x.dtype in BYTES and net.chance(0.2):
        out = Tensor((), "int16", 1 / 65536, -32768)
    return net.op("SOFTMAX", x, out=out, beta=net.pick(1.0, 1.0, 0.3, 2.5))


@step(BYTES)
def log_softmax(net, x):
    return net.op("LOG_SOFTMAX", x, out=Tensor((), x.dtype, 1 / 16, np.iinfo(x.dtype).max))


@step(BYTES, ranks=range(1, 5))
def l2_normalization(net, x):
    return net.op("L2_NORMALIZATION", x, out=Tensor((), x.dtype, 1 / 128, 128 * (x.dtype == "uint8")))


@step(ranks=[4], weight=2)
def pool(net, x):
    (height, width), options = window(net, x)
    options |= {"filter_height": height, "filter_width": width, "fused_activation_function": net.pick(*ACTIVATIONS)}
    return net.op(net.pick("AVERAGE_POOL_2D", "AVERAGE_POOL_2D", "MAX_POOL_2D"), x, **options)


@step(weight=3)
def reduce(net, x):
    kind = net.pick(
        "MEAN", "MEAN", "SUM", *only_if(x.dtype in SIGNED and max(x.shape) < 10 and span(x) < 50, "REDUCE_PROD")
    )
    axes = [net.integer(-len(x.shape), len(x.shape) - 1) for _ in range(1 if kind == "REDUCE_PROD" else 2)]
    reach = (span(x) / 2) ** x.shape[axes[0]] if kind == "REDUCE_PROD" else span(x) * (4 if kind == "SUM" else 1)
    out = None if kind == "MEAN" and net.chance(0.3) else net.tensor(x.dtype, reach)
    return net.op(kind, x, axes, out=out, keep_dims=len(x.shape) < 3 or net.chance(0.5))


@step(ranks=[4], weight=2)
def resize(net, x):
    options = net.pick({"align_corners": False}, {"align_corners": True}, {"half_pixel_centers": True})
    kind = net.pick("RESIZE_BILINEAR", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
    return net.op(kind, x, [net.integer(1, 14), net.integer(1, 14)], **options)


@step()
def requantize(net, x):
    dtype = net.pick("int8", "int16", *only_if(x.dtype in BYTES, "uint8"))
    if x.dtype == "int16" and net.chance(0.3):
        x = net.op("QUANTIZE", x, out=Tensor((), "int32", net.scale(x.scale / 100)))
        return net.op("QUANTIZE", x, out=net.tensor(dtype, float(x.scale) * 100 * 2**15))
    return net.op("QUANTIZE", x, out=net.tensor(dtype, span(x)))


@step()
def through_floats(net, x):
    real = net.op("DEQUANTIZE", x, out="float32")
    out = net.tensor(net.pick("int8", "uint8", "int16"), span(x))
    if net.chance(0.8):
        return net.op("QUANTIZE", real, out=out)
    out.shape, out.scale, out.axis = x.shape, net.scale(out.scale, x.shape[-1]), len(x.shape) - 1
    return net.op("DEQUANTIZE", net.op("QUANTIZE", real, out=out), out="float32")


@step()
def concatenate(net, x):
    y = net.constant(x.shape, x.dtype, span(x))
    if x.dtype != "uint8":
        y.scale, y.zero_point = x.scale, x.zero_point
    out = net.pick(None, net.tensor(x.dtype, span(x))) if x.dtype == "uint8" else None
    return net.op("CONCATENATION", x, y, out=out, axis=net.integer(-1, len(x.shape) - 1))


@step(ranks=[4])
def move(net, x):
    pads = [[net.integer(0, 2), net.integer(0, 2)] for _ in x.shape]
    kind, *operands = net.pick(
        ["PAD", pads],
        ["SPACE_TO_BATCH_ND", [2, 2], [[2, size % 2] for size in x.shape[1:3]]],
        ["TRANSPOSE", net.random.permutation(4).tolist()],
        ["REDUCE_MAX", [1]],
        ["MAXIMUM", partner(net, x)],
        *only_if(x.dtype in SIGNED, ["NEG"]),
    )
    return net.op(kind, x, *operands, **({"keep_dims": True} if kind == "REDUCE_MAX" else {}))
