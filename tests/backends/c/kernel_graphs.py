"""Graphs that reach every tuned kernel, at sizes that leave partial tiles and partial vectors."""

import numpy as np

from converter.ir import Builder, layers
from converter_to_c.kernels import VECTOR_FUNCTIONS
from tests.support.graphs import Case

INT32 = np.dtype(np.int32)


class _Maker:
    def __init__(self, dtype, shape):
        self.b, self.random = Builder(), np.random.default_rng(0)
        self.x = self.b.input("x", dtype, shape)

    def values(self, shape, dtype=np.float32):
        if np.dtype(dtype).kind == "f":
            return self.random.uniform(-1, 1, shape).astype(dtype)
        return self.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)

    def weights(self, *shape, dtype=np.float32):
        return self.b.constant(self.values(shape, dtype))

    def conv(self, x, outputs, kernel, stride=1, dilation=1, pad=0, groups=1):
        layer = _convolution(len(kernel), stride, dilation, pad, groups)
        return self.b.apply(layer, x, self.weights(outputs, x.shape[-1] // groups, *kernel), self.weights(outputs))

    def case(self, outputs, *shapes):
        graph = self.b.finish({str(number): y for number, y in enumerate(outputs)})
        return Case(graph, [], [{"x": self.values(shape, self.x.dtype)} for shape in shapes])


def _convolution(rank, stride=1, dilation=1, pad=0, groups=1):
    return layers.Conv((stride,) * rank, (dilation,) * rank, ((pad, pad),) * rank, groups, -1)


def products(sizes):
    m = _Maker(np.float32, [*sizes, 18])
    b, x = m.b, m.x
    line, thin = b.reshape(x, [x.shape[0], x.shape[1] * x.shape[2], 18]), b.narrow(x, 3, 1, 3)
    residual = b.elementwise("relu", b.add(m.conv(x, 18, (1, 1)), x))
    transposed = layers.ConvTranspose((2, 3), (1, 1), ((1, 0), (0, 1)), 2, -1)
    outputs = [
        b.concat([residual, m.conv(x, 21, (3, 3), pad=1)], 3),
        b.mul(m.conv(x, 70, (2, 3), stride=2, dilation=2, pad=2, groups=2), m.weights(70)),
        m.conv(thin, 40, (3, 3), stride=2),
        m.conv(line, 5, (4,), pad=1),
        m.conv(x, 1, (2, 5), stride=2, pad=2),
        b.apply(transposed, x, m.weights(18, 3, 3, 4), m.weights(6)),
        b.apply(layers.FullyConnected(), x, m.weights(100, 18)),
        b.matmul(x, b.transpose(x, [0, 1, 3, 2])),
        b.add(m.conv(x, 24, (1, 1)), m.conv(x, 24, (1, 1))),
        m.conv(b.apply(layers.Resize((1, 2), (2 * x.shape[1], 3 * x.shape[2]), "linear", "half_pixel"), x), 7, (1, 1)),
    ]
    return m.case(outputs, (2, 11, 13, 18), *([(1, 3, 4, 18)] if isinstance(sizes[0], str) else []))


def sparse_products(sizes):
    """A shift before the ReLU leaves so few zeros that the kernel does not skip them."""
    m = _Maker(np.float32, [*sizes, 70])
    b = m.b
    outputs = []
    for shift in (0, 0.9):
        x = b.elementwise("relu", b.add(m.x, shift))
        outputs += [b.add(m.conv(x, 70, (1, 1)), m.x), m.conv(x, 100, (2, 2), dilation=2, groups=2)]
    x = b.elementwise("clip", m.x, 0, 0.5)
    outputs += [m.conv(x, 130, (3, 3), stride=2, pad=1), b.apply(layers.FullyConnected(), x, m.weights(112, 70))]
    return m.case(outputs, (2, 11, 13, 70), *([(1, 3, 4, 70)] if isinstance(sizes[0], str) else []))


def padded_products(sizes):
    """Wide images of few channels, which lie side by side or in planes."""
    m = _Maker(np.float32, [*sizes, 36])
    b, (batch, height, width) = m.b, m.x.shape[:3]
    pixels = b.reshape(m.x, [batch, height, width * 12, 3])
    planes = b.transpose(b.reshape(m.x, [batch, 4, height, width * 9]), [0, 2, 3, 1])
    lopsided = layers.Conv((1, 2), (2, 3), ((0, 7), (9, 1)), 2, -1)
    outputs = [
        m.conv(pixels, 24, (3, 3), stride=2, pad=1),
        m.conv(pixels, 20, (1, 1), pad=2),
        m.conv(planes, 10, (3, 5), pad=2),
        b.apply(lopsided, planes, m.weights(34, 2, 2, 3)),
    ]
    return m.case(outputs, (2, 11, 13, 36), *([(1, 1, 1, 36)] if isinstance(sizes[0], str) else []))


def long_filters(sizes):
    """Winograd's method along either axis, for each number of taps that it takes."""
    m = _Maker(np.float32, [*sizes, 50])
    b, x = m.b, m.x
    line = b.reshape(x, [x.shape[0], x.shape[1] * x.shape[2], 50])
    strided = layers.Conv((2, 1), (2, 1), ((1, 2), (3, 0)), 1, -1)
    outputs = [
        b.elementwise("relu", b.add(m.conv(x, 50, (5, 5), pad=2), x)),
        b.apply(strided, x, m.weights(60, 50, 2, 5)),
        *(m.conv(line, 130, (taps,), pad=3) for taps in (3, 4, 6, 7)),
    ]
    return m.case(outputs, (2, 11, 13, 50), *([(1, 2, 2, 50)] if isinstance(sizes[0], str) else []))


def windows(sizes):
    m = _Maker(np.float32, [*sizes, 19])
    b, x, pads = m.b, m.x, ((1, 1), (1, 2))
    outputs = [
        b.add(m.conv(x, 19, (3, 3), pad=1, groups=19), x),
        m.conv(x, 19, (2, 5), stride=2, dilation=2, pad=4, groups=19),
        b.apply(layers.MaxPool((3, 3), (2, 2), (1, 1), pads, -1), x),
        b.apply(layers.AveragePool((3, 3), (1, 2), (1, 1), pads, -1, ((0, 0), (1, 1))), x),
        b.apply(layers.Resize((1, 2), (17, 9), "linear", "half_pixel"), x),
        b.apply(layers.Resize((1, 2), (5, 30), "nearest", "align_corners", rounding="half_up"), x),
        b.apply(layers.Softmax(3), x),
        b.apply(layers.LocalResponseNorm(3, 2, 1, 0.3, 0.75, 1.5), x),
        b.reduce("max", x, [1, 2], keep=True),
        b.apply(layers.Softmax(3), b.narrow(x, 3, 1, 3)),
        b.elementwise("tanh", b.reduce("mean", x, [2, 3], keep=True)),
        b.reduce("min", x, [0, 1, 2, 3], keep=True),
        b.mul(b.cast(b.cast(b.mul(x, 300), np.int8), np.float32), x),
    ]
    return m.case(outputs, (2, 11, 13, 19), *([(1, 2, 1, 19)] if isinstance(sizes[0], str) else []))


def integers(sizes):
    m = _Maker(np.uint8, [*sizes, 3])
    b = m.b

    def sums(layer, x, *shape, signed=False):
        """Less its zero point, a signed weight still fits a byte."""
        bias = b.constant(m.random.integers(-999, 999, shape[0], np.int32))
        weights = m.weights(*shape, dtype=np.int8 if signed else np.uint8)
        return b.apply(layers.IntegerProduct(layer, (7, 0 if signed else 121), INT32), x, weights, bias)

    def narrowed(y, rounding="twice", shifts=(36, 41), factors=None):
        count = factors or y.shape[-1]
        multiplier = m.random.choice([2**30, 1518500250], count)  # powers of two make halves common
        layer = layers.Requantize(rounding, -3, -128, 120, np.dtype(np.int8))
        return b.apply(layer, y, b.tensor(multiplier, np.int32), b.tensor(m.random.integers(*shifts, count), np.int32))

    outputs = []
    for signed in (False, True):
        first = narrowed(sums(_convolution(2, stride=2, pad=1), m.x, 21, 3, 3, 3, signed=signed))
        second = narrowed(sums(_convolution(2, pad=1, groups=21), first, 21, 1, 3, 3, signed=signed))
        grouped = narrowed(sums(_convolution(2, groups=3), second, 24, 7, 1, 1, signed=signed))
        dilated = sums(_convolution(2, dilation=2, pad=2), grouped, 5, 24, 2, 3, signed=signed)
        outputs += [second, sums(layers.FullyConnected(), second, 35, 21, signed=signed)]
        outputs += [narrowed(dilated, rounding) for rounding in ("half_up", "half_away")]
    corrections = b.mul(b.cast(b.reduce("max", m.x, range(4)), INT32), b.constant(np.arange(35, dtype=np.int32)))
    corrected = b.sub(sums(layers.FullyConnected(), m.x, 35, 3), corrections)
    outputs.append(b.mul(b.cast(corrected, np.float32), m.weights(35)))
    looked_up = b.gather(m.weights(256, dtype=np.int32), second, 0)
    for y, shift in ((looked_up, 54), (b.cast(second, INT32), 32)):
        alone, read = (narrowed(y, shifts=(shift + more, shift + more + 1), factors=1) for more in (0, 1))
        outputs += [alone, sums(_convolution(2), read, 4, 21, 1, 1, signed=shift == 32)]
    return m.case(outputs, (2, 11, 13, 3))


def functions():
    m = _Maker(np.float32, ["n"])
    extras = {"clip": (-1, 2), "hard_sigmoid": (0.2, 0.5)}
    outputs = [
        m.b.elementwise(name, m.x, *extras.get(name, [0.3] * (layers.FUNCTIONS[name].arity - 1)))
        for name in sorted(VECTOR_FUNCTIONS)
    ]
    sizes = np.concatenate([np.geomspace(1e-30, 1e30, 99), np.linspace(0, 110, 999), [np.inf, np.nan]])
    return Case(m.case(outputs).graph, [], [{"x": np.concatenate([sizes, -sizes]).astype(np.float32)}])


def small_network():
    """Integer and float kernels in a package that compiles quickly, and is long enough for threads."""
    m = _Maker(np.uint8, ["n", 12, 12, 6])
    b, bias = m.b, m.b.constant(np.arange(20, dtype=np.int32))
    summed = layers.IntegerProduct(_convolution(2, pad=1), (7, 121), INT32)
    narrowing = layers.Requantize("twice", -3, -128, 120, np.dtype(np.int8))
    sums = b.apply(summed, m.x, m.weights(20, 6, 3, 3, dtype=np.uint8), bias)
    narrow = b.apply(narrowing, sums, b.tensor(1518500250, np.int32), b.tensor(41, np.int32))
    real = b.elementwise("tanh", m.conv(b.mul(b.cast(narrow, np.float32), 0.01), 20, (3, 3), groups=20))
    return m.case([narrow, b.apply(layers.Softmax(3), real)], (3, 12, 12, 6))
