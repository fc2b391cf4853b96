"""Keras's built-in layers. Importing this package puts them in the table."""

from converter_from_keras.layers import (  # noqa: F401
    activations,
    attention,
    convolution,
    core,
    images,
    merging,
    normalization,
    preprocessing,
    recurrent,
    reshaping,
)
from converter_from_keras.layers.cells import CELLS

PARTS = ("InputLayer", *CELLS)
"""The built-in layers that are never called by themselves."""
