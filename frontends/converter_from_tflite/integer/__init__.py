"""Operators that compute on quantized tensors, bit for bit as LiteRT's reference kernels do."""

from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Quantization, Tensor
from converter.ir.layers import Dequantize, Quantize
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
from converter_from_tflite.integer.table import KERNELS
from converter_from_tflite.operation import Op
from converter_from_tflite.ops.common import dequantize
from converter_from_tflite.ops.products import PRODUCTS
from converter_from_tflite.ops.recurrent import present


def lowering_for(op: Op, plain: Lowering) -> Lowering:
    """`plain` also serves operators that only move integers, and those whose weights alone are quantized."""
    x = op.record.inputs[_main_input(op)] if op.type in KERNELS else None
    if x is None or not (x.quantization or op.type == "QUANTIZE"):
        return plain
    if x.dtype.name in KERNELS[op.type].dtypes:
        return partial(_lower, plain)
    if op.type == "CONCATENATION" or x.dtype.itemsize > 2:  # these kernels disregard the scales
        return plain
    raise UnsupportedError(f"LiteRT has no kernel for quantized {x.dtype}")


def _main_input(op: Op) -> int:
    return 2 if op.type == "TRANSPOSE_CONV" else 0


def _lower(in_floats: Lowering, b: Builder, op: Op, *inputs: Tensor | None) -> tuple[Tensor, ...]:
    kernel, result = KERNELS[op.type], op.record.outputs[0]
    is_raw = result.type == "BOOL" or (op.type, result.type) == ("BATCH_MATMUL", "INT32")
    out = None if is_raw else Encoding.of(result)

    def exact() -> tuple[Tensor]:
        with np.errstate(all="ignore"):  # what overflows in a table saturates
            return (kernel.lower(b, op, out, *inputs),)

    if out is None or not kernel.has_real_form:
        return exact()

    def real() -> tuple[Tensor]:
        y = cast(Tensor, in_floats(b, op, *_dequantized(b, op, inputs)))
        return (b.apply(Quantize(out.quantization, out.dtype), y),)

    return b.quantized(exact, real)


def _dequantized(b: Builder, op: Op, inputs: Sequence[Tensor | None]) -> list[Tensor | None]:
    """Sizes and axes stay as they are."""
    main = _main_input(op)
    reals = [
        dequantize(b, x) if x and x.quantization and (x.dtype.itemsize <= 2 or index == main) else x
        for index, x in enumerate(inputs)
    ]
    last = inputs[-1]
    if op.type in PRODUCTS and len(inputs) > max(main + 1, 2) and last:
        reals[-1] = _real_bias(b, last, present(inputs[main]), present(inputs[1]))
    return reals


def _real_bias(b: Builder, bias: Tensor, x: Tensor, weights: Tensor) -> Tensor:
    """The kernels take it in steps of the sums that it joins, whatever scale the file gives it."""
    scales = Encoding.of(x).scale * products.weight_scales(weights)
    quantization = Quantization(tuple(scales.tolist()), (0,) * len(scales), 0 if len(scales) > 1 else None)
    return b.apply(Dequantize(quantization), b.reshape(bias, [-1]))
