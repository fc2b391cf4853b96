"""What all frontends do alike: keep the operators that are needed, refuse the unknown ones at once, lower the rest."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

from converter.errors import InvalidModelError, UnsupportedError
from converter.importing.custom_operators import CustomOperator, active_lowerings, call_plugin
from converter.importing.cuts import Cut, Operator, check_names, needed_operators, needed_states, suggest_cut
from converter.importing.options import TrackedOptions
from converter.ir import Builder, Origin, Tensor
from converter.ir.recorder import MAX_LAYERS

__all__ = [
    "Cut",
    "Lowering",
    "Operator",
    "OperatorTable",
    "Results",
    "TrackedOptions",
    "check_count",
    "check_names",
    "look_up",
    "needed_operators",
    "needed_states",
]

_NAMES_SHOWN = 3


Op = TypeVar("Op", bound=Operator)
Results: TypeAlias = Tensor | Sequence[Tensor | None] | None
Lowering: TypeAlias = Callable[..., Results]
"""`lowering(b, operator, *inputs)` gives the outputs in order. One left out is an error only if something reads it."""
L = TypeVar("L", bound=Lowering)


Describe: TypeAlias = Callable[[Builder, Op, list[Tensor | None]], tuple[Mapping[str, Any], Sequence[Tensor | None]]]
"""Gives an operator's options as plain data and its inputs with its weights, for a lowering from a plugin file."""


class OperatorTable(Generic[Op]):
    def __init__(self, describe: Describe[Op] = lambda b, operator, inputs: ({}, inputs)) -> None:
        self.lowerings: dict[str, Lowering] = {}
        self._describe = describe

    def __contains__(self, type: str) -> bool:
        return type in self.lowerings or self.is_custom(type)

    def is_custom(self, type: str) -> bool:
        """Whether a plugin file gives the lowering."""
        return type in active_lowerings.get({})

    def register(self, *types: str) -> Callable[[L], L]:
        """Decorates the lowering of the operators `types`."""

        def add(lowering: L) -> L:
            self.lowerings.update(dict.fromkeys(types, lowering))
            return lowering

        return add

    def refuse_unsupported(
        self, operators: Iterable[Op], inputs: Iterable[str] = (), nested: Iterable[Op] = ()
    ) -> None:
        """One message for all: `operators` of the main graph, whose inputs are `inputs`, and the `nested` ones."""
        operators, missing = list(operators), defaultdict(list)
        in_subgraphs = [operator for operator in nested if operator.type not in self]
        for operator in (*operators, *in_subgraphs):
            if operator.type not in self:
                missing[operator.type].append(repr(operator.name))
        if not missing:
            return
        lines = ["these operators are not supported:"]
        for type, names in sorted(missing.items()):
            shown = names if len(names) <= _NAMES_SHOWN else [*names[:_NAMES_SHOWN], "..."]
            lines.append(f"  {type!r} x {len(names)}: {', '.join(shown)}")
        lines.append("Write them in a few lines of Python, and pass that file with --plugin (see docs/plugins.md).")
        if not in_subgraphs and (flags := suggest_cut(operators, inputs, lambda operator: operator.type in self)):
            lines.append(f"Or leave them out, with: {flags}")
        raise UnsupportedError("\n".join(lines))

    def lower(self, b: Builder, operators: Iterable[Op], values: MutableMapping[str, Tensor]) -> None:
        """Adds each operator's layers, reading its inputs from `values` and putting its outputs there."""
        for operator in operators:
            written = tuple(name for name in operator.outputs if name is not None)
            with b.source(Origin(operator.type, operator.name, written)):
                inputs = [None if name is None else look_up(values, name) for name in operator.inputs]
                results = self._lower_one(b, operator, inputs)
            for name in written:
                values.pop(name, None)
            for output, result in zip(operator.outputs, [results] if isinstance(results, Tensor) else results or ()):
                if output is not None and result is not None:
                    result.name = result.name or output
                    values[output] = result

    def _lower_one(self, b: Builder, operator: Op, inputs: list[Tensor | None]) -> Results:
        seen: Op | CustomOperator = operator
        if lowering := active_lowerings.get({}).get(operator.type):
            options, tensors = self._describe(b, operator, inputs)
            seen = CustomOperator(operator.type, operator.name, options)
            results: Results = call_plugin(lowering, b, seen, *tensors)
        else:
            results = self.lowerings[operator.type](b, operator, *inputs)
        if unread := sorted(seen.unread_options()):
            raise UnsupportedError(f"options that could change the answer are not supported: {', '.join(unread)}")
        return results


def check_count(operators: int) -> None:
    """Refuses too many operators before the time is spent to read them."""
    if operators > MAX_LAYERS:
        raise UnsupportedError(f"the model is past the limit of {MAX_LAYERS:,} layers", hint="export it in parts")


def look_up(values: MutableMapping[str, Tensor], name: str) -> Tensor:
    try:
        return values[name]
    except KeyError:
        raise InvalidModelError(
            f"tensor {name!r} is read, but no supported operator before it writes it", hint="export the model again"
        ) from None
