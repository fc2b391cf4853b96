"""Resampling along one axis."""

import math
from functools import partial
from typing import Any

import numpy as np

from converter.ir.layers import resize_taps
from converter_to_numpy.kernels.common import BLOCK, NO_SCRATCH, Array, BoundCalls, arrays_in, blocks


def resize(x: Array, *, axis: int, out: Array, scratch: Array = NO_SCRATCH, **method: Any) -> BoundCalls:
    taps = resize_taps(x.shape[axis], out.shape[axis], **method)
    inner = math.prod(x.shape[axis + 1 :])
    x, out = (array.reshape(-1, array.shape[axis], inner) for array in (x, out))
    if len(taps) == 1:
        yield partial(x.take, taps[0][0], 1, out, "clip")
        return
    repeats = inner if inner < 256 else 1  # a short inner loop is slow
    taps = [(cells, weights.astype(x.dtype)[:, None].repeat(repeats, 1)) for cells, weights in taps]
    for lines, part in blocks(out.shape[:2], BLOCK // inner):
        result = out[lines, part]
        (spare,) = arrays_in(scratch, x.dtype, result.shape)
        for position, (cells, weights) in enumerate(taps):
            term = spare if position else result
            yield partial(x[lines].take, cells[part], 1, term, "clip")
            yield partial(np.multiply, term, weights[part], term)
            if position:
                yield partial(np.add, result, term, result)
