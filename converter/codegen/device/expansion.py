"""Turns each layer of a scheduled program into launches, and decides when the host must wait for the device.

A size that a kernel finds, such as the number of boxes that survive suppression, is a count. It stays on the device:
later tensors get room for its limit, and later kernels load it. The host reads it early only where it must.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from converter.codegen.device.layer_kernels import add_copy, add_layer
from converter.codegen.device.steps import Count, DeviceStep, If, Launch, LayerSteps, OnHost, While, symbols_in, walk
from converter.codegen.device.target import DeviceTarget
from converter.codegen.device.upper_bounds import UnboundedError, upper_bound
from converter.codegen.device.writer import DeviceWriter
from converter.codegen.program import Allocate, Assign, Branch, Compute, Loop, Operand, Program, Read, Release, Step
from converter.errors import UnsupportedError
from converter.ir import Dim, Guard, Symbol, layers
from converter.ir.dims import product, substitute, symbols_of

_MOST_ROOM = 32 * 2**20  # bytes of a tensor at the limits of its counts
_MOST_READ = 2 * 2**20  # the same for an output, which is read whole
_MOST_ROW = 256  # bytes for each unit of a count whose limit is not fixed


class Expansion:
    def __init__(self, program: Program, target: DeviceTarget) -> None:
        self._target, self._numbers = target, itertools.count()
        self.counts: dict[Symbol, Count] = {}
        """Those that are on the device. In the end, the host reads them together with the outputs."""
        self.steps = list(self._expand(program.steps))
        try:
            self.output_capacities = self._capacities(program.outputs)
        except UnboundedError:
            self.steps += self._read_counts()
            self.output_capacities = self._capacities(program.outputs)

    def _capacities(self, outputs: Sequence[Operand]) -> list[Dim]:
        """The most elements that each can have."""
        if not symbols_of(y.offset for y in outputs).isdisjoint(self.counts):
            raise UnboundedError
        return [self._room(product(y.shape) * y.dtype.itemsize, _MOST_READ) // y.dtype.itemsize for y in outputs]

    def _expand(self, steps: Sequence[Step]) -> Iterator[DeviceStep]:
        for step in steps:
            try:
                yield from self._step(step)
            except UnboundedError:
                yield from self._read_counts()
                yield from self._step(step)

    def _nested(self, steps: Sequence[Step]) -> list[DeviceStep]:
        return [*self._expand(steps), *self._read_counts()]

    def _step(self, step: Step) -> Sequence[DeviceStep]:
        """Raises an UnboundedError if the step cannot do with the limits of the counts."""
        match step:
            case Compute():
                return self._compute(step)
            case Allocate(symbol, nbytes):
                return [Allocate(symbol, self._room(nbytes, _MOST_ROOM))]
            case Branch(condition, then, otherwise):
                return [*self._read_counts(), If(condition, self._nested(then), self._nested(otherwise))]
            case Loop(condition, body):
                return [*self._read_counts(), While(condition, self._nested(body))]
            case Guard():
                self._demand_on_host(step.symbols)
            case Assign(_, value):
                self._demand_on_host(symbols_of([value]))
            case Read(_, source):
                self._demand_on_host(symbols_of([source.offset, *source.shape]))
        return [step]

    def _compute(self, step: Compute) -> list[DeviceStep]:
        out = LayerSteps(step, self.counts, self._new_symbol)
        with out.scope() as steps:
            if reason := self._target.why_on_host(step.layer, (x.dtype for x in step.inputs + step.outputs)):
                self._demand_on_host(symbols_in(step))
                _add_on_host(out, reason)
            else:
                add_layer(out, self._target)
        self._demand_32_bits(steps)
        self.counts |= out.found_counts
        return steps

    def _demand_32_bits(self, steps: Sequence[DeviceStep]) -> None:
        """A formula such as min(count, 2^63 - 1) can be worked out only by the host."""
        for step in walk(steps):
            if isinstance(step, Launch) and step.counts:
                try:
                    DeviceWriter(self._target.dialect, step)
                except UnsupportedError as error:
                    raise UnboundedError from error

    def _read_counts(self) -> list[DeviceStep]:
        counts, self.counts = self.counts, {}
        if not counts:
            return []
        reads = [Read((symbol,), count.operand) for symbol, count in counts.items()]
        return [*reads, *(Release(*symbols_of([count.operand.offset])) for count in counts.values())]

    def _demand_on_host(self, symbols: frozenset[Symbol]) -> None:
        if not symbols.isdisjoint(self.counts):
            raise UnboundedError

    def _room(self, nbytes: Dim, most: int) -> Dim:
        """Room for the limits of the counts, unless that would waste much."""
        if symbols_of([nbytes]).isdisjoint(self.counts):
            return nbytes
        room = upper_bound(nbytes, {symbol: count.limit for symbol, count in self.counts.items()})
        if isinstance(room, int):
            is_modest = room <= most
        else:
            many = 2**20
            for_many = substitute(nbytes, dict.fromkeys(self.counts, many))
            is_modest = isinstance(for_many, int) and for_many <= many * _MOST_ROW
        if not is_modest:
            raise UnboundedError
        return room

    def _new_symbol(self, name: str) -> Symbol:
        return Symbol(f"{name}\0{next(self._numbers)}")  # no model has such a name


def _add_on_host(out: LayerSteps, reason: str) -> None:
    """The host writes whole words, so a narrower result passes through a block of its own."""
    step = out.compute
    inputs = step.outputs + step.inputs if isinstance(step.layer, layers.ScatterND) else step.inputs
    results = [y if y.dtype.itemsize >= 4 else out.scratch("host_result", y.dtype, y.shape) for y in step.outputs]
    out.steps.append(OnHost(replace(step, inputs=inputs, outputs=tuple(results)), reason))
    for result, output in zip(results, step.outputs):
        if result is not output:
            add_copy(out, result, output)
