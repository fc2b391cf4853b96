"""Which function holds the integer arithmetic of which float layer."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias, TypeVar

from converter.ir import Layer, Tensor

Arithmetic: TypeAlias = Callable[..., Tensor]
"""`arithmetic(b, operator, out, *inputs)`, where `out` is the output's `Encoding`, and each input carries its own."""
A = TypeVar("A", bound=Arithmetic)


class ExactForm(NamedTuple):
    arithmetic: Arithmetic
    clamps: bool
    """Whether it keeps within the range of `out` by itself, so that the operator's clamp needs no further layer."""


EXACT_FORMS: dict[type[Layer] | str, ExactForm] = {}
"""By the float layer's class, or by the name of an elementwise function."""


def exact_form(*layers: type[Layer] | str, clamps: bool = False) -> Callable[[A], A]:
    def register(arithmetic: A) -> A:
        EXACT_FORMS.update(dict.fromkeys(layers, ExactForm(arithmetic, clamps)))
        return arithmetic

    return register
