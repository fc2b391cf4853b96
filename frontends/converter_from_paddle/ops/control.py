"""Branches and loops."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from converter.ir import Builder, Tensor
from converter.lowering import look_up
from converter_from_paddle.program import Operator, prune
from converter_from_paddle.table import TABLE, Call, lowers

_UNDEFINED = 1.77113e27  # what Paddle stores in a variable that Python has not assigned yet


@lowers("if", "Condition Captured* -> Out")
def branch(b: Builder, op: Call, condition: Tensor, captured: list[Tensor]) -> Sequence[Tensor]:
    values = dict(zip(op.operator.operands["Captured"], captured))
    then, otherwise = (partial(_run, b, op.operator, block, values) for block in op.operator.blocks)
    if condition.value is not None:
        return b.branch(condition, then, otherwise)
    examples = [one if _is_blank(other) else other for one, other in zip(_try(b, then), _try(b, otherwise))]
    return b.branch(
        condition, lambda: _fill_blanks(b, then(), examples), lambda: _fill_blanks(b, otherwise(), examples)
    )


@lowers("while", "Condition Captured* -> Out")
def loop(b: Builder, op: Call, condition: Tensor, captured: list[Tensor]) -> Sequence[Tensor]:
    operator, values = op.operator, dict(zip(op.operator.operands["Captured"], captured))
    carried = list(filter(None, operator.outputs))
    b.check.that(operator.inputs[0] in carried, "the loop never changes its condition")

    def body(names: Sequence[str], *tensors: Tensor) -> list[Tensor]:
        return _run(b, operator, operator.blocks[0], values | dict(zip(names, tensors)))

    def turn(*tensors: Tensor) -> list[Tensor]:
        results = body(carried, *tensors)
        return [results[carried.index(operator.inputs[0])], *results]

    first = [values[name] for name in carried]
    _, read = prune(operator.blocks[0], carried)
    blanks = [name for name in carried if _is_blank(values[name]) or name not in {*read, operator.inputs[0]}]
    if blanks:
        others = [name for name in carried if name not in blanks]
        examples = _try(b, partial(body, others), *(values[name] for name in others))
        first = [_like(b, x, example) if name in blanks else x for name, x, example in zip(carried, first, examples)]
    return b.loop(condition, first, turn)


@lowers("select_input", "X* Mask -> Out")
def select_input(b: Builder, op: Call, choices: list[Tensor], mask: Tensor) -> Sequence[Tensor]:
    width = len(op.operator.outputs)
    b.check.that(len(choices) == 2 * width, "needs two values to choose from")
    return b.branch(b.cast(mask, bool), lambda: choices[width:], lambda: choices[:width])


def _run(b: Builder, operator: Operator, block: list[Operator], captured: Mapping[str, Tensor]) -> list[Tensor]:
    values = dict(captured)
    TABLE.refuse_unsupported([], nested=block)
    TABLE.lower(b, block, values)
    return [look_up(values, name) for name in filter(None, operator.outputs)]


def _is_blank(x: Tensor) -> bool:
    """An empty array or an unassigned variable, whose type and rank say nothing of what it will hold."""
    return x.value is not None and (x.size == 0 or (x.size == 1 and bool(np.isclose(x.value, _UNDEFINED))))


def _fill_blanks(b: Builder, tensors: Sequence[Tensor], examples: Sequence[Tensor]) -> list[Tensor]:
    return [_like(b, x, example) if _is_blank(x) else x for x, example in zip(tensors, examples)]


def _like(b: Builder, blank: Tensor, example: Tensor) -> Tensor:
    """A stand-in with the type and the rank of `example`."""
    if (blank.dtype, blank.rank) == (example.dtype, example.rank):
        return blank
    shape = [size if isinstance(size, int) else 0 for size in example.shape]
    return b.full([0, *shape[1:]] if blank.size == 0 and shape else shape, 0, example.dtype)


def _try(b: Builder, block: Callable[..., list[Tensor]], *arguments: Tensor) -> list[Tensor]:
    """The results of a block, for their types alone: it is lowered inside a loop that nothing uses."""
    never, results = b.tensor(False, bool), []

    def body(*parameters: Tensor) -> list[Tensor]:
        results.extend(block(*parameters))
        return [never, *parameters]

    b.loop(never, arguments, body)
    return results
