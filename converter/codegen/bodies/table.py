"""Which function writes which layer."""

from collections.abc import Callable
from typing import TypeAlias, TypeVar

from converter.codegen.dialect import Value
from converter.ir import Layer

Element: TypeAlias = Callable[..., Value]
"""`element(k, layer, at, *inputs)` gives the output's value at the coordinates `at`."""
E = TypeVar("E", bound=Element)

ELEMENTS: dict[type[Layer], Element] = {}


def element(*layers: type[Layer]) -> Callable[[E], E]:
    def register(function: E) -> E:
        ELEMENTS.update(dict.fromkeys(layers, function))
        return function

    return register
