"""Branches of which one may be impossible, because its layers do not fit the tensors that they would get."""

from collections.abc import Callable, Sequence

from converter.errors import InvalidModelError, UnforeseenError
from converter.ir import Builder, Tensor
from converter_from_onnx.decisions import Condition


class MalformedError(InvalidModelError):
    """A fault that a runtime finds on loading the file, even in a branch that is never taken."""


class _ImpossibleBranchError(Exception):
    def __init__(self, value: bool, error: InvalidModelError) -> None:
        self.value, self.error = value, error


def possible_branch(
    b: Builder,
    condition: Condition,
    lower: Callable[[bool], Sequence[Tensor]],
    note_drop: Callable[[], None] = lambda: None,
) -> Sequence[Tensor]:
    """As `b.branch`. A branch in which the source would fail is left out, and a guard fails in its place."""

    def attempt(value: bool) -> Sequence[Tensor]:
        try:
            return lower(value)
        except (MalformedError, UnforeseenError):
            raise
        except InvalidModelError as error:
            raise _ImpossibleBranchError(value, error) from None

    try:
        return b.branch(condition.tensor, lambda: attempt(True), lambda: attempt(False))
    except _ImpossibleBranchError as impossible:
        value, problem = impossible.value, impossible.error.problem
    note_drop()
    condition.demand(b, not value, f"these inputs lead to a branch that cannot run, since {problem}")
    return lower(not value)
