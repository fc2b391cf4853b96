"""Which of a source's operators are needed between given tensors, and where a cut would avoid unsupported ones."""

import shlex
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Protocol, TypeVar

from converter.errors import ConverterError, unknown_name
from converter.plugins import ReadRequest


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
State = TypeVar("State")


class Cut:
    """The part of a model that `--input-name` and `--output-name` ask for, or else all of it."""

    def __init__(self, request: ReadRequest, known: Iterable[str], outputs: Iterable[str]) -> None:
        """`known` are the names of all tensors where the model can be cut, and `outputs` those of its own outputs."""
        check_names([*request.cut_inputs, *request.output_names], (), known)
        self.given = request.cut_inputs
        """The tensors that become inputs, each with its type if that is known."""
        self.outputs = list(request.output_names or outputs)
        self.is_whole = not request.cut_inputs and not request.output_names

    def keeps_input(self, name: str, *, is_read: bool) -> bool:
        """A whole model keeps even an input that nothing reads."""
        return self.is_whole or is_read or name in self.given


def needed_states(states_read: Callable[[set[State]], Iterable[State]]) -> set[State]:
    """A state that is read must be written, and writing it may read further states.

    `states_read(written)` gives those that are read to compute the outputs and the states `written`.
    """
    needed: set[State] = set()
    while not needed.issuperset(read := set(states_read(needed))):
        needed |= read
    return needed


def check_names(names: Iterable[str], operators: Iterable[Operator], inputs: Iterable[str]) -> None:
    """Refuses a name from the user that is neither an input nor an operator's output."""
    known = dict.fromkeys([*inputs, *(name for operator in operators for name in operator.outputs if name)])
    for name in names:
        if name not in known:
            raise ConverterError(unknown_name("tensor", name, known))


def needed_operators(
    operators: Sequence[Op],
    outputs: Iterable[str],
    has_effect: Callable[[Op], bool] = lambda _: False,
    given: Collection[str] = (),
) -> list[Op]:
    """The operators that `outputs` depend on, and those with an effect, such as writing a state.

    The tensors in `given` come from outside. A name that is assigned several times stands for its last value.
    """
    wanted: set[str | None] = {name for name in outputs if name not in given}
    assigned_later: set[str | None] = set()
    needed = []
    for operator in reversed(operators):
        assigned_later.update(name for name in operator.outputs if name in given)
        if has_effect(operator) or not wanted.isdisjoint(operator.outputs):
            if torn := assigned_later.intersection([*operator.inputs, *operator.outputs]):
                raise ConverterError(
                    f"cannot cut at {torn.pop()!r}: {operator.type} {operator.name!r} is still needed, and writes it "
                    "or reads an earlier value of it",
                    hint="cut at all of that operator's outputs",
                )
            wanted.difference_update(operator.outputs)
            wanted.update(name for name in operator.inputs if name is not None and name not in given)
            needed.append(operator)
    return needed[::-1]


def suggest_cut(operators: Sequence[Op], inputs: Iterable[str], is_supported: Callable[[Op], bool]) -> str:
    """The flags that keep the part before the unsupported operators, or else the part after them."""
    if ends := _ends_before(operators, set(inputs), is_supported):
        return " ".join(f"--output-name {shlex.quote(name)}" for name in ends)
    return " ".join(f"--input-name {shlex.quote(name)}" for name in _starts_after(operators, is_supported))


def _ends_before(operators: Sequence[Op], inputs: set[str], is_supported: Callable[[Op], bool]) -> list[str]:
    """The last tensors that come from the inputs through supported operators alone."""
    varying: set[str | None] = set(inputs)
    spoiled: set[str | None] = set()
    for operator in operators:
        if not varying.isdisjoint(operator.inputs):
            varying.update(filter(None, operator.outputs))
        if not is_supported(operator) or not spoiled.isdisjoint(operator.inputs):
            spoiled.update(filter(None, operator.outputs))
    read = [name for operator in operators if not spoiled.isdisjoint(operator.outputs) for name in operator.inputs]
    return [
        name for name in dict.fromkeys(read) if name and name in varying and name not in spoiled and name not in inputs
    ]


def _starts_after(operators: Sequence[Op], is_supported: Callable[[Op], bool]) -> list[str]:
    """What the other operators read of the unsupported ones, and of all that leads to those."""
    skipped = needed_operators(operators, [], lambda operator: not is_supported(operator))
    made = {name for operator in skipped for name in operator.outputs}
    skipped_ids = set(map(id, skipped))
    read = [name for operator in operators if id(operator) not in skipped_ids for name in operator.inputs]
    return [name for name in dict.fromkeys(read) if name and name in made]
