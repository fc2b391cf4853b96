"""Recipes for the layers of neural networks."""

import math

import paddle
import paddle.nn.functional as F  # noqa: N812

from .draw import PIR, legacy_recipe, recipe

PLAIN_ACTIVATIONS = [
    "relu",
    "relu6",
    "sigmoid",
    "silu",
    "swish",
    "mish",
    "hardswish",
    "softsign",
    "tanhshrink",
    "log_sigmoid",
    "tanh",
]
LAYOUTS = {1: ("NCL", "NLC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


def image(d, rank, channels, layout, least=4, most=9):
    sizes = d.ints(rank, least, most)
    first = layout[1] == "C"
    shape = [d.int(1, 2), channels, *sizes] if first else [d.int(1, 2), *sizes, channels]
    return d.input(shape, free=[axis for axis in range(rank + 2) if axis != (1 if first else rank + 1)])


def padding(d, rank, most=2):
    return d.choice("SAME", "VALID", d.int(0, most), d.ints(rank, 0, most), d.ints(2 * rank, 0, most))


def activate(d, x):
    name, options = d.choice(
        *[(name, {}) for name in PLAIN_ACTIVATIONS],
        ("leaky_relu", {"negative_slope": d.float(-1, 2)}),
        ("elu", {"alpha": d.float(0.1, 2)}),
        ("celu", {"alpha": d.float(0.3, 2)}),
        ("selu", {"scale": d.float(1.1, 2), "alpha": d.float(0, 2)}),
        ("gelu", {"approximate": d.flag()}),
        ("hardsigmoid", {"slope": d.float(0.1, 1), "offset": d.float(0, 1)}),
        ("hardtanh", {"min": d.float(-2, 0), "max": d.float(0, 2)}),
        ("hardshrink", {"threshold": d.float(0, 2)}),
        ("softshrink", {"threshold": d.float(0, 2)}),
        ("softplus", {"beta": d.float(0.5, 3), "threshold": d.choice(1.0, 20.0)}),
        ("thresholded_relu", {"threshold": d.float(-1, 2)}),
        ("softmax", {"axis": d.axis(x.ndim)}),
        ("log_softmax", {"axis": d.axis(x.ndim)}),
        ("dropout", {"p": 0.3, "training": False, "mode": d.choice("upscale_in_train", "downscale_in_infer")}),
    )
    return d.call(getattr(F, name), x, **options)


@recipe
def activations(d):
    x = d.input(d.shape())
    return [activate(d, x) for _ in range(6)]


def convolve(d, x, channels, groups, layout):
    rank = x.ndim - 2
    weight = d.weight([groups * d.int(1, 2), channels // groups, *d.ints(rank, 1, 3)])
    options = {"stride": d.ints(rank, 1, 3), "dilation": d.ints(rank, 1, 2), "padding": padding(d, rank)}
    bias = d.weight([weight.shape[0]]) if d.flag() else None
    return d.call(getattr(F, f"conv{rank}d"), x, weight, bias, groups=groups, data_format=layout, **options)


@recipe
def convolution(d):
    rank, groups = d.choice(1, 2, 2, 3), d.int(1, 3)
    channels, layout = groups * d.int(1, 2), d.choice(*LAYOUTS[rank])
    return convolve(d, image(d, rank, channels, layout, least=5), channels, groups, layout)


@recipe
def transposed_convolution(d):
    rank, groups = d.choice(1, 2, 2, 3), d.int(1, 3)
    channels, layout = groups * d.int(1, 2), d.choice(*LAYOUTS[rank])
    x = image(d, rank, channels, layout)
    weight = d.weight([channels, d.int(1, 2), *d.ints(rank, 1, 4)])
    stride = d.ints(rank, 1, 3)
    options = {"stride": stride, "dilation": d.ints(rank, 1, 2), "padding": padding(d, rank), "groups": groups}
    extra = [d.int(0, step - 1) for step in stride]
    function = getattr(F, f"conv{rank}d_transpose")
    if d.dynamic or d.flag():
        return d.call(function, x, weight, output_padding=extra, data_format=layout, **options)
    least = function(x, weight, data_format=layout, **options).shape
    sizes = [size + more for size, more in zip(least[2:] if layout[1] == "C" else least[1:-1], extra)]
    return d.call(function, x, weight, output_size=sizes, data_format=layout, **options)


def pool(d, x, layout):
    rank, kind = x.ndim - 2, d.choice("max", "avg")
    options = {"stride": d.ints(rank, 1, 3), "padding": padding(d, rank, 1), "ceil_mode": d.flag()}
    options |= ({"exclusive": d.flag()} if kind == "avg" else {}) | ({"data_format": layout} if rank > 1 else {})
    return d.call(getattr(F, f"{kind}_pool{rank}d"), x, d.ints(rank, 3, 4), **options)


@recipe
def pooling(d):
    rank = d.choice(1, 2, 2, 3)
    layout = d.choice(*LAYOUTS[rank]) if rank > 1 else "NCL"
    return pool(d, image(d, rank, 2, layout), layout)


@recipe
def adaptive_pooling(d):
    rank = d.choice(1, 2, 2, 3)
    x, sizes = image(d, rank, 2, LAYOUTS[rank][0]), d.ints(rank, 1, 6)
    return [
        d.call(getattr(F, f"adaptive_{kind}_pool{rank}d"), x, sizes if rank > 1 else sizes[0])
        for kind in ("avg", "max")
    ]


@recipe
def unpooling(d):
    options = {"kernel_size": d.int(2, 3), "stride": d.int(2, 3), "padding": d.int(0, 1)}
    pooled, mask = d.call(F.max_pool2d, image(d, 2, 2, "NCHW"), return_mask=True, **options)
    return (
        [pooled, mask]
        if d.dynamic
        else [mask, F.max_unpool2d(pooled, mask, output_size=d.feeds["x0"][0].shape[2:], **options)]
    )


def resize(d, x, layout):
    rank = x.ndim - 2
    mode = d.choice(*{1: ["linear"], 2: ["nearest", "bilinear", "bicubic"], 3: ["trilinear", "nearest"]}[rank])
    sizes = d.ints(rank, 1, 12)
    target = d.choice(
        lambda: {"size": sizes},
        lambda: {"size": d.given([max(size, 2) for size in sizes])},
        lambda: {"size": [paddle.shape(x)[2] * 2, *sizes[1:]]},
        lambda: {"scale_factor": [d.choice(0.5, 0.7, 1.0, 1.5, 2.0, 2.3, 3.0) for _ in range(rank)]},
    )()
    options = {"align_corners": mode != "nearest" and d.flag(), "align_mode": d.int(0, 1)}
    return d.call(F.interpolate, x, mode=mode, data_format=layout.replace("L", "W"), **target, **options)


@recipe
def interpolation(d):
    rank = d.choice(1, 2, 2, 2, 3)
    layout = d.choice(*LAYOUTS[rank])
    return resize(d, image(d, rank, 2, layout, least=2), layout)


@legacy_recipe
def old_interpolation(d):
    method, size = d.choice("nearest", "bilinear", "bicubic"), d.ints(2, 1, 12)
    target = d.choice({"out_h": size[0], "out_w": size[1]}, {"scale": d.choice(0.7, 1.5, 2.0)})
    options = {"interp_method": method, "align_corners": d.flag(), "align_mode": d.int(0, 1)}
    return d.operator(f"{method}_interp", {"X": image(d, 2, 2, "NCHW")}, {"Out": "float32"}, **target, **options)


@recipe
def grid_sampling(d):
    x = image(d, 2, 2, "NCHW")
    batch = d.feeds["x0"][0].shape[0]
    if d.flag():
        grid = d.input([batch, *d.ints(2, 1, 5), 2], low=-1.7, high=1.7, free=[0, 1, 2])
    else:
        grid = d.call(F.affine_grid, d.input([batch, 2, 3], low=-1, high=1, free=[]), [batch, 2, 4, 5], d.flag())
    mode, outside = d.choice("bilinear", "nearest"), d.choice("zeros", "border", "reflection")
    return d.call(F.grid_sample, x, grid, mode=mode, padding_mode=outside, align_corners=d.flag())


def normalize(d, x, channels, layout):
    scale, bias, epsilon = d.weight([channels]), d.weight([channels]), d.choice(1e-5, 1e-2)
    statistics = d.weight([channels]), d.weight([channels], 0.5, 2)
    return d.choice(
        lambda: d.call(F.batch_norm, x, *statistics, scale, bias, epsilon=epsilon, data_format=layout),
        lambda: d.call(F.instance_norm, x, weight=scale, bias=bias, eps=epsilon),
        lambda: d.call(paddle.nn.GroupNorm, d.choice(1, channels), channels, epsilon, data_format=layout)(x),
        lambda: d.call(F.prelu, x, d.weight([d.choice(1, channels)]), data_format=layout),
        lambda: d.call(F.normalize, x, p=d.choice(1, 2, 3), axis=d.axis(x.ndim)),
        lambda: d.call(F.local_response_norm, x, d.int(2, 5), alpha=0.1, data_format=layout),
    )()


@recipe
def normalization(d):
    rank = d.int(1, 3)
    layout = d.choice(*LAYOUTS[rank])
    return normalize(d, image(d, rank, 4, layout), 4, layout)


@recipe
def layer_normalization(d):
    shape = d.shape(2, 4)
    start = d.int(1, len(shape) - 1)
    x = d.input(shape, free=range(start))
    scale, bias = (d.choice(None, d.weight([math.prod(shape[start:])])) for _ in range(2))
    return d.call(F.layer_norm, x, shape[start:], weight=scale, bias=bias, epsilon=1e-3)


@recipe
def rearrangement(d):
    layout = d.choice(*LAYOUTS[2])
    x = d.input([2, 4, 6, 8] if layout == "NCHW" else [2, 6, 8, 4], free=[0])
    return d.choice(
        lambda: d.call(F.pixel_shuffle, x, 2, layout),
        lambda: d.call(F.pixel_unshuffle, x, 2, layout),
        lambda: d.call(F.channel_shuffle, x, 2, layout),
        lambda: d.call(F.temporal_shift, paddle.concat([x, -x, x]), 3, d.choice(0.25, 0.4), data_format=layout),
        lambda: d.call(F.maxout, x, 2, 1 if layout == "NCHW" else -1),
        lambda: d.call(F.unfold, x, d.ints(2, 1, 3), d.ints(2, 1, 2), d.ints(4, 0, 2), d.ints(2, 1, 2)),
    )()


@recipe
def padded(d):
    rank = d.int(1, 3)
    layout, mode = d.choice(*LAYOUTS[rank]), d.choice("constant", "reflect", "replicate", "circular")
    x = image(d, rank, 2, layout)
    amounts = d.ints(2 * (x.ndim if mode == "constant" and d.flag() else rank), 0, 3)
    return d.call(F.pad, x, amounts, mode, d.float(-1, 1), layout)


@recipe
def embedding(d):
    ids = d.input(d.shape(1, 3), d.choice("int32", "int64"), 0, 7)
    return [d.call(F.embedding, ids, d.weight([7, 3]), d.choice(None, 0, 3, -2)), F.one_hot(ids, 7)]


@recipe
def recurrent(d):
    kind, time_major = d.choice(paddle.nn.LSTM, paddle.nn.GRU, paddle.nn.SimpleRNN), d.flag()
    options = {"activation": d.choice("tanh", "relu")} if kind is paddle.nn.SimpleRNN else {}
    layer = d.call(kind, 3, 4, d.int(1, 2), d.choice("forward", "bidirect"), time_major, **options)
    layer.eval()
    x = d.input([5, 2, 3] if time_major else [2, 5, 3], free=[0, 1])
    lengths = d.input([2], "int32", 1, 6) if d.flag() else None
    y, state = layer(x, sequence_length=lengths)
    return [y, *(state if isinstance(state, tuple | list) else [state])]


@recipe
def chain(d):
    layout = d.choice(*LAYOUTS[2])
    x = image(d, 2, 4, layout, 8, 14)
    for _ in range(d.int(3, 6)):
        channels = x.shape[layout.index("C")]
        x = d.choice(
            lambda x, channels: convolve(d, x, channels, d.choice(1, channels), layout),
            lambda x, channels: F.batch_norm(x, *[d.weight([channels], 0.5, 2) for _ in range(4)], data_format=layout),
            lambda x, _: pool(d, x, layout),
            lambda x, _: resize(d, x, layout),
            lambda x, _: x + getattr(F, d.choice(*PLAIN_ACTIVATIONS))(x),
            lambda x, _: x * F.sigmoid(F.adaptive_avg_pool2d(x, 1, layout)),
            lambda x, _: paddle.concat([x, -x], layout.index("C")),
        )(x, channels)
    return x


@recipe
def quantization(d):
    x, axis, bits = d.input([2, 3, 4], free=[2]), d.choice(-1, 0, 1), d.choice(4, 8)
    scale = d.weight([1 if axis < 0 else x.shape[axis]], 1, 3)
    zero, limit = paddle.zeros(scale.shape), 2 ** (bits - 1)
    if PIR:  # Paddle 3's predictor deletes dequantize_linear
        options = axis, bits, -limit, limit - 1, d.int(0, 1), True, False
        return d.call(paddle._C_ops.quantize_linear, x, scale, zero, zero, zero, *options)[0]
    for name in ("quantize_linear", "dequantize_linear"):
        inputs = {"X": x, "Scale": scale, "ZeroPoint": zero}
        (x,) = d.operator(name, inputs, {"Y": "float32"}, quant_axis=axis, bit_length=bits, round_type=d.int(0, 1))
    return x


@legacy_recipe
def simulated_quantization(d):
    x, bits, results = d.input([2, 3, 4], free=[2]), d.choice(4, 8), {"Out": "float32", "OutScale": "float32"}
    name, inputs, options = d.choice(
        ("fake_quantize_dequantize_abs_max", {}, {}),
        ("fake_channel_wise_quantize_dequantize_abs_max", {}, {"quant_axis": d.int(0, 1)}),
        ("fake_quantize_dequantize_moving_average_abs_max", {"InScale": d.weight([1], 1, 3)}, {"is_test": True}),
    )
    return d.operator(name, {"X": x, **inputs}, results, bit_length=bits, **options)[0]
