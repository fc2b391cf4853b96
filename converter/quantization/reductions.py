"""Sums, means and products over axes."""

from collections.abc import Sequence

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor
from converter.ir.dims import product
from converter.ir.layers import GlobalAveragePool, IntegerOperator, Reduce
from converter.quantization.encodings import INT64, Encoding
from converter.quantization.fixed_point import bit_length
from converter.quantization.scaling import centered, fixed_multiplier, ratio, requantize, rescale, saturate
from converter.quantization.table import exact_form


@exact_form(Reduce, GlobalAveragePool, clamps=True)
def reduction(b: Builder, op: IntegerOperator, out: Encoding, x: Tensor) -> Tensor:
    match op.layer:
        case GlobalAveragePool(channel_axis):
            return _mean(b, x, [axis for axis in range(1, x.rank) if axis != channel_axis % x.rank], out)
        case Reduce("mean", axes):
            return _mean(b, x, axes, out)
        case Reduce("sum", axes):
            return rescale(b, b.reduce("sum", centered(b, x), axes, keep=True), ratio(x, out), out)
        case Reduce("prod", axes):
            return _product(b, x, sorted(axes), out)
    raise UnsupportedError("a minimum or a maximum needs no integer operator", hint="take it of the stored values")


def _mean(b: Builder, x: Tensor, reduced: Sequence[int], out: Encoding) -> Tensor:
    total = b.reduce("sum", centered(b, x), reduced, keep=True)
    multiplier, shift = fixed_multiplier(ratio(x, out))
    # The division by the count goes into the multiplier, which first gains as many bits as it then loses.
    count = b.maximum(b.tensor(product(x.shape[axis] for axis in reduced), np.int64), 1)
    gained = b.minimum(b.sub(bit_length(b, count), 1), 62 - shift)
    divided = b.div(b.elementwise("shift_left", multiplier, b.cast(gained, np.int64)), count)
    return requantize(b, total, divided, b.add(gained, shift), out)


def _product(b: Builder, x: Tensor, reduced: Sequence[int], out: Encoding) -> Tensor:
    kept = [axis for axis in range(x.rank) if axis not in reduced]
    factors = b.as_matrix(b.transpose(b.cast(centered(b, x), np.int64), [*reduced, *kept]), len(reduced))
    b.check.at_least(factors.shape[0], 1, "a product in integers needs a factor")
    # Each multiplication takes an equal share of the way to the output's scale.
    share = float(Encoding.of(x).scale) / float(out.scale) ** (1 / int(factors.shape[0]))

    def scaled(product: Tensor) -> Tensor:
        """The kernel keeps 32 bits of it, and does not saturate."""
        return b.cast(b.cast(rescale(b, product, share, INT64), np.int32), np.int64)

    def step(products: Sequence[Tensor], items: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        return [scaled(b.mul(products[0], items[0]))], []

    (y,), _ = b.scan(step, [b.gather(factors, 0, 0)], [b.slice(factors, 0, 1)])
    y = b.reshape(saturate(b, scaled(y), out), [x.shape[axis] for axis in kept])
    return b.unsqueeze(y, reduced)
