"""Chooses the chains of layers to stream, so that the arena fits a budget."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from converter.errors import UnsupportedError
from converter.ir import Node, Tensor
from converter.memory.plan import Plan, Target, live_bytes
from converter.memory.planner import plan_memory
from converter.memory.streaming import Stage, Streamed, plan_stream

_MOST_STAGES = 40
_ESTIMATED_STEPS = 6  # of a chain's outputs; the rings have their full sizes after the first few
_ATTEMPTS = 8


class _Chain(NamedTuple):
    """The nodes from `start` up to `end`. A single one is not streamed."""

    start: int
    end: int
    whole_bytes: int
    """Of the whole tensors that are alive while it runs. Its rings come on top."""


def plan_within(
    whole: Plan,
    target: Target,
    budget: int,
    as_stage: Callable[[Node], Stage | None],
    arena_bytes: Callable[[Plan], int],
) -> Plan:
    """The plan that streams the fewest layers and fits. `whole` streams none, and its sizes must be fixed."""
    if arena_bytes(whole) <= budget:
        return whole
    chooser = _Chooser(whole, target, as_stage)
    limit = budget
    for _ in range(_ATTEMPTS):  # The estimates know nothing of gaps between buffers.
        plan = chooser.plan(limit)
        if plan is None:
            break
        if arena_bytes(plan) <= budget:
            return plan
        limit -= arena_bytes(plan) - budget
    smallest = min(whole, chooser.plan(chooser.least_limit()) or whole, key=arena_bytes)
    if (least := arena_bytes(smallest)) <= budget:
        return smallest
    raise UnsupportedError(
        f"the model needs at least {least:,} bytes, which is set by {_name_peak(smallest)}",
        hint=f"give --ram-budget {least}, or make the model smaller with --input-shape or --quantize int8",
    )


def _name(node: Node) -> str:
    """TFLite joins the names of fused operators with semicolons."""
    return repr(node.name.split(";")[0] or node.layer.title(*node.inputs))


def _name_peak(plan: Plan) -> str:
    live = live_bytes(plan.layout().nbytes)[1 : len(plan.graph.nodes) + 1]
    node = plan.graph.nodes[live.index(max(live))]
    if isinstance(node.layer, Streamed):
        first, *_, last = (_name(stage.node) for stage in node.layer.stream.stages)
        return f"the layers from {first} to {last}"
    return f"the layer {_name(node)}"


class _Chooser:
    def __init__(self, whole: Plan, target: Target, as_stage: Callable[[Node], Stage | None]) -> None:
        self._graph, self._target, nodes = whole.graph, target, whole.graph.nodes
        self._stages = [as_stage(node) for node in nodes]
        self._last_reads = {x: index for index, node in enumerate(nodes) for x in node.inputs}
        self._last_reads.update(dict.fromkeys(self._graph.results, len(nodes)))
        self._ring_bytes: dict[_Chain, int] = {}
        self._nbytes = whole.layout().nbytes
        live = live_bytes(self._nbytes) + [0] * len(nodes)
        self._chains = [
            [_Chain(start, start + 1, live[start + 1]), *self._longer(start)] for start in range(len(nodes))
        ]

    def least_limit(self) -> int:
        least = [0] * (len(self._chains) + 1)
        for start in reversed(range(len(self._chains))):
            single, *longer = self._chains[start]
            least[start] = max(single.whole_bytes, least[single.end])
            for chain in sorted(longer, key=lambda chain: max(chain.whole_bytes, least[chain.end])):
                if max(chain.whole_bytes, least[chain.end]) < least[start]:
                    least[start] = min(least[start], max(self._estimate(chain), least[chain.end]))
        return least[0]

    def plan(self, limit: int) -> Plan | None:
        """Of the ways to cut the nodes into chains within the limit, the one that streams the fewest."""
        best: dict[int, tuple[int, _Chain | None]] = {len(self._chains): (0, None)}
        for start in reversed(range(len(self._chains))):
            possible = [chain for chain in self._chains[start] if chain.whole_bytes <= limit and chain.end in best]
            for streamed, candidate in sorted(
                (best[chain.end][0] + chain.end - start - 1, chain) for chain in possible
            ):
                if self._estimate(candidate) <= limit:
                    best[start] = streamed, candidate
                    break
        if 0 not in best:
            return None
        nodes, chain = [], best[0][1]
        while chain:
            nodes.append(self._node(chain))
            chain = best[chain.end][1]
        return plan_memory(replace(self._graph, nodes=tuple(nodes)), self._target)

    def _estimate(self, chain: _Chain) -> int:
        """Of all that is alive while it runs. It takes time, so it is made only for chains that might be chosen."""
        if chain.end - chain.start > 1 and chain not in self._ring_bytes:
            stages = list(filter(None, self._stages[chain.start : chain.end]))
            stream = plan_stream(stages, self._outputs(stages, chain.end), self._target.alignment, _ESTIMATED_STEPS)
            self._ring_bytes[chain] = stream.nbytes
        return chain.whole_bytes + self._ring_bytes.get(chain, 0)

    def _node(self, chain: _Chain) -> Node:
        nodes = self._graph.nodes[chain.start : chain.end]
        if len(nodes) == 1:
            return nodes[0]
        stages = list(filter(None, self._stages[chain.start : chain.end]))
        stream = plan_stream(stages, self._outputs(stages, chain.end), self._target.alignment)
        origins = tuple(origin for node in nodes for origin in node.origins)
        return Node(Streamed(stream), tuple(stream.inputs), tuple(stream.outputs), origins)

    def _outputs(self, stages: Sequence[Stage], end: int) -> list[Tensor]:
        return [stage.output for stage in stages if self._last_reads.get(stage.output, end) >= end]

    def _longer(self, start: int) -> Iterator[_Chain]:
        """The chains of several nodes from there. All that was alive before one stays so until its end."""
        before = sum(size for buffer, size in self._nbytes.items() if buffer.first <= start < buffer.last)
        stages: list[Stage] = []
        for stage in self._stages[start : start + _MOST_STAGES]:
            if stage is None or not _can_follow(stage, stages):
                return
            stages.append(stage)
            if len(stages) > 1:
                outputs = self._outputs(stages, start + len(stages))
                yield _Chain(start, start + len(stages), before + sum(int(y.type.nbytes) for y in outputs))


def _can_follow(stage: Stage, earlier: Sequence[Stage]) -> bool:
    """What it reads from the same chain, it must read by rows, from a stage that gives rows."""
    made = [other for other in earlier if other.output in stage.node.inputs]
    return all(other.gives_rows and other.output in stage.by_rows for other in made)
