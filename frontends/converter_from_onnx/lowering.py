"""Lowers the operators of a block in order, and handles those whose rank depends on a condition."""

import itertools
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from converter.errors import ConverterError, InvalidModelError, UnforeseenError, explained
from converter.ir import Builder, DType, Origin, Tensor, layers
from converter.lowering import look_up
from converter_from_onnx.branches import MalformedError
from converter_from_onnx.decisions import Fork
from converter_from_onnx.graphs import OPERATORS, Block, Operator
from converter_from_onnx.sequences import Value
from converter_from_onnx.signatures import check_node
from converter_from_onnx.tensors import read_array

_LOOKAHEAD = 32  # operators after a fork, within which its two outcomes may meet again

_Values: TypeAlias = dict[str, Any]
"""Each is a `Value`."""
_Types: TypeAlias = dict[str, tuple[DType, int]]


def lower_block(b: Builder, block: Block, given: Mapping[str, Value]) -> list[Any]:
    """Adds the layers, and returns a `Value` for each output. `given` holds the parameters and captured values."""
    values: _Values = dict(given)
    try:
        for name in block.read:
            if name in block.weights and name not in given:
                with explained(f"weight {name!r}"):
                    values[name] = b.constant(read_array(block.weights[name], block.context.path), name)
        for op in block.operators:
            if op.type == "Constant":
                _lower_operator(b, op, values)
        for name in block.captured:
            look_up(values, name)
    except UnforeseenError:
        raise
    except InvalidModelError as error:
        raise MalformedError(error.problem, hint=error.hint) from error
    waiting, decisions = deque(op for op in block.operators if op.type != "Constant"), block.context.decisions
    with decisions.scope():
        while waiting:
            try:
                _lower_operator(b, waiting[0], values)
                waiting.popleft()
            except Fork as fork:
                if decisions.is_trial:
                    raise
                with b.source(Origin(waiting[0].type, waiting[0].name)):
                    _resolve(b, block, fork, waiting, values)
    return [look_up(values, name) for name in block.outputs]


def _lower_operator(b: Builder, op: Operator, values: _Values) -> None:
    table = op.context.table
    if op.type in OPERATORS.lowerings and not table.is_custom(op.type):
        with explained(f"{op.type} {op.name!r}"):
            check_node(op.node, op.opset, OPERATORS.lowerings[op.type], [values.get(name) for name in op.node.input])
    table.lower(b, [op], values)


def _resolve(b: Builder, block: Block, fork: Fork, waiting: deque[Operator], values: _Values) -> None:
    """Lowers both outcomes up to the operator where their ranks agree again, or else chooses one."""
    decisions, ahead = block.context.decisions, list(itertools.islice(waiting, _LOOKAHEAD))
    reads = Counter([*block.outputs, *(name for op in waiting for name in op.inputs)])
    (if_true, true_fails), (if_false, false_fails) = (_try(b, fork, x, ahead, reads, values) for x in (True, False))
    meetings = [step for step, types in enumerate(zip(if_true, if_false)) if types[0] and types[0] == types[1]]
    if not meetings:
        fork.guess = fork.guess if true_fails == false_fails else false_fails
        decisions.choose(b, fork)
        return
    operators, names = [waiting.popleft() for _ in range(meetings[0] + 1)], list(if_true[meetings[0]])

    def lower(outcome: bool) -> list[Tensor]:
        inner = dict(values)
        with decisions.assuming(fork.condition, outcome):
            for op in operators:
                _lower_operator(b, op, inner)
        return [inner[name] for name in names]

    for name, result in zip(names, b.branch(fork.condition.tensor, lambda: lower(True), lambda: lower(False))):
        result.name, values[name] = name, result


def _try(
    b: Builder, fork: Fork, outcome: bool, operators: Sequence[Operator], reads: Counter[str | None], values: _Values
) -> tuple[list[_Types], bool]:
    """After each operator, the types of the new tensors that are still needed; and whether the outcome is impossible.

    The types are left empty where a value would lose something by coming out of a branch.
    """
    decisions, steps = operators[0].context.decisions, list[_Types]()
    inner, reads, written = dict(values), reads.copy(), list[str]()
    with b.trial(), decisions.assuming(fork.condition, outcome):
        decisions.is_trial = True
        for op in operators:
            try:
                _lower_operator(b, op, inner)
            except (ConverterError, Fork) as stop:
                return steps, isinstance(stop, InvalidModelError)
            reads.subtract(op.inputs)
            written += [name for name in op.outputs if name in inner]
            live = {name: inner[name] for name in written if reads[name] > 0}
            is_plain = all(_is_run_time_tensor(b, value) for value in live.values())
            steps.append({name: (x.dtype, x.rank) for name, x in live.items()} if is_plain else {})
    return steps, False


def _is_run_time_tensor(b: Builder, value: Value) -> bool:
    if not isinstance(value, Tensor) or value.value is not None:
        return False
    node = b.producer(value)
    return not (node and isinstance(node.layer, layers.Sizes))
