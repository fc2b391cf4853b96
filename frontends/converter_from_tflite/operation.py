"""What a lowering is handed, and the table of lowerings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import DType, Tensor
from converter.lowering import OperatorTable
from converter_from_tflite import records
from converter_from_tflite.options import Options

if TYPE_CHECKING:
    from converter_from_tflite.program import Program

# These choose among LiteRT's integer kernels, and mean nothing to the others.
KERNEL_HINTS = {"asymmetric_quantize_inputs", "pot_scale_int16", "quantized_bias_type"}


@dataclass(frozen=True)
class Op:
    record: records.Operator
    program: Program

    @property
    def type(self) -> str:
        return self.record.type

    @property
    def name(self) -> str:
        """Operators have no names in the file, so each goes by its first tensor."""
        return next(filter(None, (*self.outputs, *self.inputs)), "")

    @property
    def inputs(self) -> list[str | None]:
        return [tensor.name if tensor else None for tensor in self.record.inputs]

    @property
    def outputs(self) -> list[str]:
        return [tensor.name for tensor in self.record.outputs]

    @property
    def options(self) -> Options:
        return self.record.options

    def unread_options(self) -> set[str]:
        return set(self.options.unread()) - KERNEL_HINTS

    def output_dtype(self, index: int = 0) -> DType:
        if index >= len(self.record.outputs):
            raise InvalidModelError(f"its output {index} is missing")
        return self.record.outputs[index].dtype

    def write_variable(self, input_index: int, value: Tensor) -> None:
        """Recurrent operators keep their state in inputs that are marked as variable."""
        tensor = self.record.inputs[input_index]
        if tensor is None or not tensor.is_variable:
            raise UnsupportedError(f"input {input_index} holds the state, and must be a variable tensor")
        self.program.variables.values[tensor] = self.program.b.reshape(value, tensor.shape)


PLAIN_LOWERINGS = OperatorTable[Op]()
"""Those for floats, and for integers that have no scale or are only moved."""
register = PLAIN_LOWERINGS.register
