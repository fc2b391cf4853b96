"""What all frontends do alike: keep the operators that are needed, refuse the unknown ones at once, lower the rest."""

from collections import defaultdict
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from typing import Generic, Protocol, TypeAlias, TypeVar

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Origin, Tensor

_NAMES_SHOWN = 3


class Operator(Protocol):
    """An operator of the source. Its tensors go by name, or None where absent; a name may be assigned again."""

    @property
    def type(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def inputs(self) -> Sequence[str | None]: ...
    @property
    def outputs(self) -> Sequence[str | None]: ...

    def unread_options(self) -> Iterable[str]:
        """The options that the lowering has not looked at, and that could change the answer."""


Op = TypeVar("Op", bound=Operator)
Lowering: TypeAlias = Callable[..., Tensor | Sequence[Tensor | None] | None]
"""`lowering(b, operator, *inputs)` gives the outputs in order. One left out is an error only if something reads it."""
L = TypeVar("L", bound=Lowering)


class OperatorTable(Generic[Op]):
    def __init__(self) -> None:
        self.lowerings: dict[str, Lowering] = {}

    def register(self, *types: str) -> Callable[[L], L]:
        """Decorates the lowering of the operators `types`."""

        def add(lowering: L) -> L:
            self.lowerings.update(dict.fromkeys(types, lowering))
            return lowering

        return add

    def refuse_unsupported(self, operators: Iterable[Op]) -> None:
        """One message for all. Pass the operators of subgraphs too."""
        missing = defaultdict(list)
        for operator in operators:
            if operator.type not in self.lowerings:
                missing[operator.type].append(repr(operator.name))
        if missing:
            rows = [
                f"  {type!r} x {len(names)}: {', '.join(names[:_NAMES_SHOWN])}{', ...' * (len(names) > _NAMES_SHOWN)}"
                for type, names in sorted(missing.items())
            ]
            advice = "`converter ops` lists the supported ones. Export the model without these, or ask for them."
            raise UnsupportedError("\n".join(["these operators are not supported:", *rows, advice]))

    def lower(self, b: Builder, operators: Iterable[Op], values: MutableMapping[str, Tensor]) -> None:
        """Adds each operator's layers, reading its inputs from `values` and putting its outputs there."""
        for operator in operators:
            written = tuple(name for name in operator.outputs if name is not None)
            with b.source(Origin(operator.type, operator.name, written)):
                inputs = [None if name is None else look_up(values, name) for name in operator.inputs]
                results = self.lowerings[operator.type](b, operator, *inputs)
                if unread := sorted(operator.unread_options()):
                    raise UnsupportedError(
                        f"options that could change the answer are not supported: {', '.join(unread)}"
                    )
            for name in written:
                values.pop(name, None)
            for output, result in zip(operator.outputs, [results] if isinstance(results, Tensor) else results or ()):
                if output is not None and result is not None:
                    result.name = result.name or output
                    values[output] = result


def needed_operators(
    operators: Sequence[Op], outputs: Iterable[str], has_effect: Callable[[Op], bool] = lambda _: False
) -> list[Op]:
    """The operators that `outputs` depend on, and those with an effect, such as writing a state."""
    wanted: set[str | None] = set(outputs)
    needed = []
    for operator in reversed(operators):
        if has_effect(operator) or not wanted.isdisjoint(operator.outputs):
            wanted.difference_update(operator.outputs)
            wanted.update(name for name in operator.inputs if name is not None)
            needed.append(operator)
    return needed[::-1]


def look_up(values: MutableMapping[str, Tensor], name: str) -> Tensor:
    try:
        return values[name]
    except KeyError:
        raise InvalidModelError(f"tensor {name!r} is read, but no supported operator before it writes it") from None
