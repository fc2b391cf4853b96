"""Runs a chain of layers on images row by row, so that the tensors between them need only a few rows each.

Each such tensor lives in a ring buffer, where row y lies at place y % rows. A row is computed once, when the first
layer needs it, and stays until the last has read it. So a residual branch gets the longer ring that delays it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from converter.ir import Checks, Node, Tensor, TensorType
from converter.ir.layer import FixedAxes


@dataclass(frozen=True, eq=False)
class Stage:
    """A node that can run in steps. Step y gives row y of its output [1, height, ...], from a window of input rows."""

    node: Node
    steps: int
    by_rows: tuple[Tensor, ...]
    """The inputs that the window lies on. Any other is needed whole."""
    stride: int = 1
    pad: int = 0
    extent: int = 1
    gives_rows: bool = True
    """False where the output is ready only after the last step, as a sum over the image is."""
    scratch_bytes: int = 0

    @property
    def output(self) -> Tensor:
        return self.node.outputs[0]

    def rows_read(self, step: int, x: Tensor) -> range:
        first = step * self.stride - self.pad
        return range(max(first, 0), min(first + self.extent, int(x.shape[1])))


class Ring(NamedTuple):
    offset: int
    rows: int


@dataclass(frozen=True, eq=False)
class Stream:
    stages: Sequence[Stage]
    outputs: Sequence[Tensor]
    """Those that are read later, and so are kept whole."""
    order: Sequence[int]
    """The number of the stage that takes its next step, for each turn."""
    rings: Mapping[Tensor, Ring]
    scratch: Mapping[Stage, int]
    """Offsets, in the same memory as the rings."""
    nbytes: int

    @property
    def inputs(self) -> list[Tensor]:
        made = {stage.output for stage in self.stages}
        return list(dict.fromkeys(x for stage in self.stages for x in stage.node.inputs if x not in made))


@dataclass(frozen=True, eq=False, repr=False)
class Streamed(FixedAxes):
    """A stream as one layer, whose scratch memory holds the rings."""

    stream: Stream

    def infer(self, check: Checks, *inputs: TensorType) -> tuple[TensorType, ...]:
        return tuple(y.type for y in self.stream.outputs)


def row_bytes(x: Tensor) -> int:
    return int(x.type.nbytes) // int(x.shape[1])


def plan_stream(
    stages: Sequence[Stage], outputs: Sequence[Tensor], alignment: int, most_steps: int | None = None
) -> Stream:
    """With `most_steps` of each output it is only an estimate of the memory, which is quicker for a tall image."""
    order = list(_turns(stages, outputs, most_steps))
    inner = [stage.output for stage in stages if stage.output not in outputs]
    rows, alive = _ring_usage(stages, inner, order)
    sizes: dict[Tensor | Stage, int] = {x: rows[x] * row_bytes(x) for x in inner}
    sizes |= {stage: stage.scratch_bytes for stage in stages}
    sizes = {part: -(-size // alignment) * alignment for part, size in sizes.items()}
    offsets: dict[Tensor | Stage, int] = {}
    for part in sorted(sizes, key=lambda part: (-alive[part].bit_count(), -sizes[part])):
        offsets[part] = 0
        for start, size in sorted(
            (at, sizes[other]) for other, at in offsets.items() if other is not part and alive[other] & alive[part]
        ):
            if offsets[part] + sizes[part] > start:
                offsets[part] = max(offsets[part], start + size)
    rings = {x: Ring(offsets[x], rows[x]) for x in inner}
    nbytes = max(offsets[part] + sizes[part] for part in sizes)
    return Stream(stages, outputs, order, rings, {stage: offsets[stage] for stage in stages}, nbytes)


def _turns(stages: Sequence[Stage], outputs: Sequence[Tensor], most_steps: int | None) -> Iterator[int]:
    """The output that is furthest behind takes its next step, after the steps that this needs."""
    makers = {stage.output: number for number, stage in enumerate(stages)}
    done = [0] * len(stages)

    def step(number: int) -> Iterator[int]:
        stage = stages[number]
        for x in stage.by_rows:
            rows = stage.rows_read(done[number], x)
            while x in makers and rows and done[makers[x]] < rows.stop:
                yield from step(makers[x])
        done[number] += 1
        yield number

    ends = {makers[y]: min(stages[makers[y]].steps, most_steps or stages[makers[y]].steps) for y in outputs}
    while waiting := [number for number, end in ends.items() if done[number] < end]:
        yield from step(min(waiting, key=lambda number: done[number] / stages[number].steps))


def _ring_usage(
    stages: Sequence[Stage], inner: Sequence[Tensor], order: Sequence[int]
) -> tuple[dict[Tensor, int], dict[Tensor | Stage, int]]:
    """The rows of each ring, and for each ring and each stage's scratch the turns in which it is in use, as bits."""
    written: dict[Tensor, list[int]] = {x: [] for x in inner}
    done, rows = [0] * len(stages), dict.fromkeys(inner, 1)
    alive: dict[Tensor | Stage, int] = defaultdict(int)
    for turn, number in enumerate(order):
        stage = stages[number]
        alive[stage] |= 1 << turn
        for x in stage.by_rows:
            if x in written and (read := stage.rows_read(done[number], x)):
                rows[x] = max(rows[x], len(written[x]) - read.start)
                alive[x] |= (2 << turn) - (1 << written[x][read.start])
        if stage.output in written:
            written[stage.output].append(turn)
            alive[stage.output] |= 1 << turn
        done[number] += 1
    return rows, alive
