"""Finds the blocks whose contents depend on the values of the inputs or the states."""

from collections.abc import Sequence

from converter.codegen.device.blocks import Blocks
from converter.codegen.device.steps import DeviceStep, Launch, OnHost, walk
from converter.codegen.program import Assign, Operand
from converter.ir import Dim


class DataFlow:
    """What the host reads from any other block, such as a loop's counter, is the same in each run at given sizes."""

    def __init__(self, steps: Sequence[DeviceStep], inputs: Sequence[Operand], blocks: Blocks) -> None:
        self._blocks = blocks
        self._from_data: set[Dim] = set(map(blocks.symbol_of, inputs))
        known = -1
        while known < len(self._from_data):  # a loop carries values back to its start
            known = len(self._from_data)
            for step in walk(steps):
                self._follow(step)

    def depends_on_data(self, operand: Operand) -> bool:
        if operand.storage is not None:
            return operand.storage.value is None
        return self._blocks.symbol_of(operand) in self._from_data

    def _follow(self, step: DeviceStep) -> None:
        if isinstance(step, Assign) and step.value in self._from_data:
            self._from_data.add(step.symbol)
        elif isinstance(step, Launch | OnHost):
            named = [operand for operand, _ in step.names] if isinstance(step, Launch) else []
            if any(map(self.depends_on_data, [*step.compute.inputs, *named])):
                written = [*step.compute.outputs, *(x for x in named if x not in step.compute.inputs)]
                self._from_data.update(self._blocks.symbol_of(x) for x in written if x.storage is None)
