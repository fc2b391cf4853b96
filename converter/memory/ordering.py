"""Orders in which the nodes can run. On a branching graph they differ in how much is alive at once."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from converter.ir import Graph, Node, Symbol, Tensor
from converter.ir.dims import substitute

Needs: TypeAlias = Mapping[Node, Sequence[Node]]


def candidate_orders(graph: Graph, sizes: Mapping[Symbol, int]) -> list[tuple[Node, ...]]:
    """The source's order first. In each, whatever waits on a size or a branch that depends on data comes last."""
    definers = {symbol: node for node in graph.nodes for symbol in node.layer.defines}
    needs: dict[Node, list[Node]] = {}
    late: set[Node] = set()
    for node in graph.nodes:
        needed = [graph.producers[tensor] for tensor in node.inputs if tensor in graph.producers]
        if definers:
            needed += [definers[symbol] for symbol in sorted(node.needed_symbols, key=repr) if symbol in definers]
        needs[node] = list(dict.fromkeys(needed))
        if node.layer.defines or node.subgraphs or not late.isdisjoint(needed):
            late.add(node)
    orders = [graph.nodes, _depth_first(graph, needs, 1), _depth_first(graph, needs, -1), _greedy(graph, needs, sizes)]
    # The late ones keep the source's order, in which each guard is checked before the layers that rely on it.
    tail = [node for node in graph.nodes if node in late]
    return list(dict.fromkeys((*(node for node in order if node not in late), *tail) for order in orders))


def _depth_first(graph: Graph, needs: Needs, direction: int) -> list[Node]:
    """Finishes one branch before it starts the next, taking a node's inputs from the left (1) or the right (-1)."""
    needed = {other for others in needs.values() for other in others}
    stack = [node for node in graph.nodes if node not in needed][::-direction]
    entered: set[Node] = set()
    order: dict[Node, None] = {}
    while stack:
        if stack[-1] in entered:
            order.setdefault(stack.pop())
        else:
            entered.add(stack[-1])
            stack += [other for other in needs[stack[-1]][::-direction] if other not in order]
    return list(order)


def _greedy(graph: Graph, needs: Needs, sizes: Mapping[Symbol, int]) -> list[Node]:
    """Runs next the node that, when it became ready, would add the fewest bytes."""
    unread = Counter(tensor for node in graph.nodes for tensor in set(node.inputs))
    unread.update(graph.results)
    waiting = {node: len(needs[node]) for node in graph.nodes}
    positions = {node: position for position, node in enumerate(graph.nodes)}
    followers = defaultdict(list)
    for node in graph.nodes:
        for other in needs[node]:
            followers[other].append(node)

    def nbytes(tensor: Tensor) -> int:
        size = substitute(tensor.type.nbytes, sizes)
        return size if isinstance(size, int) and tensor.value is None else 0

    def priority(node: Node) -> tuple[int, int]:
        freed = sum(nbytes(tensor) for tensor in set(node.inputs) if unread[tensor] == 1)
        return sum(map(nbytes, node.outputs)) - freed, positions[node]

    ready = sorted(priority(node) for node in graph.nodes if not waiting[node])
    order = []
    while ready:
        order.append(node := graph.nodes[heapq.heappop(ready)[1]])
        unread.subtract(set(node.inputs))
        for follower in followers[node]:
            waiting[follower] -= 1
            if not waiting[follower]:
                heapq.heappush(ready, priority(follower))
    return order
