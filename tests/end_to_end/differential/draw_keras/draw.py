"""What the generators draw from."""

import logging
import random

import keras
import numpy as np
import tf_keras

logging.disable(logging.WARNING)
GENERATORS = []


def generator(function):
    """`function(draw)` gives a model, or the outputs of a functional one."""
    GENERATORS.append(function)
    return function


class Draw(random.Random):
    def __new__(cls, seed, version):
        return super().__new__(cls, seed)

    def __init__(self, seed, version):
        super().__init__(seed)
        self.version, self.keras = version, tf_keras if version == 2 else keras
        self.layers, self.numbers = self.keras.layers, np.random.default_rng(self.getrandbits(32))
        self.forms = ["h5", "keras", "json"]
        self.inputs, self._makers = [], {}

    def pick(self, *choices):
        return self.choice(choices)

    def flag(self):
        return self.pick(False, True)

    def sizes(self, count, low, high):
        return tuple(self.randint(low, high) for _ in range(count))

    def input(self, *shape, dtype="float32", dynamic=(), batch=None, make=None):
        """`make(shape)` draws its values."""
        name = f"x{len(self.inputs)}"
        declared = tuple(None if axis in dynamic else size for axis, size in enumerate(shape))
        self.inputs.append(self.keras.Input(declared, batch_size=batch, dtype=dtype, name=name))
        self._makers[name] = lambda: (make or self.numbers.standard_normal)((batch or 3, *shape)).astype(dtype)
        return self.inputs[-1]

    def tokens(self, steps):
        """Zeros, which stand for padding, lie anywhere but never fill a sequence."""

        def make(shape):
            values = self.numbers.integers(1, 9, shape) * self.numbers.integers(0, 2, shape)
            values[:, steps // 2] = 3
            return values

        return self.input(steps, dtype=self.pick("int32", "float32"), make=make)

    def sequence(self, steps, width):
        """With a mask or without."""
        if self.pick(False, True, True):
            return self.layers.Embedding(9, width, mask_zero=True)(self.tokens(steps))
        return self.input(steps, width, dynamic=self.pick((), (0,)))

    def activation(self):
        names = "relu sigmoid hard_sigmoid tanh softmax softplus softsign elu selu gelu swish mish exponential"
        if self.version == 3:
            names += " relu6 leaky_relu hard_silu celu hard_tanh hard_shrink soft_shrink log_sigmoid log_softmax"
            names += " squareplus sparse_plus sparse_sigmoid sparsemax tanh_shrink"
        return self.pick(None, *names.split())

    def run(self):
        return {name: make() for name, make in self._makers.items()}
