"""Writes small ProgramDesc models, byte by byte."""

import struct

import numpy as np

import converter
from converter.ir import Interpreter, validate

DTYPES = {"bool": 0, "int32": 2, "int64": 3, "float32": 5, "float64": 6}
PADDLE_2_6 = 2_006_000


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def field(number, value):
    if isinstance(value, list | tuple):
        return b"".join(field(number, item) for item in value)
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value % 2**64)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _tensor_type(dtype, shape):
    return field(1, DTYPES[np.dtype(dtype).name]) + field(2, list(shape))


def stored(array):
    header = _tensor_type(array.dtype, array.shape)
    return bytes(16) + struct.pack("<i", len(header)) + header + array.tobytes()


def op(type, inputs, outputs="y", **attributes):
    """`inputs` and `outputs` map slots to names; names alone stand for the slots X and Out."""

    def slots(given, default):
        given = given if isinstance(given, dict) else {default: given}
        return [field(1, slot) + field(2, names.split()) for slot, names in given.items()]

    def attribute(name, value):
        if isinstance(value, list):
            return field(1, name) + field(7 if value and isinstance(value[0], float) else 6, value)
        return field(1, name) + field({int: 3, float: 4, str: 5, bool: 10}[value.__class__], value)

    options = [attribute(name, value) for name, value in attributes.items()]
    return field(1, slots(inputs, "X")) + field(2, slots(outputs, "Out")) + field(3, type) + field(4, options)


def variable(name, dtype, shape, persistable=False):
    kind = field(1, 7) + field(3, field(1, _tensor_type(dtype, shape)))
    return field(1, name) + field(2, kind) + field(3, persistable)


def save(folder, operators, inputs, outputs="y", weights=None, blocks=(), declared=(), version=PADDLE_2_6):
    """`inputs` maps names to an array, or to the shape of a float32 tensor. Returns the program's file."""
    weights = weights or {}
    types = {n: (x.dtype, x.shape) if isinstance(x, np.ndarray) else ("float32", x) for n, x in inputs.items()}
    variables = [variable(name, *type) for name, type in types.items()]
    variables += [variable(name, x.dtype, x.shape, persistable=True) for name, x in weights.items()]
    feeds = [op("feed", "feed", name, col=column) for column, name in enumerate(inputs)]
    fetches = [op("fetch", name, "fetch", col=column) for column, name in enumerate(outputs.split())]
    main = field(1, 0) + field(2, -1) + field(3, [*variables, *declared]) + field(4, [*feeds, *operators, *fetches])
    nested = [field(1, index) + field(2, 0) + field(4, block) for index, block in enumerate(blocks, 1)]
    (folder / "inference.pdmodel").write_bytes(field(1, [main, *nested]) + field(4, field(1, version)))
    if weights:
        (folder / "inference.pdiparams").write_bytes(b"".join(stored(weights[name]) for name in sorted(weights)))
    return folder / "inference.pdmodel"


def load(model, **options):
    graph = converter.read(model, **options)
    validate(graph)
    return Interpreter(graph)
