"""Finds formulas among the layers before a tensor.

A pattern is a name, which stands for the same tensor wherever it appears; a number, for a constant of one element;
a list of alternatives; or a tuple of a function and its operands' patterns. The functions are the elementwise ones
and those of Reduce. The operands of add and mul match in either order, and x / c counts as x * (1 / c).
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from converter.ir import Layer, Node, Tensor
from converter.ir.layers import Elementwise, Reduce
from converter.passes.rules import Site

Pattern: TypeAlias = str | float | list["Pattern"] | tuple["Pattern", ...]
_TOLERANCE = 3e-6  # exporters write 1/6 as 0.166667


@dataclass(frozen=True)
class Match:
    tensors: Mapping[str, Tensor] = field(default_factory=dict)
    nodes: tuple[Node, ...] = ()
    """The nodes before the site that the pattern covers."""


def find(site: Site, pattern: tuple[Pattern, ...]) -> Match | None:
    """A match of the pattern that ends in the site's layer."""
    return next(_match_layer(site, pattern, site.node.layer, site.inputs, Match()), None)


def number_in(tensor: Tensor) -> float | None:
    return float(tensor.value.item()) if tensor.value is not None and tensor.value.size == 1 else None


def _match(site: Site, pattern: Pattern, tensor: Tensor, match: Match) -> Iterator[Match]:
    if isinstance(pattern, str):
        if match.tensors.get(pattern, tensor) is tensor:
            yield replace(match, tensors={**match.tensors, pattern: tensor})
    elif isinstance(pattern, list):
        for alternative in pattern:
            yield from _match(site, alternative, tensor, match)
    elif isinstance(pattern, tuple):
        if node := site.producer(tensor):
            for found in _match_layer(site, pattern, node.layer, node.inputs, match):
                yield replace(found, nodes=(*found.nodes, node))
    elif (number := number_in(tensor)) is not None and math.isclose(number, pattern, rel_tol=_TOLERANCE):
        yield match


def _match_layer(
    site: Site, pattern: tuple[Pattern, ...], layer: Layer, inputs: Sequence[Tensor], match: Match
) -> Iterator[Match]:
    function, *operands = pattern
    if not isinstance(layer, Elementwise | Reduce) or len(operands) != len(inputs):
        return
    if layer.function == function:
        yield from _match_all(site, operands, inputs, match)
        if function in ("add", "mul"):
            yield from _match_all(site, operands, inputs[::-1], match)
    elif (function, layer.function) == ("mul", "div") and isinstance(factor := operands[1], float):
        yield from _match_all(site, [operands[0], 1 / factor], inputs, match)


def _match_all(site: Site, patterns: Sequence[Pattern], tensors: Sequence[Tensor], match: Match) -> Iterator[Match]:
    if not patterns:
        yield match
        return
    for found in _match(site, patterns[0], tensors[0], match):
        yield from _match_all(site, patterns[1:], tensors[1:], found)
