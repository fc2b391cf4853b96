"""Sums, means and products over axes."""

from collections.abc import Sequence

import numpy as np

from converter.ir import Builder, Tensor
from converter.ir.dims import product
from converter_from_tflite.integer.fixed_point import bit_length
from converter_from_tflite.integer.scaling import (
    INT64,
    Encoding,
    centered,
    fixed_multiplier,
    ratio,
    requantize,
    rescale,
    saturate,
)
from converter_from_tflite.integer.table import SIGNED, kernel
from converter_from_tflite.operation import Op
from converter_from_tflite.ops.reductions import reduced_axes


@kernel("MEAN", "SUM")
def mean_or_sum(b: Builder, op: Op, out: Encoding, x: Tensor, axes: Tensor) -> Tensor:
    reduced = reduced_axes(b, x, axes)
    total = b.reduce("sum", centered(b, x), reduced, op.options.flag("keep_dims"))
    multiplier, shift = fixed_multiplier(ratio(x, out))
    if op.type == "SUM":
        return requantize(b, total, multiplier, shift, out)
    # The division by the count goes into the multiplier, which first gains as many bits as it then loses.
    count = b.maximum(b.tensor(product(x.shape[axis] for axis in reduced), np.int64), 1)
    gained = b.minimum(b.sub(bit_length(b, count), 1), 62 - shift)
    divided = b.div(b.elementwise("shift_left", multiplier, b.cast(gained, np.int64)), count)
    return requantize(b, total, divided, b.add(gained, shift), out)


@kernel("REDUCE_PROD", dtypes=SIGNED)
def reduce_product(b: Builder, op: Op, out: Encoding, x: Tensor, axes: Tensor) -> Tensor:
    reduced = reduced_axes(b, x, axes)
    kept = [axis for axis in range(x.rank) if axis not in reduced]
    factors = b.as_matrix(b.transpose(b.cast(centered(b, x), np.int64), [*reduced, *kept]), len(reduced))
    # Each multiplication takes an equal share of the way to the output's scale.
    share = float(Encoding.of(x).scale) / float(out.scale) ** (1 / int(factors.shape[0]))

    def scaled(product: Tensor) -> Tensor:
        """The kernel keeps 32 bits of it, and does not saturate."""
        return b.cast(b.cast(rescale(b, product, share, INT64), np.int32), np.int64)

    def step(products: Sequence[Tensor], items: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        return [scaled(b.mul(products[0], items[0]))], []

    (y,), _ = b.scan(step, [b.gather(factors, 0, 0)], [b.slice(factors, 0, 1)])
    y = b.reshape(saturate(b, scaled(y), out), [x.shape[axis] for axis in kept])
    return b.unsqueeze(y, reduced) if op.options.flag("keep_dims") else y
