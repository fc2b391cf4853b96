"""Layers that work on each element by itself."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from converter.ir import broadcasting
from converter.ir.checks import Checks
from converter.ir.dims import Dim
from converter.ir.layer import AlongAxis, FixedAxes, Pointwise
from converter.ir.layers.functions import FUNCTIONS
from converter.ir.types import Array, DType, TensorType

if TYPE_CHECKING:
    from converter.ir.builder import Builder
    from converter.ir.graph import Tensor


_TITLES = {
    "elu": "ELU",
    "gelu": "GELU",
    "gelu_tanh": "GELU (tanh)",
    "leaky_relu": "Leaky ReLU",
    "relu": "ReLU",
    "silu": "SiLU",
}
_NEUTRAL_OPERANDS = {
    "add": (0,),
    "sub": (0,),
    "mul": (1,),
    "div": (1,),
    "pow": (1,),
    "max": (-np.inf,),
    "min": (np.inf,),
    "clip": (-np.inf, np.inf),
    "leaky_relu": (1,),
}


@dataclass(frozen=True, eq=False, repr=False)
class Elementwise(Pointwise):
    """A function of the table, on operands that broadcast from the right."""

    function: str

    def infer(self, check: Checks, *operands: TensorType) -> TensorType:
        function = FUNCTIONS[self.function]
        check.that(len(operands) == function.arity, f"{self.function} takes {function.arity} operands")
        values = operands
        if self.function == "where":
            check.same_dtype(operands[0], kinds="b")
            values = operands[1:]
        dtype = check.same_dtype(*values, kinds=function.kinds)
        shape = broadcasting.combine(check, [operand.shape for operand in operands])
        return TensorType(bool if function.gives_bool else dtype, shape)

    def evaluate(self, *operands: Array) -> Array:
        return FUNCTIONS[self.function].evaluate(*operands)

    def decompose(self, b: Builder, *operands: Tensor) -> Tensor | None:
        decompose = FUNCTIONS[self.function].decompose
        return decompose(b, *operands) if decompose else None

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return outputs[0].size

    def title(self, *operands: Tensor) -> str:
        if self.function == "clip" and all(x.value is not None and x.value.size == 1 for x in operands[1:]):
            return describe_clamp(*(x.value.item() for x in operands[1:] if x.value is not None))
        return _TITLES.get(self.function, self.function.replace("_", " ").capitalize())

    def is_identity(self, *operands: Tensor) -> bool:
        x, *others = operands
        neutral = _NEUTRAL_OPERANDS.get(self.function)
        return neutral is not None and all(
            broadcasting.fits_within(other.shape, x.shape) and is_filled_with(other, number)
            for other, number in zip(others, neutral)
        )


@dataclass(frozen=True, eq=False, repr=False)
class Cast(Pointwise):
    """Converts as C does: floats round towards zero, integers wrap, and all but zero is true."""

    dtype: DType

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        check.same_dtype(x, kinds="biuf")
        return TensorType(self.dtype, x.shape)

    def evaluate(self, x: Array) -> Array:
        return x.astype(self.dtype)

    def title(self, *inputs: Tensor) -> str:
        return f"Cast to {self.dtype}"

    def is_identity(self, *inputs: Tensor) -> bool:
        return self.dtype == inputs[0].dtype


@dataclass(frozen=True, eq=False, repr=False)
class Bitcast(FixedAxes):
    """The same little-endian bytes as another type: a narrower one adds a last axis, and a wider one consumes it.

    Complex numbers enter and leave a graph this way; inside it they are pairs of floats.
    """

    dtype: DType

    def infer(self, check: Checks, x: TensorType) -> TensorType:
        old, new = x.dtype.itemsize, self.dtype.itemsize
        if new > old:
            check.same_shape(x.shape[-1:], (new // old,), "the last axis")
            return TensorType(self.dtype, x.shape[:-1])
        return TensorType(self.dtype, x.shape if new == old else (*x.shape, old // new))

    def evaluate(self, x: Array) -> Array:
        old, new = x.dtype.itemsize, self.dtype.itemsize
        shape = x.shape[:-1] if new > old else x.shape if new == old else (*x.shape, old // new)
        return x.flatten().view(self.dtype).reshape(shape)

    def title(self, *inputs: Tensor) -> str:
        return f"Bitcast to {self.dtype}"

    def is_identity(self, *inputs: Tensor) -> bool:
        return self.dtype == inputs[0].dtype


@dataclass(frozen=True, eq=False, repr=False)
class _FromAxis(AlongAxis):
    axis: int

    def infer(self, check: Checks, x: TensorType, *operands: TensorType) -> TensorType:
        dtype = check.same_dtype(x, *operands, kinds="iuf")
        for operand in operands:
            for size, covered in zip(broadcasting.align_at(operand.shape, x.rank, self.axis), x.shape):
                if size != 1:
                    check.equal(size, covered, f"{operand} does not match {x} from axis {self.axis}")
        return TensorType(dtype, x.shape)

    def flops(self, inputs: list[TensorType], outputs: list[TensorType]) -> Dim:
        return outputs[0].size * (len(inputs) - 1)


class Scale(_FromAxis):
    """x * scale (+ bias), where the operands' axes line up with those of x from `axis` on."""

    def evaluate(self, x: Array, scale: Array, bias: Array | None = None) -> Array:
        scaled: Array = x * from_axis(scale, x, self.axis)
        return scaled if bias is None else scaled + from_axis(bias, x, self.axis)

    def decompose(self, b: Builder, x: Tensor, scale: Tensor, bias: Tensor | None = None) -> Tensor:
        scaled = b.mul(x, b.align(scale, x.rank, self.axis))
        return scaled if bias is None else b.apply(Bias(self.axis), scaled, bias)

    def is_identity(self, *inputs: Tensor) -> bool:
        return all(map(is_filled_with, inputs[1:], (1, 0)))


class Bias(_FromAxis):
    """x + bias, where the axes of bias line up with those of x from `axis` on."""

    def evaluate(self, x: Array, bias: Array) -> Array:
        return np.asarray(x + from_axis(bias, x, self.axis))

    def decompose(self, b: Builder, x: Tensor, bias: Tensor) -> Tensor:
        return b.add(x, b.align(bias, x.rank, self.axis))

    def is_identity(self, *inputs: Tensor) -> bool:
        return is_filled_with(inputs[1], 0)


def from_axis(operand: Array, x: Array, axis: int) -> Array:
    return operand.reshape(operand.shape + (1,) * (x.ndim - axis - operand.ndim))


def is_filled_with(tensor: Tensor, number: float) -> bool:
    return tensor.value is not None and bool((tensor.value == number).all())


def describe_clamp(low: float, high: float) -> str:
    names: dict[tuple[float, float], str] = {(0, np.inf): "ReLU", (0, 6): "ReLU6"}
    return names.get((low, high), f"Clip to [{low:g}, {high:g}]")
