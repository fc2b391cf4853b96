"""The table of all operators: each goes to its integer kernel if it has one, and else to its plain lowering."""

from functools import partial

from converter.ir import Builder, Tensor
from converter.lowering import Lowering, OperatorTable, Results
from converter_from_tflite.integer import lowering_for
from converter_from_tflite.operation import KERNEL_HINTS, Op
from converter_from_tflite.ops import PLAIN_LOWERINGS
from converter_from_tflite.options import custom_options_as_plain_data


def _lower(plain: Lowering, b: Builder, op: Op, *inputs: Tensor | None) -> Results:
    is_quantized = any(tensor and tensor.quantization for tensor in (*op.record.inputs, *op.record.outputs))
    return (lowering_for(op, plain) if is_quantized else plain)(b, op, *inputs)


def _describe(b: Builder, op: Op, inputs: list[Tensor | None]) -> tuple[dict[str, object], list[Tensor | None]]:
    builtin = {name: value for name, value in op.options.as_plain_data().items() if name not in KERNEL_HINTS}
    return builtin | custom_options_as_plain_data(op.record.custom_options), inputs


OPERATORS = OperatorTable[Op](_describe)
OPERATORS.lowerings.update({type: partial(_lower, plain) for type, plain in PLAIN_LOWERINGS.lowerings.items()})
