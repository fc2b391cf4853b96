"""Writes and runs small Darknet nets."""

import numpy as np

import converter
from converter.ir import Interpreter, validate


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def weights_file(*arrays, header=(0, 2, 5, 0, 0)):
    return np.array(header, "<i4").tobytes() + b"".join(np.asarray(array, "<f4").tobytes() for array in arrays)


def save(folder, shape, layers, *arrays):
    """`layers` has the lines of the cfg with blanks between them, and `shape` is that of one image."""
    lines = ["[net]", *map("{}={}".format, ("channels", "height", "width"), shape), *layers.split()]
    (folder / "net.cfg").write_text("\n".join(lines))
    if arrays:
        (folder / "net.weights").write_bytes(weights_file(*arrays))
    return folder / "net.cfg"


def load(model, **options):
    graph = converter.read(model, **options)
    validate(graph)
    return Interpreter(graph)


def assert_close(got, expected):
    np.testing.assert_allclose(got, np.asarray(expected, np.float32), rtol=1e-4, atol=1e-5, strict=True)
