"""Operators with subgraphs."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Dim, Tensor
from converter_from_onnx.branches import MalformedError, possible_branch
from converter_from_onnx.decisions import Condition, Fork
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.lowering import lower_block
from converter_from_onnx.operators.operands import scalar
from converter_from_onnx.sequences import Border, Value, Values

T = TypeVar("T")
_BRANCHES = {True: "then_branch", False: "else_branch"}


@OPERATORS.register("If")
def if_(b: Builder, op: Operator, flag: Tensor, *captured: Value) -> Values:
    branches = {value: subgraph(b, op, name, captured) for value, name in _BRANCHES.items()}
    condition, decisions, border = Condition.of(b, flag), op.context.decisions, Border()
    if (known := decisions.value_of(condition)) is not None:
        return branches[known]()
    ranks: dict[bool, list[int]] = {}

    def lower(value: bool) -> list[Tensor]:
        with decisions.assuming(condition, value):
            results = branches[value]()
        tensors = border.to_tensors(b, results)
        ranks[value] = [result.rank for result in results if isinstance(result, Tensor)]
        if len(ranks) == 2 and ranks[True] != ranks[False]:
            raise _rank_fork(op, condition, ranks)
        return tensors

    def note_drop() -> None:
        if not decisions.is_trial:
            decisions.dropped_branches.add(op.name)

    return border.to_values(border.settle(lambda: possible_branch(b, condition, lower, note_drop)))


def _rank_fork(op: Operator, condition: Condition, ranks: dict[bool, list[int]]) -> Fork:
    """Such an If is mostly a `squeeze`, which is meant to drop its axis: so the lower rank is the first guess."""
    reasons = {}
    for value in _BRANCHES:
        kept, other = next((pair for pair in zip(ranks[value], ranks[not value]) if pair[0] != pair[1]), (0, 0))
        reasons[value] = f"these inputs would give a result with {other} axes, and the converted model has {kept}"
    return Fork(f"If {op.name!r}", condition, sum(ranks[True]) <= sum(ranks[False]), reasons)


@OPERATORS.register("Loop")
def loop(b: Builder, op: Operator, limit: Tensor | None, condition: Tensor | None, *others: Value) -> Values:
    first, captured = _split(others, len(others) - len(op.captured))
    body = subgraph(b, op, "body", captured)
    # The body gets its counter and its condition as scalars, unless it declares them with shape [1].
    shapes = [[1] * len(value.type.tensor_type.shape.dim) for value in op.required("body").input[:2]]
    b.check.that(len(shapes) == 2, "the body must take a counter and a condition")

    def one_round(count: Tensor, *values: Value) -> list[Value]:
        return body(b.reshape(count, shapes[0]), b.full(shapes[1], True, bool), *values)

    return _loop(b, limit, condition or b.tensor(True, bool), first, one_round)


def repeat(b: Builder, rounds: Dim, first: Sequence[Value], body: Callable[..., Sequence[Value]]) -> Sequence[Value]:
    """`for index in range(rounds): values = body(index, *values)`"""
    always = b.tensor(True, bool)
    return _loop(b, b.tensor(rounds, np.int64), always, first, lambda *values: [always, *body(*values)])


def _loop(
    b: Builder, limit: Tensor | None, condition: Tensor, first: Sequence[Value], body: Callable[..., Sequence[Value]]
) -> Sequence[Value]:
    border, zero = Border(), b.tensor(0, np.int64)

    def goes_on(count: Tensor, wanted: Tensor) -> Tensor:
        if not limit:
            return wanted
        return b.elementwise("and", b.elementwise("less", count, scalar(b, limit)), scalar(b, wanted))

    def one_round(count: Tensor, *tensors: Tensor) -> list[Tensor]:
        results = body(count, *border.to_values(tensors))
        plain = [x for x in (*results[:1], *results[1 + len(first) :]) if isinstance(x, Tensor)]
        if not plain or len(plain) + len(first) != len(results):
            raise MalformedError("the body must give a condition, the carried values, and then only tensors")
        count = b.add(count, 1)
        return [goes_on(count, plain[0]), count, *border.to_tensors(b, results[1 : 1 + len(first)]), *plain[1:]]

    results = border.settle(lambda: b.loop(goes_on(zero, condition), [zero, *border.to_tensors(b, first)], one_round))
    return border.to_values(results[1:])


@OPERATORS.register("Scan")
def scan(b: Builder, op: Operator, *inputs: Tensor) -> Sequence[Tensor]:
    own, captured = _split(inputs, len(op.node.input))
    body = subgraph(b, op, "body", captured)
    if op.opset >= 9:
        return _scan(b, op, body, own)
    if own[0]:
        raise UnsupportedError("sequence_lens is not supported", hint="export the model for opset 9 or later")
    return b.scan(lambda _, sample: ([], _scan(b, op, body, sample)), [], own[1:])[1]  # opset 8 has a batch axis


def _scan(b: Builder, op: Operator, body: Callable[..., list[Tensor]], inputs: Sequence[Tensor]) -> list[Tensor]:
    states, sequences = _split(inputs, len(inputs) - op.required("num_scan_inputs"))

    def layouts(count: int, axes: str, directions: str) -> list[tuple[int, int]]:
        steps = [-1 if backwards else 1 for backwards in op.option(directions, [0] * count)]
        return list(zip(op.option(axes, [0] * count), steps, strict=True))

    given = layouts(len(sequences), "scan_input_axes", "scan_input_directions" if op.opset >= 9 else "directions")
    rows = [b.slice(b.move_axis(x, axis, 0), 0, step=step) for x, (axis, step) in zip(sequences, given, strict=True)]
    last, stacked = b.scan(lambda current, items: _split(body(*current, *items), len(states)), states, rows)
    wanted = layouts(len(stacked), "scan_output_axes", "scan_output_directions")
    return last + [b.move_axis(b.slice(x, 0, step=step), 0, axis) for x, (axis, step) in zip(stacked, wanted)]


def subgraph(b: Builder, op: Operator, name: str, captured: Sequence[Value]) -> Callable[..., list[Any]]:
    """The subgraph in attribute `name`, as a function of its parameters."""
    if name not in op.blocks:
        raise MalformedError(f"attribute {name} is missing")
    block = op.blocks[name]

    def lower(*arguments: Value) -> list[Any]:
        names = list(block.parameters)
        if len(names) != len(arguments):
            raise MalformedError(f"{name} takes {len(names)} inputs, but gets {len(arguments)}")
        op.context.table.refuse_unsupported([], nested=block.walk(into_branches=False))
        outer = {name: value for name, value in zip(op.captured, captured) if name in block.captured}
        return lower_block(b, block, outer | dict(zip(names, arguments)))

    return lower


def _split(values: Sequence[T], count: int) -> tuple[Sequence[T], Sequence[T]]:
    return values[:count], values[count:]
