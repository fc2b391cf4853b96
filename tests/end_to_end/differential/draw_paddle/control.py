"""Recipes for branches, loops and tensor arrays."""

import paddle
from paddle.static.nn import cond, while_loop

from .draw import recipe


def counter(value=0):
    return paddle.full([1], value, "int64")


@recipe
def branch(d):
    x, weight = d.input([3, 4], free=[0]), d.weight([4, 4])
    other = d.choice(
        lambda: [x - 1, x],
        lambda: [x[:2], paddle.zeros([1, 4])],
        lambda: cond(x.max() > 2.5, lambda: [x * 2, x], lambda: [x, -x]),
    )
    condition = x.mean() > 0 if d.flag() else paddle.shape(x)[0] > 3
    return cond(condition, lambda: [x @ weight, paddle.tanh(x)], other)


@recipe
def loop(d):
    x, turns = d.input([3, 4], free=[0]), d.input([1], "int64", 0, 5, free=[])
    weight = d.weight([4, 4])
    step = d.choice(
        lambda i, y: paddle.tanh(y @ weight + x),
        lambda i, y: cond(i % 2 == 0, lambda: y + x, lambda: y * 0.5),
        lambda i, y: y + paddle.gather(weight, i),
        lambda i, y: while_loop(lambda j, _: j < i, lambda j, z: [j + 1, z * 0.5 + x], [counter(), y * 2])[1],
    )
    return while_loop(lambda i, _: i < turns, lambda i, y: [i + 1, step(i, y)], [counter(), x * 0.5])


@recipe
def collecting_loop(d):
    x, join = d.input([3, 4], free=[0]), d.choice(paddle.concat, paddle.stack)
    rows, ragged = paddle.shape(x)[0].astype("int64"), join is paddle.concat and d.flag()

    def body(i, items):
        paddle.tensor.array_write(
            x[: i + 1] if ragged else x * i.astype("float32"), paddle.tensor.array_length(items), items
        )
        return [i + 1, items]

    _, items = while_loop(lambda i, _: i < rows, body, [counter(), paddle.tensor.create_array("float32")])
    return [d.call(join, items, 0 if ragged else d.int(0, 1)), paddle.tensor.array_read(items, counter(1))]


@recipe
def array(d):
    x = d.input([3, 4], free=[0])
    items = paddle.tensor.create_array("float32", [x, x[:2] * 2])
    paddle.tensor.array_write(x + 1, counter(d.int(1, 2)), items)
    return [paddle.concat(items), paddle.tensor.array_read(items, counter(1)), paddle.tensor.array_length(items)]
