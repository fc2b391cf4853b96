"""The table of all operators: each goes to its integer kernel if it has one, and else to its plain lowering."""

from collections.abc import Sequence
from functools import partial

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Tensor
from converter.lowering import Lowering, OperatorTable, Results
from converter_from_tflite import flex, stablehlo  # noqa: F401 (each fills the table)
from converter_from_tflite.integer import lowering_for
from converter_from_tflite.operands import call_checked
from converter_from_tflite.operation import KERNEL_HINTS, Op
from converter_from_tflite.ops import PLAIN_LOWERINGS
from converter_from_tflite.ops.common import dequantize_blocks
from converter_from_tflite.options import custom_options_as_plain_data

WITHOUT_OUTPUTS = {
    "ASSIGN_VARIABLE",
    "CALL_ONCE",
    "IF",
    "STABLEHLO_CASE",
    "STABLEHLO_COMPOSITE",
    "STABLEHLO_WHILE",
    "WHILE",
}
# These leave stored integers as they are, so their scales do not matter.
MOVING_STABLEHLO = {
    f"STABLEHLO_{name}" for name in ["CASE", "COMPOSITE", "GATHER", "PAD", "RESHAPE", "SLICE", "TRANSPOSE", "WHILE"]
}


def _lower(plain: Lowering, b: Builder, op: Op, *inputs: Tensor | None) -> Results:
    if not op.outputs and op.type not in WITHOUT_OUTPUTS:
        raise InvalidModelError("it has no output")
    if any(tensor and tensor.blocks for tensor in op.record.inputs):
        inputs = _without_blocks(b, op, inputs)
    is_quantized = any(tensor and tensor.quantization for tensor in (*op.record.inputs, *op.record.outputs))
    if is_quantized and op.type.startswith(("Flex", "STABLEHLO")) and op.type not in MOVING_STABLEHLO:
        raise UnsupportedError("it has no kernel for quantized tensors", hint="export the model in floats")
    return call_checked(lowering_for(op, plain) if is_quantized else plain, b, op, inputs)


def _without_blocks(b: Builder, op: Op, inputs: Sequence[Tensor | None]) -> tuple[Tensor | None, ...]:
    """Weights in blocks become floats. An embedding scales only the rows that it picks, and so does that itself."""
    if op.type == "EMBEDDING_LOOKUP":
        return tuple(inputs)
    if op.type not in ("DEQUANTIZE", "FULLY_CONNECTED"):
        raise UnsupportedError("it cannot take weights that are quantized in blocks")
    return tuple(
        dequantize_blocks(b, x, record) if x and record and record.blocks else x
        for x, record in zip(inputs, op.record.inputs)
    )


def _describe(b: Builder, op: Op, inputs: list[Tensor | None]) -> tuple[dict[str, object], list[Tensor | None]]:
    builtin = {name: value for name, value in op.options.as_plain_data().items() if name not in KERNEL_HINTS}
    return builtin | custom_options_as_plain_data(op.record.custom_options), inputs


OPERATORS = OperatorTable[Op](_describe)
OPERATORS.lowerings.update({type: partial(_lower, plain) for type, plain in PLAIN_LOWERINGS.lowerings.items()})
