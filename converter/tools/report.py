"""Describes a graph and its memory plan as plain data, for `inspect` and for a package's manifest."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from converter.ir import Dim, Graph, Labels, Node, Symbol, Tensor, format_layer, typical_sizes
from converter.ir.dims import format_dim, substitute
from converter.ir.layers import Gather, GatherND, NonMaxSuppression, Quantized, TopK

if TYPE_CHECKING:
    from converter.memory import Plan


def describe_interface(graph: Graph) -> dict[str, Any]:
    return {
        "inputs": [_describe_tensor(tensor.name, tensor) for tensor in graph.inputs],
        "outputs": [_describe_tensor(name, tensor) for name, tensor in graph.outputs.items()],
        "detections": detection_outputs(graph),
        "states": [_describe_tensor(state.name, state.read) for state in graph.states],
        "input_aliases": dict(graph.aliases),
        "metadata": dict(graph.metadata),
        "typical_sizes": {symbol.name: size for symbol, size in typical_sizes(graph).items()},
    }


def detection_outputs(graph: Graph) -> list[str]:
    """The outputs whose rows were chosen by their scores, so that a tiny error may change their order."""
    ranks: set[Tensor] = set()
    chosen: set[Tensor] = set()
    for node in graph.nodes:
        kinds = {type(node.layer), *(type(inner.layer) for body in node.subgraphs for inner in body.walk())}
        picks_by_rank = not kinds.isdisjoint([Gather, GatherND]) and not ranks.isdisjoint(node.inputs)
        if NonMaxSuppression in kinds or picks_by_rank or not chosen.isdisjoint(node.inputs):
            chosen.update(node.outputs)
        elif TopK in kinds or not ranks.isdisjoint(node.inputs):
            ranks.update(node.outputs)
    has_detections = not chosen.isdisjoint(graph.outputs.values())
    return [name for name, y in graph.outputs.items() if y in chosen or (has_detections and y in ranks)]


def describe(graph: Graph, plan: Plan) -> dict[str, Any]:
    """The layers are those of `graph`, as it was read. The memory is that of `plan`, which may have optimized it."""
    labels = Labels(graph)
    layers = [_describe_node(node, labels, plan.typical_sizes) for node in graph.nodes]
    return {
        **describe_interface(graph),
        "guards": [str(guard) for guard in graph.guards],
        "layers": layers,
        "parameters": _count_parameters(graph.nodes),
        "flops": sum(layer["flops"] or 0 for layer in layers),
        "memory": _describe_memory(plan),
    }


def summarize(report: Mapping[str, Any]) -> Iterator[str]:
    """The totals of a report, in a few lines."""
    memory = report["memory"]
    if sizes := ", ".join(f"{name} = {size}" for name, size in report["typical_sizes"].items()):
        yield f"With {sizes}:"
    yield f"{len(report['layers']):,} layers, {report['parameters']:,} parameters, {report['flops']:,} FLOPs"
    yield (
        f"arena {memory['arena_bytes']:,} bytes on {memory['target']} "
        f"(lower bound {memory['lower_bound_bytes']:,}; without a plan {memory['unplanned_bytes']:,})"
    )


def format_type(tensor: Mapping[str, Any]) -> str:
    text = f"{tensor['dtype']}[{', '.join(map(str, tensor['shape']))}]"
    match tensor.get("quantization"):
        case {"scales": [scale], "zero_points": [zero_point]}:
            return f"{text} scale {scale:.6g} zero {zero_point}"
    return text


def _describe_tensor(name: str, tensor: Tensor) -> dict[str, Any]:
    quantization = {"quantization": asdict(tensor.quantization)} if tensor.quantization else {}
    return _describe_type(name, tensor) | quantization


def _describe_type(name: str, tensor: Tensor) -> dict[str, Any]:
    shape = [dim if isinstance(dim, int) else format_dim(dim, lambda symbol: symbol.name) for dim in tensor.shape]
    return {"name": name, "dtype": str(tensor.dtype), "shape": shape}


def _describe_node(node: Node, labels: Labels, sizes: Mapping[Symbol, int]) -> dict[str, Any]:
    return {
        "name": node.name,
        "type": type(node.layer).__name__,
        "title": node.layer.title(*node.inputs),
        "definition": format_layer(node.layer),
        "source": [asdict(origin) for origin in node.origins],
        "inputs": [labels[tensor] for tensor in node.inputs if tensor.value is None],
        "constants": [_describe_type(x.name, x) for x in node.inputs if x.value is not None],
        "outputs": [_describe_tensor(labels[tensor], tensor) for tensor in node.outputs],
        "parameters": _count_parameters([node]),
        "flops": _at(node.flops, sizes),
    }


def _describe_memory(plan: Plan) -> dict[str, Any]:
    graph, layout, labels = plan.graph, plan.layout(), Labels(plan.graph)
    tensors = [*graph.inputs, *(tensor for node in graph.nodes for tensor in node.outputs)]
    unplanned = [-(-(_at(x.type.nbytes, plan.typical_sizes) or 0) // plan.alignment) * plan.alignment for x in tensors]
    held = defaultdict(list)
    for tensor in filter(plan.views.__contains__, tensors):
        held[plan.views[tensor].storage].append(labels[tensor])
    changes = [0] * (len(graph.nodes) + 3)
    for buffer, nbytes in layout.nbytes.items():
        changes[buffer.first] += nbytes
        changes[buffer.last + 1] -= nbytes
    return {
        "arena_bytes": layout.arena_bytes,
        "lower_bound_bytes": layout.lower_bound_bytes,
        "unplanned_bytes": sum(unplanned) + sum(layout.nbytes[buffer] for buffer in plan.scratch.values()),
        "aliases": [
            {"tensor": labels[tensor], "of": labels[alias.of], "reason": alias.reason}
            for tensor in tensors
            if (alias := plan.aliases.get(tensor))
        ],
        "steps": ["the inputs", *(node.name or node.layer.title(*node.inputs) for node in graph.nodes), "the outputs"],
        "peak_step": list(accumulate(changes)).index(layout.lower_bound_bytes),
        "buffers": [
            {"offset": offset, "bytes": layout.nbytes[b], "first": b.first, "last": b.last, "tensors": held[b]}
            for b, offset in layout.offsets.items()
        ],
    }


def _count_parameters(nodes: Iterable[Node]) -> int:
    return sum(int(tensor.size) for tensor in set(_weights(nodes)))


def _weights(nodes: Iterable[Node]) -> Iterator[Tensor]:
    """Without scalars, which are options such as a slope, and with one of a quantized operator's two forms."""
    for node in nodes:
        yield from (tensor for tensor in node.inputs if tensor.value is not None and tensor.rank)
        for graph in [node.layer.real] if isinstance(node.layer, Quantized) else node.subgraphs:
            yield from _weights(graph.nodes)


def _at(dim: Dim, sizes: Mapping[Symbol, int]) -> int | None:
    """None for what depends on data."""
    value = substitute(dim, sizes)
    return value if isinstance(value, int) else None
