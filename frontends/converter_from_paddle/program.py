"""What both readers produce: operators on variables, which may be assigned more than once.

Control flow has no arguments or results of its own. An `if` runs one of its two blocks, and a `while` its only block,
for as long as the variable `Condition` holds; the blocks read and assign the variables around them.
A tensor array is two variables: see `array_variables`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from converter.ir import Dim, DType
from converter.lowering import TrackedOptions
from converter_from_paddle.harmless import is_harmless

MAX_NESTING = 8
PADDLE_3 = 3_000_000


@dataclass(eq=False)
class Operator:
    type: str
    name: str
    operands: dict[str, list[str]]
    """The variables in each input slot."""
    outputs: Sequence[str | None]
    attributes: dict[str, Any] = field(default_factory=dict)
    blocks: list[list[Operator]] = field(default_factory=list)
    version: int = PADDLE_3
    """Of the Paddle that wrote it, with three digits a part."""
    scalars_are_vectors: bool = False
    """Before Paddle 2.5 there was no rank 0, and a single number had shape [1]."""

    @property
    def inputs(self) -> list[str]:
        return [variable for variables in self.operands.values() for variable in variables]

    @cached_property
    def options(self) -> TrackedOptions[Any]:
        """Its attributes and its slots. An unknown one is harmless too while it is off or empty."""
        values = self.attributes | self.operands
        return TrackedOptions(values, lambda name, value: value is False or value in ("", []) or is_harmless(name))

    def unread_options(self) -> list[str]:
        return self.options.unread()


@dataclass
class Program:
    operators: list[Operator] = field(default_factory=list)
    inputs: dict[str, tuple[DType, Sequence[Dim | None] | None]] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    """The variable behind each output's name."""
    parameters: dict[str, list[int]] = field(default_factory=dict)
    """The shape of each variable that is stored with the weights."""
    sequence_inputs: list[str] = field(default_factory=list)
    """The inputs whose rows are the steps of several sequences."""


def declared_shape(sizes: Iterable[int]) -> list[int | None]:
    return [None if size < 0 else size for size in sizes]


def assignment(sources: list[str], targets: list[str]) -> Operator:
    """Copies all variables at once."""
    return Operator("assign", "".join(targets[:1]), {"X": sources}, targets)


def array_variables(name: str) -> list[str]:
    """A tensor array's items, joined along their first axis, and a table of each item's `shape[:1]`."""
    return [name, f"{name}.lengths"]


def walk(operators: Iterable[Operator]) -> Iterable[Operator]:
    for operator in operators:
        yield operator
        for block in operator.blocks:
            yield from walk(block)


def assigned(operators: Iterable[Operator]) -> set[str]:
    return {variable for operator in walk(operators) for variable in operator.outputs if variable is not None}


def prune(operators: Sequence[Operator], wanted: Iterable[str]) -> tuple[list[Operator], set[str]]:
    """The operators that the variables `wanted` depend on, and the variables that those read from before.

    Each `if` and `while` gets the outputs that are read later, and in its slot `Captured` what its blocks need.
    """
    live, kept = set(wanted), []
    for operator in reversed(operators):
        outputs = live & assigned([operator])
        if not outputs:
            continue
        if operator.blocks:
            operator = _prune_blocks(operator, outputs)
        elif operator.type == "assign" and len(operator.inputs) == len(operator.outputs) > 1:
            pairs = {target: source for source, target in zip(operator.inputs, operator.outputs) if target in live}
            operator = assignment(list(pairs.values()), list(filter(None, pairs)))
        live.difference_update(operator.outputs)
        live.update(operator.inputs)
        kept.append(operator)
    return kept[::-1], live


def _prune_blocks(operator: Operator, outputs: set[str]) -> Operator:
    condition, written = operator.operands["Condition"], assigned([operator])
    while True:
        pruned = [prune(block, outputs) for block in operator.blocks]
        captured = set().union(*(live for _, live in pruned))
        carried = (captured | {*condition}) & written if operator.type == "while" else set()
        if carried <= outputs:
            break
        outputs = outputs | carried
    if operator.type == "while":
        captured |= outputs  # a loop may make no round
    operands = {"Condition": condition, "Captured": sorted(captured)}
    return replace(operator, operands=operands, outputs=sorted(outputs), blocks=[block for block, _ in pruned])
