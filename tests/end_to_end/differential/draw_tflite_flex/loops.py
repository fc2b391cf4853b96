"""Loops that keep their steps in tensor lists. Their inputs are [batch, time, features]."""

import keras
import tensorflow as tf
from draw_tflite.draw import generator


def sequence(d):
    return d.values([d.randint(1, 3), d.randint(2, 5), 3])


@generator
def keras_recurrence(d):
    kind = d.choice([keras.layers.LSTM, keras.layers.GRU, keras.layers.SimpleRNN])
    layer = kind(d.randint(2, 4), return_sequences=d.chance(), go_backwards=d.chance(0.3))
    layer = keras.layers.Bidirectional(layer) if d.chance(0.3) else layer
    layer.build((None, None, 3))
    layer.set_weights([d.weights(*array.shape) for array in layer.get_weights()])
    is_masked = d.chance(0.4)
    return lambda x: layer(x, mask=x[..., 0] > -1 if is_masked else None), sequence(d)


@generator
def mapped(d):
    def inner(rows):
        return tf.map_fn(lambda row: tf.tanh(row) * tf.reduce_max(row), rows)

    return lambda x: tf.map_fn(inner, x), sequence(d)


@generator
def scanned(d):
    reverse = d.chance()
    return lambda x: tf.scan(lambda total, rows: 0.5 * total + rows, x, reverse=reverse), sequence(d)


@generator
def collected(d):
    """The list grows, and only some rounds write to it."""

    def function(x):
        def step(index, written):
            rows = x[:, index]
            is_kept = tf.logical_or(rows[0, 0] > 0, index == 1)
            return index + 1, tf.cond(is_kept, lambda: written.write(written.size(), rows), lambda: written)

        first = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        written = tf.while_loop(lambda index, _: index < tf.shape(x)[1], step, [0, first])[1]
        return written.stack(), written.concat()

    return function, sequence(d)
