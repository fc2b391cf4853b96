"""Operators that make tensors or move their elements by position."""

import math

import numpy as np

from .draw import generator


@generator
def reshape(d):
    x, shape = d.operand(dtype=d.number_type())
    target = d.sample(shape, len(shape))
    target[:2] = d.choice([[math.prod(target[:2])], [1, *target[:2]]])
    if d.chance():
        target[d.randrange(len(target))] = -1
    return d.op("RESHAPE", x, new_shape=target) if d.chance(0.3) else d.op("RESHAPE", x, d.setting(target))


@generator
def squeeze_and_expand(d):
    d.offer = None  # whose sizes of 1 may depend on data, and so the rank would
    x, shape = d.operand()
    ones = [d.spelled(axis, len(shape)) for axis, size in enumerate(shape) if size == 1 and d.chance()]
    squeezed = d.op("SQUEEZE", x, squeeze_dims=np.array(ones, "int32"))
    return [squeezed, d.op("EXPAND_DIMS", x, d.axis(len(shape) + 1))]


@generator
def transpose(d):
    x, shape = d.operand()
    return d.op("TRANSPOSE", x, [d.spelled(axis, len(shape), 0.2) for axis in d.sample(range(len(shape)), len(shape))])


@generator
def concatenation(d):
    dtype = d.number_type()
    x, shape = d.operand(dtype=dtype)
    axis, parts = d.axis(len(shape)), [x]
    for _ in range(d.randint(0, 3)):
        shape[axis] = d.randint(1, 3)
        parts.append(d.either(d.values(shape, dtype)))
    return d.op("CONCATENATION", *parts, axis=axis)


@generator
def pack(d):
    x, shape = d.operand(range(5))
    parts = [x, *(d.either(d.values(shape)) for _ in range(d.randint(0, 2)))]
    return d.op("PACK", *parts, values_count=len(parts), axis=d.axis(len(shape) + 1))


@generator
def unpack(d):
    x, shape = d.operand()
    axis = d.axis(len(shape))
    return d.op("UNPACK", x, num=shape[axis], axis=axis, out=["float32"] * shape[axis])


@generator
def split(d):
    x, shape = d.operand()
    axis = d.axis(len(shape))
    count = d.choice([n for n in range(1, 6) if shape[axis] % n == 0])
    sizes = np.diff([0, *sorted(d.ints(2, 0, shape[axis])), shape[axis]])
    if d.chance():
        sizes[d.randrange(3)] = -1
    equal_parts = d.op("SPLIT", axis, x, num_splits=count, out=["float32"] * count)
    return d.op("SPLIT_V", x, d.setting(sizes), axis, num_splits=3, out=["float32"] * 3) + equal_parts


@generator
def plain_slice(d):
    x, shape = d.operand(dtype=d.number_type())
    starts = [d.randrange(size) for size in shape]
    sizes = [d.choice([-1, d.randint(1, size - start)]) for size, start in zip(shape, starts)]
    index_type = d.choice(["int32", "int64"])
    return d.op("SLICE", x, d.setting(starts, index_type), d.setting(sizes, index_type))


@generator
def strided_slice(d):
    x, shape = d.operand()
    roles = d.choices(["range", "range", "shrink_axis"], k=d.randint(1, len(shape)))
    for role in d.sample(["new_axis", "new_axis", "ellipsis"], d.choice([0, 0, 1, 2])):
        roles.insert(d.randint(0, len(roles)), role)
    if roles.count("ellipsis") and len(roles) - roles.count("new_axis") > len(shape):
        roles.remove("ellipsis")  # LiteRT misreads an ellipsis that stands for no axis
    masks = {f"{r}_mask": sum(1 << i for i, role in enumerate(roles) if role == r) for r in set(roles) - {"range"}}
    ranges = sum(1 << i for i, role in enumerate(roles) if role == "range")
    strides = [d.choice([1, 1, 2, 3, -1, -2]) if role == "range" else 1 for role in roles]
    begin = [d.randint(-7, 7) if role == "range" else d.randrange(-min(shape), min(shape)) for role in roles]
    end = [start + stride * d.randint(1, 4) for start, stride in zip(begin, strides)]
    masks |= {"begin_mask": d.getrandbits(8) & ranges, "end_mask": d.getrandbits(8) & ranges}
    return d.op("STRIDED_SLICE", x, d.setting(begin), d.setting(end), strides, **masks)


@generator
def slice_by_offset(d):
    x, shape = d.operand()
    starts = [d.randrange(size) for size in shape]
    lengths = [d.randint(1, size - start) for size, start in zip(shape, starts)]
    return d.op("STRIDED_SLICE", x, d.setting(starts), lengths, d.ints(len(shape), 1, 2), offset=True)


@generator
def pad(d):
    dtype = d.number_type()
    x, shape = d.operand(dtype=dtype, smallest=3)
    pads = d.setting([d.ints(2, 0, 2) for _ in shape], d.choice(["int32", "int64"]))
    filled = d.op("PADV2", x, pads, d.setting(d.values([], dtype), dtype)) if d.chance() else d.op("PAD", x, pads)
    return [d.op("MIRROR_PAD", x, pads, mode=d.choice(["REFLECT", "SYMMETRIC"])), filled]


@generator
def tile_and_broadcast(d):
    x, shape = d.operand((1, 2, 3))
    target = d.ints(d.randint(0, 2), 1, 2) + [size if size > 1 else d.randint(1, 3) for size in shape]
    joint = d.op("BROADCAST_ARGS", d.op("SHAPE", x, out="int32", out_type="INT32"), d.setting(target))
    return [d.op("BROADCAST_TO", x, joint), d.op("TILE", x, d.setting(d.ints(len(shape), 1, 3)))]


@generator
def reverse(d):
    x, shape = d.operand((2, 3, 4))
    sequence, batch = d.sample(range(len(shape)), 2)
    lengths = d.either(d.values([shape[batch]], d.choice(["int32", "int64"]), 0, shape[sequence]))
    first = d.randrange(len(shape))
    axes = list(range(first, d.randint(first + 1, len(shape))))
    return [d.op("REVERSE_V2", x, axes), d.op("REVERSE_SEQUENCE", x, lengths, seq_dim=sequence, batch_dim=batch)]


@generator
def shape_arithmetic(d):
    x, _ = d.operand()
    sizes = d.op("SHAPE", x, out="int32", out_type="INT32")
    last = d.op("STRIDED_SLICE", sizes, [-1], [0], [1], shrink_axis_mask=1)
    rest = d.op("FLOOR_DIV", d.op("REDUCE_PROD", sizes, [0], keep_dims=False), last)
    matrix = d.op("PACK", rest, last, values_count=2, axis=0)
    filled = d.op("FILL", matrix, d.op("CAST", d.op("RANK", x, out="int32"), out="float32"), out="float32")
    return [sizes, d.op("RANGE", 0, last, 1), d.op("ADD", d.op("RESHAPE", x, matrix), filled)]


@generator
def number_range(d):
    dtype = d.number_type()
    start, step = d.randint(-5, 5), d.choice([-3, -1, 1, 2]) * (0.75 if dtype == "float32" else 1)
    limit = start + math.copysign(d.randint(1, 9), step)
    return d.op("RANGE", *(d.either(np.array(bound, dtype)) for bound in (start, limit, step)))


@generator
def diagonals(d):
    dtype = d.number_type()
    x, shape = d.operand((2, 3, 4), dtype)
    diagonal = d.either(d.values([*shape[:-2], min(shape[-2:])], dtype))
    return [d.op("MATRIX_DIAG", x), d.op("MATRIX_SET_DIAG", x, diagonal)]


@generator
def dilate(d):
    x, shape = d.operand((1, 2, 3))
    return d.op("DILATE", x, d.ints(len(shape), 1, 3), d.values([]))
