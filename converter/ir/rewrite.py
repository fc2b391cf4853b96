"""Passes do not edit a graph. They write it anew through a builder, which checks it, folds it and drops dead layers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from converter.ir.builder import Builder
from converter.ir.dims import Dim, Symbol
from converter.ir.graph import Graph, Node, Tensor
from converter.ir.layer import Nested, as_tuple
from converter.ir.layers import ReadSizes
from converter.ir.types import TensorType

Rule: TypeAlias = Callable[[Builder, Node, Sequence[Tensor]], Tensor | tuple[Tensor, ...] | None]
"""`rule(b, old node, new inputs)` gives what replaces the node's outputs, or None to keep the layer.

It looks back with `b.producer`, and ahead with the old graph's `readers`. It must take sizes from `node.layer` and
the new inputs: the old tensors' types may hold symbols that the new graph has renamed.
"""


def rewrite(graph: Graph, rule: Rule | None = None, inline: Callable[[Nested], Graph | None] | None = None) -> Graph:
    """A new graph with `rule` applied to each node in order, in subgraphs too. It takes time linear in the nodes.

    Where `inline` picks a subgraph of a layer, that subgraph takes the layer's place.
    """
    return rewrite_between(graph, lambda b, old: declare_input(b, graph, old), lambda b, name, y: y, rule, inline)


def rewrite_between(
    graph: Graph,
    enter: Callable[[Builder, Tensor], Tensor],
    leave: Callable[[Builder, str, Tensor], Tensor],
    rule: Rule | None = None,
    inline: Callable[[Nested], Graph | None] | None = None,
) -> Graph:
    """As `rewrite`, where `enter` gives what stands for each old input, and `leave` what each output becomes."""
    b = Builder()
    b.metadata.update(graph.metadata)
    inputs = [enter(b, tensor) for tensor in graph.inputs]
    inputs += [b.read_state(state.name, state.initial, state.read.quantization) for state in graph.states]
    results = _Replayer(b, rule, inline).replay(graph, *inputs)
    for state, written in zip(graph.states, results[len(graph.outputs) :]):
        b.write_state(state.name, written)
    return b.finish({name: leave(b, name, result) for name, result in zip(graph.outputs, results)})


def declare_input(b: Builder, graph: Graph, tensor: Tensor) -> Tensor:
    """An input like `tensor`, with the aliases that its name has in `graph`."""
    aliases = [alias for alias, name in graph.aliases.items() if name == tensor.name]
    return b.input(tensor.name, tensor.dtype, tensor.shape, tensor.quantization, aliases)


class _Replayer:
    def __init__(self, b: Builder, rule: Rule | None, inline: Callable[[Nested], Graph | None] | None) -> None:
        self.b, self.rule, self.inline = b, rule, inline
        self.sizes: dict[Symbol, Dim] = {}  # for the old graph's symbols that depend on data

    def replay(self, graph: Graph, *inputs: Tensor) -> tuple[Tensor, ...]:
        old_inputs = (*graph.inputs, *(state.read for state in graph.states))
        new = dict(zip(old_inputs, inputs, strict=True))
        self._follow(graph.symbols, old_inputs, inputs)
        self._carry_guards(graph, None)
        for node in graph.nodes:
            with self.b.source(*node.origins):
                outputs = self._replay_node(node, [new.get(tensor, tensor) for tensor in node.inputs])
            self._follow(node.layer.defines, node.outputs, outputs)
            if node.layer.defines:
                self._carry_guards(graph, node)
            for old, output in zip(node.outputs, outputs, strict=True):
                new[old] = output
                output.name = output.name or old.name
                if old.quantization and not output.quantization:
                    output.type = TensorType(output.dtype, output.shape, old.quantization)
        return tuple(new.get(tensor, tensor) for tensor in graph.results)

    def _replay_node(self, node: Node, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        layer = node.layer
        if isinstance(layer, ReadSizes):
            values = self.b.sizes(inputs[0])
            self.sizes.update(zip(layer.names, values if layer.names[0].signed else self.b.as_sizes(values)))
            return ()
        if isinstance(layer, Nested):
            chosen = self.inline(layer) if self.inline else None
            if chosen:
                return self.replay(chosen, *inputs)
            return layer.substitute(self.sizes).rebuild(self.b, self.replay, *inputs)
        self.sizes.update((symbol, self.b.fresh_symbol()) for symbol in layer.defines)
        if (renamed := layer.substitute(self.sizes)) is not layer:
            node = replace(node, layer=renamed)
        replacement = self.rule(self.b, node, inputs) if self.rule else None
        return self.b.apply_all(node.layer, *inputs) if replacement is None else as_tuple(replacement)

    def _follow(self, symbols: Sequence[Symbol], old: Sequence[Tensor], new: Sequence[Tensor]) -> None:
        """Notes what has become of the symbols that the old tensors bound."""
        for before, after in zip(old, new) if symbols else ():
            for dim, size in zip(before.shape, after.shape):
                if isinstance(dim, Symbol) and dim in symbols:
                    self.sizes[dim] = size

    def _carry_guards(self, graph: Graph, node: Node | None) -> None:
        with self.b.source():
            for guard in graph.guards_after[node]:
                self.b.check.guard(guard.substitute(self.sizes))
