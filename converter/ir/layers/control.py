"""Layers that decide what runs. `Builder.branch` and `Builder.loop` make them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from converter.ir.checks import Checks
from converter.ir.dims import Dim, Symbol
from converter.ir.layer import Nested
from converter.ir.types import Array, TensorType

if TYPE_CHECKING:
    from converter.ir.builder import Builder
    from converter.ir.graph import Graph, Tensor


@dataclass(frozen=True, eq=False, repr=False)
class _Control(Nested):
    outputs: tuple[TensorType, ...]
    fresh: tuple[Symbol, ...]
    """The dimensions of the outputs that are known only when the layer has run."""

    def infer(self, check: Checks, condition: TensorType, *inputs: TensorType) -> tuple[TensorType, ...]:
        check.that(condition == TensorType(bool, ()), f"the condition must be one boolean, but is {condition}")
        for graph in self.subgraphs:
            matches = [(x.dtype, x.rank) for x in graph.inputs] == [(x.dtype, x.rank) for x in inputs]
            check.that(matches, "the inputs do not match those of the subgraph")
        return self.outputs

    @property
    def defines(self) -> tuple[Symbol, ...]:
        return self.fresh


@dataclass(frozen=True, eq=False, repr=False)
class If(_Control):
    """Takes a condition, then the inputs that both branches have."""

    then: Graph
    otherwise: Graph

    def evaluate(self, run: Callable[..., tuple[Array, ...]], condition: Array, *inputs: Array) -> tuple[Array, ...]:
        return run(self.then if condition else self.otherwise, *inputs)

    @property
    def subgraphs(self) -> tuple[Graph, ...]:
        return self.then, self.otherwise

    def rebuild(self, b: Builder, replay: Callable[..., tuple[Tensor, ...]], *inputs: Tensor) -> tuple[Tensor, ...]:
        return b.branch(inputs[0], lambda: replay(self.then, *inputs[1:]), lambda: replay(self.otherwise, *inputs[1:]))


@dataclass(frozen=True, eq=False, repr=False)
class While(_Control):
    """Takes a first condition, the `carried` values, and what else the body reads.

    The body gives the next condition, the next carried values, and then values to collect. The outputs are the
    last carried values, then each collected value with a first axis that counts the rounds.
    """

    body: Graph
    carried: int
    rounds: Dim | None = None
    """How many it makes, where that is known beforehand."""

    def evaluate(self, run: Callable[..., tuple[Array, ...]], condition: Array, *inputs: Array) -> tuple[Array, ...]:
        values, rounds = list(inputs[: self.carried]), []
        while condition:
            condition, *values = run(self.body, *values[: self.carried], *inputs[self.carried :])
            rounds.append(values[self.carried :])
        collected = [
            np.array([items[index] for items in rounds], output.dtype).reshape(len(rounds), *output.shape[1:])
            for index, output in enumerate(self.outputs[self.carried :])
        ]
        return *values[: self.carried], *collected

    @property
    def subgraphs(self) -> tuple[Graph, ...]:
        return (self.body,)

    def rebuild(self, b: Builder, replay: Callable[..., tuple[Tensor, ...]], *inputs: Tensor) -> tuple[Tensor, ...]:
        first, others = inputs[1 : 1 + self.carried], inputs[1 + self.carried :]
        return b.loop(inputs[0], first, lambda *values: replay(self.body, *values, *others), self.rounds)
