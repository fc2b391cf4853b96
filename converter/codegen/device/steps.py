"""The steps of a GPU program, and a builder for those of one layer."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from converter.codegen.device.kernel import DeviceKernel
from converter.codegen.device.naming import operand_names
from converter.codegen.device.upper_bounds import upper_bound
from converter.codegen.program import Allocate, Assign, Compute, Operand, Read, Release
from converter.ir import Dim, Guard, Shape, Symbol
from converter.ir.dims import maximum, product, symbols_of
from converter.memory import contiguous_strides


class Count(NamedTuple):
    """A size that a kernel has found, and that is still on the device. The host knows only its limit."""

    operand: Operand
    limit: Dim


@dataclass(frozen=True)
class Launch:
    kernel: DeviceKernel
    workgroups: Dim
    """Enough for the limits of the counts. Those that turn out to have no work return at once."""
    compute: Compute
    """The layer that it is a part of."""
    names: Sequence[tuple[Operand, str]]
    counts: Mapping[Symbol, Count]


@dataclass(frozen=True)
class OnHost:
    compute: Compute
    reason: str


@dataclass(frozen=True)
class If:
    condition: Dim
    """True unless zero."""
    then: Sequence[DeviceStep]
    otherwise: Sequence[DeviceStep]


@dataclass(frozen=True)
class While:
    condition: Dim
    body: Sequence[DeviceStep]


@dataclass(frozen=True)
class Choice:
    """Ways to compute one layer. The first is taken, unless a measurement on the device has found a quicker one."""

    options: Sequence[Sequence[DeviceStep]]


DeviceStep: TypeAlias = Launch | OnHost | If | While | Choice | Guard | Assign | Read | Allocate | Release


def walk(steps: Sequence[DeviceStep]) -> Iterator[DeviceStep]:
    for step in steps:
        yield step
        if isinstance(step, If):
            yield from walk([*step.then, *step.otherwise])
        elif isinstance(step, While):
            yield from walk(step.body)
        elif isinstance(step, Choice):
            yield from walk([part for option in step.options for part in option])


class LayerSteps:
    """Gathers the launches of one layer, and the memory through which they pass their results."""

    def __init__(self, compute: Compute, counts: Mapping[Symbol, Count], new_symbol: Callable[[str], Symbol]) -> None:
        self.compute, self.new_symbol = compute, new_symbol
        self.steps: list[DeviceStep] = []
        self.found_counts: dict[Symbol, Count] = {}
        used = symbols_in(compute)
        self._counts = {symbol: count for symbol, count in counts.items() if symbol in used}
        self._names = operand_names(compute) + [(count.operand, "count") for count in self._counts.values()]
        self._scratch: list[Symbol] = []

    def at_most(self, dim: Dim) -> Dim:
        """What the host must assume of a size, which may depend on counts."""
        return upper_bound(dim, {symbol: count.limit for symbol, count in self._counts.items()})

    def launch(self, kernel: DeviceKernel) -> None:
        if (workgroups := self.at_most(product(kernel.groups))) != 0:
            self.steps.append(Launch(kernel, workgroups, self.compute, self._names, self._counts))

    def name(self, operand: Operand, name: str) -> None:
        """What the kernels call a tensor that is not one of the layer's own."""
        self._names.append((operand, name))

    def assign(self, symbol: Symbol, value: Dim) -> None:
        self.steps.append(Assign(symbol, value))

    def scratch(self, name: str, dtype: DTypeLike, shape: Shape) -> Operand:
        """A tensor that starts with any contents, and lasts until the end of the enclosing `scope`."""
        self._scratch.append(block := self.new_symbol(name))
        return self._allocate(block, name, dtype, shape)

    def count(self, symbol: Symbol, limit: Dim) -> Operand:
        """The int32 into which a kernel must store the size that the layer defines."""
        operand = self._allocate(self.new_symbol("count"), "found_count", np.int32, ())
        self.found_counts[symbol] = Count(operand, self.at_most(limit))
        return operand

    @contextmanager
    def scope(self) -> Iterator[list[DeviceStep]]:
        """Gathers steps in a list of their own, which ends by releasing their scratch memory."""
        outer_steps, outer_scratch, self.steps, self._scratch = self.steps, self._scratch, [], []
        yield self.steps
        self.steps += map(Release, self._scratch)
        self.steps, self._scratch = outer_steps, outer_scratch

    @contextmanager
    def repeat(self, condition: Dim) -> Iterator[None]:
        """The steps are taken while the condition is not zero."""
        with self.scope() as body:
            yield
        self.steps.append(While(condition, body))

    def either(self, condition: Dim, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        """Only one of the two is written if the condition is fixed."""
        if isinstance(condition, int):
            (then if condition else otherwise)()
        else:
            self.steps.append(If(condition, self._gathered(then), self._gathered(otherwise)))

    def choose(self, options: Sequence[Callable[[], None]]) -> None:
        if len(options) == 1:
            options[0]()
        else:
            self.steps.append(Choice([self._gathered(option) for option in options]))

    def _gathered(self, write: Callable[[], None]) -> list[DeviceStep]:
        with self.scope() as steps:
            write()
        return steps

    def _allocate(self, block: Symbol, name: str, dtype: DTypeLike, shape: Shape) -> Operand:
        operand = Operand(None, block, np.dtype(dtype), shape, contiguous_strides(shape))
        self.steps.append(Allocate(block, self.at_most(product(shape) * operand.dtype.itemsize)))
        self.name(operand, name)
        return operand


def is_above(size: Dim, limit: Dim) -> Dim:
    """A condition for the host: zero unless `size` is above `limit`."""
    return maximum(size - limit, 0)


def symbols_in(compute: Compute) -> frozenset[Symbol]:
    """Those that must be known before it runs."""
    dims = (dim for x in compute.inputs + compute.outputs for dim in (x.offset, *x.shape, *x.strides))
    return (symbols_of(dims) | compute.layer.symbols).difference(compute.layer.defines)
