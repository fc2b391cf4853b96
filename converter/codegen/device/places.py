"""Where an operand lies, as model.py spells it."""

from converter.codegen.device.kernel import STATUS
from converter.codegen.generic import head_of
from converter.codegen.program import Allocate, Compute, Operand, Program, walk
from converter.ir import Dim, layers
from converter.ir.dims import terms_of
from converter.memory import contiguous_strides
from converter.packaging.spelling import Code, Spelling
from converter.packaging.weights import Weights


class Places:
    """Spelling a constant adds it to the weights."""

    def __init__(self, program: Program, spell: Spelling, weights: Weights) -> None:
        self.spell, self.weights = spell, weights
        self._states = {state.read: f"states[{index}]" for index, state in enumerate(program.graph.states)}
        self._blocks: dict[Dim, str] = {offset: f"b[{index}]" for index, (offset, _) in enumerate(program.buffers)}
        for step in walk(program.steps):
            if isinstance(step, Allocate):
                self._blocks[step.symbol] = self.spell.literal(step.symbol)

    def view(self, operand: Operand) -> Code:
        return self.spell.call("View", self.place(operand), operand.dtype.name, operand.shape)

    def place(self, operand: Operand, channel_axis: int | None = None) -> Code:
        storage, offset = operand.storage, operand.offset
        if storage is None:
            block = next(atom for monomial in terms_of(offset) for atom in monomial if atom in self._blocks)
            start, offset = self._blocks[block], offset - block
        elif storage.value is not None:
            start = f"weights[{self.weights.add(storage.value, channel_axis=channel_axis)}]"
        else:
            start = "net.status" if storage is STATUS.storage else self._states[storage]
        return Code(start if offset == 0 else self.spell.call(f"{start}.at", offset))


def weights_axis(step: Compute, argument: Operand) -> int | None:
    """If the argument is a product's weights or an embedding: the axis of its storage that has the output channels."""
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
