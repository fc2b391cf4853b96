"""Holds a node to its operator's definition, so that a lowering gets only the operands and options that it expects."""

import inspect
from collections.abc import Callable, Sequence
from functools import cache

from onnx import AttributeProto, NodeProto, defs

from converter.errors import UnsupportedError
from converter.ir import Tensor
from converter_from_onnx.branches import MalformedError
from converter_from_onnx.sequences import Absent, Unavailable, Value
from converter_from_onnx.tensors import PLAIN_DTYPES

_IN_USE_BEFORE_STANDARD = ("LayerNormalization", "MeanVarianceNormalization", "ThresholdedRelu")
_WIDENING = ("Cast", "DequantizeLinear", "QuantizeLinear", "GatherBlockQuantized")


def check_node(node: NodeProto, opset: int, lowering: Callable[..., object], inputs: Sequence[Value | None]) -> None:
    schema = _standard_schema(node, opset)
    if schema:
        _check_schema(node, opset, schema)
    else:
        _check_parameters(node, lowering)
    for index, (name, value) in enumerate(zip(node.input, inputs)):
        if isinstance(value, Unavailable):
            value.refuse()
        types = schema.inputs[min(index, len(schema.inputs) - 1)].types if schema else {"tensor"}
        # Exporters pass sequences through Identity in every opset.
        if value and node.op_type != "Identity" and not any(type.startswith(_kinds(value)) for type in types):
            raise MalformedError(f"cannot take the {_kinds(value)[0]} {name!r}", hint="export the model again")
        if isinstance(value, Tensor) and value.dtype not in PLAIN_DTYPES and node.op_type not in _WIDENING:
            raise UnsupportedError(
                f"{name!r} is {value.dtype}, which only {', '.join(_WIDENING)} can take",
                hint="export the model with float32 or integers",
            )


def _standard_schema(node: NodeProto, opset: int) -> defs.OpSchema | None:
    if node.domain not in ("", "ai.onnx") or not defs.has(node.op_type):
        return None
    if defs.has(node.op_type, opset):
        return defs.get_schema(node.op_type, opset)
    if node.op_type not in _IN_USE_BEFORE_STANDARD:
        raise MalformedError(f"opset {opset} has no such operator", hint="export the model again")
    return None


def _kinds(value: Value) -> tuple[str, ...]:
    """How the types that could hold `value` begin, in ONNX's definitions."""
    if isinstance(value, Absent):
        return ("optional",)
    return ("tensor" if isinstance(value, Tensor) else "seq", "optional")


def _check_schema(node: NodeProto, opset: int, schema: defs.OpSchema) -> None:
    if not schema.min_input <= len(node.input) <= schema.max_input or len(node.output) > schema.max_output:
        raise MalformedError(f"has the wrong number of inputs or outputs for opset {opset}")
    for index, name in enumerate(node.input):
        formal = schema.inputs[min(index, len(schema.inputs) - 1)]
        # Exporters leave out the operands of Resize that opset 11 wants empty.
        if not name and formal.option != formal.option.Optional and (node.op_type != "Resize" or index == 0):
            raise MalformedError(f"input {formal.name} is missing")
    for attribute in node.attribute:
        kind, known = AttributeProto.AttributeType.Name(attribute.type), schema.attributes.get(attribute.name)
        if not known or kind != known.type.name:  # type: ignore[attr-defined]
            raise MalformedError(f"has no attribute {attribute.name!r} of type {kind} in opset {opset}")


def _check_parameters(node: NodeProto, lowering: Callable[..., object]) -> None:
    """For an operator that the onnx package does not define, the lowering's own parameters are the definition."""
    parameters, inputs = _operands(lowering), list(node.input)
    named = [parameter for parameter in parameters if parameter.kind != parameter.VAR_POSITIONAL]
    while inputs and not inputs[-1]:
        inputs.pop()
    if len(inputs) > len(named) == len(parameters):
        raise UnsupportedError(f"has {len(inputs)} inputs, of which only the first {len(named)} are supported")
    for index, parameter in enumerate(named):
        if index >= len(inputs) and parameter.default is parameter.empty:
            raise MalformedError(f"input {parameter.name} is missing")
    for index, name in enumerate(inputs):
        parameter = parameters[min(index, len(parameters) - 1)]
        if not name and parameter.annotation is Tensor:
            raise MalformedError(f"input {parameter.name} is missing")


@cache
def _operands(lowering: Callable[..., object]) -> list[inspect.Parameter]:
    parameters = list(inspect.signature(lowering).parameters.values())[2:]
    return [parameter for parameter in parameters if parameter.kind != parameter.KEYWORD_ONLY]
