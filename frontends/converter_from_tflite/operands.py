"""Checks an operator's inputs against the parameters of its lowering."""

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

from converter.errors import InvalidModelError
from converter.ir import Builder, Tensor
from converter_from_tflite.operation import Op

T = TypeVar("T")


def call_checked(lowering: Callable[..., T], b: Builder, op: Op, inputs: Sequence[Tensor | None]) -> T:
    """An input may be left out only where the parameter's annotation allows None."""
    named, rest = _parameters(lowering)
    least = sum(1 for parameter in named if parameter.default is parameter.empty)
    if len(inputs) < least or (rest is None and len(inputs) > len(named)):
        count = f"at least {least}" if rest else str(least) if least == len(named) else f"{least} to {len(named)}"
        raise InvalidModelError(f"it has {len(inputs)} inputs, and needs {count}")
    for index, x in enumerate(inputs):
        parameter = named[index] if index < len(named) else rest
        if x is None and parameter and "None" not in str(parameter.annotation):
            raise InvalidModelError(f"its input {index} is left out")
    return lowering(b, op, *inputs)


@cache
def _parameters(lowering: Callable[..., object]) -> tuple[list[inspect.Parameter], inspect.Parameter | None]:
    """Those for single inputs, and the one for any further inputs."""
    inputs = list(inspect.signature(lowering).parameters.values())[2:]
    if inputs and inputs[-1].kind is inspect.Parameter.VAR_POSITIONAL:
        return inputs[:-1], inputs[-1]
    return inputs, None
