"""Writes a model as the data of program.json, which docs/gpu.md describes."""

import json
from collections.abc import Sequence
from typing import Any, TypeAlias

from converter.codegen.device.blocks import Blocks
from converter.codegen.device.data_flow import DataFlow
from converter.codegen.device.dialect import Pages
from converter.codegen.device.expansion import Expansion
from converter.codegen.device.host_layers import HostLayers
from converter.codegen.device.kernel_files import KernelFiles
from converter.codegen.device.naming import unused_name
from converter.codegen.device.runtime.driver import ALIGNMENT
from converter.codegen.device.runtime.memory import aligned
from converter.codegen.device.steps import Choice, DeviceStep, If, Launch, OnHost, While, walk
from converter.codegen.device.target import DeviceTarget
from converter.codegen.device.writer import DeviceWriter
from converter.codegen.program import Allocate, Assign, Compute, Operand, Read, Release
from converter.errors import UnsupportedError
from converter.ir import Dim, Graph, Guard, Symbol
from converter.ir.dims import Call, terms_of
from converter.packaging.base import place_buffers
from converter.packaging.named_sizes import NamedSizes
from converter.packaging.narrowing import WeightsType
from converter.packaging.package import label
from converter.packaging.weights import Weights

Json: TypeAlias = dict[str, Any]

FORMAT = 1
_MOST_PAGES = 8  # that a kernel may bind


class DeviceProgram:
    """A graph, compiled for a GPU: its `data`, the `sources` of its kernels, its `weights` and its `host_layers`."""

    def __init__(self, graph: Graph, target: DeviceTarget, *, optimize: bool, weights_dtype: WeightsType) -> None:
        plan = target.plan(graph, optimize, rounds_weights=bool(weights_dtype))
        self.graph, self.weights, self.host_layers = plan.graph, Weights(weights_dtype), HostLayers()
        self._target, self._program = target, target.schedule(plan)
        self._expansion = Expansion(self._program, target)
        self._blocks, self._kernels = Blocks(plan, self._program, self.weights), KernelFiles(target)
        self._long_sizes = NamedSizes(plan.graph.symbols)
        self._variables = {symbol: symbol.name for symbol in plan.graph.symbols}
        self._allocations = [step for step in walk(self._expansion.steps) if isinstance(step, Allocate)]
        self._name_allocations()
        self._flow = DataFlow(self._expansion.steps, self._program.inputs, self._blocks)
        self._arena_is_one_page = self._fits_one_page()
        self.data = self._data()
        self.sources = self._kernels.texts()

    def text(self, fingerprint: str) -> str:
        """The text of program.json."""
        return _formatted({"format": FORMAT, "fingerprint": fingerprint, **self.data}, "") + "\n"

    def _name_allocations(self) -> None:
        """Each is called after its role if it is scratch memory, and otherwise after a tensor in it."""
        launches = (step for step in walk(self._expansion.steps) if isinstance(step, Launch))
        names = {y.offset: y.name for launch in launches for y in launch.compute.outputs}
        for symbol in (step.symbol for step in self._allocations):
            self._blocks.add(symbol, _wish(symbol) if "\0" in symbol.name else names.get(symbol) or "temporary")

    def _data(self) -> Json:
        program, graph, blocks = self._program, self.graph, self._blocks
        steps, guards = self._steps(self._expansion.steps), self._steps(program.guards)
        buffers = [
            {"block": blocks.in_arena[at], "bytes": self._formula(x.nbytes), "first": x.first, "last": x.last}
            for at, x in program.buffers
        ]
        outputs = [
            {"name": name, **self._tensor(y), "capacity": self._formula(capacity)}
            for name, y, capacity in zip(graph.outputs, program.outputs, self._expansion.output_capacities)
        ]
        long_sizes = [
            {"step": "set", "variable": self._variable(name), "value": self._written_out(formula)}
            for name, formula in self._long_sizes.formulas.items()
        ]
        return {
            **({} if self._target.page_bytes is None else {"page_bytes": self._target.page_bytes}),
            "tunable": self._target.tunable,
            "inputs": [{"name": tensor.name, **self._tensor(x)} for tensor, x in zip(graph.inputs, program.inputs)],
            "outputs": outputs,
            "counts": [
                {"variable": self._variable(symbol), **self._tensor(count.operand)}
                for symbol, count in self._expansion.counts.items()
            ],
            "states": [
                {"block": blocks.states[x.read], "dtype": x.read.dtype.name, "shape": list(x.initial.shape)}
                | {"row": self.weights.add(x.initial)}
                for x in graph.states
            ],
            "weights": [
                {"block": x.block, "dtype": x.tensor.dtype.name, "shape": list(x.tensor.shape)}
                | {"row": row, "offset": x.offset}
                for row, x in blocks.stored.items()
            ],
            "kernels": self._kernels.descriptions,
            "setup": long_sizes + guards,
            "buffers": buffers,
            "steps": steps,
        }

    def _steps(self, steps: Sequence[DeviceStep]) -> list[Json]:
        return [self._step(step) for step in steps]

    def _step(self, step: DeviceStep) -> Json:
        blocks = self._blocks.in_arena
        match step:
            case Launch():
                return self._launch(step)
            case OnHost():
                return self._on_host(step)
            case Guard():
                sides = {
                    "left": self._formula(step.left),
                    "relation": step.relation,
                    "right": self._formula(step.right),
                }
                shown = [self._variable(symbol) for symbol in sorted(step.symbols, key=repr)]
                return {"step": "require", **sides, "message": step.demand, "variables": shown}
            case Assign(symbol, value) if symbol in blocks:
                return {"step": "move", "block": blocks[symbol], "from": blocks[value]}
            case Assign(symbol, value):
                return {"step": "set", "variable": self._variable(symbol), "value": self._formula(value)}
            case Read(symbols, source):
                read = {"step": "read", "variables": list(map(self._variable, symbols)), **self._tensor(source)}
                return {**read, "from_data": self._flow.depends_on_data(source)}
            case Allocate(symbol, nbytes):
                return {"step": "allocate", "block": blocks[symbol], "bytes": self._formula(nbytes)}
            case Release(symbol):
                return {"step": "release", "block": blocks[symbol]}
            case If(condition, then, otherwise):
                arms = {"then": self._steps(then), "else": self._steps(otherwise)}
                return {"step": "if", "condition": self._formula(condition), **arms}
            case While(condition, body):
                return {"step": "while", "condition": self._formula(condition), "body": self._steps(body)}
            case Choice(options):
                written = list(map(self._steps, options))
                first_kernel = next((part["kernel"] for part in written[0] if part["step"] == "launch"), "")
                return {"step": "choose", "name": first_kernel, "options": written}

    def _launch(self, launch: Launch) -> Json:
        k = DeviceWriter(self._target.dialect, launch)
        return {
            "step": "launch",
            "layer": label(launch.compute.origins),
            "kernel": self._kernels.add(launch, k, self._pages(launch, k)),
            "workgroups": self._formula(launch.workgroups),
            "tensors": [self._place(argument.operand, launch.compute) for argument in k.tensors],
            "sizes": list(map(self._formula, k.size_arguments.values())),
        }

    def _on_host(self, step: OnHost) -> Json:
        compute, (function, sizes) = step.compute, self.host_layers.add(step)
        return {
            "step": "host",
            "layer": label(compute.origins),
            "function": function,
            "sizes": list(map(self._variable, sizes)),
            "inputs": list(map(self._tensor, compute.inputs)),
            "outputs": list(map(self._tensor, compute.outputs)),
            "defines": list(map(self._variable, compute.layer.defines)),
        }

    def _pages(self, launch: Launch, k: DeviceWriter) -> Pages:
        """Where the weights lie is known now. If that is not so for the arena, it gets all the other bindings."""
        if (page := self._target.page_bytes) is None:
            return Pages(0, 0)
        constants = [self._blocks.weight(x.operand, launch.compute) for x in k.tensors if x.is_constant]
        spans = [range(x.offset // page, (x.offset + x.nbytes - 1) // page + 1) if x.nbytes else [0] for x in constants]
        weights = len(set().union(*spans))
        if weights >= _MOST_PAGES:
            raise UnsupportedError(
                f"the weights of {label(launch.compute.origins)!r} lie in {weights} pages of {page >> 20} MiB, and a "
                f"kernel can be given {_MOST_PAGES - 1}",
                hint="use another target",
            )
        return Pages(1 if self._arena_is_one_page else _MOST_PAGES - weights, weights)

    def _fits_one_page(self) -> bool:
        buffers = [(x.nbytes, x.first, x.last) for _, x in self._program.buffers]
        allocated = [step.nbytes for step in self._allocations]
        if not all(isinstance(nbytes, int) for nbytes in (*allocated, *(row[0] for row in buffers))):
            return False
        spans = place_buffers([(int(nbytes), first, last) for nbytes, first, last in buffers], ALIGNMENT)
        height = ALIGNMENT + sum(aligned(state.initial.nbytes) for state in self.graph.states)
        height += max((span.stop for span in spans), default=0)
        height += 2 * sum(aligned(max(int(nbytes), 1)) for nbytes in allocated)  # below each may lie a gap
        return height <= (self._target.page_bytes or 0)

    def _tensor(self, operand: Operand) -> Json:
        shape = list(map(self._formula, operand.shape))
        return {"dtype": operand.dtype.name, "shape": shape, "place": self._place(operand)}

    def _place(self, operand: Operand, user: Compute | None = None) -> list[Any]:
        block, offset = self._blocks.locate(operand, user)
        return [block, self._formula(offset)]

    def _variable(self, symbol: Symbol) -> str:
        if symbol not in self._variables:
            self._variables[symbol] = unused_name(_wish(symbol), set(self._variables.values()))
        return self._variables[symbol]

    def _formula(self, dim: Dim) -> Any:
        return self._written_out(self._long_sizes.shorten(dim))

    def _written_out(self, dim: Dim) -> Any:
        if isinstance(dim, Symbol):
            return self._variable(dim)
        if isinstance(dim, Call):
            return [dim.function, self._written_out(dim.left), self._written_out(dim.right)]
        terms = []
        for atoms, number in terms_of(dim).items():
            factors = [*([number] if number != 1 or not atoms else []), *map(self._written_out, atoms)]
            terms.append(factors[0] if len(factors) == 1 else ["*", *factors])
        return terms[0] if len(terms) == 1 else ["+", *terms]


def _wish(symbol: Symbol) -> str:
    """The name of a symbol, without the part that made it unique."""
    return symbol.name.strip("\0").partition("\0")[0]


def _formatted(value: Any, margin: str) -> str:
    """JSON with one line for each innermost object."""
    inner = margin + "  "
    if not _holds_objects(value):
        return json.dumps(value)
    if isinstance(value, dict):
        lines = [f"{inner}{json.dumps(key)}: {_formatted(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{margin}}}"
    return "[\n" + ",\n".join(inner + _formatted(item, inner) for item in value) + f"\n{margin}]"


def _holds_objects(value: Any) -> bool:
    if not isinstance(value, dict | list):
        return False
    return any(isinstance(x, dict) or _holds_objects(x) for x in (value.values() if isinstance(value, dict) else value))
