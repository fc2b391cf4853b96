"""Writes and runs small Caffe nets. The caffemodel is encoded here, apart from the frontend's own field table."""

import numpy as np

import converter
from converter.ir import Interpreter, validate


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, *parts):
    """An integer field, or a length-delimited one of the given texts and bytes."""
    if parts and isinstance(parts[0], int):
        return varint(number << 3) + varint(parts[0])
    payload = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def shape_field(number, shape):
    return field(number, field(1, *map(varint, shape)))


def blob(values):
    if isinstance(values, bytes):
        return values
    values = np.asarray(values, "<f4")
    return field(5, values.tobytes()) + shape_field(7, values.shape)


def caffemodel(weights):
    """From {layer: [array or encoded blob, ...]}."""
    return b"".join(field(100, field(1, name), *(field(7, blob(b)) for b in blobs)) for name, blobs in weights.items())


def layer(kind, bottoms="x", tops="y", options="", name=None):
    """`bottoms` and `tops` are names with spaces between; the layer is named after its first top."""
    ends = [f'bottom: "{bottom}"' for bottom in bottoms.split()] + [f'top: "{top}"' for top in tops.split()]
    return f'layer {{ name: "{name or tops.split()[0]}" type: "{kind}" {" ".join(ends)} {options} }}\n'


def declare(**shapes):
    return "".join(f'input: "{name}" input_shape {{ dim: {list(shape)} }}\n' for name, shape in shapes.items())


def load(path, **options):
    graph = converter.read(path, **options)
    validate(graph)
    return Interpreter(graph)


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def assert_close(got, expected):
    np.testing.assert_allclose(got, np.asarray(expected, np.float32), rtol=1e-4, atol=1e-5, strict=True)
