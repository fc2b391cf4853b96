"""What a lowering is handed, and the table of lowerings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from converter.errors import UnsupportedError
from converter.ir import Builder, DType, Tensor
from converter.lowering import Lowering, OperatorTable
from converter_from_tflite import records
from converter_from_tflite.options import Options, custom_options_as_plain_data

if TYPE_CHECKING:
    from converter_from_tflite.program import Program

L = TypeVar("L", bound=Lowering)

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
        return self.record.outputs[index].dtype

    def write_variable(self, input_index: int, value: Tensor) -> None:
        """Recurrent operators keep their state in inputs that are marked as variable."""
        tensor = self.record.inputs[input_index]
        if tensor is None or not tensor.is_variable:
            raise UnsupportedError(f"input {input_index} holds the state, and must be a variable tensor")
        self.program.variables.values[tensor] = self.program.b.reshape(value, tensor.shape)


class _Table(OperatorTable[Op]):
    """Lets the integer kernels step in before each lowering."""

    def register(self, *types: str) -> Callable[[L], L]:
        def add(lowering: L) -> L:
            self.lowerings.update(dict.fromkeys(types, partial(_lower, lowering)))
            return lowering

        return add


def _lower(lowering: Lowering, b: Builder, op: Op, *inputs: Tensor | None) -> Tensor | Sequence[Tensor | None] | None:
    if any(tensor and tensor.quantization for tensor in (*op.record.inputs, *op.record.outputs)):
        from converter_from_tflite.integer import lowering_for  # which builds on the float lowerings

        lowering = lowering_for(op, lowering)
    return lowering(b, op, *inputs)


def _describe(b: Builder, op: Op, inputs: list[Tensor | None]) -> tuple[dict[str, object], list[Tensor | None]]:
    builtin = {name: value for name, value in op.options.as_plain_data().items() if name not in KERNEL_HINTS}
    return builtin | custom_options_as_plain_data(op.record.custom_options), inputs


OPERATORS = _Table(_describe)
register = OPERATORS.register
