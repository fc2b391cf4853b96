"""Writes model.py, with one call for each layer, and plan.py, with the guards and the buffers."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from converter.ir import Graph, Layer, Node, Symbol, Tensor, layers
from converter.memory import Plan
from converter.packaging.package import fetch_sizes, indent, label, model_attributes, plan_module, write_package
from converter.packaging.spelling import Code, Spelling
from converter.packaging.weights import Weights
from converter.plugins import EmitRequest
from converter_to_numpy.arguments import Arguments, scalar_type
from converter_to_numpy.selection import Call, choose_call, evaluation_inputs

Lines: TypeAlias = Iterator[str]

_RESERVED = "Branch Loop Subgraph arena b finish kernels layers net plan states view weights"


def write_model(plan: Plan, request: EmitRequest, *, winograd: bool) -> None:
    spell, weights = Spelling(_RESERVED.split(), plan.graph.symbols), Weights(request.weights_dtype)
    arguments = Arguments(plan, spell, weights)
    files = {
        "model.py": "\n".join(_ModelWriter(arguments, winograd).module()) + "\n",
        "plan.py": plan_module(plan.graph, plan.buffers, spell),
    }
    files |= {f"{name}.py": excerpt.text() for name, excerpt in arguments.excerpts.items() if excerpt}
    write_package(request.path, files, Path(__file__).with_name("runtime"), weights)


class _ModelWriter:
    def __init__(self, arguments: Arguments, winograd: bool) -> None:
        self.arguments, self.plan, self.spell, self.winograd = arguments, arguments.plan, arguments.spell, winograd
        self._from_network = {"view"}
        self._has_guards = False

    def module(self) -> Lines:
        graph, network = self.plan.graph, list(self._network())  # first, since it decides what is imported
        copied = [name for name, excerpt in self.arguments.excerpts.items() if excerpt]
        yield '"""The network, layer by layer under the names that the source model has."""'
        yield "\nimport numpy as np\n"
        yield f"from . import {', '.join([*copied, 'plan'])}"
        if self._has_guards:
            yield "from .runtime.base import require"
        yield "from .runtime.model import NumpyModel"
        yield f"from .runtime.network import {', '.join(sorted(self._from_network))}"
        yield f"\n\ndef {self.spell.call('network', Code('net, arena, weights, states'), *graph.symbols)}:"
        purpose = '"""Binds the layers, once for each input shape. Any in `finish` have sizes that depend on data."""'
        yield from indent([purpose, *fetch_sizes(graph, self.spell, "plan."), *network])
        yield "\n\nclass Model(NumpyModel):"
        yield from indent([*model_attributes(graph, self.arguments.weights), "_network = staticmethod(network)"])

    def _network(self) -> Lines:
        graph = self.plan.graph
        first_late = next((index for index, node in enumerate(graph.nodes) if node.layer.defines), len(graph.nodes))
        yield f"b = arena.place({self.spell.call('plan.buffers', *graph.symbols)})"
        yield from (f"{self.arguments.declare(x)} = {self.arguments.place(x)}" for x in graph.inputs)
        yield from self._nodes(graph, graph.nodes[:first_late])
        yield from ("", "def finish(net):")
        yield from indent([*self._nodes(graph, graph.nodes[first_late:]), f"return {self._list(graph.results)}", ""])
        yield f"return {self._list(graph.inputs)}, finish"

    def _block(self, graph: Graph, layer_name: str) -> Lines:
        """A subgraph as a nested function. Its parameters hide those of the outer tensors that they stand for."""
        variables, name = self.arguments.variables, self.spell.name(graph, f"{layer_name} block")
        hidden = {tensor: variables[tensor] for tensor in graph.inputs if tensor in variables}
        yield from ("", f"def {self.spell.call(name, Code('net'), *map(self.arguments.declare, graph.inputs))}:")
        yield from indent(self._new_sizes(graph, None, graph.symbols, graph.inputs))
        yield from indent([*self._nodes(graph, graph.nodes), f"return {self._list(graph.results)}", ""])
        variables.update(hidden)

    def _nodes(self, graph: Graph, nodes: Iterable[Node]) -> Lines:
        for node in nodes:
            yield from self._node(graph, node)
            yield from self._new_sizes(graph, node, node.layer.defines, node.outputs)

    def _node(self, graph: Graph, node: Node) -> Lines:
        targets = ", ".join(self.arguments.declare(tensor, node.name) for tensor in node.outputs)
        if isinstance(node.layer, layers.ReadSizes):
            yield f"{self._list(node.layer.names)} = np.ravel({self.arguments.read(node.inputs[0])}).tolist()"
        elif node in self.plan.free:
            yield f"{targets} = {self.arguments.place(node.outputs[0])}"
        elif call := choose_call(node, graph, self.winograd):
            yield f"{targets} = {self._kernel_call(node, call)}"
        else:
            for subgraph in node.subgraphs:
                yield from self._block(subgraph, node.name)
            yield f"[{targets}] = {self._evaluation_call(node)}"

    def _new_sizes(
        self, graph: Graph, node: Node | None, symbols: Sequence[Symbol], tensors: Iterable[Tensor]
    ) -> Lines:
        """Takes `symbols` from the shapes of `tensors`, and checks the guards that waited for them."""
        axes = {dim: (tensor, axis) for tensor in tensors for axis, dim in enumerate(tensor.shape) if dim in symbols}
        for symbol, (tensor, axis) in axes.items():
            yield f"{self.spell.literal(symbol)} = {self.arguments.read(tensor)}.shape[{axis}]"
        for guard in graph.guards_after[node]:
            self._has_guards = True
            yield self.spell.guard(guard)

    def _kernel_call(self, node: Node, call: Call) -> Code:
        arguments = list(map(self.arguments.read, [call.kernel, *call.inputs]))
        options = {key: self.arguments.read(value) for key, value in call.options.items()}
        if node in self.plan.scratch:
            options["scratch"] = self.arguments.read(self.plan.scratch[node])
        elif call.scratch_bytes != 0:
            options["scratch"] = self.spell.call("np.empty", call.scratch_bytes, Code("np.uint8"))
        out = self.arguments.place(node.outputs[0])
        return self.spell.call("net.layer", label(node.origins), *arguments, **options, out=out)

    def _evaluation_call(self, node: Node) -> Code:
        function, inputs = self._function(node.layer), map(self.arguments.read, evaluation_inputs(node))
        out = [None if set(x.shape) & set(node.layer.defines) else self.arguments.place(x) for x in node.outputs]
        return self.spell.call("net.evaluate", label(node.origins), function, *inputs, out=out)

    def _function(self, layer: Layer) -> Code:
        match layer:
            case layers.Elementwise(function):
                return self.arguments.function("layers", layers.FUNCTIONS[function].evaluate)
            case layers.If():
                return self._runtime_call("Branch", *map(self._subgraph, layer.subgraphs))
            case layers.While(body=body, carried=carried):
                collects = [(scalar_type(x.dtype), x.shape) for x in body.results[1 + carried :]]
                return self._runtime_call("Loop", self._subgraph(body), carries=carried, collects=collects)
        return self.arguments.evaluation(layer)

    def _subgraph(self, graph: Graph) -> Code:
        is_fixed = not graph.symbols and not any(node.layer.defines for node in graph.nodes)
        return self._runtime_call("Subgraph", self.spell.name(graph, ""), fixed=is_fixed)

    def _runtime_call(self, name: str, *arguments: object, **keywords: object) -> Code:
        self._from_network.add(name)
        return self.spell.call(name, *arguments, **keywords)

    def _list(self, values: Iterable[object]) -> str:
        return self.spell.literal(self.arguments.read(list(values)))
