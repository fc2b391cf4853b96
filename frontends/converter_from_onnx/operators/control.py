"""Operators with subgraphs."""

from collections.abc import Callable, Sequence

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Tensor
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators.operands import scalar


@OPERATORS.register("If")
def if_(b: Builder, op: Operator, condition: Tensor, *captured: Tensor) -> Sequence[Tensor]:
    return b.branch(condition, _subgraph(b, op, "then_branch", captured), _subgraph(b, op, "else_branch", captured))


@OPERATORS.register("Loop")
def loop(b: Builder, op: Operator, limit: Tensor | None, condition: Tensor | None, *others: Tensor) -> Sequence[Tensor]:
    first, captured = _split(others, len(others) - len(op.captured))
    body = _subgraph(b, op, "body", captured)
    # The body gets its counter and its condition as scalars, unless it declares them with shape [1].
    shapes = [[1] * len(value.type.tensor_type.shape.dim) for value in op.required("body").input[:2]]

    def goes_on(count: Tensor, wanted: Tensor) -> Tensor:
        if not limit:
            return wanted
        return b.elementwise("and", b.elementwise("less", count, scalar(b, limit)), scalar(b, wanted))

    def one_round(count: Tensor, *values: Tensor) -> list[Tensor]:
        wanted, *results = body(b.reshape(count, shapes[0]), b.full(shapes[1], True, bool), *values)
        count = b.add(count, 1)
        return [goes_on(count, wanted), count, *results]

    zero = b.tensor(0, np.int64)
    return b.loop(goes_on(zero, condition or b.tensor(True, bool)), [zero, *first], one_round)[1:]


@OPERATORS.register("Scan")
def scan(b: Builder, op: Operator, *inputs: Tensor) -> Sequence[Tensor]:
    own, captured = _split(inputs, len(op.node.input))
    body = _subgraph(b, op, "body", captured)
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


def _subgraph(b: Builder, op: Operator, name: str, captured: Sequence[Tensor]) -> Callable[..., list[Tensor]]:
    """The subgraph in attribute `name`, as a function of its parameters."""
    b.check.that(name in op.blocks, f"attribute {name} is missing")
    block = op.blocks[name]

    def lower(*arguments: Tensor) -> list[Tensor]:
        names = list(block.parameters)
        b.check.that(len(names) == len(arguments), f"{name} takes {len(names)} inputs, but gets {len(arguments)}")
        outer = {name: tensor for name, tensor in zip(op.captured, captured) if name in block.captured}
        return block.lower(b, outer | dict(zip(names, arguments)))

    return lower


def _split(tensors: Sequence[Tensor], count: int) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
    return tensors[:count], tensors[count:]
