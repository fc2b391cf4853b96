"""Writes model.py: the network as a function with one call for each fused layer, and the class `Model`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from converter.codegen.device.kernel import DeviceKernel, DeviceWriter, kernel_name
from converter.codegen.device.places import Places, weights_axis
from converter.codegen.device.target import DeviceTarget
from converter.codegen.program import (
    Allocate,
    Assign,
    Branch,
    Compute,
    Loop,
    Program,
    Read,
    Release,
    Step,
    walk,
)
from converter.ir import Guard, Layer, Shape, layers
from converter.ir.dims import product, symbols_of
from converter.packaging.excerpt import Excerpt
from converter.packaging.package import fetch_sizes, indent, label, model_attributes, plan_module
from converter.packaging.spelling import Code, Spelling
from converter.packaging.weights import Weights
from converter.plugins import EmitRequest

Lines: TypeAlias = Iterator[str]

_RESERVED = ("View", "b", "grids", "layers", "net", "plan", "results", "states", "weights")


class ModelWriter:
    """Writing `text` also gathers the plan, the kernels, the weights, and the layers that run on the host."""

    def __init__(self, program: Program, target: DeviceTarget, request: EmitRequest) -> None:
        self.program, self.target, self.spell = program, target, Spelling(_RESERVED, program.graph.symbols)
        self.weights = Weights(request.weights_dtype)
        self.kernels: dict[str, str] = {}
        """The source of each, by name."""
        self.host_layers = Excerpt("The layers that run on the host, in plain NumPy.")
        self._on_host: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._places = Places(program, self.spell, self.weights)
        self._grids: dict[Shape, int] = {}
        self._always_run = set(map(id, program.steps))
        self._kernel_names: dict[str, str] = {}
        self._stems: Counter[str] = Counter()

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

    def plan_text(self) -> str:
        buffers = (buffer for _, buffer in self.program.buffers)
        return plan_module(self.program.graph, buffers, self.spell, list(self._grids))

    @property
    def remarks(self) -> list[str]:
        return [
            f"{name!r} runs {', '.join(kinds)} on the host: {reason}" for (name, reason), kinds in self._on_host.items()
        ]

    def _network(self) -> Lines:
        steps = list(self._steps(self.program.steps))
        yield '"""Each launch gives: source name, kernel, (workgroups, threads, sizes...), the places of its arrays."""'
        outputs = self.spell.literal(list(map(self._places.view, self.program.outputs)))
        yield from fetch_sizes(self.program.graph, self.spell, "plan.")
        yield f"b = net.place({self.spell.call('plan.buffers', *self.program.graph.symbols)})"
        if self._grids:
            yield f"grids = {self.spell.call('plan.grids', *self.program.graph.symbols)}"
        yield self.spell.call("net.feed", *map(self._places.place, self.program.inputs))
        yield from steps
        yield f"return {outputs}"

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
                yield f"{literal(list(symbols))} = net.integers({self._places.view(source)})"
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
        places = [self._places.place(operand, weights_axis(step, operand)) for operand in k.arguments]
        grid = self._grid(step, (product(kernel.groups), kernel.threads, *k.size_values))
        return self.spell.call("net.launch", label(step.origins), self._kernel_names[nameless], grid, places)

    def _grid(self, step: Compute, grid: Shape) -> Shape | Code:
        """Formulas go to plan.py, unless they depend on the data or belong to a branch or a loop."""
        symbols = symbols_of(grid)
        if not symbols or id(step) not in self._always_run or not symbols.issubset(self.program.graph.symbols):
            return grid
        return Code(f"grids[{self._grids.setdefault(grid, len(self._grids))}]")

    def _evaluation(self, step: Compute) -> Lines:
        inputs = step.outputs + step.inputs if isinstance(step.layer, layers.ScatterND) else step.inputs
        out = [(self._places.place(y), y.dtype.name) for y in step.outputs]
        arguments = label(step.origins), self._function(step.layer), *map(self._places.view, inputs)
        call = self.spell.call("net.evaluate", *arguments, out=out)
        yield f"results = {call}" if step.layer.defines else call
        for symbol in step.layer.defines:
            index, shape = next((i, y.shape) for i, y in enumerate(step.outputs) if symbol in y.shape)
            yield f"{self.spell.literal(symbol)} = results[{index}].shape[{shape.index(symbol)}]"

    def _function(self, layer: Layer) -> Code:
        if isinstance(layer, layers.Elementwise):
            return self.host_layers.add_function(layers.FUNCTIONS[layer.function].evaluate, "layers")
        self.host_layers.add_layer(type(layer))
        return Code(self.spell.layer(layer, "layers") + ".evaluate")
