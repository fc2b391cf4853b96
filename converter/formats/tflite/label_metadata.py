"""Puts class labels where TFLite's metadata readers look: in a zip archive after the model, which a table names."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from converter.formats.tflite.model_records import SubgraphRecord
from converter.formats.tflite.schema import Field
from converter.formats.tflite.writing import Values, build_flatbuffer
from converter.ir import Array

METADATA_NAME = "TFLITE_METADATA"
_IDENTIFIER = b"M001"
_LABELS_FILE = "labels.txt"
_LABELS_OF_AN_AXIS, _LABELS_OF_VALUES = 2, 3

# The part of the metadata's own schema that labels need.
_TABLES = {
    "ModelMetadata": {
        "subgraph_metadata": Field(3, "SubGraphMetadata", True, 0),
        "associated_files": Field(6, "AssociatedFile", True, 0),
        "min_parser_version": Field(7, "string", False, 0),
    },
    "SubGraphMetadata": {
        "input_tensor_metadata": Field(2, "TensorMetadata", True, 0),
        "output_tensor_metadata": Field(3, "TensorMetadata", True, 0),
    },
    "TensorMetadata": {"name": Field(0, "string", False, 0), "associated_files": Field(6, "AssociatedFile", True, 0)},
    "AssociatedFile": {"name": Field(0, "string", False, 0), "type": Field(2, "int8", False, 0)},
}


def describe_labels(main: SubgraphRecord, labels: str) -> Array:
    """The labels belong to the outputs that have as many classes. If none has, they belong to the model."""
    count = labels.count("\n") + 1
    labelled = [y for y in main.outputs if count in y.shape]
    outputs = [
        {"name": y.name, "associated_files": _files(_LABELS_OF_AN_AXIS) if y in labelled else []} for y in main.outputs
    ]
    subgraph = {"input_tensor_metadata": [{"name": x.name} for x in main.inputs], "output_tensor_metadata": outputs}
    model = {
        "subgraph_metadata": [subgraph],
        "associated_files": [] if labelled else _files(_LABELS_OF_VALUES),
        "min_parser_version": "1.0.0",
    }
    return np.frombuffer(build_flatbuffer(_TABLES, "ModelMetadata", model, _IDENTIFIER), np.uint8)


def append_labels(path: Path, labels: str) -> None:
    """The archive is not compressed, since readers map its files in place, and has no date."""
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(zipfile.ZipInfo(_LABELS_FILE), labels + "\n")


def _files(kind: int) -> Sequence[Values]:
    return [{"name": _LABELS_FILE, "type": kind}]
