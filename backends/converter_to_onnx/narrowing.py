"""`--weights-dtype`: weights are stored narrow, and widened by operators that a runtime folds as it loads the file."""

import numpy as np

from converter.ir import Array, Tensor

from .program import Value
from .writer import Writer

_LEAST_SIZE = 1024


def stored_weights(w: Writer, weights: Tensor | Value, channel_axis: int) -> Value:
    """Large float32 constants in the type that the user asked for; int8 has a scale for each output channel."""
    whole = w.value(weights)
    if w.weights_dtype is None or whole.data is None or not _may_shrink(whole.data):
        return whole
    if whole not in w.narrowed:
        w.narrowed[whole] = _narrow(w, whole.data, whole.name, channel_axis)
    narrow, *scales = w.narrowed[whole]
    widened = w.cast(narrow, np.float32)
    return w.op("Mul", widened, *scales) if scales else widened


def _may_shrink(data: Array) -> bool:
    """Whole numbers are the weights of an exact integer model."""
    if data.dtype != np.float32 or data.size < _LEAST_SIZE:
        return False
    return bool(np.abs(data).max() <= np.finfo(np.float16).max and np.any(data % 1))


def _narrow(w: Writer, data: Array, name: str, channel_axis: int) -> list[Value]:
    if w.weights_dtype == "float16":
        return [w.constant(data.astype(np.float16), name)]
    others = tuple(axis for axis in range(data.ndim) if axis != channel_axis % data.ndim)
    scales = np.maximum(np.abs(data).max(others, keepdims=True) / 127, np.finfo(np.float32).tiny)
    return [w.constant(np.rint(data / scales).astype(np.int8), name), w.constant(scales, f"{name}/scale")]
