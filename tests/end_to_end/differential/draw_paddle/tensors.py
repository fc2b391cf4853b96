"""Recipes for arithmetic, reductions, shapes and indexing."""

import numpy as np
import paddle

from .draw import legacy_recipe, recipe

ANYWHERE = [
    "abs",
    "ceil",
    "floor",
    "round",
    "trunc",
    "sign",
    "exp",
    "expm1",
    "square",
    "sin",
    "cos",
    "atan",
    "sinh",
    "cosh",
    "asinh",
    "erf",
    "neg",
]
IN_UNIT_INTERVAL = [
    "sqrt",
    "rsqrt",
    "log",
    "log2",
    "log10",
    "log1p",
    "reciprocal",
    "asin",
    "acos",
    "atanh",
    "tan",
    "logit",
]
COMPARISONS = ["equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal"]


def number_type(d):
    return d.choice("float32", "float32", "float64", "int32", "int64")


def broadcast_pair(d, dtype, low=-3, high=3):
    shape = d.shape(0, 4)
    other = [d.choice(1, size) for size in shape[d.int(0, len(shape)) :]]
    free = [axis for axis, size in enumerate(other) if size > 1]
    pair = d.input(shape, dtype, low, high), d.input(other, dtype, low, high, free)
    return pair[:: d.choice(1, -1)]


@recipe
def unary(d):
    x, unit = d.input(d.shape(0, 3)), d.input(d.shape(), low=0.1, high=0.9)
    results = [d.call(getattr(paddle, d.choice(*ANYWHERE)), x) for _ in range(3)]
    return results + [d.call(getattr(paddle, d.choice(*IN_UNIT_INTERVAL)), unit) for _ in range(3)]


@recipe
def special_values(d):
    x = d.given([np.nan, np.inf, -np.inf, 0, 0.5, -0.5, 1.5, 2.5, -2.5], "float32")
    return [d.call(getattr(paddle, name), x) for name in ("isnan", "isinf", "isfinite", "round", "abs", "floor")]


@recipe
def binary(d):
    x, y = broadcast_pair(d, number_type(d))
    return [
        d.call(getattr(paddle, d.choice("add", "subtract", "multiply", "maximum", "minimum", *COMPARISONS)), x, y)
        for _ in range(3)
    ]


@recipe
def division(d):
    dtype = number_type(d)
    x, y = broadcast_pair(d, dtype, 1, 9)
    x, y = x * d.choice(1, -1), y * d.choice(1, -1)
    return [d.call(function, x, y) for function in (paddle.divide, paddle.remainder, paddle.floor_divide)]


@recipe
def powers(d):
    x, y = broadcast_pair(d, number_type(d), 1, 4)
    return [
        d.call(paddle.pow, x, y),
        d.call(paddle.pow, x, d.choice(2, 3)),
        d.call(paddle.pow, x.astype("float32"), d.choice(0.5, -1.5)),
    ]


@recipe
def logic(d):
    x, y = broadcast_pair(d, d.choice("bool", "int32"))
    family = d.choice("logical", "bitwise")
    results = [d.call(getattr(paddle, f"{family}_{name}"), x, y) for name in ("and", "or", "xor")]
    return [
        *results,
        getattr(paddle, f"{family}_not")(x),
        paddle.where(x.astype("bool"), x.astype("float32"), y.astype("float32") * 2),
    ]


@recipe
def scalars(d):
    x = d.input(d.shape(0, 3), number_type(d), -9, 9)
    return [
        d.call(paddle.scale, x, d.choice(2.0, -1.5, 1.0), d.choice(0.0, 3.0, 0.75), d.flag()),
        d.call(paddle.clip, x, d.choice(None, -2), d.choice(None, 1, 4)),
        d.call(paddle.cast, x, d.choice("float32", "float64", "int32", "int64", "bool")),
        d.call(paddle.full_like, x, d.int(-3, 3), d.choice(None, "float32", "int64")),
        paddle.add_n([x, x, x]),
    ]


@recipe
def reduction(d):
    name = d.choice("sum", "mean", "max", "min", "prod", "amax", "amin", "logsumexp", "all", "any", "std")
    dtype = "bool" if name in ("all", "any") else d.choice("bool", number_type(d)) if name == "sum" else number_type(d)
    x = d.input(d.shape(), dtype, -2, 2)
    return d.call(getattr(paddle, name), x, axis=d.choice(None, d.axis(x.ndim), d.axes(x.ndim)), keepdim=d.flag())


@recipe
def norm(d):
    x = d.input(d.shape(2, 4))
    order, axis = d.choice((d.choice(0, 1, 2, 2.5, np.inf, -np.inf), d.choice(None, d.axis(x.ndim))), ("fro", [0, 1]))
    return d.call(paddle.linalg.norm, x, order, axis, d.flag())


@recipe
def ordering(d):
    x = d.input(d.shape())
    axis, k = d.axis(x.ndim), d.int(1, 2)
    return [
        d.call(d.choice(paddle.argmax, paddle.argmin), x, d.choice(None, axis), d.flag(), d.choice("int32", "int64")),
        *d.call(paddle.topk, x, d.given([k]) if d.flag() else k, axis, d.flag()),
        d.call(d.choice(paddle.argsort, paddle.sort), x, axis, d.flag()),
        *d.call(paddle.kthvalue, x, k, axis, d.flag()),
        d.call(paddle.cumsum, x, d.choice(None, axis)),
    ]


@recipe
def likeness(d):
    shape = d.shape()
    x, y = (d.input(shape, low=0, high=3).floor() for _ in range(2))
    return [
        paddle.equal_all(x, d.choice(x * 1, y, x[:1])),
        d.call(d.choice(paddle.isclose, paddle.allclose), x / x, y / x, d.float(0, 1), d.float(0, 1), d.flag()),
        d.call(d.choice(paddle.fmax, paddle.fmin), x / x, y / y * 2),
        *d.call(paddle.unique, x, True, True, True, dtype=d.choice("int32", "int64")),
    ]


@recipe
def product(d):
    m, k, n = d.ints(3, 2, 4)
    batch, flip_x, flip_y = d.ints(d.int(0, 2), 2, 3), d.flag(), d.flag()
    x = d.input(d.choice([k], batch + ([k, m] if flip_x else [m, k])))
    y_shape = d.choice([k], batch[d.int(0, 2) :] + ([n, k] if flip_y else [k, n]))
    return d.call(paddle.matmul, x, d.choice(d.input, d.weight)(y_shape), flip_x, flip_y)


@recipe
def algebra(d):
    x, y = d.input([2, 3, 4], free=[0]), d.input([2, 4, 3], free=[0])
    equation = d.choice("bij,bjk->bik", "bij,bji->b", "bij,ajk", "...ij,...jk->...ki", "bij,bjk->k", "bij,bji->bij")
    return d.choice(
        lambda: d.call(paddle.einsum, equation, x, y),
        lambda: d.call(paddle.tensordot, x, y, [[1, 2], [2, 1]]),
        lambda: d.call(paddle.addmm, x[0, :, :3], x[0], y[0], 0.5, 2.0),
        lambda: [paddle.bmm(x, y), paddle.dot(x[0], x[1]), paddle.mv(x[0], y[0, :, 0])],
        lambda: [d.call(paddle.nn.functional.linear, x, d.weight([4, 5]), d.weight([5])), y],
        lambda: [d.call(d.choice(paddle.tril, paddle.triu), x, d.int(-2, 2)), y],
    )()


@recipe
def reshaping(d):
    x = d.input([d.int(1, 3), 1, 4, d.int(2, 3)], number_type(d), free=[0, 3])
    size = paddle.shape(x)
    return d.choice(
        lambda: d.call(paddle.reshape, x, d.choice([0, -1], [-1], [0, 0, 2, -1], [2, -1, 2])),
        lambda: d.call(paddle.reshape, x, [size[0] * 2, -1, size[3]]),
        lambda: d.call(paddle.reshape, x, d.given([2, -1])),
        lambda: d.call(paddle.flatten, x, d.int(0, 2), d.choice(2, 3, -1)),
        lambda: d.call(paddle.squeeze, x, d.choice(1, [1, 2], -3, 2)),
        lambda: d.call(paddle.unsqueeze, x, d.ints(d.int(1, 2), -4, 4)),
        lambda: d.call(paddle.transpose, x, [int(axis) for axis in d.random.permutation(4)]),
        lambda: d.call(paddle.expand, x, d.choice([2, -1, 3, 4, -1], [size[0], size[3], 4, size[3]])),
        lambda: d.call(paddle.expand_as, x[:1], paddle.concat([x, x], 1)),
        lambda: d.call(paddle.tile, x, d.choice(d.ints(d.int(1, 5), 1, 3), [size[0], 2])),
    )()


@recipe
def joining(d):
    shape = d.shape(1, 3)
    axis = d.axis(len(shape))
    shape[axis] = 6
    x, y = (d.input(shape, free=[i for i in range(len(shape)) if i != axis % len(shape)]) for _ in range(2))
    return [
        d.call(d.choice(paddle.concat, paddle.stack), [x, y, x], axis),
        *d.call(paddle.split, x, d.choice(2, 3, [1, 5], [2, -1, 1]), axis),
        *d.call(d.choice(paddle.unstack, paddle.unbind), y, axis)[-2:],
    ]


@recipe
def shifting(d):
    x = d.input(d.shape())
    axes = d.axes(x.ndim)
    return [
        d.call(paddle.flip, x, axes),
        d.call(paddle.roll, x, *d.choice((d.ints(len(axes), -7, 7), axes), (d.int(-7, 7), None))),
        d.call(paddle.repeat_interleave, x, d.int(1, 3), d.choice(None, axes[0])),
    ]


@recipe
def slicing(d):
    x = d.input(d.shape())
    axes = [axis % x.ndim for axis in d.axes(x.ndim)]
    starts, ends = d.ints(len(axes), -6, 1), [d.choice(-1, 2, 4, 99) for _ in axes]
    if d.flag():
        return d.call(paddle.slice, x, axes, d.given(starts) if d.flag() else starts, ends)
    steps = [d.choice(1, 2, -1, -2) for _ in axes]
    starts, ends = zip(*[(start, end)[:: np.sign(step)] for start, end, step in zip(starts, ends, steps)])
    return d.call(paddle.strided_slice, x, axes, list(starts), list(ends), steps)


def subscript(d, rank):
    options = d.int(-2, 1), slice(None), slice(1, None), slice(None, -1), slice(None, None, 2), slice(None, None, -1)
    index = [d.choice(*options) for _ in range(d.int(1, rank))]
    if d.flag():
        index.insert(d.int(0, len(index)), None)
    d.notes.append(repr(index))
    return tuple(index)


@recipe
def subscripts(d):
    x = d.input(d.shape())
    return x[subscript(d, x.ndim)]


@recipe
def assignment(d):
    x = d.input(d.shape()) * 2
    index = subscript(d, x.ndim)
    value = d.choice(lambda: 1.5, lambda: x[index] + 1, lambda: x.mean())()
    return paddle.static.setitem(x, index, value)


@recipe
def array_subscripts(d):
    x = d.input([4, 3, 5], free=[0]) * 2
    rows, columns = d.given([2, -1, 0], "int64"), d.given([1, 0, -1], "int64")
    index = d.choice(rows, (rows, columns), (slice(None), columns), (rows, slice(None), columns), x > 0, x[:, 0, 0] > 0)
    return [x[index] if d.flag() else paddle.static.setitem(x, index, 7.0), rows + columns]


@recipe
def gathering(d):
    shape = d.shape(2, 4)
    x, axis, dtype = d.input(shape, number_type(d)), d.axis(len(shape)), d.choice("int32", "int64")
    along = [d.int(1, 4) if i == axis % len(shape) else size for i, size in enumerate(shape)]
    return d.choice(
        lambda: d.call(paddle.gather, x, d.input(d.choice([], [3], [3, 1]), dtype, 0, 2, free=[]), axis % x.ndim),
        lambda: d.call(paddle.index_select, x, d.input([3], dtype, 0, 2), axis),
        lambda: d.call(paddle.gather_nd, x, d.input([*d.shape(0, 2), d.int(1, 2)], dtype, 0, 2, free=[])),
        lambda: d.call(paddle.take_along_axis, x, d.input(along, dtype, 0, 2), axis),
        lambda: d.call(paddle.index_sample, x.flatten(1), d.input([shape[0], 3], dtype, 0, 2)),
        lambda: [paddle.masked_select(x, x > 0), paddle.nonzero(x > 1), paddle.numel(x)],
    )()


@recipe
def scattering(d):
    x, updates = d.input([5, 3], free=[0]), d.input([4, 3], free=[])
    rows, distinct = d.given(d.ints(4, 0, 4), "int64"), d.given(d.random.permutation(5)[:4], "int64")
    return [
        d.call(paddle.scatter, x, *d.choice((distinct, updates, True), (rows, updates, False))),
        d.call(paddle.index_add, x, rows, 0, updates),
        d.call(paddle.scatter_nd_add, x, rows.unsqueeze(1), updates),
        d.call(
            paddle.put_along_axis, x, distinct.unsqueeze(1).tile([1, 3]), updates, 0, d.choice("assign", "add", "mul")
        ),
    ]


@recipe
def creation(d):
    x = d.input(d.shape(2, 2))
    size, dtype = paddle.shape(x), number_type(d)
    return d.choice(
        lambda: d.call(paddle.arange, d.int(-2, 1), size[0], d.int(1, 2), dtype),
        lambda: d.call(paddle.arange, d.float(0, 1), d.float(2, 4), 0.37, "float32") + x.sum(),
        lambda: d.call(paddle.linspace, d.float(-1, 1), d.float(2, 9), size[1].astype("int32"), dtype),
        lambda: d.call(paddle.full, [size[1] // 2, 2, size[0] + 1], d.int(-3, 3), dtype),
        lambda: d.call(paddle.eye, 3, d.int(2, 4), dtype) + x.sum().astype(dtype),
        lambda: paddle.meshgrid(x[0], x[:, 0], x[1]),
        lambda: paddle.assign(d.values([2, 1, 1], dtype)) + x.astype(dtype),
        lambda: paddle.zeros([(size[0].astype("float32") * 1.5).astype("int32"), size[1] % 3 + 1]),
    )()


@recipe
def shape_chain(d):
    """Each step works from sizes that the steps before have computed."""
    x = d.input(d.ints(3, 3, 6))
    for _ in range(d.int(3, 6)):
        size, axis = paddle.shape(x), d.int(0, 2)
        x = d.choice(
            lambda x, size, _: d.call(paddle.reshape, x, [size[2], -1, size[0]]),
            lambda x, size, axis: d.call(paddle.slice, x, [axis], [size[axis] // 3], [size[axis] - size[axis] % 2 + 1]),
            lambda x, size, axis: d.call(paddle.concat, [x, x.flip(axis) * 2], axis),
            lambda x, size, _: d.call(paddle.tile, x, [1, size[0] % 2 + 1, 1]),
            lambda x, size, _: x + d.call(paddle.arange, size[2], dtype="float32"),
            lambda x, size, axis: x - d.call(paddle.mean, x, axis, keepdim=True) / size[axis].astype("float32"),
            lambda x, size, _: d.call(paddle.matmul, x, x, transpose_y=True).clip(-3, 3),
            lambda x, size, axis: d.call(paddle.roll, x, size[axis] // 2, axis),
            lambda x, size, _: d.call(paddle.expand, x[:1], [size[1], -1, -1]),
            lambda x, size, _: d.call(paddle.gather, x, paddle.nonzero(x[:, 0, 0] > -2.5)),
        )(x, size, axis)
    return x


@legacy_recipe
def old_operators(d):
    x, out = d.input([2, 3, 4, 5], free=[0]), {"Out": "float32"}
    axis = d.int(1, 3)
    return d.choice(
        lambda: d.operator("elementwise_sub", {"X": x, "Y": d.weight(list(x.shape[axis : axis + 2]))}, out, axis=axis),
        lambda: d.operator("mul", {"X": x, "Y": d.weight([int(np.prod(x.shape[axis:])), 2])}, out, x_num_col_dims=axis),
        lambda: d.operator("matmul", {"X": x, "Y": x}, out, transpose_X=True, alpha=d.float(0, 2)),
        lambda: d.operator("flatten2", {"X": x}, out | {"XShape": "float32"}, axis=d.int(0, 3))[0],
        lambda: d.operator(
            "pad2d", {"X": x}, out, paddings=d.ints(4, 0, 2), mode=d.choice("constant", "reflect", "edge")
        ),
        lambda: d.operator("lrn", {"X": x}, out | {"MidOut": "float32"}, n=d.choice(1, 3, 5), alpha=0.1)[0],
        lambda: d.operator("cumsum", {"X": x}, out, axis=axis, exclusive=d.flag(), reverse=d.flag()),
        lambda: d.operator("norm", {"X": x}, out | {"Norm": "float32"}, axis=axis, epsilon=0.1)[0],
        lambda: d.operator(
            "fill_constant_batch_size_like", {"Input": x}, out, shape=[3, -1], output_dim_idx=1, value=2.0
        ),
    )()
