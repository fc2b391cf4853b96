"""Writes model.py, with one call for each layer, and plan.py, with the guards and the buffers."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from converter.ir import Graph, Layer, Node, Symbol, Tensor, layers
from converter.memory import Plan
from converter.packaging.formatting import format_lines, names_in, without_unused_variables
from converter.packaging.package import (
    fetch_sizes,
    indent,
    label,
    layer_comment,
    model_attributes,
    plan_module,
    write_package,
)
from converter.packaging.spelling import Code, Spelling, identifier
from converter.packaging.weights import Weights
from converter.plugins import EmitRequest
from converter_to_numpy.arguments import Arguments, scalar_type
from converter_to_numpy.planning import lower_decomposition
from converter_to_numpy.selection import KernelCall, choose_call, evaluation_inputs

Lines: TypeAlias = Iterator[str]

_RESERVED = "Branch Loop Subgraph arena buffers kernels layers net plan remaining_layers states view weights"
_IMPORTS = {
    ".": ["kernels", "layers", "plan"],
    ".runtime.base": ["require"],
    ".runtime.model": ["NumpyModel"],
    ".runtime.network": ["Branch", "Loop", "Subgraph", "view"],
}


def write_model(plan: Plan, request: EmitRequest, *, winograd: bool) -> None:
    spell, weights = Spelling(_RESERVED.split(), plan.graph.symbols), Weights(request.weights_dtype)
    arguments = Arguments(plan, spell, weights)
    files = {
        "model.py": format_lines(_ModelWriter(arguments, request.optimize, winograd).module()),
        "plan.py": plan_module(plan.graph, plan.buffers, spell),
    }
    files |= {f"{name}.py": excerpt.text() for name, excerpt in arguments.excerpts.items() if excerpt}
    write_package(request.path, files, Path(__file__).with_name("runtime"), weights)


class _ModelWriter:
    def __init__(self, arguments: Arguments, optimize: bool, winograd: bool) -> None:
        self.arguments, self.plan, self.spell = arguments, arguments.plan, arguments.spell
        self.optimize, self.winograd = optimize, winograd

    def module(self) -> Lines:
        graph, network = self.plan.graph, list(self._network())  # first, since it names sizes and copies kernels
        network = without_unused_variables([*fetch_sizes(graph, self.spell, "plan."), *network])
        used = names_in(network)
        yield '"""The network, layer by layer under the names that the source model has."""'
        yield ""
        if "np" in used:
            yield from ("import numpy as np", "")
        for module, names in _IMPORTS.items():
            if needed := [name for name in names if name in used or name == "NumpyModel"]:
                yield f"from {module} import {', '.join(needed)}"
        yield from ("", "", f"def {self.spell.call('network', Code('net, arena, weights, states'), *graph.symbols)}:")
        purpose = '"""Adds the layers to `net`, once for each input shape, and returns the inputs and the results."""'
        yield from indent([purpose, *network])
        yield from ("", "", "class Model(NumpyModel):")
        yield from indent([*model_attributes(graph, self.arguments.weights), "_network = staticmethod(network)"])

    def _network(self) -> Lines:
        graph = self.plan.graph
        first_late = next((index for index, node in enumerate(graph.nodes) if node.layer.defines), len(graph.nodes))
        yield f"buffers = arena.place({self.spell.call('plan.buffers', *graph.symbols)})"
        yield from (f"{self.arguments.declare(x)} = {self.arguments.place(x)}" for x in graph.inputs)
        yield from self._nodes(graph, graph.nodes[:first_late])
        yield ""
        if first_late == len(graph.nodes):
            yield f"return {self._list(graph.inputs)}, {self._list(graph.results)}"
            return
        yield "def remaining_layers(net):"
        purpose = '"""From here on some sizes depend on data, so these layers are added anew on each run."""'
        body = [purpose, *self._nodes(graph, graph.nodes[first_late:]), "", f"return {self._list(graph.results)}", ""]
        yield from indent(body)
        yield f"return {self._list(graph.inputs)}, remaining_layers"

    def _block(self, graph: Graph, name: str) -> Lines:
        """A subgraph as a nested function. Its parameters hide those of the outer tensors that they stand for."""
        variables, function = self.arguments.variables, self.spell.name(graph, name)
        hidden = {tensor: variables[tensor] for tensor in graph.inputs if tensor in variables}
        yield f"def {self.spell.call(function, Code('net'), *map(self.arguments.declare, graph.inputs))}:"
        body = [*self._new_sizes(graph, None, graph.symbols, graph.inputs), *self._nodes(graph, graph.nodes)]
        body += ["", f"return {self._list(graph.results)}", ""]
        yield from indent(body if body[0] else body[1:])
        variables.update(hidden)

    def _nodes(self, graph: Graph, nodes: Iterable[Node]) -> Lines:
        for node in nodes:
            yield ""
            yield layer_comment(node, self.spell) + (" (a view, with no copy)" if node in self.plan.free else "")
            yield from self._node(graph, node)
            yield from self._new_sizes(graph, node, node.layer.defines, node.outputs)

    def _node(self, graph: Graph, node: Node) -> Lines:
        kind = type(node.layer.innermost).__name__.lower()
        targets = ", ".join(self.arguments.declare(tensor, node.name or kind) for tensor in node.outputs)
        self.arguments.layer_name = identifier(node.name) or kind
        if isinstance(node.layer, layers.ReadSizes):
            yield f"{self._list(node.layer.names)} = np.ravel({self.arguments.read(node.inputs[0])}).tolist()"
        elif node in self.plan.free:
            yield f"{targets} = {self.arguments.place(node.outputs[0])}"
        elif call := choose_call(node, graph, self.winograd):
            yield f"{targets} = {self._kernel_call(node, call)}"
        elif isinstance(node.layer, layers.IntegerOperator):
            body = lower_decomposition(node, self.optimize)
            yield from self._block(body, f"{node.name} arithmetic")
            computed = [x for x in node.inputs if x.value is None]
            yield f"[{targets}] = {self._evaluation_call(node, self._subgraph(body), computed)}"
        else:
            for subgraph in node.subgraphs:
                yield from self._block(subgraph, f"{node.name} block")
            yield f"[{targets}] = {self._evaluation_call(node, self._function(node.layer), evaluation_inputs(node))}"

    def _new_sizes(
        self, graph: Graph, node: Node | None, symbols: Sequence[Symbol], tensors: Iterable[Tensor]
    ) -> Lines:
        """Takes `symbols` from the shapes of `tensors`, and checks the guards that waited for them."""
        axes = {dim: (tensor, axis) for tensor in tensors for axis, dim in enumerate(tensor.shape) if dim in symbols}
        for symbol, (tensor, axis) in axes.items():
            yield f"{self.spell.literal(symbol)} = {self.arguments.read(tensor)}.shape[{axis}]"
        for guard in graph.guards_after[node]:
            yield self.spell.guard(guard)

    def _kernel_call(self, node: Node, call: KernelCall) -> Code:
        arguments = list(map(self.arguments.read, [call.kernel, *call.inputs]))
        options = {key: self.arguments.read(value, key) for key, value in call.options.items()}
        if node in self.plan.scratch:
            options["scratch"] = self.arguments.read(self.plan.scratch[node])
        elif call.scratch_bytes != 0:
            options["scratch"] = self.spell.call("np.empty", call.scratch_bytes, Code("np.uint8"))
        out = self.arguments.place(node.outputs[0])
        return self.spell.call("net.layer", label(node.origins), *arguments, **options, out=out)

    def _evaluation_call(self, node: Node, function: Code, inputs: Iterable[object]) -> Code:
        out = [None if set(x.shape) & set(node.layer.defines) else self.arguments.place(x) for x in node.outputs]
        return self.spell.call(
            "net.evaluate", label(node.origins), function, *map(self.arguments.read, inputs), out=out
        )

    def _function(self, layer: Layer) -> Code:
        match layer:
            case layers.Elementwise(function):
                return self.arguments.function("layers", layers.FUNCTIONS[function].evaluate)
            case layers.If():
                return self.spell.call("Branch", *map(self._subgraph, layer.subgraphs))
            case layers.While(body=body, carried=carried):
                collects = [(scalar_type(x.dtype), x.shape) for x in body.results[1 + carried :]]
                return self.spell.call("Loop", self._subgraph(body), carries=carried, collects=collects)
        return self.arguments.evaluation(layer)

    def _subgraph(self, graph: Graph) -> Code:
        is_fixed = not graph.symbols and not any(node.layer.defines for node in graph.nodes)
        return self.spell.call("Subgraph", self.spell.name(graph, ""), fixed=is_fixed)

    def _list(self, values: Iterable[object]) -> str:
        return self.spell.literal(self.arguments.read(list(values)))
