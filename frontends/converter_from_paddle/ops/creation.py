"""Operators that make tensors from numbers and sizes."""

import numpy as np

from converter.errors import InvalidModelError
from converter.ir import Array, Builder, Tensor, random_normal, random_uniform, with_dim
from converter.ir.dims import maximum
from converter_from_paddle.table import Call, lowers


def _fill_value(b: Builder, op: Call) -> Tensor:
    dtype, text = op.dtype("dtype"), op.attribute("str_value", "")
    if text and not op.tensors("ValueTensor"):  # `value` is the same, rounded to float32
        op.ignore("value")
        return b.cast(b.constant(np.array(int(text) if text.lstrip("-").isdigit() else float(text))), dtype)
    return op.scalar("ValueTensor value", dtype, 0)


@lowers("full fill_constant full_with_tensor", "| value shape -> Out")
def full(b: Builder, op: Call) -> Tensor:
    return b.broadcast(_fill_value(b, op), op.sizes("ShapeTensor ShapeTensorList shape"))


@lowers("full_batch_size_like fill_constant_batch_size_like", "Input -> Out")
def full_with_batch(b: Builder, op: Call, x: Tensor) -> Tensor:
    shape = with_dim(tuple(op.sizes("shape")), op.number("output_dim_idx", 0), x.shape[op.number("input_dim_idx", 0)])
    return b.broadcast(_fill_value(b, op), shape)


@lowers("full_like fill_any_like fill_zeros_like fill fill_any empty_like", "X | value -> Out")
def full_like(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.broadcast(op.scalar("value", op.dtype("dtype", x.dtype), 0), x.shape)


@lowers("empty", "| shape -> Out")
def empty(b: Builder, op: Call) -> Tensor:
    return b.full(op.sizes("ShapeTensor ShapeTensorList shape"), 0, op.dtype("dtype"))


@lowers("full_int_array", "-> Out")
def full_int_array(b: Builder, op: Call) -> Tensor:
    return b.tensor(_integers(op.numbers("value")), op.dtype("dtype"))


@lowers("assign_value", "_ -> Out")
def assign_value(b: Builder, op: Call) -> Tensor:
    return b.cast(b.constant(listed_values(op).reshape(op.numbers("shape"))), op.dtype("dtype"))


def listed_values(op: Call) -> Array:
    """The elements that an operator holds, under a name that depends on its age and their type."""
    names = ["values", *(f"{type}_values" for type in ("bool", "fp16", "fp32", "fp64", "int32", "int64"))]
    return np.array(max((op.numbers(name, []) for name in names), key=len))


@lowers("shape shape64", "Input -> Out")
def shape(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.shape_of(x, np.int64 if op.type == "shape64" else np.int32)


@lowers("numel size", "Input -> Out")
def numel(b: Builder, op: Call, x: Tensor) -> Tensor:
    return b.tensor(x.size, np.int64)


@lowers("arange range", "Start End Step -> Out")
def arange(b: Builder, op: Call, start: Tensor, end: Tensor, step: Tensor) -> Tensor:
    dtype = op.dtype("dtype", start.dtype)
    start, end, step = (b.reshape(b.cast(x, dtype), ()) for x in (start, end, step))
    if dtype.kind == "f":
        (count,) = b.sizes(b.cast(b.elementwise("ceil", b.div(b.sub(end, start), step)), np.int64))
    else:
        (span,), (stride,) = b.sizes(b.sub(start, end)), b.sizes(step)
        count = -(span // stride)
    return b.add(b.mul(b.cast(b.arange(maximum(count, 0)), dtype), step), start)


@lowers("linspace", "Start Stop Num -> Out")
def linspace(b: Builder, op: Call, start: Tensor, stop: Tensor, number: Tensor) -> Tensor:
    dtype, (count,) = op.dtype("dtype"), b.as_sizes(b.sizes(number))
    start, stop = (b.cast(b.cast(b.reshape(x, ()), dtype), np.float64) for x in (start, stop))
    step, index = b.div(b.sub(stop, start), maximum(count - 1, 1)), b.cast(b.arange(count), np.float64)
    rising, falling = b.add(start, b.mul(step, index)), b.sub(stop, b.mul(step, b.sub(count - 1, index)))
    return b.cast(b.where(b.elementwise("less", index, maximum(count // 2, 1)), rising, falling), dtype)


@lowers("eye", "| num_rows num_columns -> Out")
def eye(b: Builder, op: Call) -> Tensor:
    (rows,), (columns,) = op.sizes("num_rows"), op.sizes("num_columns", -1)
    return b.cast(b.one_hot(b.arange(rows), rows if columns == -1 else columns), op.dtype("dtype"))


@lowers("one_hot one_hot_v2 one_hot_v1", "X | depth -> Out")
def one_hot(b: Builder, op: Call, x: Tensor) -> Tensor:
    op.ignore("allow_out_of_range")
    (depth,) = op.sizes("depth_tensor depth")
    return b.cast(b.one_hot(b.squeeze(x, [-1]) if op.type == "one_hot_v1" else x, depth), op.dtype("dtype"))


@lowers("sequence_mask", "X | maxlen -> Y")
def sequence_mask(b: Builder, op: Call, lengths: Tensor) -> Tensor:
    (longest,) = op.sizes("MaxLenTensor maxlen", -1)
    if longest == -1:
        (longest,) = b.sizes(b.reduce("max", lengths, range(lengths.rank)))
    mask = b.elementwise("less", b.arange(longest), b.unsqueeze(b.cast(lengths, np.int64), [-1]))
    return b.cast(mask, op.dtype("out_dtype"))


@lowers("meshgrid", "X* -> Out")
def meshgrid(b: Builder, op: Call, vectors: list[Tensor]) -> list[Tensor]:
    sizes = [vector.size for vector in vectors]
    return [b.broadcast(b.align(vector, len(sizes), axis), sizes) for axis, vector in enumerate(vectors)]


@lowers("uniform uniform_random", "| shape min max -> Out")
def uniform(b: Builder, op: Call) -> Tensor:
    op.choice("diag_num", {0: None}, 0)
    op.ignore("diag_step diag_val")
    low, high = op.scalar("min", np.float32, -1), op.scalar("max", np.float32, 1)
    values = random_uniform(b, op.sizes("ShapeTensor ShapeTensorList shape"), low, high, op.number("seed", 0))
    return b.cast(values, op.dtype("dtype"))


@lowers("gaussian gaussian_random", "| shape -> Out")
def gaussian(b: Builder, op: Call) -> Tensor:
    mean, deviation = op.number("mean", 0), op.number("std", 1)
    values = random_normal(b, op.sizes("ShapeTensor ShapeTensorList shape"), mean, deviation, op.number("seed", 0))
    return b.cast(values, op.dtype("dtype"))


def _integers(values: list[int]) -> list[int]:
    if not all(-(2**63) <= value < 2**63 for value in values):
        raise InvalidModelError("a value does not fit in 64 bits")
    return values
