"""Chooses the order of the nodes, the aliases and the placement."""

from dataclasses import replace

from converter.errors import UnsupportedError
from converter.ir import Graph, layers, typical_sizes
from converter.memory.aliasing import Aliasing
from converter.memory.ordering import candidate_orders
from converter.memory.placement import placement_order
from converter.memory.plan import Plan, Target, aligned_sizes, peak_bytes


def plan_memory(graph: Graph, target: Target) -> Plan:
    sizes = typical_sizes(graph)
    # Writing into a Concat saves a copy, but keeps the whole result alive from its first part on.
    concat_choices = (True, False) if any(isinstance(node.layer, layers.Concat) for node in graph.nodes) else (False,)
    candidates = (
        Aliasing(ordered, target, into_concats=into_concats)
        for ordered in [replace(graph, nodes=order) for order in candidate_orders(graph, sizes)]
        for into_concats in concat_choices
    )
    best = min(candidates, key=lambda candidate: peak_bytes(aligned_sizes(candidate.buffers, sizes, target.alignment)))
    buffers = placement_order(aligned_sizes(best.buffers, sizes, target.alignment))
    plan = Plan(
        best.graph, best.views, best.aliases, frozenset(best.free), best.scratch, buffers, target.alignment, sizes
    )
    if target.max_arena_bytes is not None and (needed := plan.layout().arena_bytes) > target.max_arena_bytes:
        raise UnsupportedError(
            f"the model needs {needed:,} bytes at once, and the target has {target.max_arena_bytes:,}; "
            "choose smaller inputs with --input-shape"
        )
    return plan
