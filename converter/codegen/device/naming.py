"""Names for the tensors and variables of a kernel, and the comment above it."""

import itertools
import re
from collections.abc import Container, Iterator, Sequence

from converter.codegen.generic import head_of
from converter.codegen.program import Compute, Operand
from converter.ir import Layer, layers

RESULT_NAMES = {
    "add": "sum",
    "sub": "difference",
    "mul": "product",
    "div": "quotient",
    "neg": "negated",
    "min": "smaller",
    "max": "larger",
    "and": "both",
    "or": "either",
    "not": "inverse",
    "where": "chosen",
    "equal": "is_equal",
    "less": "is_less",
    "less_equal": "is_at_most",
    "greater": "is_greater",
    "greater_equal": "is_at_least",
    "shift_left": "shifted",
    "shift_right": "shifted",
}
"""What the result of a function is called. Any other has the name of its function."""

_INPUT_NAMES: dict[type[Layer], Sequence[str]] = {
    layers.Gather: ("input", "indices"),
    layers.GatherElements: ("input", "indices"),
    layers.GatherND: ("input", "indices"),
    layers.ScatterND: ("indices", "updates"),
    layers.Pad: ("input", "fill"),
    layers.LayerNorm: ("input", "scale", "bias"),
    layers.MatMul: ("left", "right"),
    layers.Requantize: ("input", "multiplier", "shift"),
    layers.NonMaxSuppression: ("boxes", "scores", "max_overlap", "min_score"),
}
_EPILOGUE_NAMES = {"add": "addend", "mul": "factor", "div": "divisor"}


def operand_names(step: Compute) -> list[tuple[Operand, str]]:
    """Each operand of the step, with the name of its role."""
    head, inputs = head_of(step)
    layer = head.innermost
    roles = _INPUT_NAMES.get(type(layer), ("input", "weights", "bias") if layer.sums_products else ())
    names = list(zip(inputs, itertools.chain(roles, itertools.repeat("input"))))
    for part in step.layer.epilogue if isinstance(step.layer, layers.Fused) else ():
        role = _EPILOGUE_NAMES.get(part.function, "operand")
        names += [(step.inputs[position], role) for position in part.operands if position is not None]
    return names + list(zip(step.outputs, ("output", "positions")))


def unused_name(wish: str, taken: Container[str], suffixes: Iterator[object] | None = None) -> str:
    """`wish`, or that with the first suffix which makes it new."""
    name, suffixes = wish, suffixes or itertools.count(2)
    while name in taken:
        name = f"{wish}_{next(suffixes)}"
    return name


def describe(step: Compute) -> str:
    """The layer's title, types and shapes. It is one line of ASCII without a backslash, and so safe in a comment."""
    inputs = ", ".join(_type(x) for x in step.inputs if x.literal is None)
    title = re.sub(r"[^ -\[\]-~]", "?", step.title)  # it may hold a dynamic size's name
    return f"{title}: {inputs or 'no tensors'} -> {', '.join(map(_type, step.outputs))}"


def _type(operand: Operand) -> str:
    return f"{operand.dtype}[{', '.join(str(size) if isinstance(size, int) else '?' for size in operand.shape)}]"
