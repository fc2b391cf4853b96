"""A model under construction, with the random choices that every operator needs."""

import numpy as np

from tests.frontends.tflite.writer import Graph, Tensor, constant

ACTIVATIONS = ("NONE", "NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1")


def half_range(dtype):
    return 2 ** (np.iinfo(dtype).bits - 1)


def span(tensor):
    """About the largest real magnitude that a tensor holds."""
    return float(np.max(tensor.scale)) * half_range(tensor.dtype)


class Net:
    def __init__(self, seed, dtype, is_large=False):
        self.random, self.graph, self.steps, self.dtype = np.random.default_rng(seed), Graph(), [], dtype
        self.batch = 10_000 if is_large else self.pick(1, 2, 3, 30)
        self.ties = not is_large and self.chance(0.3)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, probability):
        return bool(self.random.random() < probability)

    def integer(self, low, high):
        return int(self.random.integers(low, high + 1))

    def elements(self, shape, dtype, limit=None):
        info = np.iinfo(dtype)
        low, high = (-limit, limit) if limit else (info.min, info.max)
        return self.random.integers(low, high, shape, dtype, endpoint=True)

    def scale(self, about, count=None):
        """Powers of two, in some models, put many results on a tie between two integers."""
        exponent = np.log2(about) + self.random.uniform(-1, 1, count)
        return np.float32(2 ** (np.round(exponent) if self.ties else exponent))

    def tensor(self, dtype, reach):
        """A computed tensor that holds real values up to about `reach`."""
        zero_point = 0 if dtype == "int16" else self.integer(-100, 100) + (128 if dtype == "uint8" else 0)
        return Tensor((), dtype, self.scale(reach / half_range(dtype)), zero_point)

    def input(self, shape, dtype=None, reach=None):
        like = self.tensor(dtype or self.dtype, reach or self.pick(0.1, 1, 4, 12, 40))
        return self.graph.input(shape, like.dtype, scale=like.scale, zero_point=like.zero_point)

    def constant(self, shape, dtype, reach, zero_point=None):
        like = self.tensor(dtype, reach)
        zero_point = like.zero_point if zero_point is None else zero_point
        return constant(self.elements(shape, dtype), dtype=dtype, scale=like.scale, zero_point=zero_point)

    def op(self, kind, *inputs, **options):
        self.steps.append(f"{kind} {inputs[2 if kind == 'TRANSPOSE_CONV' else 0].dtype}")
        return self.graph.op(kind, *inputs, **options)

    def image(self):
        return self.input([self.batch, self.integer(1, 9), self.integer(1, 9), self.integer(1, 6)])

    def runs(self):
        return [{x.name: self.elements(x.shape, x.dtype) for x in self.graph.inputs} for _ in range(3)]

    def free_dimensions(self):
        """Sometimes declares all but the channels dynamic. The runs keep the sizes that were drawn."""
        x, *others = self.graph.inputs
        needs_sizes = any(kind in ("REDUCE_PROD", "TRANSPOSE") for kind, *_ in self.graph.operators)
        if not others and not needs_sizes and self.chance(0.2):
            x.fields["shape_signature"] = np.array([-1, -1, -1, x.shape[3]], np.int32)
