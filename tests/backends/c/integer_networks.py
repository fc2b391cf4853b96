"""Random networks of 8-bit layers, in which the C kernels hand their results to each other in various forms."""

import math

import numpy as np

from converter.conversion.feeding.probing import random_array
from converter.ir import Builder, layers
from tests.support.graphs import Case


def integer_network(seed, length=12):
    maker = _NetworkMaker(seed)
    tensors = [maker.b.input("x", maker.dtype(), [1, 9, "w" if seed % 2 else 10, maker.pick(1, 3, 8)])]
    for _ in range(length):
        step = maker.pick(maker.convolution, maker.convolution, maker.depthwise, maker.residual, maker.dense)
        tensors.append(step(tensors[-1]))
    graph = maker.b.finish({"middle": tensors[maker.pick(3, 4, 5)], "last": tensors[-1]})
    return Case(graph, [], [{"x": random_array(maker.random, tensors[0].dtype, [1, 9, 10, tensors[0].shape[3]])}])


class _NetworkMaker:
    def __init__(self, seed):
        self.b, self.random = Builder(), np.random.default_rng(seed)

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def dtype(self):
        return np.dtype(self.pick(np.int8, np.uint8))

    def middle(self, dtype):
        return int(np.iinfo(dtype).min + self.random.integers(118, 138))

    def convolution(self, x, groups=None):
        channels, kernel, dilation = x.shape[3], (self.pick(1, 2, 3), self.pick(1, 2, 3, 5)), self.pick(1, 1, 2)
        each = self.pick(1, 1, 1, 2) if groups else self.pick(1, 3, 6, 8, 12, 17, 40)
        groups = groups or self.pick(1, 1, math.gcd(channels, 6))
        pads = tuple(((taps - 1) * dilation // 2, -((1 - taps) * dilation // 2)) for taps in kernel)
        layer = layers.Conv((self.pick(1, 1, 1, 2), 1), (dilation, dilation), pads, groups, -1)
        return self.product(layer, x, (groups * each, channels // groups, *kernel))

    def depthwise(self, x):
        return self.convolution(x, x.shape[3])

    def dense(self, x):
        return self.product(layers.FullyConnected(), x, (self.pick(2, 7, 24), x.shape[3]))

    def residual(self, x):
        branch = self.product(layers.FullyConnected(), x, (x.shape[3], x.shape[3]))
        table = np.arange(256, dtype=np.int32)
        sides = [self.b.gather(self.b.constant(self.random.permutation(table) - 128 << 12), y, 0) for y in (x, branch)]
        return self.narrowed(self.b.add(*sides), 1 << 13, 1)

    def product(self, layer, x, shape):
        weights = random_array(self.random, self.dtype(), shape)
        centre = int(np.iinfo(weights.dtype).min) + 128
        zero_points = self.middle(x.dtype), self.pick(self.middle(weights.dtype), centre)
        bias = self.b.constant(self.random.integers(-999, 999, shape[0], np.int32))
        sums = self.b.apply(layers.IntegerProduct(layer, zero_points, bias.dtype), x, self.b.constant(weights), bias)
        return self.narrowed(sums, 64 * math.sqrt(weights[0].size), self.pick(1, shape[0]))

    def narrowed(self, sums, divisor, factors):
        """By about `divisor`, which keeps the values from dying out."""
        dtype = self.dtype()
        zero_point, limits = self.middle(dtype), np.iinfo(dtype)
        layer = layers.Requantize("twice", zero_point, self.pick(*[limits.min] * 3, zero_point), limits.max, dtype)
        multiplier = self.b.constant(self.random.integers(2**30, 2**31, factors, np.int32))
        return self.b.apply(layer, sums, multiplier, self.b.tensor(31 + round(math.log2(divisor)), np.int32))
