"""Elementwise functions as the operations of a chain."""

from collections.abc import Callable, Sequence

import numpy as np

from converter.ir import Dim, DType, Tensor, TensorType, layers
from converter.ir.dims import minimum
from converter_to_numpy.kernels import elementwise
from converter_to_numpy.kernels.chain import Operation, needs_spare
from converter_to_numpy.kernels.common import BLOCK, BoundCalls

_COMPOUND: dict[str, Callable[..., BoundCalls]] = {
    "sigmoid": elementwise.sigmoid,
    "silu": elementwise.silu,
    "hard_sigmoid": elementwise.hard_sigmoid,
    "hard_swish": elementwise.hard_swish,
    "gelu_tanh": elementwise.gelu_tanh,
}
_FOR_FLOAT32: dict[str, Callable[..., BoundCalls]] = {"erf": elementwise.erf, "gelu": elementwise.gelu}
_UFUNCS_FOR_FLOATS = {"div": np.divide, "pow": np.power}


def operations_of(function: str, dtype: DType, operands: Sequence[object]) -> list[Operation] | None:
    """The operations that compute `function`, or None if it cannot be in a chain.

    An operand is a tensor, or `...` for the value so far.
    """
    x, *others = map(_scalar_if_single, operands)
    if isinstance(ufunc := layers.FUNCTIONS[function].evaluate, np.ufunc):
        return [(ufunc, x, *others)]
    if function in _UFUNCS_FOR_FLOATS and dtype.kind == "f":
        return [(_UFUNCS_FOR_FLOATS[function], x, *others)]
    if any(other is ... for other in others):  # the value would be gone before it is read
        return None
    if function == "relu":
        return [(np.maximum, x, 0)]
    if function == "clip":
        return [(np.maximum, x, others[0]), (np.minimum, ..., others[1])]
    if function == "leaky_relu":
        return [
            (elementwise.leaky_relu_by_maximum if _suits_maximum(others[0]) else elementwise.leaky_relu, x, *others)
        ]
    compound = (_COMPOUND | _FOR_FLOAT32 if dtype == np.float32 else _COMPOUND).get(function)
    return [(compound, x, *others)] if compound else None


def is_chainable(function: str, dtype: DType) -> bool:
    return operations_of(function, dtype, [0] * layers.FUNCTIONS[function].arity) is not None


def spare_bytes(operations: Sequence[Operation], out: TensorType) -> Dim:
    return minimum(out.size, BLOCK) * out.dtype.itemsize if needs_spare(operations) else 0


def _scalar_if_single(operand: object) -> object:
    if isinstance(operand, Tensor) and operand.value is not None and operand.size == 1:
        return operand.value.flat[0]
    return operand


def _suits_maximum(slope: object) -> bool:
    values = slope.value if isinstance(slope, Tensor) else slope
    if not isinstance(values, np.ndarray | np.generic) or values.dtype.kind != "f":
        return False
    return bool(np.all(np.less_equal(values, 1) & (values != 0)))
