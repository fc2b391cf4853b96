"""Graphs of products and reductions, at sizes that reach every tuned kernel. Each layer has inputs of its own."""

import random
from dataclasses import replace

import numpy as np

from converter.codegen.device import tiled, tiling
from converter.ir import Builder, layers
from tests.support.graphs import Case


class Layers:
    def __init__(self, seed, dtype=np.float32):
        self.b, self.dtype = Builder(), np.dtype(dtype)
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.runs, self.outputs = [{}, {}], {}

    def pick(self, *choices):
        return self.random.choice(choices)

    def values(self, shape, dtype):
        if np.dtype(dtype).kind == "f":
            return self.numbers.standard_normal(shape).astype(dtype)
        limit = min(np.iinfo(dtype).max, 2**20)
        return self.numbers.integers(max(np.iinfo(dtype).min, -limit), limit, shape, dtype, endpoint=True)

    def input(self, *shape, dynamic=()):
        """Some of the `dynamic` axes become symbols, and grow for the second run."""
        name, free = f"x{len(self.runs[0])}", [axis for axis in dynamic if self.pick(True, False, False)]
        for growth, run in zip((0, 3), self.runs):
            run[name] = self.values([n + growth * (axis in free) for axis, n in enumerate(shape)], self.dtype)
        return self.b.input(name, self.dtype, [f"{name}_{i}" if i in free else n for i, n in enumerate(shape)])

    def weights(self, *shape):
        return self.b.constant(self.values(shape, self.dtype))

    def product(self, layer, x, weights, channels=None):
        if self.dtype.kind != "f":
            wide = np.dtype(np.int32 if self.dtype.itemsize == 1 else np.int64)
            layer = layers.IntegerProduct(layer, (self.pick(0, 7), self.pick(0, 100)), wide)
        bias_type = getattr(layer, "dtype", self.dtype)
        bias = [self.b.constant(self.values(channels, bias_type))] if channels and self.pick(True, False) else []
        self.output(self.b.apply(layer, x, weights, *bias))

    def output(self, y):
        self.outputs[f"y{len(self.outputs)}"] = self.b.elementwise("abs", y) if self.pick(True, False) else y

    def case(self):
        return Case(self.b.finish(self.outputs), [], self.runs)


def convolution(d):
    _windowed(d, *d.pick((1, 3, 16), (1, 20, 37), (1, 64, 8), (2, 9, 12), (1, 40, 2)), transposed=False)


def depthwise(d):
    _windowed(d, d.pick(5, 32), 1, d.pick(1, 1, 2), transposed=d.pick(False, False, True))


def transposed_convolution(d):
    _windowed(d, *d.pick((1, 3, 16), (1, 20, 37), (2, 9, 12), (1, 40, 2)), transposed=True)


def _windowed(d, groups, depth, columns, transposed):
    rank = d.pick(1, 2, 2, 2, 3)
    kernel, strides, dilations, sizes, before, after = (
        tuple(d.pick(*choices) for _ in range(rank))
        for choices in ((1, 2, 3, 4), (1, 1, 2, 3), (1, 1, 1, 2), (7, 8), (0, 1, 2), (0, 1, -transposed))
    )
    x = d.input(d.pick(1, 2), *sizes, groups * depth, dynamic=range(min(rank + 1, 3)))
    layer = (layers.ConvTranspose if transposed else layers.Conv)(
        strides, dilations, tuple(zip(before, after)), groups, -1
    )
    shape = (groups * depth, columns) if transposed else (groups * columns, depth)
    d.product(layer, x, d.weights(*shape, *kernel), groups * columns)


def fully_connected(d):
    rows, terms, columns = d.pick((), (1,), (2,), (49,), (3, 70)), d.pick(5, 64, 300), d.pick(3, 16, 130)
    x = d.input(*rows, terms, dynamic=range(len(rows)))
    d.product(layers.FullyConnected(), x, d.weights(columns, terms), columns)


def matrix_product(d):
    rows, terms, columns = d.pick(1, 17, 64), d.pick(7, 32, 100), d.pick(1, 16, 45)
    left, right = d.pick(((3,), (3,)), ((2, 1), (1, 3)), ((1,), (2,)), ((4,), (1,)))
    y = d.b.transpose(d.input(columns, *right, terms, dynamic=[0]), [*range(1, len(right) + 2), 0])
    x = d.input(*left, rows, terms, dynamic=[len(left)])
    d.product(layers.MatMul(), x, d.pick(y, y, d.weights(*right, terms, columns)))


def reduction(d):
    shape, axes = d.pick(((2, 7, 7, 40), (1, 2)), ((3, 2100), (1,)), ((50, 3, 9), (0, 2)), ((200, 5), (0,)))
    x = d.input(*shape, dynamic=range(len(shape)))
    d.output(d.b.apply(layers.Reduce(d.pick("sum", "mean", "min", "max"), axes), x))


def _row_input(d):
    shape, axis = d.pick(((3, 2100), 1), ((70, 33), 1), ((2, 200, 5), 1), ((9, 3), 1), ((600, 1), 0))
    return d.input(*shape, dynamic=range(len(shape))), axis


def arg_reduction(d):
    """The values are whole, so that there are ties, and the largest become NaN."""
    x, axis = _row_input(d)
    x = d.b.elementwise("floor", x)
    x = d.pick(x, d.b.where(d.b.elementwise("greater", x, 1), np.nan, x))
    d.output(d.b.apply(layers.ArgReduce(d.pick("min", "max"), axis, d.pick(False, True)), x))


def softmax(d):
    x, axis = _row_input(d)
    d.output(d.b.apply(layers.Softmax(axis, d.pick(False, True)), d.b.mul(x, 30)))


def layer_norm(d):
    shape, axes = d.pick(((2, 7, 7, 40), (1, 2)), ((3, 2100), (1,)), ((50, 3, 9), (1, 2)), ((200, 5), (1,)))
    affine = [d.weights(shape[-1]) for _ in range(d.pick(0, 1, 2))]
    d.output(d.b.apply(layers.LayerNorm(axes, 1e-5), d.input(*shape, dynamic=range(len(shape) - 1)), *affine))


ROWS = (reduction, arg_reduction, softmax, layer_norm)
PRODUCTS = (convolution, depthwise, transposed_convolution, fully_connected, matrix_product)


def draw_case(seed, kinds, dtype=np.float32):
    d = Layers(seed, dtype)
    for kind in kinds:
        kind(d)
    return d.case()


def byte_products():
    """Integer products whose weights fit into signed bytes, with padding, groups, and zero points of the input."""
    d, outputs = Layers(0), []
    for dtype, zero_points in ((np.int8, (-7, 0)), (np.uint8, (200, 128)), (np.int8, (-128, 0))):
        d.dtype, groups = np.dtype(dtype), d.pick(1, 2)
        conv = layers.Conv((2, 1), (1, 1), ((1, 2), (0, 1)), groups, -1)
        operands = [
            (conv, d.input(1, 7, 6, 12 * groups, dynamic=[1]), d.weights(10 * groups, 12, 3, 2)),
            (layers.FullyConnected(), d.input(5, 80), d.weights(9, 80), d.b.constant(d.values(9, np.int32))),
        ]
        outputs += [
            d.b.apply(layers.IntegerProduct(x, zero_points, np.dtype(np.int32)), *rest) for x, *rest in operands
        ]
    for y in outputs:
        d.output(y)
    return d.case()


def tiling_case(gpu, monkeypatch, each=3):
    """Products that get random tilings. The numbers are whole, so that no precision rounds them."""
    d, chosen = Layers(0), {}
    d.values = lambda shape, dtype: d.numbers.integers(-9, 9, shape).astype(dtype)
    for block in gpu.float32_blocks:
        for drawn in d.random.choices(tiling.tilings((block,), gpu.shared_bytes // 16), k=each):
            rows, columns = drawn.rows + d.pick(0, 3), drawn.columns + 4 * len(chosen) + d.pick(8, 9)
            terms = drawn.depth * 3 + d.pick(0, 4, 6)
            chosen.setdefault((1, rows, terms, columns), replace(drawn, parts=d.pick(1, 2, 3)))
            d.product(layers.FullyConnected(), d.input(rows, terms), d.weights(columns, terms), columns)
    monkeypatch.setattr(tiled, "best_tiling", lambda size, *_: chosen[size])
    return d.case()
