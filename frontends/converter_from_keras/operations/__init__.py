"""The operations that a functional model may apply between its layers: Keras 3's `ops`, and TensorFlow's functions."""

from converter_from_keras.operations import arithmetic, networks, reductions, shapes  # noqa: F401
