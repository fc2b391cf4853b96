"""Proves a plan sound at given sizes, by acting it out. It shares no logic with the planner.

Each element that a layer computes is a number of its own. The numbers are written where the plan says, and every
read must find the ones that the graph says: so a wrong alias shows as surely as an overlap of live values.
"""

import itertools
import math
from collections.abc import Mapping

import numpy as np

from converter.errors import ConverterError
from converter.ir import Array, Node, Symbol, Tensor, layers
from converter.ir.dims import substitute
from converter.memory.plan import Buffer, Plan, Target
from converter.memory.streaming import Stream, Streamed, row_bytes

_GARBAGE = -1


def check_plan(plan: Plan, target: Target, sizes: Mapping[Symbol, int] | None = None) -> None:
    """Raises ConverterError at the first value that is not where a layer looks for it."""
    rehearsal = _Rehearsal(plan, target, plan.typical_sizes if sizes is None else sizes)
    for tensor in plan.graph.inputs:
        if tensor in rehearsal.in_arena:
            rehearsal.write(tensor, rehearsal.new_value(tensor))
    for node in plan.graph.nodes:
        if isinstance(node.layer, Streamed):
            _check_stream(node.layer.stream)
        rehearsal.run(node, set(target.overwrites(node)))
    for tensor in plan.graph.results:
        rehearsal.read(tensor, "as a result")


def _check_stream(stream: Stream) -> None:
    """Marks each byte with the turn that wrote it. Every row that is read must still have its own turn's mark."""
    memory, done = np.full(stream.nbytes, _GARBAGE), [0] * len(stream.stages)
    turns: dict[tuple[Tensor, int], int] = {}
    made = {stage.output for stage in stream.stages}

    def place(x: Tensor, row: int) -> Array:
        offset, rows = stream.rings[x]
        return np.arange(row_bytes(x)) + offset + row % rows * row_bytes(x)

    for turn, number in enumerate(stream.order):
        stage, step = stream.stages[number], done[number]
        done[number] += 1
        turns[stage.output, step] = turn
        if stage.output in stream.rings:
            memory[place(stage.output, step)] = turn
        memory[np.arange(stage.scratch_bytes) + stream.scratch[stage]] = _GARBAGE
        read = [(x, row) for x in stage.by_rows if x in made for row in stage.rows_read(step, x)]
        for x, row in [*read, (stage.output, step)]:
            if (x, row) not in turns or (x in stream.rings and np.any(memory[place(x, row)] != turns[x, row])):
                raise ConverterError(f"the memory plan is unsound: row {row} of {x.name!r} is not in its place")
    for stage, steps in zip(stream.stages, done):
        if steps > stage.steps or (stage.output in stream.outputs and steps < stage.steps):
            raise ConverterError(
                f"the memory plan is unsound: {stage.node.name!r} takes {steps} of {stage.steps} steps"
            )


class _Rehearsal:
    def __init__(self, plan: Plan, target: Target, sizes: Mapping[Symbol, int]) -> None:
        self.plan, self.sizes, self.layout = plan, sizes, plan.layout(sizes)
        self.element_bytes = target.element_bytes
        self.in_arena = {tensor for tensor, view in plan.views.items() if isinstance(view.storage, Buffer)}
        self.cell_bytes = math.gcd(plan.alignment, *(self.element_bytes(tensor.dtype) for tensor in self.in_arena))
        self.arena = np.full(self.layout.arena_bytes // self.cell_bytes, _GARBAGE, np.int64)
        self.values: dict[Tensor, Array] = {}
        self.serials = itertools.count()

    def run(self, node: Node, overwritable: set[Tensor]) -> None:
        when = f"at {type(node.layer).__name__} {node.name!r}"
        for tensor in node.inputs:
            self.read(tensor, when)
        outputs = [tensor for tensor in node.outputs if tensor in self.in_arena]
        if node not in self.plan.free and any(y in self.plan.views and y not in outputs for y in node.outputs):
            raise ConverterError(f"the memory plan is unsound: a constant or a state is overwritten {when}")
        if isinstance(node.layer, layers.Concat) and any(self.plan.is_in_place(part, node) for part in node.inputs):
            self._concatenate(node, node.layer.axis)
        elif node in self.plan.free and outputs:
            self.values[outputs[0]] = np.asarray(
                node.layer.substitute(self.sizes).evaluate(self.values[node.inputs[0]])
            )
        else:
            for tensor in outputs:
                self.write(tensor, self.new_value(tensor))
        if scratch := self.plan.scratch.get(node):
            start = self.layout.offsets[scratch]
            end = start + int(substitute(scratch.nbytes, self.sizes))
            self.arena[start // self.cell_bytes : -(-end // self.cell_bytes)] = _GARBAGE
        spent = [tensor for tensor in overwritable if outputs and self._lie_alike(tensor, outputs[0])]
        intact = [tensor for tensor in node.inputs if not any(self._lie_alike(tensor, other) for other in spent)]
        for tensor in (*intact, *outputs):
            self.read(tensor, when)

    def new_value(self, tensor: Tensor) -> Array:
        shape = [int(substitute(dim, self.sizes)) for dim in tensor.shape]
        return np.arange(math.prod(shape)).reshape(shape) + (next(self.serials) << 36)

    def write(self, tensor: Tensor, value: Array) -> None:
        self.values[tensor] = value
        self.arena[self._cells(tensor)] = value[..., None]

    def read(self, tensor: Tensor, when: str) -> None:
        if tensor in self.in_arena and np.any(self.arena[self._cells(tensor)] != self.values[tensor][..., None]):
            raise ConverterError(f"the memory plan is unsound: {tensor.name!r} is not in its place {when}")

    def _concatenate(self, node: Node, axis: int) -> None:
        (output,) = node.outputs
        kept = [self.plan.is_in_place(part, node) for part in node.inputs]
        parts = [self.values[part] if keep else self.new_value(part) for part, keep in zip(node.inputs, kept)]
        copied = np.concatenate([np.full(part.shape, not keep) for part, keep in zip(parts, kept)], axis)
        self.values[output] = np.concatenate(parts, axis)
        if node not in self.plan.free:
            self.arena[self._cells(output)[copied]] = self.values[output][copied][..., None]

    def _lie_alike(self, one: Tensor, other: Tensor) -> bool:
        return {one, other} <= self.in_arena and np.array_equal(self._cells(one), self._cells(other))

    def _cells(self, tensor: Tensor) -> Array:
        """[*shape, cells of one element]: positions in the arena."""
        view = self.plan.views[tensor]
        assert isinstance(view.storage, Buffer)
        offset, *numbers = (int(substitute(dim, self.sizes)) for dim in (view.offset, *view.shape, *view.strides))
        indices = np.indices(numbers[: tensor.rank], sparse=True)
        elements = np.asarray(offset + sum(index * stride for index, stride in zip(indices, numbers[tensor.rank :])))
        if np.any(
            (elements < 0) | ((elements + 1) * self.element_bytes(tensor.dtype) > self.layout.nbytes[view.storage])
        ):
            raise ConverterError(f"the memory plan is unsound: {tensor.name!r} reaches outside its buffer")
        width = self.element_bytes(tensor.dtype) // self.cell_bytes
        start = self.layout.offsets[view.storage] // self.cell_bytes
        return np.asarray(start + elements[..., None] * width + np.arange(width))
