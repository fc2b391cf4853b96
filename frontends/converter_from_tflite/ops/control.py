"""Branches, loops, calls and resource variables."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Builder, Interpreter, Tensor
from converter_from_tflite.lists import LIST_TYPE, is_blank, shaped_like
from converter_from_tflite.operation import Op, register
from converter_from_tflite.variables import check_size, resource_name

Block = Callable[[], Sequence[Tensor]]


class _CarriedVariables:
    """The variables, which go through a branch or a loop as further values if it writes any."""

    def __init__(self, op: Op) -> None:
        self.variables = op.program.variables
        self.before = dict(self.variables.values)
        self.keys = list(self.before) if op.program.writes_variables(op) else []

    def read(self) -> list[Tensor]:
        return [self.variables.values[key] for key in self.keys]

    def write(self, values: Sequence[Tensor]) -> Sequence[Tensor]:
        """Takes the variables from the start of `values`, and returns the rest."""
        self.variables.values = self.before | dict(zip(self.keys, values))
        return values[len(self.keys) :]


@register("IF")
def branch(b: Builder, op: Op, condition: Tensor, *arguments: Tensor) -> Sequence[Tensor]:
    then, otherwise = (partial(op.program.call, subgraph, arguments) for subgraph in op.program.callees(op))
    return _either(b, op, condition, then, otherwise, arguments)


@register("STABLEHLO_CASE")
def switch(b: Builder, op: Op, index: Tensor, *arguments: Tensor) -> Sequence[Tensor]:
    """An index that is out of range takes the last branch."""
    blocks = [partial(op.program.call, subgraph, arguments) for subgraph in op.program.callees(op)]
    b.check.that(bool(blocks), "it has no branch")

    def choose(first: int, end: int) -> Sequence[Tensor]:
        """Halves the range, so that many branches need few levels."""
        if end - first == 1:
            return blocks[first]()
        middle = (first + end) // 2
        is_lower = b.elementwise("equal", b.clip(index, first, middle - 1), index)
        return _either(b, op, is_lower, partial(choose, first, middle), partial(choose, middle, end), arguments)

    return choose(0, len(blocks))


def _either(
    b: Builder, op: Op, condition: Tensor, then: Block, otherwise: Block, arguments: Sequence[Tensor]
) -> Sequence[Tensor]:
    variables, lists = _CarriedVariables(op), _places_of_lists(op)
    before = variables.read()
    written: dict[int, Tensor] = {}
    if condition.value is None and any(is_blank(x) for x in arguments) and lists:
        for block in (then, otherwise):
            written |= {i: y for i, y in enumerate(_on_trial(b, op, block)) if i in lists and not is_blank(y)}

    def take(block: Block) -> list[Tensor]:
        variables.write(before)
        results = [shaped_like(b, y, written[i], arguments) if i in written else y for i, y in enumerate(block())]
        return [*variables.read(), *results]

    return variables.write(b.branch(condition, lambda: take(then), lambda: take(otherwise)))


@register("WHILE", "STABLEHLO_WHILE")
def loop(b: Builder, op: Op, *arguments: Tensor) -> list[Tensor]:
    """What the body hands on unchanged, such as weights, stays outside the loop."""
    test, body = op.program.callees(op)
    b.check.that(len(arguments) == len(body.inputs) == len(body.outputs), "its body must give as much as it takes")
    b.check.equal(len(test.outputs), 1, "its condition must give one value")
    changing = [index for index, (x, y) in enumerate(zip(body.inputs, body.outputs)) if x is not y]
    first = list(arguments)
    if blanks := [index for index in _places_of_lists(op) if index in changing and is_blank(first[index])]:
        written = _on_trial(b, op, partial(op.program.call, body, arguments))
        for index in blanks:
            first[index] = shaped_like(b, first[index], written[index], arguments)
    variables = _CarriedVariables(op)

    def enter(carried: Sequence[Tensor]) -> list[Tensor]:
        changed = dict(zip(changing, variables.write(carried)))
        return [changed.get(index, value) for index, value in enumerate(first)]

    def leave(values: Sequence[Tensor]) -> list[Tensor]:
        (again,) = op.program.call(test, values)
        return [again, *variables.read(), *(values[index] for index in changing)]

    condition, *carried = leave(first)
    return enter(b.loop(condition, carried, lambda *values: leave(op.program.call(body, enter(values)))))


def _places_of_lists(op: Op) -> list[int]:
    return [index for index, y in enumerate(op.record.outputs) if y.type == LIST_TYPE]


def _on_trial(b: Builder, op: Op, block: Block) -> list[Tensor]:
    """The results of `block`, only for their shapes. Its layers and guards go into a loop that nothing uses."""
    results: list[Tensor] = []
    never, before = b.tensor(False, bool), dict(op.program.variables.values)

    def body() -> list[Tensor]:
        results.extend(block())
        return [never]

    b.loop(never, [], body)
    op.program.variables.values = before
    return results


@register("STABLEHLO_COMPOSITE")
def composite(b: Builder, op: Op, *arguments: Tensor) -> list[Tensor]:
    """Its subgraph is its definition."""
    op.options.ignore("name", "version", "composite_attributes", "composite_attributes_format")
    return op.program.call(op.program.callees(op)[0], arguments)


@register("CALL_ONCE")
def call_once(b: Builder, op: Op) -> None:
    """Runs the set-up at conversion. If nothing else assigns, the variables are plain weights."""
    (subgraph,) = op.program.callees(op)
    setup = op.program.apart(subgraph)
    setup.call(subgraph, [])
    values = setup.variables.values
    assigned = {name: values[name] for name in op.program.variables.used if isinstance(name, str) and name in values}
    for name, value in assigned.items():
        check_size(name, map(int, value.shape))
    for name, initial in (Interpreter(setup.b.finish(assigned)).run({}) if assigned else {}).items():
        if op.program.assigns_resources:
            op.program.variables.start(name, initial, assigned[name].quantization)
        else:
            op.program.variables.values[name] = b.constant(initial, name, assigned[name].quantization)


@register("VAR_HANDLE")
def variable_handle(b: Builder, op: Op) -> Tensor:
    """A handle is a constant that spells the variable's name."""
    return b.constant(np.frombuffer(resource_name(op.options).encode(), np.uint8))


@register("READ_VARIABLE")
def read_variable(b: Builder, op: Op, handle: Tensor) -> Tensor:
    return op.program.variables.read(_variable_name(handle))


@register("ASSIGN_VARIABLE")
def assign_variable(b: Builder, op: Op, handle: Tensor, value: Tensor) -> None:
    op.program.variables.values[_variable_name(handle)] = value


def _variable_name(handle: Tensor) -> str:
    if handle.value is None:
        raise UnsupportedError("which variable it means is known only when the model runs")
    return handle.value.tobytes().decode()
