"""The state of one model while it is drawn."""

import random

import numpy as np

from tests.frontends.tflite.writer import Graph, constant

GENERATORS = []
ACTIVATIONS = ["NONE", "RELU", "RELU6", "RELU_N1_TO_1"]


def generator(function):
    """Registers a function that adds operators to a Draw and returns their outputs."""
    GENERATORS.append(function)
    return function


class Draw(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.arrays = np.random.default_rng(self.getrandbits(64))
        self.graph = Graph()
        self.op = self.graph.op
        self.inputs = {}
        self.further_runs = []  # each holds the inputs that differ from the first run's
        self.offer = None  # in a chain, the previous link's output and its shape
        self.has_state = False
        self.is_dynamic = self.chance(0.3)

    def chance(self, probability=0.5):
        return self.random() < probability

    def ints(self, count, low, high):
        return [self.randint(low, high) for _ in range(count)]

    def axis(self, rank):
        return self.randrange(-rank, rank)

    def spelled(self, axis, rank, from_end=0.5):
        """The axis, by chance counted from the end."""
        return axis - rank if self.chance(from_end) else axis

    def maybe(self, item):
        return [item] if self.chance() else []

    def activation(self):
        return self.choice(ACTIVATIONS)

    def number_type(self):
        return self.choice(["float32", "float32", "int32", "int64"])

    def values(self, shape, dtype="float32", low=-3, high=3):
        if np.dtype(dtype).kind == "f":
            return self.arrays.uniform(low, high, shape).astype(dtype)
        return self.arrays.integers(low, high, shape, endpoint=True).astype(dtype)

    def weights(self, *shape):
        return self.values(shape, low=-0.7, high=0.7)

    def input(self, array, dynamic_axes=()):
        shape = [-1 if axis in dynamic_axes else size for axis, size in enumerate(array.shape)]
        tensor = self.graph.input(shape, array.dtype, name=f"x{len(self.inputs)}")
        self.inputs[tensor.name] = array
        return tensor

    def operand(self, ranks=(1, 2, 3, 4, 5), dtype="float32", smallest=1, fixed_axes=()):
        """The main input and its shape: the previous link's output if that fits, or else a new input."""
        if self.offer and dtype == "float32":
            (tensor, shape), self.offer = self.offer, None
            if len(shape) in ranks and min(shape, default=smallest) >= smallest and not self.is_dynamic:
                return tensor, list(shape)
        shape = self.ints(self.choice(ranks), smallest, smallest + 4)
        free = [axis for axis, size in enumerate(shape) if size > 1 and axis not in fixed_axes and self.is_dynamic]
        return self.input(self.values(shape, dtype), [axis for axis in free if self.chance()]), shape

    def either(self, values, computed=0.4):
        """The values as a constant or, by chance, as an input."""
        tensor = constant(values)
        return self.input(tensor.data) if self.chance(computed) else tensor

    def setting(self, values, dtype="int32"):
        """A shape, an index or the like, which is seldom an input."""
        return self.either(np.array(values, dtype), computed=0.15)

    def broadcast_partner(self, shape):
        kept = shape[self.randint(0, len(shape)) :]
        return [size if self.chance(0.7) else 1 for size in kept]

    def repeat_runs(self, count=2):
        """Further runs on other values, to show the state."""
        self.has_state = True
        for _ in range(count):
            floats = {name: x for name, x in self.inputs.items() if x.dtype.kind == "f"}
            self.further_runs.append({name: self.values(x.shape) for name, x in floats.items()})

    def runs(self):
        runs = [self.inputs, *(self.inputs | changed for changed in self.further_runs)]
        if self.has_state:  # which LiteRT resets when a shape changes
            return [run for run in runs if all(run[name].shape == x.shape for name, x in self.inputs.items())]
        return runs
