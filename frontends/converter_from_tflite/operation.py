"""What a lowering is handed, and the table of lowerings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from converter.errors import UnsupportedError
from converter.ir import Builder, DType, Tensor, TensorType, layers
from converter.lowering import Lowering, OperatorTable
from converter_from_tflite import records
from converter_from_tflite.options import Options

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
    def register(self, *types: str) -> Callable[[L], L]:
        def add(lowering: L) -> L:
            self.lowerings.update(dict.fromkeys(types, partial(_lower, lowering)))
            return lowering

        return add


OPERATORS = _Table()
register = OPERATORS.register


def _lower(lowering: Lowering, b: Builder, op: Op, *inputs: Tensor | None) -> list[Tensor]:
    if any(tensor and tensor.quantization for tensor in (*op.record.inputs, *op.record.outputs)):
        from converter_from_tflite import integer  # which builds on the float lowerings

        lowering = integer.lowering_for(op, lowering)
    results = lowering(b, op, *inputs)
    produced = [results] if isinstance(results, Tensor) else [result for result in results or () if result]
    b.check.equal(len(produced), len(op.record.outputs), "the number of outputs is wrong")
    return [as_declared(b, result, record) for result, record in zip(produced, op.record.outputs)]


def as_declared(b: Builder, value: Tensor, record: records.Tensor) -> Tensor:
    """`value` with the quantization that the file gives it. Declared shapes are not binding: LiteRT works them out."""
    if record.type == "RESOURCE":
        return value
    if value.dtype != record.dtype:
        raise UnsupportedError(f"tensor {record.name!r} is declared as {record.dtype}, but comes out as {value.dtype}")
    if value.quantization != record.quantization:
        if value.name:  # it stands for another tensor of the file too
            value = b.apply(layers.Reshape(value.shape), value)
        value.type = TensorType(value.dtype, value.shape, record.quantization)
    return value
