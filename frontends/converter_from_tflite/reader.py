"""Reads a TFLite file into records."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from converter.errors import InvalidModelError, UnsupportedError
from converter.formats.tflite import schema
from converter.formats.tflite.reading import Flatbuffer, Table, damaged
from converter.ir import Quantization
from converter.lowering import check_count
from converter_from_tflite.labels import read_labels
from converter_from_tflite.options import Options, builtin_options
from converter_from_tflite.records import Blocks, Model, Operator, Signature, Subgraph, Tensor
from converter_from_tflite.weights import Level, Sparsity

T = TypeVar("T")

ABSENT = -1
MAX_RANK = 32
TYPE_NAMES = dict(enumerate(schema.ENUMS["TensorType"]))
OPERATOR_NAMES = dict(enumerate(schema.OPERATORS))
QUANTIZATION_DETAILS = {
    1: "custom quantization",
    2: "blockwise quantization without its table",
    3: "quantization along several axes",
}


def read_model(data: bytes) -> Model:
    """Weights stay views of `data`."""
    return _Reader(Flatbuffer(data)).model()


class _Reader:
    def __init__(self, file: Flatbuffer) -> None:
        self.file, self.root = file, file.root()
        self.buffers = [self.buffer(table) for table in self.root["buffers"]]
        self.codes = [_operator_code(table) for table in self.root["operator_codes"]]

    def model(self) -> Model:
        if (version := self.root["version"]) != schema.VERSION:
            raise UnsupportedError(f"the file has TFLite schema version {version}", hint="only 3 can be read")
        tables = self.root["subgraphs"]
        room = len(self.file.data) // 4  # a greater count is damage, which the reading then reports
        check_count(min(sum(table.length("operators") for table in tables), room))
        subgraphs = tuple(map(self.subgraph, tables))
        if not subgraphs:
            raise InvalidModelError("the TFLite file holds no graph", hint="export it again")
        signatures = {
            table["signature_key"]: _signature(table, subgraphs, tables) for table in self.root["signature_defs"]
        }
        return Model(subgraphs, signatures, read_labels(self.file.data))

    def buffer(self, table: Table) -> NDArray[np.uint8] | None:
        if table["offset"] > 1:  # 0 and 1 both mean that the data is inside the flatbuffer
            return self.file.array("B", table["offset"], table["size"])
        return table.array("data") if table.length("data") else None

    def subgraph(self, table: Table) -> Subgraph:
        inputs, outputs, items = table["inputs"], table["outputs"], table["tensors"]
        _pick(items, inputs + outputs, "tensor")
        names = _distinct([item["name"] or "tensor" for item in items], inputs + outputs)
        plain = tuple(map(self.tensor, items, names))
        tensors = tuple(_with_blocks(tensor, item, plain) for tensor, item in zip(plain, items))
        operators = tuple(self.operator(item, tensors) for item in table["operators"])
        return Subgraph(_pick(tensors, inputs, "tensor"), _pick(tensors, outputs, "tensor"), operators)

    def tensor(self, table: Table, name: str) -> Tensor:
        shape, signature = table["shape"], table["shape_signature"]
        if len(shape) > MAX_RANK or min(shape, default=0) < 0:
            raise InvalidModelError(f"tensor {name!r} has the impossible shape {list(shape[:MAX_RANK])}")
        type_name = TYPE_NAMES.get(table["type"], f"number {table['type']}")
        quantization, sparsity = table["quantization"], table["sparsity"]
        return Tensor(
            name=name,
            type=type_name,
            shape=shape,
            shape_signature=signature if len(signature) == len(shape) else shape,
            quantization=_quantization(quantization, name, shape) if quantization and "INT" in type_name else None,
            is_variable=bool(table["is_variable"]),
            stored=_item(self.buffers, table["buffer"], "buffer") if table["buffer"] else None,
            sparsity=sparsity and _sparsity(sparsity),
            blocks=None,
            obstacle=_obstacle(table, quantization),
        )

    def operator(self, table: Table, tensors: Sequence[Tensor]) -> Operator:
        operator_type, is_builtin, version = _item(self.codes, table["opcode_index"], "operator code")
        return Operator(
            type=operator_type,
            inputs=tuple(None if index == ABSENT else _item(tensors, index, "tensor") for index in table["inputs"]),
            outputs=_pick(tensors, table["outputs"], "tensor"),
            intermediates=_pick(tensors, table["intermediates"], "tensor"),
            options=builtin_options(table, operator_type) if is_builtin else Options({}, {}),
            custom_options=self.custom_options(table),
            version=version,
        )

    def custom_options(self, table: Table) -> bytes:
        if table["large_custom_options_offset"] > 1:
            options = self.file.array("B", table["large_custom_options_offset"], table["large_custom_options_size"])
        else:
            options = table.array("custom_options")
        self.file.spend(options.size)
        return options.tobytes()


def _operator_code(table: Table) -> tuple[str, bool, int]:
    """The operator's name, whether it is a builtin, and its version."""
    code = max(table["builtin_code"], table["deprecated_builtin_code"])  # old files fill only the second
    name = OPERATOR_NAMES.get(code, f"builtin number {code}")
    return table["custom_code"] if name == "CUSTOM" else name, name != "CUSTOM", table["version"]


def _quantization(table: Table, name: str, shape: tuple[int, ...]) -> Quantization | None:
    scales, zero_points = table["scale"], table["zero_point"]
    if not scales:
        return None
    # Published models give their biases the axis of the filter that they belong to.
    axis = None if len(scales) == 1 else table["quantized_dimension"] if len(shape) > 1 else 0
    if len(zero_points) != len(scales) or (axis is not None and dict(enumerate(shape)).get(axis) != len(scales)):
        raise InvalidModelError(f"the scales and zero points of {name!r} do not match its shape {list(shape)}")
    return Quantization(scales, zero_points, axis)


def _with_blocks(tensor: Tensor, table: Table, tensors: Sequence[Tensor]) -> Tensor:
    """The scales of blocks are another tensor of the subgraph."""
    quantization = table["quantization"]
    details = quantization and quantization["details"]
    if not details or details.kind != "BlockwiseQuantization":
        return tensor
    size, zero_points = details["block_size"], details["zero_points"]
    if details["block_shape"] not in ((), (1, size)) or details.newer_slots() or quantization.newer_slots():
        return replace(tensor, obstacle="blocks that span several rows, or are newer than this converter")
    zeros = None if zero_points == ABSENT else _item(tensors, zero_points, "tensor")
    blocks = Blocks(size, _item(tensors, details["scales"], "tensor"), zeros)
    return replace(tensor, quantization=None, blocks=blocks, obstacle=_obstacle(table, None))


def _sparsity(table: Table) -> Sparsity:
    return Sparsity(table["traversal_order"], table["block_map"], tuple(map(_level, table["dim_metadata"])))


def _level(table: Table) -> Level:
    if table["format"] == schema.ENUMS["DimensionType"].index("DENSE"):
        return Level(table["dense_size"])
    segments, indices = table["array_segments"], table["array_indices"]
    if segments is None or indices is None:
        raise damaged("a compressed axis has no indices")
    return Level(table["dense_size"], np.array(segments["values"], np.int64), np.array(indices["values"], np.int64))


def _signature(table: Table, subgraphs: Sequence[Subgraph], subgraph_tables: Sequence[Table]) -> Signature:
    subgraph = _item(subgraphs, table["subgraph_index"], "subgraph")
    indices = subgraph_tables[table["subgraph_index"]]["inputs"]
    names = {item["tensor_index"]: item["name"] for item in table["inputs"]}
    return Signature(subgraph, {x: names[index] for x, index in zip(subgraph.inputs, indices) if index in names})


def _item(items: Sequence[T], index: int, what: str) -> T:
    if not 0 <= index < len(items):
        raise damaged(f"it refers to {what} number {index}, but has {len(items)}")
    return items[index]


def _pick(items: Sequence[T], indices: Sequence[int], what: str) -> tuple[T, ...]:
    return tuple(_item(items, index, what) for index in indices)


def _distinct(names: list[str], favoured: Sequence[int]) -> list[str]:
    """Of tensors that share a name, all but one get their index added. The `favoured` ones have first claim."""
    owners: dict[str, int] = {}
    for index in (*favoured, *range(len(names))):
        while owners.setdefault(names[index], index) != index:
            names[index] += f"_{index}"
    return names


def _obstacle(tensor: Table, quantization: Table | None) -> str | None:
    if tensor["external_buffer"]:
        return "its data in an external file"
    if tensor.newer_slots():
        return "a field that is newer than this converter"
    if quantization and (quantization["details_type"] or quantization.newer_slots()):
        return QUANTIZATION_DETAILS.get(
            quantization["details_type"], "a quantization that is newer than this converter"
        )
    return None
