"""Operators that take or give indices."""

import numpy as np

from tests.frontends.tflite.writer import constant

from .draw import generator


def index_rows(d, leading, sizes, dtype="int32"):
    return np.stack([d.values(leading, dtype, 0, size - 1) for size in sizes], axis=-1)


@generator
def gather(d):
    x, shape = d.operand(dtype=d.number_type())
    axis = d.randrange(len(shape))
    batch_dims = d.choice([0, d.randint(0, axis)])
    indices = d.values(
        shape[:batch_dims] + d.ints(d.randint(0, 2), 1, 3), d.choice(["int32", "int64"]), 0, shape[axis] - 1
    )
    if indices.ndim > batch_dims and d.chance(0.2):
        batch_dims -= indices.ndim
    return d.op("GATHER", x, d.either(indices), axis=d.spelled(axis, len(shape)), batch_dims=batch_dims)


@generator
def gather_nd(d):
    x, shape = d.operand(dtype=d.number_type())
    indices = index_rows(
        d, d.ints(d.randint(0, 2), 1, 3), shape[: d.randint(1, len(shape))], d.choice(["int32", "int64"])
    )
    return d.op("GATHER_ND", x, d.either(indices))


@generator
def embedding_lookup(d):
    shape = d.ints(d.randint(2, 3), 2, 5)
    scale = d.values([d.choice([1, shape[0]])], low=0.01, high=0.1)
    table = d.choice([d.values(shape), constant(d.values(shape, "int8", -127, 127), scale=scale)])
    return d.op("EMBEDDING_LOOKUP", d.input(d.values([4], "int32", 0, shape[0] - 1)), table, out="float32")


@generator
def scatter_nd(d):
    shape, leading, dtype = d.ints(d.randint(1, 3), 1, 4), d.ints(d.randint(1, 2), 1, 4), d.number_type()
    depth = d.randint(1, len(shape))
    updates = d.input(d.values(leading + shape[depth:], dtype))
    return d.op("SCATTER_ND", d.either(index_rows(d, leading, shape[:depth])), updates, d.setting(shape), out=dtype)


@generator
def sparse_to_dense(d):
    shape, dtype = d.ints(d.randint(1, 4), 2, 4), d.number_type()
    indices = np.unique(index_rows(d, [3], shape), axis=0)
    values = d.input(d.values(d.choice([[], [len(indices)]]), dtype))
    indices = indices.ravel() if len(shape) == 1 and d.chance() else indices
    default = d.either(d.values([], dtype))
    return d.op(
        "SPARSE_TO_DENSE", d.either(indices), d.setting(shape), values, default, out=dtype, validate_indices=True
    )


@generator
def segments(d):
    x, shape = d.operand(dtype=d.choice(["float32", "int32"]))
    kind = "UNSORTED_SEGMENT_" + d.choice(["SUM", "PROD", "MIN", "MAX"])
    unsorted = d.op(
        kind, x, d.either(d.values(shape[: d.randint(1, min(2, len(shape)))], "int32", -1, 3)), d.setting(4)
    )
    rising = np.cumsum([0, *d.ints(shape[0] - 1, 0, 1)], dtype="int32")
    return [unsorted, d.op("SEGMENT_SUM", x, d.either(rising))]


@generator
def one_hot(d):
    shape, dtype = d.ints(d.randint(0, 3), 1, 3), d.choice(["float32", "int32", "bool"])
    indices = d.input(d.values(shape, d.choice(["int32", "int64"]), -2, 5))
    on, off = (d.either(d.values([], dtype)) for _ in range(2))
    return d.op("ONE_HOT", indices, d.setting(d.randint(1, 5)), on, off, axis=d.randint(-1, len(shape)), out=dtype)


@generator
def dynamic_update_slice(d):
    x, shape = d.operand((1, 2, 3, 4))
    update = d.either(d.values([d.randint(1, size) for size in shape]))
    return d.op("DYNAMIC_UPDATE_SLICE", x, update, d.either(d.ints(len(shape), -1, 4)))


@generator
def top_k(d):
    dtype = d.number_type()
    x, shape = d.operand(dtype=dtype)
    return d.op("TOPK_V2", x, d.setting(d.randint(1, shape[-1])), out=[dtype, d.choice(["int32", "int16"])])


@generator
def unique(d):
    dtype, index_type = d.number_type(), d.choice(["int32", "int64"])
    x = d.input(d.values([d.randint(1, 12)], "int32").astype(dtype))
    return d.op("UNIQUE", x, idx_out_type=index_type.upper(), out=[dtype, index_type])


@generator
def where(d):
    x, _ = d.operand(dtype=d.choice(["float32", "int32", "bool"]))
    indices = d.op("WHERE", x, out="int64")
    return [indices, d.op("GATHER_ND", x, indices)]
