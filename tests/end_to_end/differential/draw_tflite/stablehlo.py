"""Those of StableHLO's builtins for which LiteRT has kernels."""

import numpy as np

from tests.frontends.tflite.writer import Graph, Tensor

from .draw import generator

COMBINATIONS = ["STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM"]


def combining(kind, dtype="float32"):
    """A subgraph of two scalars. Without a kind it gives the second."""
    body = Graph()
    old, new = body.input([], dtype), body.input([], dtype)
    return body.returning(body.op(kind, old, new) if kind else new)


def fixed_input(d, dtype="float32", smallest=1):
    shape = d.ints(d.randint(1, 3), smallest, smallest + 3)
    return d.input(d.values(shape, dtype)), shape


@generator
def stablehlo_elementwise(d):
    kind = d.choice([*COMBINATIONS, "STABLEHLO_AND", "STABLEHLO_SHIFT_LEFT"])
    dtype = d.choice(["float32", "int32"] if kind in COMBINATIONS else ["int8", "int16", "int32"])
    x, shape = fixed_input(d, dtype)
    return d.op(kind, x, d.either(d.values(shape, dtype, 0, 7)))


@generator
def stablehlo_pad(d):
    x, shape = fixed_input(d, smallest=3)
    low, high, gaps = d.ints(len(shape), -1, 2), d.ints(len(shape), -1, 2), d.ints(len(shape), 0, 2)
    return d.op("STABLEHLO_PAD", x, d.either(0.5), edge_padding_low=low, edge_padding_high=high, interior_padding=gaps)


@generator
def stablehlo_reduce_window(d):
    x, shape = fixed_input(d, smallest=4)
    names = "window_dimensions", "window_strides", "base_dilations", "window_dilations"
    options = {name: d.ints(len(shape), 1, 2) for name in names} | {"padding": d.ints(2 * len(shape), 0, 2)}
    options["padding"][d.randrange(2 * len(shape))] -= 1
    return d.op("STABLEHLO_REDUCE_WINDOW", x, 0.25, body_subgraph_index=combining(d.choice(COMBINATIONS)), **options)


@generator
def reduce_window(d):
    x, shape = fixed_input(d, smallest=3)
    window = [np.array(d.ints(len(shape), 1, 2), np.int64) for _ in range(3)]
    return d.op("REDUCE_WINDOW", x, 0.25, *window, reduce_function=d.choice(["ADD", "MUL", "MINIMUM", "MAXIMUM"]))


def windows(d, shape, low, high):
    """Starts from `low` to `high`, and the options that gather and scatter share under other names."""
    rank, batch = len(shape), d.ints(d.randint(1, 2), 1, 3)
    indexed, dropped = d.sample(range(rank), d.randint(1, rank)), sorted(d.sample(range(rank), d.randint(1, rank)))
    sizes = [1 if axis in dropped else d.randint(1, size) for axis, size in enumerate(shape)]
    kept = [size for axis, size in enumerate(sizes) if axis not in dropped]
    offsets = sorted(d.sample(range(len(batch) + len(kept)), len(kept)))
    vector_axis = d.randint(0, len(batch))
    starts = d.values(
        [*batch[:vector_axis], len(indexed), *batch[vector_axis:]], d.choice(["int32", "int64"]), low, high
    )
    for axis, size in zip(offsets, kept):
        batch.insert(axis, size)
    return d.either(starts), vector_axis, indexed, dropped, offsets, sizes, batch


@generator
def stablehlo_gather(d):
    x, shape = fixed_input(d, smallest=2)
    starts, vector_axis, indexed, dropped, offsets, sizes, result_shape = windows(d, shape, 0, 5)
    options = {"start_index_map": indexed, "collapsed_slice_dims": dropped, "offset_dims": offsets}
    return d.op(
        "STABLEHLO_GATHER",
        x,
        starts,
        out=Tensor(result_shape),
        index_vector_dim=vector_axis,
        slice_sizes=sizes,
        **options,
    )


@generator
def stablehlo_scatter(d):
    x, shape = fixed_input(d, smallest=2)
    starts, vector_axis, indexed, dropped, offsets, _, update_shape = windows(d, shape, 0, 3)
    kind = d.choice([*COMBINATIONS, None])
    updates = d.values(update_shape) if kind else np.ones(update_shape, np.float32)  # duplicates have no order
    options = {"scatter_dims_to_operand_dims": indexed, "inserted_window_dims": dropped, "update_window_dims": offsets}
    options |= {"index_vector_dim": vector_axis, "update_computation_subgraph_index": combining(kind)}
    return d.op("STABLEHLO_SCATTER", x, starts, d.either(updates), **options)
