"""Operators that compute on quantized tensors, bit for bit as LiteRT's reference kernels do."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor
from converter.ir.layers import Quantize
from converter.lowering import Lowering
from converter_from_tflite.integer import (  # noqa: F401
    arithmetic,
    curves,
    images,
    normalization,
    products,
    ramps,
    recurrent,
    reductions,
)
from converter_from_tflite.integer.scaling import Encoding
from converter_from_tflite.integer.table import KERNELS, NARROW
from converter_from_tflite.operation import Op
from converter_from_tflite.ops.common import dequantize
from converter_from_tflite.ops.products import PRODUCTS
from converter_from_tflite.ops.recurrent import present


def lowering_for(op: Op, plain: Lowering) -> Lowering:
    """`plain` also serves operators that only move integers, and those whose weights alone are quantized."""
    x = op.record.inputs[_main_input(op)] if op.type in KERNELS else None
    if x and x.dtype.kind == "f" and op.type == "QUANTIZE":
        return _quantize
    if x is None or x.quantization is None:
        return plain
    dtypes = KERNELS[op.type].dtypes
    if x.dtype.name in dtypes:
        return partial(_lower, plain)
    if op.type == "CONCATENATION" or x.dtype.itemsize > 2:  # these kernels disregard the scales
        return plain
    raise UnsupportedError(f"its input is quantized as {x.dtype}; export it as {' or '.join(dtypes)}, or in floats")


def _main_input(op: Op) -> int:
    return 2 if op.type == "TRANSPOSE_CONV" else 0


def _quantize(b: Builder, op: Op, x: Tensor) -> tuple[Tensor, ...]:
    result = op.record.outputs[0]
    if result.quantization is None or result.type.lower() not in NARROW:
        raise UnsupportedError(f"its output must be {' or '.join(NARROW)}, with a scale")
    b.check.that(all(scale > 0 for scale in result.quantization.scales), "its output's scale is not positive")
    to_even = Quantize(result.quantization, result.dtype)
    return b.quantized(lambda: [b.apply(replace(to_even, rounding="round_away"), x)], lambda: [b.apply(to_even, x)])


def _lower(in_floats: Lowering, b: Builder, op: Op, *inputs: Tensor | None) -> tuple[Tensor, ...]:
    kernel, result = KERNELS[op.type], op.record.outputs[0]
    is_raw = result.type == "BOOL" or (op.type, result.type) == ("BATCH_MATMUL", "INT32")
    out = None if is_raw else Encoding.of(result)

    def exact() -> tuple[Tensor]:
        with np.errstate(all="ignore"):  # what overflows in a table saturates
            return (kernel.lower(b, op, out, *inputs),)

    if out is None or not kernel.has_real_form(op):
        return exact()

    def real() -> tuple[Tensor]:
        y = cast(Tensor, in_floats(b, op, *_dequantized(b, op, inputs)))
        return (b.apply(Quantize(out.quantization, out.dtype), y),)

    return b.quantized(exact, real)


def _dequantized(b: Builder, op: Op, inputs: Sequence[Tensor | None]) -> Iterator[Tensor | None]:
    """Sizes and axes stay as they are."""
    main = _main_input(op)
    for index, x in enumerate(inputs):
        if x and op.type in PRODUCTS and index > max(main, 1):
            yield products.real_bias(b, x, present(inputs[main]), present(inputs[1]))
        elif x and x.quantization and (x.dtype.itemsize <= 2 or index == main):
            yield dequantize(b, x)
        else:
            yield x
