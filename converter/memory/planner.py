"""Chooses the order of the nodes, the aliases and the placement."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate

from converter.errors import UnsupportedError
from converter.ir import Graph, Node, Symbol, layers, typical_sizes
from converter.memory.aliasing import Aliasing
from converter.memory.ordering import candidate_orders
from converter.memory.placement import placement_order
from converter.memory.plan import Buffer, Plan, Target, live_bytes, peak_bytes


def plan_memory(graph: Graph, target: Target) -> Plan:
    """Of the plans that it tries, the one with the lowest peak at typical sizes."""
    sizes = typical_sizes(graph)
    candidates = (_alias(replace(graph, nodes=order), target, sizes) for order in candidate_orders(graph, sizes))
    best = min(candidates, key=lambda candidate: peak_bytes(candidate.nbytes(sizes)))
    buffers = placement_order(best.nbytes(sizes))
    plan = Plan(
        best.graph, best.views, best.aliases, frozenset(best.free), best.scratch, buffers, target.alignment, sizes
    )
    if target.max_arena_bytes is not None and (needed := plan.layout().arena_bytes) > target.max_arena_bytes:
        raise UnsupportedError(
            f"the model needs {needed:,} bytes at once, and the target has {target.max_arena_bytes:,}",
            hint="choose smaller inputs with --input-shape",
        )
    return plan


def _alias(graph: Graph, target: Target, sizes: Mapping[Symbol, int]) -> Aliasing:
    """Writing into a Concat saves copies, but keeps the whole result alive from its first part on.

    So it is done for all of them, or else for those that stay clear of the steps where that raised the peak.
    """
    concats = [node for node in graph.nodes if isinstance(node.layer, layers.Concat)]
    into_all = Aliasing(graph, target, concats)
    if not any(alias.reason == "concat" for alias in into_all.aliases.values()):
        return into_all
    into_none = Aliasing(graph, target, [])
    limit, live = peak_bytes(into_none.nbytes(sizes)), live_bytes(into_all.nbytes(sizes))
    if max(live) <= limit:
        return into_all
    crowded_before = [0, *accumulate(nbytes > limit for nbytes in live)]

    def is_clear(concat: Node) -> bool:
        view = into_all.views.get(concat.outputs[0])
        buffer = view and view.storage
        return isinstance(buffer, Buffer) and crowded_before[buffer.first] == crowded_before[buffer.last + 1]

    into_some = Aliasing(graph, target, list(filter(is_clear, concats)))
    return into_some if peak_bytes(into_some.nbytes(sizes)) <= limit else into_none
