"""Graphs of the layers that take several launches on a GPU, with ties, NaNs, duplicates and empty results."""

import numpy as np

from converter.ir import Builder, layers
from tests.support.graphs import Case


def _case(b, outputs, *runs):
    return Case(b.finish({f"y{number}": y for number, y in enumerate(outputs)}), [], list(runs))


def _keys(random, shape, dtype=np.float32):
    """Few distinct values, and for floats also both zeros, both infinities and NaN."""
    values = random.integers(-40, 40, shape).astype(dtype)
    if values.dtype.kind == "f":
        special = random.choice(np.array([np.nan, np.inf, -np.inf, -0.0], dtype), shape)
        values = np.where(random.random(shape) < 0.05, special, values)
    return values


def top_k():
    b, random = Builder(), np.random.default_rng(0)
    x, few = b.input("x", np.float32, [2, "n"]), b.input("few", np.int64, [9, 3])
    outputs = [
        *b.apply_all(layers.TopK(5, 1), x),
        *b.apply_all(layers.TopK(x.shape[1], 1, largest=False), x),
        *b.apply_all(layers.TopK(4, 0), few),
    ]
    runs = [{"x": _keys(random, (2, n)), "few": _keys(random, (9, 3), np.int64)} for n in (1100, 5, 129)]
    return _case(b, outputs, *runs)


def cumulative_sums():
    b, random = Builder(), np.random.default_rng(0)
    x, columns = b.input("x", np.int32, ["n"]), b.input("columns", np.int8, [600, 3])
    outputs = [b.apply(layers.CumSum(0), x), b.apply(layers.CumSum(0, exclusive=True, reverse=True), columns)]
    runs = [{"x": _keys(random, n, np.int32), "columns": _keys(random, (600, 3), np.int8)} for n in (70_000, 0, 257)]
    return _case(b, outputs, *runs)


def scatters():
    """Most updates of the long run meet in one place."""
    b, random = Builder(), np.random.default_rng(0)
    x, indices = b.input("x", np.int32, [5, 4, 2]), b.input("indices", np.int64, ["n", 2])
    updates = b.input("updates", np.int32, ["n", 2])
    outputs = [b.apply(layers.ScatterND(how), x, indices, updates) for how in ("replace", "add", "max")]

    def run(count):
        places = np.where(random.random((count, 1)) < 0.7, 1, random.integers(-4, 4, (count, 2)))
        return {"x": _keys(random, (5, 4, 2), np.int32), "indices": places, "updates": _keys(random, (count, 2), "i4")}

    return _case(b, outputs, *map(run, (900, 3, 0, 40)))


def long_reductions():
    b, random = Builder(), np.random.default_rng(0)
    x, columns = b.input("x", np.float32, [1, "n"]), b.input("columns", np.int16, ["m", 9])
    image = b.input("image", np.float32, [1, 20, 21, 2])
    window = (17, 18), (3, 2), (1, 1), ((1, 2), (0, 1))
    outputs = [
        b.apply(layers.ArgReduce("max", 1), b.elementwise("floor", x)),
        b.apply(layers.Softmax(1, log=True), x),
        b.matmul(x, b.transpose(x, [1, 0])),
        b.apply(layers.Reduce("mean", (0,)), columns),
        b.apply(layers.Reduce("max", (0,)), b.elementwise("greater", columns, 38)),
        b.apply(layers.MaxPool(*window, channel_axis=-1), image),
        b.apply(layers.AveragePool(*window, channel_axis=-1), image),
    ]

    def run(n, m):
        floats = {"x": (1, n), "image": (1, 20, 21, 2)}
        values = {name: random.standard_normal(shape, np.float32) for name, shape in floats.items()}
        return {**values, "columns": _keys(random, (m, 9), np.int16) + np.int16(20)}

    return _case(b, outputs, run(20_000, 2500), run(7, 3))


def non_zero():
    """Later layers work on as many rows as were found."""
    b, random = Builder(), np.random.default_rng(0)
    x = b.input("x", np.float32, [3, "n"])
    rows = b.apply(layers.NonZero(b.fresh_symbol()), x)
    found = b.apply(layers.GatherND(), x, rows)
    outputs = [rows, b.concat([found, b.mul(found, 2)], 0), b.apply(layers.Reduce("max", (0,)), found)]
    runs = [
        np.where(random.random((3, n)) < share, _keys(random, (3, n)), 0)
        for n, share in ((200, 0.5), (200, 0.1), (0, 1))
    ]
    return _case(b, outputs, *({"x": np.nan_to_num(x, posinf=1, neginf=1)} for x in [*runs, np.zeros((3, 9), "f")]))


def suppression(counts=(2200, 40, 0), most=300):
    """The corners are whole numbers and the threshold is no ratio of areas, so that no rounding decides."""
    b, random = Builder(), np.random.default_rng(0)
    boxes, scores = b.input("boxes", np.float32, [1, "n", 4]), b.input("scores", np.float32, [1, 2, "n"])
    thresholds = b.tensor(0.3141, np.float32), b.tensor(-30, np.float32)
    outputs = [b.apply(layers.NonMaxSuppression(b.fresh_symbol(), n), boxes, scores, *thresholds) for n in (3, most)]

    def run(count):
        corners = random.integers(0, 30, (1, count, 2))
        opposite = corners + random.choice([-9, -7, 0, 8, 10], corners.shape, p=[0.2, 0.2, 0.01, 0.3, 0.29])
        values = _keys(random, (1, 2, count))
        values[0, 0] = np.abs(values[0, 0])  # so that every box of this class is a candidate
        return {"boxes": np.concatenate([corners, opposite], -1).astype(np.float32), "scores": values}

    return _case(b, outputs, *map(run, counts))


def narrow_types():
    """Parts that start in the middle of a word, float16 arithmetic, and casts of bits."""
    b, random = Builder(), np.random.default_rng(0)
    small, half = b.input("small", np.int8, [7]), b.input("half", np.float16, [3, 8])
    product = b.matmul(half, b.transpose(half, [1, 0]))
    outputs = [
        b.concat([b.add(small, 1), b.mul(small, 3), small], 0),
        b.split(small, [3, 4], axis=0)[1],
        b.elementwise("greater", half, 0),
        b.add(b.mul(half, half), half),
        product,
        b.apply(layers.Bitcast(np.dtype(np.uint8)), half),
    ]
    return _case(b, outputs, {"small": _keys(random, 7, np.int8), "half": random.integers(-9, 9, (3, 8)).astype("f2")})


SELECTIONS = (top_k, cumulative_sums, scatters, long_reductions, non_zero, suppression, narrow_types)
