"""Writes model.py: the network as a function with one call for each layer, and the class `Model`."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from converter.emitting import Code, Excerpt, Spelling, Weights, model_attributes, write_package
from converter.ir import DType, Graph, Layer, Node, Symbol, Tensor, layers
from converter.memory import Buffer, Plan
from converter.plugins import EmitRequest
from converter_to_numpy.kernels.windows import Window
from converter_to_numpy.selection import Call, Packed, choose_call, evaluation_inputs

Lines: TypeAlias = Iterator[str]

_RESERVED = [
    "Branch",
    "Loop",
    "Subgraph",
    "arena",
    "b",
    "buffers",
    "finish",
    "kernels",
    "layers",
    "net",
    "states",
    "view",
    "weights",
]


def write_model(plan: Plan, request: EmitRequest) -> None:
    writer = ModelWriter(plan, request)
    files = {"model.py": writer.text()}
    files |= {f"{name}.py": excerpt.text() for name, excerpt in writer.excerpts.items() if excerpt}
    write_package(request.path, files, Path(__file__).with_name("runtime"), writer.weights)


class ModelWriter:
    """Writing the text also gathers the weights, and the code that the text calls."""

    def __init__(self, plan: Plan, request: EmitRequest) -> None:
        self.plan, self.spell = plan, Spelling(_RESERVED)
        self.optimize, self.weights = request.optimize, Weights(request.weights_dtype)
        self.excerpts = {
            "kernels": Excerpt("Each kernel is given its arrays once, and yields the calls that compute its layer."),
            "layers": Excerpt("The layers that have no tuned kernel, in plain NumPy."),
        }
        self._imported = {"view"}
        self._buffers = {buffer: index for index, buffer in enumerate(plan.buffers)}
        self._values = {state.read: Code(f"states[{index}]") for index, state in enumerate(plan.graph.states)}

    def text(self) -> str:
        definitions = ["\n".join(lines) for lines in (self._network(), self._buffer_table(), self._model_class())]
        head = ['"""The network, layer by layer under the names that the source model has."""', ""]
        head += ["import numpy as np", ""]
        head += [f"from . import {', '.join(copied)}"] if (copied := [k for k, v in self.excerpts.items() if v]) else []
        head += ["from .runtime.base import require"] * ("require(" in definitions[0])
        head += [
            "from .runtime.model import NumpyModel",
            f"from .runtime.network import {', '.join(sorted(self._imported))}",
        ]
        return "\n\n\n".join(["\n".join(head), *definitions]) + "\n"

    def _network(self) -> Lines:
        graph = self.plan.graph
        first_late = next((index for index, node in enumerate(graph.nodes) if node.layer.defines), len(graph.nodes))
        body: list[str] = [*map(self.spell.guard, graph.guards_after[None])]
        body.append(f"b = arena.place({self.spell.call('buffers', *graph.symbols)})")
        body += [f"{self._declare(tensor)} = {self._place(tensor)}" for tensor in graph.inputs]
        body += self._nodes(graph, graph.nodes[:first_late])
        body += ["", "def finish(net):", *_indent(self._nodes(graph, graph.nodes[first_late:]))]
        body += [*_indent([self._return(graph)]), "", f"return {self.spell.literal(self._read(graph.inputs))}, finish"]
        yield f"def {self.spell.call('network', Code('net, arena, weights, states'), *graph.symbols)}:"
        yield '    """Binds the layers, once for each input shape. Those in `finish` are bound and run each time."""'
        yield from _indent(body)

    def _buffer_table(self) -> Lines:
        yield f"def {self.spell.call('buffers', *self.plan.graph.symbols)}:"
        yield '    """(bytes, first step, last step) of each part of the arena, in the order of placement."""'
        yield "    return ["
        rows = (self.spell.literal((buffer.nbytes, buffer.first, buffer.last)) + "," for buffer in self.plan.buffers)
        packed = " ".join(row.replace(" ", "~") for row in rows)  # so that lines break between rows
        for line in textwrap.wrap(packed, 112, break_long_words=False, break_on_hyphens=False):
            yield "        " + line.replace("~", " ")
        yield "    ]"

    def _model_class(self) -> Lines:
        yield "class Model(NumpyModel):"
        yield from _indent([*model_attributes(self.plan.graph, self.weights), "_network = staticmethod(network)"])

    def _nodes(self, graph: Graph, nodes: Iterable[Node]) -> Lines:
        for node in nodes:
            yield from self._node(graph, node)
            yield from self._bind_sizes(node.layer.defines, node.outputs)
            yield from map(self.spell.guard, graph.guards_after[node])

    def _node(self, graph: Graph, node: Node) -> Lines:
        targets = [self._declare(tensor, node.name) for tensor in node.outputs]
        if isinstance(node.layer, layers.ReadSizes):
            yield f"{self.spell.literal(list(node.layer.names))} = np.ravel({self._read(node.inputs)[0]}).tolist()"
        elif node in self.plan.free:
            yield f"{targets[0]} = {self._place(node.outputs[0])}"
        elif call := choose_call(node, graph, self.optimize):
            yield f"{targets[0]} = {self._kernel_call(node, call)}"
        else:
            for subgraph in node.subgraphs:
                yield from self._block(subgraph, node.name)
            arguments = _label(node), self._evaluation(node.layer), *map(self._option, evaluation_inputs(node))
            yield f"[{', '.join(targets)}] = {self.spell.call('net.evaluate', *arguments, out=self._places(node))}"

    def _kernel_call(self, node: Node, call: Call) -> Code:
        options = {key: self._option(value) for key, value in call.options.items()}
        if node in self.plan.scratch:
            options["scratch"] = self._storage(self.plan.scratch[node])
        elif call.scratch_bytes != 0:
            options["scratch"] = self.spell.call("np.empty", call.scratch_bytes, Code("np.uint8"))
        arguments = _label(node), self._copied("kernels", call.kernel), *map(self._option, call.inputs)
        return self.spell.call("net.layer", *arguments, **options, out=self._place(node.outputs[0]))

    def _option(self, value: object) -> object:
        match value:
            case Tensor():
                return self._value(value)
            case Packed(Tensor(value=None) as tensor, order):
                return Code(self._value(tensor) + f".transpose{order}" * (list(order) != sorted(order)))
            case Packed(Tensor(value=np.ndarray() as array), order, axis):
                return Code(f"weights[{self.weights.add(array.transpose(order), channel_axis=axis)}]")
            case np.generic():
                return self.spell.call(_dtype(value.dtype), value)
            case Window():
                fields = {key: item for key, item in value._asdict().items() if item != Window._field_defaults.get(key)}
                return self.spell.call(self._copied("kernels", Window), fields.pop("kernel"), **fields)
            case list() | tuple():
                return type(value)(map(self._option, value))
        return self._copied("kernels", value) if callable(value) else value

    def _evaluation(self, layer: Layer) -> Code:
        match layer:
            case layers.Elementwise(function):
                return self._copied("layers", layers.FUNCTIONS[function].evaluate)
            case layers.If():
                return self._runtime_call("Branch", *map(self._subgraph, layer.subgraphs))
            case layers.While(body=body, carried=carried):
                collects = [(_dtype(x.dtype), x.shape) for x in body.results[1 + carried :]]
                return self._runtime_call("Loop", self._subgraph(body), carries=carried, collects=collects)
        self.excerpts["layers"].add_layer(type(layer))
        return Code(self.spell.layer(layer, "layers") + ".evaluate")

    def _subgraph(self, graph: Graph) -> Code:
        is_fixed = not graph.symbols and not any(node.layer.defines for node in graph.nodes)
        return self._runtime_call("Subgraph", self.spell.name(graph, ""), fixed=is_fixed)

    def _runtime_call(self, name: str, *arguments: object, **keywords: object) -> Code:
        self._imported.add(name)
        return self.spell.call(name, *arguments, **keywords)

    def _copied(self, module: str, function: Callable[..., object]) -> Code:
        if getattr(np, function.__name__, None) is function:
            return Code(f"np.{function.__name__}")
        self.excerpts[module].add(function.__module__, function.__name__)
        return Code(f"{module}.{function.__name__}")

    def _block(self, graph: Graph, layer_name: str) -> Lines:
        name = self.spell.name(graph, f"{layer_name} block")
        outer = {tensor: self._values[tensor] for tensor in graph.inputs if tensor in self._values}
        yield ""
        yield f"def {self.spell.call(name, Code('net'), *map(self._declare, graph.inputs))}:"
        yield from _indent(self._bind_sizes(graph.symbols, graph.inputs))
        yield from _indent(map(self.spell.guard, graph.guards_after[None]))
        yield from _indent(self._nodes(graph, graph.nodes))
        yield from _indent([self._return(graph), ""])
        self._values.update(outer)

    def _return(self, graph: Graph) -> str:
        return f"return {self.spell.literal(self._read(graph.results))}"

    def _bind_sizes(self, symbols: Sequence[Symbol], tensors: Iterable[Tensor]) -> Lines:
        axes = {dim: (tensor, axis) for tensor in tensors for axis, dim in enumerate(tensor.shape) if dim in symbols}
        for symbol, (tensor, axis) in axes.items():
            yield f"{self.spell.literal(symbol)} = {self._value(tensor)}.shape[{axis}]"

    def _places(self, node: Node) -> list[Code | None]:
        """None for an output whose shape is not known beforehand."""
        return [None if set(x.shape) & set(node.layer.defines) else self._place(x) for x in node.outputs]

    def _place(self, tensor: Tensor) -> Code:
        if (view := self.plan.views.get(tensor)) is None:
            return self.spell.call("np.empty", tensor.shape, _dtype(tensor.dtype))
        layout = {"offset": view.offset} if view.offset != 0 else {}
        strides = {} if view.is_contiguous else {"strides": view.strides}
        return self.spell.call(
            "view", self._storage(view.storage), _dtype(tensor.dtype), view.shape, **layout, **strides
        )

    def _storage(self, storage: Buffer | Tensor) -> Code:
        return Code(f"b[{self._buffers[storage]}]") if isinstance(storage, Buffer) else self._value(storage)

    def _declare(self, tensor: Tensor, layer_name: str = "") -> Code:
        self._values[tensor] = self.spell.name(tensor, tensor.name or layer_name)
        return self._values[tensor]

    def _read(self, tensors: Iterable[Tensor]) -> list[Code]:
        return [self._value(tensor) for tensor in tensors]

    def _value(self, tensor: Tensor) -> Code:
        if tensor not in self._values:
            assert tensor.value is not None
            if tensor.rank == 0 and tensor.dtype.kind in "biuf":
                self._values[tensor] = self.spell.call(_dtype(tensor.dtype), tensor.value.item())
            else:
                self._values[tensor] = Code(f"weights[{self.weights.add(tensor.value)}]")
        return self._values[tensor]


def _label(node: Node) -> str:
    return " + ".join(dict.fromkeys(origin.name for origin in node.origins))


def _dtype(dtype: DType) -> Code:
    return Code(f"np.{dtype.name}")


def _indent(lines: Iterable[str]) -> Lines:
    return (line and f"    {line}" for line in lines)
