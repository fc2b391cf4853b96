"""Reads a flatbuffer, through the `tflite` package, into records."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Quantization
from converter.lowering import check_count
from converter_from_tflite.labels import read_labels
from converter_from_tflite.options import Options, builtin_options
from converter_from_tflite.records import Model, Operator, Signature, Subgraph, Tensor
from converter_from_tflite.schema import as_table, generated, member_names, newer_fields
from converter_from_tflite.weights import Level, Sparsity

T = TypeVar("T")

SCHEMA_VERSION = 3
ABSENT = -1
MAX_RANK = 32
TYPE_NAMES = member_names("TensorType") | {19: "INT2", 20: "UINT4", 21: "FLOAT8_E4M3FN", 22: "FLOAT8_E5M2"}
NEWER_TENSOR_FIELDS = {10: "its data in an external file"}
QUANTIZATION_DETAILS = {1: "custom quantization", 2: "blockwise quantization", 3: "quantization along several axes"}
INDEX_VECTORS = {1: "Int32Vector", 2: "Uint16Vector", 3: "Uint8Vector"}


def read_model(data: bytes) -> Model:
    """Weights stay views of `data`."""
    try:
        return _Reader(data).model()
    except (struct.error, IndexError, TypeError, ValueError) as error:  # the accessors check no offset
        raise InvalidModelError(
            "the TFLite file is cut short or damaged", hint="download or export it again"
        ) from error


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.root = generated("Model").GetRootAs(data)
        # Tables may share their parts, so a small file could otherwise unfold without end.
        self.budget = 4 * len(data)
        self.buffers = [self.buffer(table) for table in self.tables(self.root, "Buffers")]
        self.codes = [self.operator_code(table) for table in self.tables(self.root, "OperatorCodes")]

    def model(self) -> Model:
        if self.root.Version() != SCHEMA_VERSION:
            raise UnsupportedError(
                f"the file has TFLite schema version {self.root.Version()}", hint="only 3 can be read"
            )
        tables = self.tables(self.root, "Subgraphs")
        check_count(min(sum(table.OperatorsLength() for table in tables), len(self.data) // 4))  # more is damage
        subgraphs = tuple(map(self.subgraph, tables))
        if not subgraphs:
            raise InvalidModelError("the TFLite file holds no graph", hint="export it again")
        signatures = {
            self.text(table.SignatureKey()): self.signature(table, subgraphs[table.SubgraphIndex()])
            for table in self.tables(self.root, "SignatureDefs")
        }
        return Model(subgraphs, signatures, read_labels(self.data))

    def buffer(self, table: Any) -> NDArray[np.uint8] | None:
        if table.Offset() > 1:  # 0 and 1 both mean that the data is inside the flatbuffer
            return self.past_flatbuffer(table.Offset(), table.Size())
        return table.DataAsNumpy() if table.DataLength() else None

    def past_flatbuffer(self, offset: int, size: int) -> NDArray[np.uint8]:
        if offset + size > len(self.data):
            raise IndexError("data past the end of the file")
        return np.frombuffer(self.data, np.uint8, size, offset)

    def operator_code(self, table: Any) -> tuple[str, bool]:
        """The operator's name, and whether it is a builtin."""
        # The package's BuiltinCode() gives the old field's value whenever the new one's is small.
        offset = table._tab.Offset(10)
        new_code = struct.unpack_from("<i", self.data, table._tab.Pos + offset)[0] if offset else 0
        code = max(new_code, table.DeprecatedBuiltinCode())
        if code == generated("BuiltinOperator").CUSTOM:
            return self.text(table.CustomCode()), False
        return member_names("BuiltinOperator").get(code, f"builtin number {code}"), True

    def subgraph(self, table: Any) -> Subgraph:
        inputs, outputs = self.vector(table, "Inputs"), self.vector(table, "Outputs")
        items = self.tables(table, "Tensors")
        names = _distinct([self.text(item.Name()) or "tensor" for item in items], inputs + outputs)
        tensors = tuple(map(self.tensor, items, names))
        operators = tuple(self.operator(item, tensors) for item in self.tables(table, "Operators"))
        return Subgraph(_pick(tensors, inputs), _pick(tensors, outputs), operators)

    def tensor(self, table: Any, name: str) -> Tensor:
        shape = self.vector(table, "Shape")
        if len(shape) > MAX_RANK or min(shape, default=0) < 0:
            raise InvalidModelError(f"tensor {name!r} has the impossible shape {list(shape[:MAX_RANK])}")
        signature = self.vector(table, "ShapeSignature")
        type_name = TYPE_NAMES.get(table.Type(), f"number {table.Type()}")
        quantization, sparsity = table.Quantization(), table.Sparsity()
        return Tensor(
            name=name,
            type=type_name,
            shape=shape,
            shape_signature=signature if len(signature) == len(shape) else shape,
            quantization=self.quantization(quantization, name, shape) if quantization and "INT" in type_name else None,
            is_variable=table.IsVariable(),
            stored=self.buffers[table.Buffer()] if table.Buffer() else None,
            sparsity=sparsity and self.sparsity(sparsity),
            obstacle=_obstacle(table, quantization),
        )

    def quantization(self, table: Any, name: str, shape: tuple[int, ...]) -> Quantization | None:
        scales, zero_points = self.vector(table, "Scale"), self.vector(table, "ZeroPoint")
        if not scales:
            return None
        # Published models give their biases the axis of the filter that they belong to.
        axis = None if len(scales) == 1 else table.QuantizedDimension() if len(shape) > 1 else 0
        if len(zero_points) != len(scales) or (axis is not None and dict(enumerate(shape)).get(axis) != len(scales)):
            raise InvalidModelError(f"the scales and zero points of {name!r} do not match its shape {list(shape)}")
        return Quantization(scales, zero_points, axis)

    def sparsity(self, table: Any) -> Sparsity:
        levels = tuple(self.level(item) for item in self.tables(table, "DimMetadata"))
        return Sparsity(self.vector(table, "TraversalOrder"), self.vector(table, "BlockMap"), levels)

    def level(self, table: Any) -> Level:
        if table.Format() == generated("DimensionType").DENSE:
            return Level(table.DenseSize())
        segments = self.index_vector(table.ArraySegmentsType(), table.ArraySegments())
        return Level(table.DenseSize(), segments, self.index_vector(table.ArrayIndicesType(), table.ArrayIndices()))

    def index_vector(self, kind: int, raw: Any) -> NDArray[np.int64]:
        if raw is None or kind not in INDEX_VECTORS:
            raise ValueError("a compressed axis without indices")
        return np.array(self.vector(as_table(INDEX_VECTORS[kind], raw), "Values"), np.int64)

    def operator(self, table: Any, tensors: Sequence[Tensor]) -> Operator:
        operator_type, is_builtin = self.codes[table.OpcodeIndex()]
        inputs = self.vector(table, "Inputs")
        return Operator(
            type=operator_type,
            inputs=tuple(None if index == ABSENT else _pick(tensors, [index])[0] for index in inputs),
            outputs=_pick(tensors, self.vector(table, "Outputs")),
            intermediates=_pick(tensors, self.vector(table, "Intermediates")),
            options=builtin_options(table, operator_type) if is_builtin else Options({}, {}),
            custom_options=self.custom_options(table),
        )

    def custom_options(self, table: Any) -> bytes:
        if table.LargeCustomOptionsOffset() > 1:
            options = self.past_flatbuffer(table.LargeCustomOptionsOffset(), table.LargeCustomOptionsSize())
        elif table.CustomOptionsLength():
            options = table.CustomOptionsAsNumpy()
        else:
            return b""
        self.spend(options.size)
        return options.tobytes()

    def signature(self, table: Any, subgraph: Subgraph) -> Signature:
        names = {item.TensorIndex(): self.text(item.Name()) for item in self.tables(table, "Inputs")}
        indices = self.vector(self.root.Subgraphs(table.SubgraphIndex()), "Inputs")
        return Signature(subgraph, {x: names[index] for x, index in zip(subgraph.inputs, indices) if index in names})

    def tables(self, table: Any, field: str) -> list[Any]:
        count = getattr(table, f"{field}Length")()
        self.spend(8 * count)
        return [getattr(table, field)(index) for index in range(count)]

    def vector(self, table: Any, field: str) -> tuple[Any, ...]:
        vector = getattr(table, f"{field}AsNumpy")()
        if isinstance(vector, int):  # the accessor's 0 for a field that is absent
            return ()
        self.spend(vector.size)
        return tuple(vector.tolist())

    def text(self, raw: bytes | None) -> str:
        self.spend(len(raw or b""))
        return (raw or b"").decode(errors="replace")

    def spend(self, size: int) -> None:
        self.budget -= size
        if self.budget < 0:
            raise ValueError("more content than the file has room for")


def _pick(items: Sequence[T], indices: Sequence[int]) -> tuple[T, ...]:
    if min(indices, default=0) < 0:
        raise IndexError("a negative index")
    return tuple(items[index] for index in indices)


def _distinct(names: list[str], favoured: Sequence[int]) -> list[str]:
    """Of tensors that share a name, all but one get their index added. The `favoured` ones have first claim."""
    owners: dict[str, int] = {}
    for index in (*favoured, *range(len(names))):
        while owners.setdefault(names[index], index) != index:
            names[index] += f"_{index}"
    return names


def _obstacle(tensor: Any, quantization: Any) -> str | None:
    if slots := newer_fields(tensor):
        return NEWER_TENSOR_FIELDS.get(slots[0], "a field that is newer than this converter")
    if quantization and (quantization.DetailsType() or newer_fields(quantization)):
        return QUANTIZATION_DETAILS.get(quantization.DetailsType(), "a quantization that is newer than this converter")
    return None
