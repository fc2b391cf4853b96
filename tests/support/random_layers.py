"""The steps that random graphs are made of. Each takes a float tensor and gives another, or None if it does not fit."""

import math
import random
from dataclasses import dataclass, field

import numpy as np

from converter.ir import Builder, Quantization, layers, windows, with_dim
from converter.ir.dims import substitute

MAX_ELEMENTS = 3000


@dataclass
class Draw:
    b: Builder
    choices: random.Random
    numbers: np.random.Generator
    tensors: list = field(default_factory=list)
    sizes: list = field(default_factory=list)
    """The sizes at which the graph will run."""

    def __post_init__(self):
        self.channel_axis = self.pick(1, -1)

    def pick(self, *options):
        return self.choices.choice(options)

    def chance(self, probability=0.5):
        return self.choices.random() < probability

    def between(self, low, high):
        return self.choices.randint(low, high)

    def axis(self, x):
        return self.channel_axis % x.rank if self.chance() else self.between(0, x.rank - 1)

    def axes(self, x):
        return tuple(sorted({self.axis(x) for _ in range(self.between(1, 3))}))

    def floats(self, shape, low=-1.0, high=1.0):
        return self.numbers.uniform(low, high, shape).astype(np.float32)

    def constant(self, shape, low=-1.0, high=1.0):
        return self.b.constant(self.floats(shape, low, high))

    def weights(self, shape, terms):
        return self.constant(shape, -1.5 / math.sqrt(terms), 1.5 / math.sqrt(terms))

    def bias(self, size):
        return [self.constant([size])] if self.chance() else []

    def operand(self, x, low=-1.0, high=1.0):
        """A constant that broadcasts against x: mostly a scalar or one number for each channel."""
        kept = self.pick((), (self.axis(x),), (self.channel_axis % x.rank,), self.axes(x))
        shape = [size if axis in kept and isinstance(size, int) else 1 for axis, size in enumerate(x.shape)]
        return self.constant(shape[self.between(0, min(kept, default=x.rank)) :], low, high)

    def partner(self, x):
        return self.pick(*(tensor for tensor in self.tensors if tensor.shape == x.shape))

    def shape_at(self, x, sizes):
        return [substitute(dim, sizes) for dim in x.shape]

    def least(self, dim):
        return min(substitute(dim, sizes) for sizes in self.sizes)

    def may_grow(self, x):
        return all(0 < substitute(x.size, sizes) <= MAX_ELEMENTS for sizes in self.sizes)

    def is_image(self, x):
        return 3 <= x.rank <= 5 and isinstance(x.shape[self.channel_axis], int) and self.may_grow(x)

    def spatial_axes(self, x):
        return tuple(range(2, x.rank) if self.channel_axis == 1 else range(1, x.rank - 1))

    def window(self, x):
        """A kernel, strides, dilations and pads that fit x."""
        sizes = tuple(x.shape[axis] for axis in self.spatial_axes(x))
        kernel = tuple(min(self.pick(1, 2, 3, 3), self.least(size)) for size in sizes)
        strides = tuple(self.pick(1, 1, 1, 2) for _ in sizes)
        dilations = tuple(self.pick(1, 1, 2) if self.least(size) >= 5 else 1 for size in sizes)
        uneven = tuple((self.between(0, width - 1), self.between(0, width - 1)) for width in kernel)
        pads = self.pick(((0, 0),) * len(sizes), windows.same_pads(sizes, kernel, strides, dilations), uneven)
        return kernel, strides, dilations, pads


def reshape(d, x):
    axis = d.axis(x)
    size = x.shape[axis]
    shapes = [(*x.shape[:axis], -1), x.shape]
    if axis + 1 < x.rank:
        shapes.append((*x.shape[:axis], size * x.shape[axis + 1], *x.shape[axis + 2 :]))
    if x.rank < 5:
        shapes += [with_dim(x.shape, axis, 1, size), with_dim(x.shape, axis, size, 1)]
        shapes += [with_dim(x.shape, axis, 2, size // 2)] * (size % 2 == 0)
    return d.b.reshape(x, d.pick(*shapes)) if d.least(x.size) else None


def transpose(d, x):
    moved = d.b.move_axis(x, d.axis(x), d.pick(-1, min(1, x.rank - 1)))
    return d.pick(moved, d.b.transpose(x, d.choices.sample(range(x.rank), x.rank)))


def shuffle(d, x):
    axis = d.channel_axis % x.rank
    if x.shape[axis] % 2 != 0 or x.rank > 4:
        return None
    groups = d.b.reshape(x, with_dim(x.shape, axis, 2, x.shape[axis] // 2))
    return d.b.reshape(d.b.move_axis(groups, axis, axis + 1), x.shape)


def slice_(d, x):
    for _ in range(d.between(1, 2)):
        axis = d.axis(x)
        if d.least(x.shape[axis]) > 1:
            x = d.b.slice(x, axis, *d.pick((1, None), (None, -1), (0, 1), (None, None, 2), (None, None, -1)))
    return x


def pad(d, x):
    axes = d.pick(d.spatial_axes(x), d.spatial_axes(x), d.axes(x))
    pads = [(d.between(0, 1), d.between(0, 1)) if axis in axes else (0, 0) for axis in range(x.rank)]
    mode = d.pick("constant", "constant", "constant", "edge", "reflect", "symmetric", "wrap")
    fits = d.may_grow(x) and (mode == "constant" or all(d.least(x.shape[axis]) > 1 for axis in axes))
    return d.b.pad(x, pads, mode, d.pick(0, 0, 0.5)) if fits else None


def replicate(d, x):
    axis = d.axis(x)
    if not d.may_grow(x):
        return None
    if x.shape[axis] == 1:
        return d.b.broadcast(x, with_dim(x.shape, axis, 3))
    return d.pick(d.b.repeat(x, 2, axis), d.b.tile(x, with_dim((1,) * x.rank, axis, 2)))


def gather(d, x):
    axis = d.axis(x)
    size = d.least(x.shape[axis])
    if not d.may_grow(x):
        return None
    kind = d.pick("take", "take", "elements", "coordinates")
    if kind == "elements" and x.type.is_static:
        indices = d.numbers.integers(0, size, with_dim(x.shape, axis, 2))
        return d.b.apply(layers.GatherElements(axis), x, d.b.constant(indices))
    if kind == "coordinates":
        return d.b.apply(layers.GatherND(), x, d.b.constant(d.numbers.integers(0, d.least(x.shape[0]), (2, 1))))
    return d.b.gather(x, d.numbers.integers(-size, size, 3), axis)


def max_pool(d, x):
    if not d.is_image(x):
        return None
    kernel, strides, _, _ = d.window(x)
    dilations, pads = (1,) * len(kernel), tuple((d.between(0, k - 1), d.between(0, k - 1)) for k in kernel)
    return d.b.apply(layers.MaxPool(kernel, strides, dilations, pads, d.channel_axis), x)


def do_nothing(d, x):
    b = d.b
    nothing = b.narrow(x, 0, 0, 0)
    options = b.mul(x, 1), b.add(0, x), b.apply(layers.Cast(x.dtype), x), b.concat([nothing, x], 0)
    return d.pick(*options, b.apply(layers.Bitcast(x.dtype), b.apply(layers.Bitcast(np.dtype(np.int32)), x)))


def concat(d, x):
    parts = [x, *(d.partner(x) for _ in range(d.between(1, 2)))]
    parts = [d.b.elementwise(d.pick("tanh", "neg", "relu"), part) if d.chance() else part for part in parts]
    return d.b.concat(d.choices.sample(parts, len(parts)), d.pick(0, d.axis(x))) if d.may_grow(x) else None


def conv(d, x):
    if not d.is_image(x):
        return None
    channels = x.shape[d.channel_axis]
    groups = d.pick(1, 1, channels, math.gcd(channels, 2))
    outputs = d.pick(channels, groups * d.between(1, 3))
    kernel, strides, dilations, pads = d.window(x)
    weights = d.weights([outputs, channels // groups, *kernel], channels // groups * math.prod(kernel))
    return d.b.apply(layers.Conv(strides, dilations, pads, groups, d.channel_axis), x, weights, *d.bias(outputs))


def conv_transpose(d, x):
    if not d.is_image(x):
        return None
    channels = x.shape[d.channel_axis]
    groups, depth = d.pick(1, channels, math.gcd(channels, 2)), d.between(1, 2)
    kernel, strides, dilations, _ = d.window(x)
    crops = tuple((d.between(0, width // 2), d.between(-1, (width - 1) // 2)) for width in kernel)
    layer = layers.ConvTranspose(strides, dilations, crops, groups, d.channel_axis)
    weights = d.weights([channels, depth, *kernel], channels // groups * math.prod(kernel))
    return d.b.apply(layer, x, weights, *d.bias(groups * depth))


def average_pool(d, x):
    if not d.is_image(x):
        return None
    if d.chance(0.3):
        return d.b.apply(layers.GlobalAveragePool(d.channel_axis), x)
    kernel, strides, _, _ = d.window(x)
    pads = tuple((d.between(0, width - 1), d.between(0, width - 1)) for width in kernel)
    layer = layers.AveragePool(kernel, strides, (1,) * len(kernel), pads, d.channel_axis, d.pick(None, pads))
    return d.b.apply(layer, x)


def resize(d, x):
    if not d.is_image(x) or x.rank > 4:
        return None
    axes, mode = d.spatial_axes(x), d.pick("nearest", "linear", "cubic")
    sizes = tuple(x.shape[axis] * d.pick(1, 2) for axis in axes)
    corners = ("align_corners",) * (mode != "nearest")
    return d.b.apply(layers.Resize(axes, sizes, mode, d.pick("asymmetric", "half_pixel", *corners)), x)


def product(d, x):
    if x.rank > 2 and d.chance(0.4):
        x = d.b.as_matrix(x, 1)
    depth, outputs = x.shape[-1], d.between(1, 5)
    if not isinstance(depth, int) or not depth:
        return None
    weights = d.weights([depth, outputs], depth)
    return d.pick(
        d.b.apply(layers.FullyConnected(), x, d.b.transpose(weights, [1, 0]), *d.bias(outputs)),
        d.b.matmul(x, weights),
        d.b.apply(layers.TensorDot((x.rank - 1,), (0,)), x, weights),
    )


def attend(d, x):
    if x.rank < 2 or not d.may_grow(x) or any(d.shape_at(x, sizes)[-2] > 20 for sizes in d.sizes):
        return None
    scores = d.b.matmul(d.b.elementwise("tanh", x), d.b.move_axis(d.b.mul(d.partner(x), 0.25), -1, -2))
    return d.b.matmul(d.b.apply(layers.Softmax(x.rank - 1), scores), x)


def affine(d, x):
    b, axis = d.b, d.axis(x)
    vector = [x.shape[axis]]
    if isinstance(vector[0], int) and d.chance():
        factor, shift, variance = d.constant(vector, -1.5, 1.5), d.constant(vector), d.constant(vector, 0.5, 2)
        return d.pick(
            b.apply(layers.BatchNorm(axis, 1e-3), x, factor, shift, d.constant(vector), variance),
            b.apply(layers.Scale(axis), x, factor, *d.bias(*vector)),
            b.apply(layers.Bias(axis), x, shift),
        )
    function = d.pick("add", "sub", "mul", "div")
    operands = [x, d.operand(x, 0.5, 2) if function == "div" else d.operand(x, -1.5, 1.5)]
    return b.elementwise(function, *(operands if function == "div" or d.chance() else operands[::-1]))


def activate(d, x):
    b = d.b
    plain = "relu", "relu", "sigmoid", "tanh", "silu", "mish", "hard_swish", "gelu", "gelu_tanh", "softplus", "abs"
    function = d.pick(*plain, "sin", "cos", "erf", "atan", "clip", "leaky_relu", "elu", "hard_sigmoid", "sqrt", "exp")
    if function in ("sqrt", "exp"):
        x = b.elementwise("sigmoid", x) if function == "exp" else b.add(b.elementwise("abs", x), 1)
    options = {"clip": (0, d.pick(0.5, 6)), "leaky_relu": (d.operand(x),), "elu": (0.7,), "hard_sigmoid": (0.2, 0.5)}
    return b.elementwise(function, x, *options.get(function, ()))


def spell_out(d, x):
    """A function as an exporter writes it, or one that only looks like it."""
    b, other = d.b, d.pick(x, x, x, d.partner(x))
    relu6 = b.clip(b.add(other, d.pick(3, 3, 3, 2)), 0, 6)
    functions = [layers.Elementwise(name) for name in ("silu", "mish", "hard_swish", "gelu", "gelu_tanh", "relu")]
    return d.pick(
        b.div(b.mul(x, relu6), 6),
        b.mul(b.mul(relu6, 1 / 6), x),
        b.mul(b.elementwise("sigmoid", other), x),
        *(layer.decompose(b, x) for layer in (*functions, layers.LayerNorm(d.axes(x), 0.1)) if d.least(x.size)),
    )


def combine(d, x):
    function, other = d.pick("add", "add", "sub", "mul", "min", "max"), d.partner(x)
    if function == "mul":
        other = d.b.elementwise("tanh", other)
    if d.chance(0.3) and d.least(x.size):
        other = d.pick(d.b.reduce("mean", other, d.axes(x), keep=True), d.b.narrow(other, 0, 0, 1))
    return d.b.elementwise(function, *d.choices.sample([x, other], 2))


def normalize(d, x):
    axis = d.axis(x)
    if not d.least(x.size):
        return None
    affine = [d.operand(x) for _ in range(d.between(0, 2))]
    return d.pick(
        d.b.apply(layers.Softmax(axis, log=d.chance(0.3)), x),
        d.b.apply(layers.LayerNorm(d.pick((x.rank - 1,), d.axes(x)), 0.1), x, *affine),
        d.b.apply(layers.L2Normalize(d.axes(x), 0.1), x),
        d.b.apply(layers.LocalResponseNorm(axis, 1, d.between(0, 2), 0.1, 0.75, 1.0), x),
    )


def reduce(d, x):
    function, axes = d.pick("sum", "mean", "mean", "prod", "min", "max"), d.axes(x)
    if not d.least(x.size):
        return None
    if function in ("sum", "prod"):
        x, axes = d.b.elementwise("tanh", x), axes[:1]
    if function == "sum" and d.chance():
        return d.b.mul(d.b.apply(layers.CumSum(axes[0], d.chance(), d.chance()), x), 0.25)
    return d.b.reduce(function, x, axes, keep=len(axes) == x.rank or d.chance())


def scatter(d, x):
    if not d.least(x.shape[0]):
        return None
    layer = layers.ScatterND(d.pick("replace", "add", "max"))
    return d.b.apply(layer, x, d.b.tensor([[0]], np.int64), d.b.narrow(d.partner(x), 0, -1 + x.shape[0], 1))


def fourier(d, x):
    if x.rank > 4 or not d.may_grow(x) or any(d.shape_at(x, sizes)[-1] > 20 for sizes in d.sizes):
        return None
    return d.b.apply(layers.FFT(x.rank - 1, inverse=True), d.b.stack([x, d.partner(x)], -1))


def recur(d, x):
    if x.rank != 3 or not isinstance(x.shape[2], int) or not d.may_grow(x):
        return None
    layer, hidden = d.pick(layers.LSTM, layers.GRU, layers.RNN)(reverse=d.chance()), d.between(1, 3)
    rows = layer.gates * hidden
    weights = d.weights([rows, x.shape[2]], x.shape[2]), d.weights([rows, hidden], hidden)
    states = [d.b.full([x.shape[1], hidden], 0.5, x.dtype)] * (2 if isinstance(layer, layers.LSTM) else 1)
    return d.b.apply_all(layer, x, *weights, d.constant([rows]), d.constant([rows]), *states)[0]


def count(d, x):
    axis = d.axis(x)
    positions = d.b.div(d.b.cast(d.b.arange(x.shape[axis]), np.float32), x.shape[axis] + 1)
    return d.b.add(x, d.b.align(positions, x.rank, axis))


def remember(d, x):
    if not x.type.is_static:
        return None
    name = f"state{len(d.tensors)}"
    previous = d.b.read_state(name, d.floats(x.shape))
    d.b.write_state(name, d.pick(x, d.b.elementwise("tanh", d.b.add(x, previous))))
    return d.b.sub(x, previous)


def _block(d, x):
    """Layers that keep the shape, for a subgraph. It draws the same each time that it is traced."""
    seed = d.between(0, 2**32)

    def block(value):
        inner = Draw(d.b, random.Random(seed), np.random.default_rng(seed), [*d.tensors, value], d.sizes)
        inner.channel_axis = d.channel_axis
        for _ in range(3):
            following = inner.pick(affine, activate, combine, conv, do_nothing, spell_out)(inner, value)
            value = following if following is not None and following.shape == x.shape else value
        return value

    return block


def branch(d, x):
    then, otherwise = _block(d, x), _block(d, x)
    first = d.b.narrow(d.b.reshape(d.tensors[0], [-1]), 0, 0, 1)
    return d.b.branch(d.b.elementwise("less", first, 0), lambda: [then(x)], lambda: [otherwise(x)])[0]


def loop(d, x):
    b, block = d.b, _block(d, x)

    def body(index, value):
        return [b.elementwise("less", index, 1), b.add(index, 1), b.elementwise("tanh", block(value))]

    return b.loop(b.tensor(True, bool), [b.tensor(0, np.int64), x], body)[1]


def jump(d, x):
    b = d.b
    rounded = b.elementwise(d.pick("floor", "ceil", "round", "round_away", "trunc", "sign"), b.mul(x, 2))
    chosen = b.where(b.elementwise(d.pick("less", "greater_equal", "equal"), x, 0), d.partner(x), d.operand(x))
    return d.pick(rounded, chosen, b.cast(b.elementwise("floor_mod", b.cast(b.mul(x, 8), np.int32), 3), np.float32))


def rank(d, x):
    axis = d.axis(x)
    if not d.least(x.size):
        return None
    values, positions = d.b.top_k(x, min(2, d.least(x.shape[axis])), axis, d.chance())
    options = [positions, d.b.arg_reduce(d.pick("min", "max"), x, axis, keep=True, last=d.chance())]
    if d.is_image(x):
        kernel, strides, dilations, _ = d.window(x)
        pool = layers.ArgMaxPool(kernel, strides, dilations, ((0, 0),) * len(kernel), d.channel_axis)
        options.append(d.b.apply(pool, x))
    return d.pick(values, d.b.elementwise("sin", d.b.cast(d.pick(*options), np.float32)))


def select(d, x):
    """Passes through a size that depends on data."""
    b, flat = d.b, d.b.reshape(x, [x.size])
    chosen = b.gather(flat, b.reshape(b.nonzero(b.elementwise("greater", flat, 0.5)), [-1]), 0)
    total = b.reduce("sum", b.add(b.mul(b.mul(chosen, 0.1), 0.1), 0), [0], keep=True)
    return b.add(x, b.elementwise("tanh", total))


def quantize(d, x):
    b, int8, axis = d.b, np.dtype(np.int8), d.axis(x)
    channels = x.shape[axis]
    per_tensor = Quantization((1 / 64,), (d.between(-5, 5),))
    if isinstance(channels, int) and channels and d.chance(0.3):
        scales = Quantization(tuple(d.pick(1 / 64, 1 / 32) for _ in range(channels)), (0,) * channels, axis)
        return b.apply(layers.Dequantize(scales), b.apply(layers.Quantize(scales, int8), x))
    q = b.apply(layers.Quantize(per_tensor, int8), x)
    if d.is_image(x):
        q = _integer_conv(d, q, per_tensor)
    return b.apply(layers.Dequantize(per_tensor), q)


def _integer_conv(d, q, scales):
    """Scales are powers of two, so the two forms agree."""
    b, (kernel, strides, dilations, pads), (zero,) = d.b, d.window(q), scales.zero_points
    layer = layers.Conv(strides, dilations, pads, 1, d.channel_axis)
    weights = b.constant(d.numbers.integers(-20, 20, [2, q.shape[d.channel_axis], *kernel], np.int8))

    def exact():
        sums = b.apply(layers.IntegerProduct(layer, (zero, 0), np.dtype(np.int32)), q, weights)
        multipliers = b.align(b.tensor([1, 1], np.int32), q.rank, d.channel_axis % q.rank)
        requantize = layers.Requantize("half_away", zero, -128, 127, q.dtype)
        return [b.apply(requantize, sums, multipliers, b.tensor(6, np.int32))]

    def real():
        filters = b.apply(layers.Dequantize(Quantization((1 / 64,) * 2, (0, 0), 0)), weights)
        sums = b.apply(layer, b.apply(layers.Dequantize(scales), q), filters)
        return [b.apply(layers.Quantize(scales, q.dtype, "round_away"), sums)]

    return b.quantized(exact, real)[0]


EXACT_STEPS = (reshape, transpose, shuffle, slice_, pad, replicate, gather, max_pool, do_nothing)
ROUNDING_STEPS = (
    *(conv, affine) * 4,
    *(activate, combine, concat, product) * 2,
    *(conv_transpose, average_pool, resize, attend, spell_out, normalize, reduce),
    *(scatter, fourier, recur, count, remember, branch, loop),
)
JUMPING_STEPS = (jump, rank, select, quantize)
