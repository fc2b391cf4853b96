"""Tells the user which layers will be slow."""

from collections.abc import Iterator

from converter.ir import Node, layers
from converter.ir.dims import substitute, symbols_of
from converter.memory import Plan
from converter_to_c.kernels.tuned import TunedKernel

_HEAVY_OPERATIONS = 1_000_000
_HEAVY_SHARE = 0.01  # A generic kernel is some tens of times slower, so a layer of this share takes much of the time.


def slow_layers(plan: Plan) -> Iterator[str]:
    """One remark for the heavy convolutions and matrix products that have no tuned kernel, if there are any."""

    def operations(node: Node) -> int:
        count = node.flops
        return int(substitute(count, {symbol: plan.typical_sizes.get(symbol, 1) for symbol in symbols_of([count])}))

    def is_generic(node: Node) -> bool:
        head = node.layer.head if isinstance(node.layer, layers.Fused) else node.layer
        return head.sums_products and not isinstance(head, TunedKernel)

    nodes = [node for node in plan.graph.walk() if not node.subgraphs]
    least = max(_HEAVY_OPERATIONS, _HEAVY_SHARE * sum(map(operations, nodes)))
    if slow := sorted((node for node in nodes if is_generic(node) and operations(node) >= least), key=operations):
        heaviest = slow[-1]
        others = f", as do {len(slow) - 1} more" if len(slow) > 1 else ""
        yield (
            f"layer {heaviest.name!r} ({heaviest.layer.title(*heaviest.inputs)}) runs on a generic C kernel, which is "
            f"slow{others}; --to numpy may be faster"
        )
