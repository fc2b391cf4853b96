"""Names the values of a finished graph, and writes it to a file that has passed ONNX's checker."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from converter.errors import UnsupportedError
from converter.ir import Array, Dim, Symbol

from .opsets import element_type
from .program import Block, Operation, Value, size_name

MAX_EMBEDDED_BYTES = 2_000_000_000
"""Of weights. A protobuf message ends at 2 GiB, and the graph needs some of that."""
_LEAST_EXTERNAL_BYTES = 1024  # shape inference reads the small constants
_EXTERNAL_ALIGNMENT = 4096  # so that runtimes can map the file


def save(block: Block, opset: int, metadata: Mapping[str, str], path: Path) -> None:
    opsets = [helper.make_opsetid("", opset)]
    model = onnx.ModelProto(
        ir_version=helper.find_min_ir_version_for(opsets),
        opset_import=opsets,
        producer_name="nn-converter",
        producer_version=version("nn-converter"),
    )
    helper.set_model_props(model, {_text(key): _text(text) for key, text in metadata.items()})
    serializer = _Serializer([*block.inputs, *block.outputs])
    serializer.fill(model.graph, "main", block)
    _add_initializers(model.graph, serializer.constants, path.with_name(path.name + ".data"))
    path.write_bytes(model.SerializeToString(deterministic=True))
    del model  # the checker loads a copy of its own
    try:
        onnx.checker.check_model(path, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise UnsupportedError(f"ONNX's checker rejects the result ({error})", hint="try another --opset") from error


class _Names:
    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._repeats: Counter[str] = Counter()

    def claim(self, wish: str) -> str:
        name = wish = _text(wish)
        while name in self._taken:
            self._repeats[wish] += 1
            name = f"{wish}_{self._repeats[wish]}"
        self._taken.add(name)
        return name


class _Serializer:
    def __init__(self, interface: Iterable[Value]) -> None:
        """The values of `interface` have the first choice of names."""
        self.constants: dict[str, Array] = {}
        self._value_names, self._node_names = _Names(), _Names()
        self._names: dict[Value, str] = {}
        for value in interface:
            self._name(value)

    def fill(self, graph: onnx.GraphProto, name: str, block: Block) -> None:
        graph.name = name
        graph.input.extend(map(self._describe, block.inputs))
        for operation in _needed(block):
            self._fill_node(graph.node.add(), operation)
            inner = (value for value in operation.outputs if value.type and value not in block.outputs)
            graph.value_info.extend(map(self._describe, inner))
        graph.output.extend(map(self._describe, block.outputs))

    def _fill_node(self, node: onnx.NodeProto, operation: Operation) -> None:
        wish = f"{operation.name}/{operation.op_type}" if operation.name else operation.op_type
        node.op_type, node.name = operation.op_type, self._node_names.claim(wish)
        node.input.extend(self._name(value) if value else "" for value in operation.inputs)
        node.output.extend(self._name(value, node.name) for value in operation.outputs)
        for key, attribute in operation.attributes.items():
            if isinstance(attribute, Block):
                self.fill(node.attribute.add(name=key, type=onnx.AttributeProto.GRAPH).g, key, attribute)
            else:
                node.attribute.append(helper.make_attribute(key, attribute))

    def _name(self, value: Value, fallback: str = "value") -> str:
        if value not in self._names:
            self._names[value] = self._value_names.claim(value.name or fallback)
            if (data := value.default if value.data is None else value.data) is not None:
                self.constants[self._names[value]] = data
        return self._names[value]

    def _describe(self, value: Value) -> onnx.ValueInfoProto:
        assert value.type is not None
        shape = [_dimension(dim) for dim in value.type.shape]
        return helper.make_tensor_value_info(self._name(value), element_type(value.dtype), shape)


def _needed(block: Block) -> Sequence[Operation]:
    """The operations that the outputs depend on."""
    needed, operations = set(block.outputs), []
    for operation in reversed(block.operations):
        if not needed.isdisjoint(operation.outputs):
            needed.update(_reads(operation))
            operations.append(operation)
    return operations[::-1]


def _reads(operation: Operation) -> Iterator[Value]:
    yield from filter(None, operation.inputs)
    for attribute in operation.attributes.values():
        for inner in _needed(attribute) if isinstance(attribute, Block) else ():
            yield from _reads(inner)


def _add_initializers(graph: onnx.GraphProto, constants: dict[str, Array], data_file: Path) -> None:
    is_large = sum(array.nbytes for array in constants.values()) > MAX_EMBEDDED_BYTES
    for name, array in constants.items():
        tensor = graph.initializer.add(name=name, data_type=element_type(array.dtype), dims=array.shape)
        if not is_large or array.nbytes < _LEAST_EXTERNAL_BYTES:
            tensor.raw_data = array.tobytes()
            continue
        with data_file.open("ab") as file:
            file.write(bytes(-file.tell() % _EXTERNAL_ALIGNMENT))
            place = {"location": data_file.name, "offset": file.tell(), "length": array.nbytes}
            file.write(np.ascontiguousarray(array).data)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))


def _dimension(dim: Dim) -> int | str:
    return dim if isinstance(dim, int) else _text(dim.name if isinstance(dim, Symbol) else size_name(dim))


def _text(name: str) -> str:
    """Protobuf takes only valid UTF-8, and a source's names need not be."""
    return name.encode(errors="backslashreplace").decode()
