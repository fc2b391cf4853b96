"""Operators that make a tensor from attributes and sizes."""

import zlib

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, DType, Shape, Tensor, random_normal
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators.operands import at_least_float32, scalar, size
from converter_from_onnx.tensors import plain_dtype


@OPERATORS.register("Constant")
def constant(b: Builder, op: Operator) -> Tensor:
    b.check.that(len(op.attributes) == 1, "needs exactly one value")
    (name,) = op.attributes
    if name in ("value", "sparse_value"):
        return b.constant(op.required(name))
    if "string" in name:
        raise UnsupportedError("strings are not supported")
    return b.tensor(op.required(name), np.float32 if "float" in name else np.int64)


@OPERATORS.register("ConstantOfShape")
def constant_of_shape(b: Builder, op: Operator, shape: Tensor) -> Tensor:
    return b.broadcast(scalar(b, b.constant(op.option("value", np.zeros(1, np.float32)))), b.sizes(shape))


@OPERATORS.register("Shape")
def shape_of(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.tensor(x.shape[op.option("start", 0) : op.option("end", None)], np.int64)


@OPERATORS.register("Size")
def size_of(b: Builder, op: Operator, x: Tensor) -> Tensor:
    return b.tensor(x.size, np.int64)


@OPERATORS.register("Range")
def range_(b: Builder, op: Operator, *operands: Tensor) -> Tensor:
    b.check.that(op.option("stash_type", 1) == 1, "stash_type must be float")
    start, limit, delta = (at_least_float32(b, scalar(b, operand)) for operand in operands)
    if start.dtype.kind == "f":
        count = b.elementwise("ceil", b.div(b.sub(limit, start), delta))
    else:
        count = b.elementwise("neg", b.elementwise("floor_div", b.sub(start, limit), delta))
    steps = b.cast(b.arange(size(b, b.maximum(count, 0))), start.dtype)
    return b.cast(b.add(start, b.mul(steps, delta)), operands[0].dtype)


@OPERATORS.register("EyeLike")
def eye_like(b: Builder, op: Operator, x: Tensor) -> Tensor:
    b.check.that(x.rank == 2, "needs a matrix")
    return b.cast(b.elementwise("equal", diagonal_numbers(b, x.shape), op.option("k", 0)), _dtype(op, x))


@OPERATORS.register("RandomNormal", "RandomNormalLike")
def normal_noise(b: Builder, op: Operator, like: Tensor | None = None) -> Tensor:
    shape, seed = like.shape if like else op.required("shape"), zlib.crc32(repr(op.option("seed", 0.0)).encode())
    return b.cast(random_normal(b, shape, op.option("mean", 0.0), op.option("scale", 1.0), seed), _dtype(op, like))


def diagonal_numbers(b: Builder, shape: Shape) -> Tensor:
    """column - row, for a matrix with the last two sizes of `shape`."""
    return b.sub(b.arange(shape[-1]), b.unsqueeze(b.arange(shape[-2]), [1]))


def _dtype(op: Operator, like: Tensor | None) -> DType:
    if code := op.option("dtype", 0):
        return plain_dtype(code)
    return like.dtype if like else np.dtype(np.float32)
