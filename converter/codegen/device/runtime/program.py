"""Reads program.json and the kernels, and works out its formulas."""

import json
import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, TypeAlias

from converter.packaging.base import foreign_file, read_file

Json: TypeAlias = dict[str, Any]
Formula: TypeAlias = int | str | list[Any]

_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "*": operator.mul,
    "//": operator.floordiv,
    "min": min,
    "max": max,
}


def read_program(fingerprint: str) -> tuple[Json, dict[str, str]]:
    """The program, and the text of each file of kernels."""

    def read(name: str) -> str:
        if fingerprint not in (text := read_file(name).decode(errors="replace")):
            raise foreign_file(name)
        return text

    program = json.loads(read("program.json"))
    return program, {name: read(name) for name in {kernel["file"] for kernel in program["kernels"].values()}}


def evaluate(formula: Formula, variables: Mapping[str, int]) -> int:
    if isinstance(formula, int):
        return formula
    if isinstance(formula, str):
        return variables[formula]
    return reduce(_OPERATORS[formula[0]], [evaluate(operand, variables) for operand in formula[1:]])
