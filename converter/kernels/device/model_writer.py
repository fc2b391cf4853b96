"""Writes model.py: the network as a function with one call for each fused layer, and the class `Model`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from converter.emitting import Code, Excerpt, Spelling, Weights, indent, label, model_attributes
from converter.ir import Dim, Guard, Layer, Symbol, layers
from converter.ir.dims import product, terms_of
from converter.kernels.device.kernel import STATUS, DeviceKernel, DeviceWriter
from converter.kernels.device.target import DeviceTarget, kernel_name
from converter.kernels.generic import head_of
from converter.kernels.program import (
    Allocate,
    Assign,
    Branch,
    Compute,
    Loop,
    Operand,
    Program,
    Read,
    Release,
    Step,
    walk,
)
from converter.memory import contiguous_strides
from converter.plugins import EmitRequest

Lines: TypeAlias = Iterator[str]

_RESERVED = ("View", "b", "layers", "net", "plan", "results", "states", "weights")


class ModelWriter:
    """Writing the text also gathers the kernels, the weights, and the layers that run on the host."""

    def __init__(self, program: Program, target: DeviceTarget, request: EmitRequest) -> None:
        self.program, self.target, self.spell = program, target, Spelling(_RESERVED)
        self.weights = Weights(request.weights_dtype)
        self.kernels: dict[str, str] = {}
        """The source of each, by name."""
        self.host_layers = Excerpt("The layers that run on the host, in plain NumPy.")
        self._on_host: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._kernel_names: dict[str, str] = {}
        self._stems: Counter[str] = Counter()
        self._states = {state.read: f"states[{index}]" for index, state in enumerate(program.graph.states)}
        self._blocks: dict[Dim, str] = {offset: f"b[{index}]" for index, (offset, _) in enumerate(program.buffers)}
        for step in walk(program.steps):
            if isinstance(step, Allocate):
                self._blocks[step.symbol] = self.spell.literal(step.symbol)

    def text(self) -> str:
        graph, network = self.program.graph, list(self._network())  # first, since it decides what is imported
        has_guards = any(isinstance(step, Guard) for step in walk(self.program.steps))
        attributes = "_network = staticmethod(network)", f"_source_name = {self.target.source_name!r}"
        lines = [f'"""The network, under the source model\'s names. The kernels are in {self.target.source_name}."""\n']
        lines += ["import numpy as np\n"] if self.remarks else []
        lines += ["from . import layers, plan" if self.host_layers else "from . import plan"]
        lines += ["from .runtime.base import require"] if has_guards else []
        lines += ["from .runtime.device import GpuModel", "from .runtime.driver import View"]
        lines += [
            f"\n\ndef {self.spell.call('network', Code('net, weights, states'), *graph.symbols)}:",
            *indent(network),
        ]
        lines += ["\n\nclass Model(GpuModel):", *indent([*model_attributes(graph, self.weights), *attributes])]
        return "\n".join(lines) + "\n"

    @property
    def remarks(self) -> list[str]:
        return [
            f"{name!r} runs {', '.join(kinds)} on the host: {reason}" for (name, reason), kinds in self._on_host.items()
        ]

    def _network(self) -> Lines:
        yield '"""Each launch gives: source name, kernel, (workgroups, threads), its arrays, its sizes."""'
        yield f"b = net.place({self.spell.call('plan.buffers', *self.program.graph.symbols)})"
        yield self.spell.call("net.feed", *map(self._place, self.program.inputs))
        yield from self._steps(self.program.steps)
        yield f"return {self.spell.literal(list(map(self._view, self.program.outputs)))}"

    def _steps(self, steps: Sequence[Step]) -> Lines:
        for step in steps:
            yield from self._step(step)

    def _step(self, step: Step) -> Lines:
        literal = self.spell.literal
        match step:
            case Compute():
                yield from self._compute(step)
            case Guard():
                yield self.spell.guard(step)
            case Assign(symbol, value):
                yield f"{literal(symbol)} = {literal(value)}"
            case Read(symbols, source):
                yield f"{literal(list(symbols))} = net.integers({self._view(source)})"
            case Allocate(symbol, nbytes):
                yield f"{literal(symbol)} = net.allocate({literal(nbytes)})"
            case Release(symbol):
                yield f"net.release({literal(symbol)})"
            case Branch(condition, then, otherwise):
                yield f"if {literal(condition)}:"
                yield from indent(self._steps(then) if then else ["pass"])
                yield from ["else:", *indent(self._steps(otherwise))] if otherwise else []
            case Loop(condition, body):
                yield f"while {literal(condition)}:"
                yield from indent(self._steps(body))

    def _compute(self, step: Compute) -> Lines:
        if reason := self.target.why_on_host(step.layer, (x.dtype for x in step.inputs + step.outputs)):
            self._on_host[label(step.origins), reason][kernel_name(step.layer)] += 1
            yield from self._evaluation(step)
        else:
            yield from (self._launch(step, kernel) for kernel in self.target.kernels(step))

    def _launch(self, step: Compute, kernel: DeviceKernel) -> str:
        k = DeviceWriter(self.target.dialect, kernel)
        nameless = self.target.dialect.kernel("", k)
        if nameless not in self._kernel_names:
            self._stems[kernel.name] += 1
            name = self._kernel_names[nameless] = f"{kernel.name}_{self._stems[kernel.name]}"
            self.kernels[name] = self.target.dialect.kernel(name, k)
        places = [self._place(operand, _channel_axis(step, operand)) for operand in k.arguments]
        grid = product(kernel.groups), kernel.threads
        return self.spell.call(
            "net.launch", label(step.origins), self._kernel_names[nameless], grid, places, *k.size_values
        )

    def _evaluation(self, step: Compute) -> Lines:
        inputs = step.outputs + step.inputs if isinstance(step.layer, layers.ScatterND) else step.inputs
        out = [(self._place(y), y.dtype.name) for y in step.outputs]
        call = self.spell.call(
            "net.evaluate", label(step.origins), self._function(step.layer), *map(self._view, inputs), out=out
        )
        yield f"results = {call}" if step.layer.defines else call
        for symbol in step.layer.defines:
            index, shape = next((i, y.shape) for i, y in enumerate(step.outputs) if symbol in y.shape)
            yield f"{self.spell.literal(symbol)} = results[{index}].shape[{shape.index(symbol)}]"

    def _function(self, layer: Layer) -> Code:
        if isinstance(layer, layers.Elementwise):
            return self.host_layers.add_function(layers.FUNCTIONS[layer.function].evaluate, "layers")
        self.host_layers.add_layer(type(layer))
        return Code(self.spell.layer(layer, "layers") + ".evaluate")

    def _view(self, operand: Operand) -> Code:
        return self.spell.call("View", self._place(operand), operand.dtype.name, operand.shape)

    def _place(self, operand: Operand, channel_axis: int | None = None) -> Code:
        storage, offset = operand.storage, operand.offset
        if storage is None:
            block = next(atom for monomial in terms_of(offset) for atom in monomial if atom in self._blocks)
            assert isinstance(block, Symbol)
            start, offset = self._blocks[block], offset - block
        elif storage.value is not None:
            start = f"weights[{self.weights.add(storage.value, channel_axis=channel_axis)}]"
        else:
            start = "net.status" if storage is STATUS.storage else self._states[storage]
        return Code(start if offset == 0 else self.spell.call(f"{start}.at", offset))


def _channel_axis(step: Compute, argument: Operand) -> int | None:
    """If the argument is a product's weights or an embedding: the axis of its storage that has the output channels."""
    head, inputs = head_of(step)
    match head:
        case layers.Conv() | layers.FullyConnected():
            weights, axis = inputs[1], 0
        case layers.ConvTranspose():
            weights, axis = inputs[1], 1
        case layers.MatMul():
            weights, axis = inputs[1], -1
        case layers.Gather(axis) if len(inputs[0].shape) > 1:
            weights = inputs[0]
        case _:
            return None
    if argument.storage is None or argument.shape != weights.shape:
        return None
    axes = list(zip(argument.storage.shape, contiguous_strides(argument.storage.shape)))
    channels = argument.shape[axis], argument.strides[axis]
    return axes.index(channels) if channels in axes else None
