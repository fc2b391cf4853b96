"""The exact lowerings: `lower(b, op, out, *inputs)`, where `out` is the output's `Encoding`, if it has one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from converter.ir import Tensor
from converter_from_tflite.integer.scaling import Encoding
from converter_from_tflite.operation import Op

BYTES, SIGNED, NARROW = ("int8", "uint8"), ("int8", "int16"), ("int8", "uint8", "int16")
Lower = TypeVar("Lower", bound=Callable[..., Tensor])


class Kernel(NamedTuple):
    lower: Callable[..., Tensor]
    dtypes: Sequence[str]
    """The element types of its main input."""
    has_real_form: Callable[[Op], bool]
    """Whether computing in floats, and quantizing that, stays close to the kernel."""


KERNELS: dict[str, Kernel] = {}


def kernel(
    *types: str, dtypes: Sequence[str] = NARROW, has_real_form: Callable[[Op], bool] = lambda op: True
) -> Callable[[Lower], Lower]:
    def add(lower: Lower) -> Lower:
        KERNELS.update(dict.fromkeys(types, Kernel(lower, dtypes, has_real_form)))
        return lower

    return add


def fused(op: Op, out: Encoding) -> Encoding:
    """`out`, narrowed by the operator's fused activation."""
    return out.activated(op.options.choice("fused_activation_function"))
