"""Small models whose answers are easy to work out."""

import numpy as np

from converter.ir import Builder, layers


def dense_graph(weights):
    b = Builder()
    x = b.input("x", weights.dtype, ["n", weights.shape[1]])
    return b.finish({"y": b.apply(layers.FullyConnected(), x, b.constant(weights))})


def counting_graph():
    """Adds the chosen entry of 1, 10 and 100 to its state."""
    b = Builder()
    entry = b.apply(layers.Gather(0), b.constant(np.array([1, 10, 100], np.int8)), b.input("i", np.int32, [1]))
    total = b.add(b.read_state("total", np.zeros(1, np.int8)), entry)
    b.write_state("total", total)
    return b.finish({"total": total})


def count(model, index):
    return model.run({"i": np.array([index], np.int32)})["total"].item()
