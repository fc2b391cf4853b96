"""The random choices of one model, and the table of recipes."""

import numpy as np
import paddle

PIR = int(paddle.__version__.split(".")[0]) >= 3
RECIPES = []


def recipe(function):
    """Registers a function that builds a model from a Draw and returns its outputs."""
    RECIPES.append(function)
    return function


def legacy_recipe(function):
    """Registers a recipe for operators that only ProgramDesc files hold."""
    return function if PIR else recipe(function)


class Draw:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.variables, self.feeds, self.notes = [], {}, []
        self.dynamic = self.flag()
        self.growth = self.int(1, 3)

    def int(self, low, high):
        return int(self.random.integers(low, high + 1))

    def ints(self, count, low, high):
        return [self.int(low, high) for _ in range(count)]

    def float(self, low, high):
        return round(float(self.random.uniform(low, high)), 2)

    def flag(self):
        return self.choice(False, True)

    def choice(self, *options):
        return options[self.int(0, len(options) - 1)]

    def shape(self, least_rank=1, most_rank=4):
        return self.ints(self.int(least_rank, most_rank), self.choice(1, 2, 2), 5)

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def axes(self, rank):
        chosen = self.random.permutation(rank)[: self.int(1, rank)]
        return [int(axis) - self.choice(0, rank) for axis in chosen]

    def values(self, shape, dtype="float32", low=-3, high=3):
        values = self.random.uniform(low, high, shape)
        return np.asarray(values > 0 if dtype == "bool" else values if "float" in dtype else np.floor(values), dtype)

    def input(self, shape, dtype="float32", low=-3, high=3, free=None, make=None):
        """An input. In half of the models its `free` axes (by default all) are dynamic, and grow in the second run."""
        free = [axis % len(shape) for axis in (range(len(shape)) if free is None else free) if self.dynamic]
        name = f"x{len(self.variables)}"
        grown = [size + self.growth * (axis in free) for axis, size in enumerate(shape)]
        make = make or (lambda sizes: self.values(sizes, dtype, low, high))
        self.feeds[name] = [np.asarray(make(sizes), dtype) for sizes in (shape, grown)]
        declared = [-1 if axis in free else size for axis, size in enumerate(shape)]
        self.variables.append(paddle.static.data(name, declared, dtype))
        self.notes.append(f"{name} {dtype}{shape} free {free}")
        return self.variables[-1]

    def given(self, values, dtype="int32"):
        """An input that has these values in both runs."""
        return self.input(list(np.shape(values)), dtype, free=[], make=lambda _: values)

    def weight(self, shape, low=-1, high=1):
        initializer = paddle.nn.initializer.Assign(self.values(shape, "float32", low, high))
        return paddle.create_parameter(shape, "float32", default_initializer=initializer)

    def call(self, function, *args, **options):
        """Calls a Paddle function, and notes its options for the report."""
        shown = [repr(value) for value in args if _is_plain(value)]
        shown += [f"{name}={value!r}" for name, value in options.items() if _is_plain(value)]
        self.notes.append(f"{function.__name__}({', '.join(shown)})")
        return function(*args, **options)

    def operator(self, name, inputs, outputs, **attributes):
        """Appends a ProgramDesc operator that has no Python function. `outputs` maps slots to element types."""
        self.notes.append(f"{name}({attributes})")
        helper = paddle.base.layer_helper.LayerHelper(name)
        results = {slot: helper.create_variable_for_type_inference(dtype) for slot, dtype in outputs.items()}
        helper.append_op(type=name, inputs=inputs, outputs=results, attrs=attributes)
        return list(results.values())


def _is_plain(value):
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, int | float | str | slice | None)
