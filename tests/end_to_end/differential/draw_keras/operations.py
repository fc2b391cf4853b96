"""TensorFlow's functions in Keras 2, and `keras.ops` in Keras 3."""

import numpy as np
import tensorflow as tf
from keras import ops

from .draw import generator

INDEXING = [
    lambda x: x[:, 1],
    lambda x: x[..., -1],
    lambda x: x[:, None, ::-1, 1:-1],
    lambda x: x[:, ..., None, 0:4:2],
    lambda x: 1 - x * 2 + x / 3 - (-x) ** 2,
    lambda x: x * np.arange(4, dtype=np.float32),
    lambda x: x // 0.7 + x % 0.7,
    lambda x: x > 0.5,
]
TENSORFLOW = [
    *(getattr(tf.math, name) for name in ["exp", "sin", "atan", "erf", "floor", "round", "sign", "square", "softplus"]),
    *(
        getattr(tf.nn, name)
        for name in ["relu6", "elu", "selu", "silu", "gelu", "softmax", "log_softmax", "leaky_relu"]
    ),
    *(getattr(tf.math, name) for name in ["sigmoid", "tanh", "log_sigmoid", "reciprocal", "l2_normalize", "cumsum"]),
    *(
        lambda x, name=name: getattr(tf.math, f"reduce_{name}")(x, [1, -1], keepdims=True)
        for name in ["sum", "mean", "max", "min", "prod", "std", "variance", "logsumexp"]
    ),
    lambda x: tf.argmax(x, 2),
    lambda x: tf.math.top_k(x, 2)[1],
    lambda x: tf.sort(x, 1, "DESCENDING"),
    lambda x: tf.norm(x, axis=-1),
    lambda x: tf.nn.moments(x, [1])[1],
    lambda x: tf.clip_by_value(x, -0.5, 0.5),
    lambda x: tf.where(x < 0, x, 2.0),
    lambda x: tf.maximum(x, 0.1) + tf.math.squared_difference(x, 1.0) + tf.math.divide_no_nan(x, tf.round(x)),
    lambda x: tf.cast(x * 3, tf.int32),
    lambda x: tf.add_n([x, x, x]),
    lambda x: tf.matmul(x, x, transpose_b=True),
    lambda x: tf.tensordot(x, np.ones((4, 2), np.float32), 1),
    lambda x: tf.reshape(x, [tf.shape(x)[0], -1, tf.shape(x)[2] // 2]),
    lambda x: tf.squeeze(tf.expand_dims(x, -1), 3),
    lambda x: tf.stack(tf.unstack(x, axis=1)[::-1], -1),
    lambda x: tf.split(x, [1, -1], 2)[1],
    lambda x: tf.pad(x, [[0, 0], [1, 2], [2, 0]], "REFLECT"),
    lambda x: tf.pad(x, [[0, 0], [1, 2], [2, 0]], constant_values=3),
    lambda x: tf.tile(x, [1, 2, 1]),
    lambda x: tf.repeat(x, 2, 1),
    lambda x: tf.reverse(x, [1]),
    lambda x: tf.roll(x, -1, 2),
    lambda x: tf.gather(x, [2, 0], axis=1),
    lambda x: tf.gather(x, tf.argmax(x, 1), batch_dims=1),
    lambda x: tf.slice(x, [0, 1, 0], [-1, 2, 3]),
    lambda x: tf.one_hot(tf.argmin(x, 1), 3),
    lambda x: tf.zeros_like(x) + tf.ones(tf.shape(x)) + tf.cast(tf.range(tf.shape(x)[2]), tf.float32),
    lambda x: tf.broadcast_to(x[:, :1], tf.shape(x)),
    lambda x: tf.image.resize(x[..., None], [5, 7]),
    lambda x: tf.image.resize(x[..., None], tf.shape(x)[1:] * 2, "nearest"),
    lambda x: tf.nn.depth_to_space(x[:, None], 2),
    lambda x: tf.nn.space_to_depth(x[:, :2, :, None], 2),
    lambda x: tf.nn.max_pool2d(x[..., None], 2, 1, "SAME"),
    lambda x: tf.nn.avg_pool(x[..., None], 2, 2, "SAME"),
    lambda x: tf.image.rgb_to_grayscale(x[..., :3]),
]
KERAS = [
    *(
        getattr(ops, name)
        for name in ["exp", "sin", "arctan", "erf", "floor", "round", "sign", "square", "exp2", "abs"]
    ),
    *(getattr(ops, name) for name in ["relu6", "elu", "selu", "silu", "gelu", "softmax", "log_softmax", "leaky_relu"]),
    *(getattr(ops, name) for name in ["hard_sigmoid", "hard_silu", "celu", "glu", "squareplus", "tanh", "sigmoid"]),
    *(getattr(ops, name) for name in ["cumsum", "sort", "argsort", "tril", "triu", "diff", "flip", "ravel", "copy"]),
    *(getattr(ops, name) for name in ["normalize", "rms_normalization", "stop_gradient", "ones_like", "nan_to_num"]),
    *(
        lambda x, name=name: getattr(ops, name)(x, (1, -1), keepdims=True)
        for name in ["sum", "mean", "max", "min", "prod", "std", "var", "logsumexp", "any"]
    ),
    lambda x: ops.argmax(x, 2),
    lambda x: ops.top_k(x, 2)[1],
    lambda x: ops.norm(x, axis=-1),
    lambda x: ops.moments(x, [1])[1],
    lambda x: ops.clip(x, -0.5, 0.5),
    lambda x: ops.where(x < 0, x, 2.0),
    lambda x: ops.maximum(x, 0.1) + ops.logaddexp(x, 1.0) + ops.divide_no_nan(x, ops.round(x)),
    lambda x: ops.cast(x * 3, "int32") * 0.5,
    lambda x: ops.matmul(x, ops.swapaxes(x, 1, 2)),
    lambda x: ops.dot(x, np.ones((4, 2), np.float32)),
    lambda x: ops.einsum("abc,adc->abd", x, x),
    lambda x: ops.reshape(x, (-1, 6, 2)),
    lambda x: ops.moveaxis(x, 1, -1),
    lambda x: ops.squeeze(ops.expand_dims(x, -1), 3),
    lambda x: ops.stack(ops.unstack(x, axis=1)[::-1], -1),
    lambda x: ops.split(x, [1, 3], 2)[1],
    lambda x: ops.pad(x, [[0, 0], [1, 2], [2, 0]], "reflect"),
    lambda x: ops.pad(x, [[0, 0], [1, 2], [2, 0]], constant_values=3),
    lambda x: ops.tile(x, [1, 2, 1]),
    lambda x: ops.repeat(x, 2, 1),
    lambda x: ops.roll(x, -1, 2),
    lambda x: ops.take(x, np.array([2, -1]), 1),
    lambda x: ops.take_along_axis(x, ops.argmax(x, 1, keepdims=True), 1),
    lambda x: ops.one_hot(ops.argmin(x, 1), 3),
    lambda x: ops.full_like(x, 2),
    lambda x: ops.image.resize(x[..., None], (5, 7)),
    lambda x: ops.depth_to_space(x[:, None], 2),
    lambda x: ops.max_pool(x, 2, 1, "same"),
    lambda x: ops.average_pool(x[..., None], 2, 2, "same"),
    lambda x: ops.conv(x, np.ones((2, 4, 3), np.float32), padding="same"),
    lambda x: ops.image.rgb_to_grayscale(x[..., :3]),
]


def _apply(d, part):
    """A quarter of the functions to a model. Keras 3 cannot read operations back from an .h5 file."""
    d.forms = ["h5", "json"] if d.version == 2 else ["keras", "json"]
    x = d.input(3, 4)
    return [function(x) for function in [*INDEXING, *(TENSORFLOW if d.version == 2 else KERAS)][part::4]]


@generator
def first_operations(d):
    return _apply(d, 0)


@generator
def second_operations(d):
    return _apply(d, 1)


@generator
def third_operations(d):
    return _apply(d, 2)


@generator
def fourth_operations(d):
    return _apply(d, 3)
