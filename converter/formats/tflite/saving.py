"""Saves the records of a model as a TFLite file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from converter.formats.tflite import schema
from converter.formats.tflite.label_metadata import METADATA_NAME, append_labels, describe_labels
from converter.formats.tflite.model_records import OperatorRecord, SubgraphRecord, TensorRecord
from converter.formats.tflite.writing import ALIGNMENT, Values, build_flatbuffer
from converter.ir import Array, DType

SIGNATURE = "serving_default"
MAX_BYTES_INSIDE = 2**31 - 2**27
"""A flatbuffer ends at 2 GiB. With more weights than this, the large ones follow it in the file."""
_LEAST_BYTES_OUTSIDE = 4096
_LAST_SHORT_CODE = 127


def save_model(subgraphs: Sequence[SubgraphRecord], metadata: Mapping[str, str], path: Path) -> None:
    """The first subgraph is the main one. Of the `metadata`, "labels" holds one class a line."""
    tables = _Tables()
    entries = {name: np.frombuffer(text.encode(), np.uint8) for name, text in metadata.items() if name != "labels"}
    if "labels" in metadata:
        entries[METADATA_NAME] = describe_labels(subgraphs[0], metadata["labels"])
    model = {
        "version": schema.VERSION,
        "description": "nn-converter",
        "subgraphs": [tables.subgraph(subgraph) for subgraph in subgraphs],
        "operator_codes": [_operator_code(code, version) for code, version in tables.codes],
        "metadata": [{"name": name, "buffer": tables.buffer(data)} for name, data in entries.items()],
        "signature_defs": [_signature(subgraphs[0])],
    }
    if sum(array.nbytes for array in tables.arrays) <= MAX_BYTES_INSIDE:
        path.write_bytes(_flatbuffer(model, [{"data": array} for array in tables.arrays]))
    else:
        _write_with_weights_outside(model, tables.arrays, path)
    if "labels" in metadata:
        append_labels(path, metadata["labels"])


def type_name(dtype: DType | None) -> str:
    """The member of the schema's TensorType."""
    return "RESOURCE" if dtype is None else dtype.name.upper()


class _Tables:
    """Turns records into tables, and numbers the buffers and the operator codes that they share."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self.codes: dict[tuple[str, int], int] = {}
        self._buffers: dict[int, int] = {}

    def buffer(self, array: Array | None) -> int:
        """Buffer 0 is empty."""
        if array is None or array.size == 0:
            return 0
        if id(array) not in self._buffers:
            self.arrays.append(array)
            self._buffers[id(array)] = len(self.arrays)
        return self._buffers[id(array)]

    def subgraph(self, subgraph: SubgraphRecord) -> Values:
        indices = {tensor: index for index, tensor in enumerate(subgraph.tensors())}
        return {
            "name": subgraph.name,
            "tensors": [self._tensor(tensor) for tensor in indices],
            "inputs": [indices[x] for x in subgraph.inputs],
            "outputs": [indices[y] for y in subgraph.outputs],
            "operators": [self._operator(operator, indices) for operator in subgraph.operators],
        }

    def _tensor(self, tensor: TensorRecord) -> Values:
        table: dict[str, Any] = {
            "name": tensor.name,
            "type": type_name(tensor.dtype),
            "shape": tensor.shape,
            "has_rank": True,
            "buffer": self.buffer(tensor.data),
        }
        if tensor.dynamic_axes:
            table["shape_signature"] = [-1 if i in tensor.dynamic_axes else n for i, n in enumerate(tensor.shape)]
        if quantization := tensor.quantization:
            table["quantization"] = {
                "scale": quantization.scales,
                "zero_point": quantization.zero_points,
                "quantized_dimension": quantization.axis or 0,
            }
        return table

    def _operator(self, operator: OperatorRecord, indices: Mapping[TensorRecord, int]) -> Values:
        table: dict[str, Any] = {
            "opcode_index": self.codes.setdefault((operator.code, operator.version), len(self.codes)),
            "inputs": [indices[x] for x in operator.inputs],
            "outputs": [indices[y] for y in operator.outputs],
        }
        if operator.options:
            table["builtin_options"] = schema.OPTIONS_TABLES[operator.code], operator.options
        return table


def _operator_code(code: str, version: int) -> Values:
    number = schema.OPERATORS.index(code)
    return {"builtin_code": number, "deprecated_builtin_code": min(number, _LAST_SHORT_CODE), "version": version}


def _signature(main: SubgraphRecord) -> Values:
    indices = {tensor: index for index, tensor in enumerate(main.tensors())}
    return {
        "signature_key": SIGNATURE,
        "inputs": [{"name": x.name, "tensor_index": indices[x]} for x in main.inputs],
        "outputs": [{"name": y.name, "tensor_index": indices[y]} for y in main.outputs],
    }


def _flatbuffer(model: Values, buffers: Sequence[Values]) -> memoryview:
    weights = sum(buffer["data"].nbytes for buffer in buffers if "data" in buffer)
    room = min(weights + 2**22, 2**31 - ALIGNMENT)
    # The buffers are built first, which puts them last in the file, and keeps all other tables close together.
    values = {"buffers": [{}, *buffers], **model}
    return build_flatbuffer(schema.TABLES, "Model", values, schema.IDENTIFIER, room - room % ALIGNMENT)


def _write_with_weights_outside(model: Values, arrays: Sequence[Array], path: Path) -> None:
    def place_from(offset: int) -> list[Values]:
        buffers: list[Values] = []
        for array in arrays:
            if array.nbytes < _LEAST_BYTES_OUTSIDE:
                buffers.append({"data": array})
            else:
                offset += -offset % ALIGNMENT
                buffers.append({"offset": offset, "size": array.nbytes})
                offset += array.nbytes
        return buffers

    # Offsets have a fixed width, so a trial tells how long the flatbuffer will be.
    buffers = place_from(len(_flatbuffer(model, place_from(ALIGNMENT))))
    with path.open("wb") as file:
        file.write(_flatbuffer(model, buffers))
        for buffer, array in zip(buffers, arrays):
            if "offset" in buffer:
                file.seek(buffer["offset"])
                file.write(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
