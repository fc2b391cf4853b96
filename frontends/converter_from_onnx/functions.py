"""Calls of functions: a model's own, and those by which ONNX defines operators."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, TypeProto, ValueInfoProto, defs, helper

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Tensor
from converter_from_onnx.graphs import Block, Operator
from converter_from_onnx.lowering import lower_block


def as_graph(function: FunctionProto, outputs: Iterable[str]) -> GraphProto:
    """A copy of the body."""
    inputs = [ValueInfoProto(name=name) for name in function.input]
    return GraphProto(node=function.node, input=inputs, output=[ValueInfoProto(name=name) for name in outputs])


def call(
    function: FunctionProto, opset: int, b: Builder, op: Operator, *inputs: Tensor | None
) -> Sequence[Tensor | None]:
    """Lowers the body of `function`, which is written for `opset`, in the place of `op`."""
    if len(inputs) > len(function.input) or len(op.outputs) > len(function.output):
        raise InvalidModelError("has more inputs or outputs than its function")
    op.ignore(*op.attributes)
    arguments = {name: tensor for name, tensor in zip(function.input, inputs) if tensor is not None}
    wanted = [name for name, output in zip(function.output, op.outputs) if output]
    graph = as_graph(function, wanted)
    attributes = {default.name: default for default in function.attribute_proto} | op.attributes
    for node in _nested_nodes(graph):
        _bind(node, attributes, absent=set(function.input).difference(arguments))
    body = Block(graph, replace(op.context, opset=opset, caller=op.name))
    body.context.table.refuse_unsupported([], nested=body.walk(into_branches=False))
    results = dict(zip(wanted, lower_block(b, body, arguments)))
    for result in set(results.values()).difference(inputs):
        result.name = ""  # so that it gets the caller's name for it
    return [results.get(name) for name in function.output]


def expand(b: Builder, op: Operator, *inputs: Tensor | None) -> Sequence[Tensor | None]:
    """Lowers a standard operator through its definition."""
    # onnx's type stubs lack what concerns functions.
    domain = op.node.domain.removesuffix("ai.onnx")
    schema: Any = defs.get_schema(op.node.op_type, domain) if domain else defs.get_schema(op.type, op.opset)
    versions = schema.all_function_opset_versions
    version = max((version for version in versions if version <= op.opset), default=min(versions))
    if schema.has_context_dependent_function:
        node, types = op.node.SerializeToString(), [_type_of(tensor).SerializeToString() for tensor in inputs]
        encoded = schema.get_context_dependent_function_with_opset_version(version, node, types)
    else:
        encoded = schema.get_function_with_opset_version(version)
    function = FunctionProto.FromString(encoded)
    if not function.node:
        raise UnsupportedError("ONNX gives no definition for these attributes and types")
    function.attribute_proto.extend(item.default_value for item in schema.attributes.values())
    return call(function, op.opset if domain else version, b, op, *inputs)


def _nested_nodes(graph: GraphProto) -> Iterator[NodeProto]:
    for node in graph.node:
        for attribute in node.attribute:
            yield from _nested_nodes(attribute.g)
        yield node


def _bind(node: NodeProto, attributes: Mapping[str, AttributeProto], absent: set[str]) -> None:
    """Writes the caller's attributes into `node`, and drops the attributes and inputs that the caller left out."""
    node.input[:] = ["" if name in absent else name for name in node.input]
    for index, attribute in reversed(list(enumerate(node.attribute))):
        name, reference = attribute.name, attribute.ref_attr_name
        if reference and reference in attributes:
            attribute.CopyFrom(attributes[reference])
            attribute.name = name
        elif reference:
            del node.attribute[index]


def _type_of(tensor: Tensor | None) -> TypeProto:
    if tensor is None:
        return TypeProto()
    shape = [dim if isinstance(dim, int) else str(dim) for dim in tensor.shape]
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(tensor.dtype), shape)
