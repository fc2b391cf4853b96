"""Names the blocks of device memory, and says in which one an operand lies."""

import itertools
from typing import Any, NamedTuple

from converter.codegen.device.kernel import STATUS
from converter.codegen.device.naming import unused_name
from converter.codegen.device.runtime.memory import aligned
from converter.codegen.generic import head_of
from converter.codegen.program import Compute, Operand, Program
from converter.ir import Dim, Tensor, layers
from converter.ir.dims import terms_of
from converter.memory import Plan, contiguous_strides
from converter.packaging.weights import Weights


class StoredWeight(NamedTuple):
    block: str
    tensor: Tensor
    offset: int
    """In the device's space for weights."""
    nbytes: int


class Blocks:
    """A block has the source's name for the first tensor in it. Asking for a constant adds it to the weights."""

    def __init__(self, plan: Plan, program: Program, weights: Weights) -> None:
        self._weights, self._taken = weights, {"status"}
        self.stored: dict[int, StoredWeight] = {}
        """By their rows in weights.json."""
        self._weights_end = 0
        self.states: dict[Tensor, str] = {state.read: self._new(state.name) for state in plan.graph.states}
        wishes: dict[Any, str] = {}
        named = [(x, x.name) for x in plan.graph.inputs]
        named += [(y, y.name or node.name) for node in plan.graph.nodes for y in node.outputs]
        for tensor, name in named:
            if name and tensor in plan.views:
                wishes.setdefault(plan.views[tensor].storage, name)
        self.in_arena = {offset: self._new(wishes.get(buffer, "temporary")) for offset, buffer in program.buffers}
        """By the symbol of their offset."""

    def add(self, symbol: Dim, wish: str) -> None:
        if symbol not in self.in_arena:
            self.in_arena[symbol] = self._new(wish)

    def locate(self, operand: Operand, user: Compute | None = None) -> tuple[str, Dim]:
        """Its block, and its offset there in bytes."""
        if operand.storage is None:
            symbol = self.symbol_of(operand)
            return self.in_arena[symbol], operand.offset - symbol
        if operand.storage.value is not None:
            return self.weight(operand, user).block, operand.offset
        return "status" if operand.storage is STATUS.storage else self.states[operand.storage], operand.offset

    def symbol_of(self, operand: Operand) -> Dim:
        return next(atom for atoms in terms_of(operand.offset) for atom in atoms if atom in self.in_arena)

    def weight(self, operand: Operand, user: Compute | None) -> StoredWeight:
        tensor = operand.storage
        assert tensor is not None and tensor.value is not None
        row = self._weights.add(tensor.value, channel_axis=_channel_axis(user, operand) if user else None)
        if row not in self.stored:
            wish = tensor.name or (f"{user.origins[0].name} constant" if user and user.origins else "constant")
            self.stored[row] = StoredWeight(self._new(wish), tensor, self._weights_end, tensor.value.nbytes)
            self._weights_end += aligned(tensor.value.nbytes)
        return self.stored[row]

    def _new(self, wish: str) -> str:
        name = unused_name(wish, self._taken, itertools.count(len(self._taken)))
        self._taken.add(name)
        return name


def _channel_axis(step: Compute, argument: Operand) -> int | None:
    """If the argument is a layer's weights or an embedding: the axis of its storage that has the output channels."""
    head, inputs = head_of(step)
    match head:
        case layers.Conv() | layers.ConvTranspose() | layers.FullyConnected() | layers.MatMul():
            weights, axis = inputs[1], head.output_channel_axis
        case layers.Gather(axis) if len(inputs[0].shape) > 1:
            weights = inputs[0]
        case _:
            return None
    if argument.storage is None or argument.shape != weights.shape:
        return None
    axes = list(zip(argument.storage.shape, contiguous_strides(argument.storage.shape)))
    channels = argument.shape[axis], argument.strides[axis]
    return axes.index(channels) if channels in axes else None
