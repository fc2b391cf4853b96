"""Turns a memory plan into steps: views become copies where they are not free, and subgraphs branches and loops."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from converter.codegen.program import (
    Allocate,
    Assign,
    Branch,
    Compute,
    Copy,
    Loop,
    Operand,
    Program,
    Read,
    Release,
    Step,
)
from converter.ir import Dim, Graph, Node, Origin, Shape, Symbol, Tensor, TensorType, layers
from converter.ir.dims import is_zero, maximum, minimum, product
from converter.memory import Buffer, Plan, Target, View, contiguous_strides

_FIRST_CAPACITY = 16  # rounds of a loop whose results are collected; it doubles when they are used up


def schedule(plan: Plan, target: Target, *, named_offsets: bool = False) -> Program:
    """With `named_offsets`, each buffer's offset is a symbol even in a model of fixed sizes."""
    return _Scheduler(plan, target, named_offsets or bool(plan.graph.symbols)).program()


class _Scheduler:
    def __init__(self, plan: Plan, target: Target, named_offsets: bool) -> None:
        self.plan, self.target = plan, target
        self.steps: list[Step] = []
        self.origins: tuple[Origin, ...] = ()
        self.numbers = itertools.count()
        layout = plan.layout()
        self.offsets = {b: self._symbol() if named_offsets else layout.offsets[b] for b in plan.buffers}
        self.unchanged_inputs = _unchanged_inputs(plan)
        self.operands = {tensor: self._planned(tensor, view) for tensor, view in plan.views.items()}
        for node in plan.graph.nodes:
            self._name_outputs(node)

    def program(self) -> Program:
        graph = self.plan.graph
        self._add_nodes(graph)
        self.origins = ()
        results = [self.operands[tensor] for tensor in graph.results]
        outputs = [
            x if x.storage is None and x.is_contiguous else self._duplicate(x) for x in results[: len(graph.outputs)]
        ]
        following = [x if x.storage is None else self._duplicate(x) for x in results[len(outputs) :]]
        for state, value in zip(graph.states, following):
            self._copy(value, self.operands[state.read])
        buffers = [(offset, buffer) for buffer, offset in self.offsets.items()]
        inputs = [self.operands[tensor] for tensor in graph.inputs]
        return Program(graph, graph.guards_after[None], buffers, inputs, self.steps, outputs)

    def _add_nodes(self, graph: Graph) -> list[Operand]:
        """Returns the blocks that are still held, for the graph's results."""
        owners: dict[Tensor, Tensor] = {}  # outside the plan too, a Reshape is its input's memory
        last_use: dict[Tensor, Node | None] = {}
        for node in graph.nodes:
            if isinstance(node.layer, layers.Reshape) and self.plan.views.keys().isdisjoint(node.inputs + node.outputs):
                owners[node.outputs[0]] = owners.get(node.inputs[0], node.inputs[0])
            last_use.update((owners.get(tensor, tensor), node) for tensor in node.inputs + node.outputs)
        last_use.update((owners.get(tensor, tensor), None) for tensor in graph.results)

        held: dict[Tensor, Operand] = {}
        for node in graph.nodes:
            self.origins = node.origins
            if node.outputs and node.outputs[0] in owners:
                self.operands[node.outputs[0]] = _as_dense(self.operands[node.inputs[0]], node.outputs[0].shape)
            elif node not in self.plan.free:
                self._add_node(node, [self.operands[tensor] for tensor in node.inputs])
                held.update((tensor, self.operands[tensor]) for tensor in node.outputs if tensor not in self.plan.views)
            self.steps += graph.guards_after[node]
            used = dict.fromkeys(owners.get(tensor, tensor) for tensor in node.inputs + node.outputs)
            self._release([held.pop(tensor) for tensor in used if tensor in held and last_use[tensor] is node])
        return list(held.values())

    def _add_node(self, node: Node, inputs: list[Operand]) -> None:
        match node.layer:
            case layers.If() as layer:
                self._add_branch(node, layer, inputs)
            case layers.While() as layer:
                self._add_loop(node, layer, inputs)
            case layers.ReadSizes(names):
                self.steps.append(Read(names, inputs[0]))
            case layers.Concat(axis):
                (whole,) = self._outputs(node)
                start: Dim = 0
                for tensor, part in zip(node.inputs, inputs):
                    if not self.plan.is_in_place(tensor, node):
                        self._copy(part, replace(self._shifted(whole, start * whole.strides[axis]), shape=part.shape))
                    start += part.shape[axis]
            case layers.Reshape():
                self._copy(inputs[0], _as_dense(self._outputs(node)[0], inputs[0].shape))
            case layers.Slice() | layers.Transpose() | layers.Broadcast():
                view = View(node.inputs[0], 0, inputs[0].shape, inputs[0].strides).through(node)
                assert view is not None
                source = replace(self._shifted(inputs[0], view.offset), shape=view.shape, strides=view.strides)
                self._copy(source, *self._outputs(node))
            case layers.ScatterND():
                self._copy(inputs[0], *(outputs := self._outputs(node)))
                self._compute(node, inputs[1:], outputs)
            case _:
                self._add_kernel(node, inputs)

    def _add_kernel(self, node: Node, inputs: list[Operand]) -> None:
        outputs, nbytes, bytes_type = self._outputs(node), self.target.scratch_bytes(node), np.dtype(np.uint8)
        if nbytes == 0:
            self._compute(node, inputs, outputs)
            return
        offset = self.offsets[self.plan.scratch[node]] if node in self.plan.scratch else self._allocate_bytes(nbytes)
        self._compute(node, inputs, outputs, scratch := Operand(None, offset, bytes_type, (nbytes,), (1,)))
        self._release([] if node in self.plan.scratch else [scratch])

    def _add_branch(self, node: Node, layer: layers.If, inputs: list[Operand]) -> None:
        self.steps.append(Read((condition := self._symbol(),), inputs[0]))
        blocks = {tensor: self._symbol() for tensor in node.outputs if tensor not in self.plan.views}
        self.operands.update((tensor, _dense(offset, tensor.type)) for tensor, offset in blocks.items())
        arms = []
        for graph in layer.subgraphs:
            with self._block() as steps:
                results, held = self._call(graph, inputs[1:])
                for tensor, result in zip(node.outputs, results):
                    self._assign_sizes(layer.fresh, [tensor.shape], [result.shape])
                    if tensor in blocks:
                        self.steps.append(Allocate(blocks[tensor], self._nbytes(tensor.type)))
                    self._copy(result, self.operands[tensor])
                self._release(held)
            arms.append(tuple(steps))
        self.steps.append(Branch(condition, *arms))

    def _add_loop(self, node: Node, layer: layers.While, inputs: list[Operand]) -> None:
        body, count, first = layer.body, layer.carried, inputs[1 : 1 + layer.carried]
        again, rounds, capacity = self._symbol(), self._symbol(), self._symbol()
        shapes = [tensor.shape for tensor in body.inputs[:count]]

        def decide(condition: Operand) -> Step:
            return Read((again,), condition) if layer.rounds is None else Assign(again, layer.rounds - rounds)

        self.steps += [Assign(rounds, 0), decide(inputs[0])]
        self.steps.append(Assign(capacity, _FIRST_CAPACITY if layer.rounds is None else layer.rounds))
        self._assign_sizes(body.symbols, shapes, [x.shape for x in first])
        carried = [_as_dense(self._duplicate(x), shape) for x, shape in zip(first, shapes)]
        stacks = [self._allocate(y.type.with_shape((capacity, *y.shape[1:]))) for y in node.outputs[count:]]
        filled = [_as_dense(stack, (rounds, *stack.shape[1:])) for stack in stacks]
        with self._block() as growth:
            self.steps.append(Assign(capacity, capacity * 2))
            for stack, part in zip(stacks, filled):
                larger = self._allocate(TensorType(stack.dtype, stack.shape))
                self._copy(part, _as_dense(larger, part.shape))
                self._take_over(stack, larger)
        with self._block() as steps:
            (condition, *results), held = self._call(body, carried + inputs[1 + count :])
            if stacks and layer.rounds is None:
                self.steps.append(Branch(is_zero(capacity - rounds), tuple(growth), ()))
            for stack, item in zip(stacks, results[count:]):
                self._copy(item, _as_dense(self._shifted(stack, rounds * product(item.shape)), item.shape))
            self.steps += [Assign(rounds, rounds + 1), decide(condition)]
            for old, new in zip(carried, [self._duplicate(x) for x in results[:count]]):
                self._take_over(old, new)
            self._release(held)
            self._assign_sizes(body.symbols, shapes, [x.shape for x in results[:count]])
        self.steps.append(Loop(again, tuple(steps)))
        self._assign_sizes(layer.fresh, [y.shape for y in node.outputs], [x.shape for x in carried + filled])
        for result, output in zip(carried + filled, self._outputs(node)):
            self._copy(result, output)
        self._release(carried + stacks)

    def _call(self, graph: Graph, inputs: Sequence[Operand]) -> tuple[list[Operand], list[Operand]]:
        """Adds a subgraph's steps. Returns its results, and the blocks to release when they have been used."""
        origins = self.origins
        self.operands.update(zip(graph.inputs, inputs))
        self.steps += graph.guards_after[None]
        held = self._add_nodes(graph)
        self.origins = origins
        return [self.operands[tensor] for tensor in graph.results], held

    @contextmanager
    def _block(self) -> Iterator[list[Step]]:
        outer, self.steps = self.steps, []
        yield self.steps
        self.steps = outer

    def _assign_sizes(self, symbols: Sequence[Symbol], shapes: Sequence[Shape], values: Sequence[Shape]) -> None:
        """Sets those of `symbols` that stand in `shapes`, all at once."""
        pairs = zip(itertools.chain(*shapes), itertools.chain(*values))
        sizes = {dim: (self._symbol(), value) for dim, value in pairs if isinstance(dim, Symbol) and dim in symbols}
        self.steps += [Assign(temporary, value) for temporary, value in sizes.values()]
        self.steps += [Assign(symbol, temporary) for symbol, (temporary, _) in sizes.items()]

    def _outputs(self, node: Node) -> list[Operand]:
        for tensor in node.outputs:
            if tensor not in self.plan.views:
                self.operands[tensor] = _dense(self._allocate_bytes(self._nbytes(_largest(node, tensor))), tensor.type)
        return [self.operands[tensor] for tensor in node.outputs]

    def _compute(
        self, node: Node, inputs: Sequence[Operand], outputs: Sequence[Operand], scratch: Operand | None = None
    ) -> None:
        if node.layer.defines or 0 not in outputs[0].shape:
            title = node.layer.title(*node.inputs)
            self.steps.append(Compute(node.layer, tuple(inputs), tuple(outputs), self.origins, scratch, title))

    def _copy(self, source: Operand, destination: Operand) -> None:
        if 0 not in destination.shape:
            self.steps.append(
                Compute(Copy(), (replace(source, shape=destination.shape),), (destination,), self.origins)
            )

    def _duplicate(self, source: Operand) -> Operand:
        self._copy(source, copy := self._allocate(TensorType(source.dtype, source.shape)))
        return copy

    def _take_over(self, old: Operand, new: Operand) -> None:
        """Releases the block of `old`, whose offset then names the block of `new`."""
        assert isinstance(old.offset, Symbol)
        self.steps += [Release(old.offset), Assign(old.offset, new.offset)]

    def _allocate(self, type: TensorType) -> Operand:
        return _dense(self._allocate_bytes(self._nbytes(type)), type)

    def _allocate_bytes(self, nbytes: Dim) -> Symbol:
        self.steps.append(Allocate(symbol := self._symbol(), nbytes))
        return symbol

    def _release(self, blocks: Sequence[Operand]) -> None:
        self.steps += [Release(block.offset) for block in blocks if isinstance(block.offset, Symbol)]

    def _planned(self, tensor: Tensor, view: View) -> Operand:
        storage, start = (None, self.offsets[view.storage]) if isinstance(view.storage, Buffer) else (view.storage, 0)
        position = self.unchanged_inputs.get(view.storage)
        operand = Operand(storage, start, tensor.dtype, view.shape, view.strides, tensor.name, position)
        return self._shifted(operand, view.offset)

    def _name_outputs(self, node: Node) -> None:
        """A view of a whole tensor has that tensor's name."""
        is_view = node in self.plan.free and not isinstance(node.layer, layers.Concat | layers.Slice)
        for tensor in node.outputs:
            if tensor in self.operands:
                name = self.operands[node.inputs[0]].name if is_view else tensor.name or node.name
                self.operands[tensor] = replace(self.operands[tensor], name=name)

    def _shifted(self, operand: Operand, elements: Dim) -> Operand:
        return replace(operand, offset=operand.offset + elements * self.target.element_bytes(operand.dtype))

    def _nbytes(self, type: TensorType) -> Dim:
        return type.size * self.target.element_bytes(type.dtype)

    def _symbol(self) -> Symbol:
        symbols = (Symbol(f"v{number}") for number in self.numbers)
        return next(symbol for symbol in symbols if symbol not in self.plan.graph.symbols)


def _unchanged_inputs(plan: Plan) -> dict[Buffer | Tensor, int]:
    """The storage of each input that no layer overwrites, with the input's position."""
    overwritten = {plan.views[tensor].storage for tensor, alias in plan.aliases.items() if alias.reason == "in place"}
    storages = (plan.views[tensor].storage for tensor in plan.graph.inputs)
    return {storage: position for position, storage in enumerate(storages) if storage not in overwritten}


def _dense(offset: Dim, type: TensorType) -> Operand:
    return Operand(None, offset, type.dtype, type.shape, contiguous_strides(type.shape))


def _as_dense(operand: Operand, shape: Shape) -> Operand:
    return replace(operand, shape=shape, strides=contiguous_strides(shape))


def _largest(node: Node, output: Tensor) -> TensorType:
    """A type with room for the output, whose size may not be known before the node has run."""
    match node.layer:
        case layers.NonZero():
            return output.type.with_shape((node.inputs[0].size, *output.shape[1:]))
        case layers.NonMaxSuppression(max_per_class=most):
            images, classes, boxes = node.inputs[1].shape
            return output.type.with_shape((images * classes * minimum(boxes, maximum(most, 0)), 3))
    return output.type
