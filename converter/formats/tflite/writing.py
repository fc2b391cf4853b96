"""Writes a flatbuffer from dictionaries, by a table of fields."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import flatbuffers
import numpy as np

from converter.formats.tflite.schema import ENUM_SCALARS, ENUMS, SCALAR_FORMATS, UNIONS, Field

Values: TypeAlias = Mapping[str, Any]
"""A table's fields by name. An enumeration's member is its name, and a union is (its table's name, that table)."""

ALIGNMENT = 16
"""Of vectors of bytes, so that kernels can read weights in place with vector instructions."""


def build_flatbuffer(
    tables: Mapping[str, Mapping[str, Field]], root: str, values: Values, identifier: bytes, room: int = 1024
) -> memoryview:
    """`room` is a guess at the size, which saves copying as the buffer grows."""
    writer = _TableWriter(tables, room)
    writer.builder.Finish(writer.table(root, values), identifier)
    return memoryview(writer.builder.Bytes)[writer.builder.Head() :]


class _TableWriter:
    def __init__(self, tables: Mapping[str, Mapping[str, Field]], room: int) -> None:
        self.tables = tables
        self.builder = flatbuffers.Builder(room)

    def table(self, kind: str, values: Values) -> int:
        fields = self.tables[kind]
        offsets, scalars = {}, {}
        for name, value in values.items():
            field = fields[name]
            if field.type in UNIONS:
                scalars[f"{name}_type"] = UNIONS[field.type].index(value[0])
                offsets[name] = self.table(*value)
            elif field.is_vector:
                offsets[name] = self._vector(field, value)
            elif field.type == "string":
                offsets[name] = self.builder.CreateString(value, errors="replace")
            elif field.type in self.tables:
                offsets[name] = self.table(field.type, value)
            else:
                scalars[name] = ENUMS[field.type].index(value) if field.type in ENUMS else value

        self.builder.StartObject(max((field.slot + 1 for field in fields.values()), default=0))
        for name, offset in offsets.items():
            self.builder.PrependUOffsetTRelativeSlot(fields[name].slot, offset, 0)
        for name, scalar in scalars.items():
            field = fields[name]
            prepend = getattr(self.builder, f"Prepend{ENUM_SCALARS.get(field.type, field.type).title()}Slot")
            prepend(field.slot, scalar, field.default)
        return int(self.builder.EndObject())

    def _vector(self, field: Field, items: Any) -> int:
        if field.type in self.tables:
            offsets = [self.table(field.type, item) for item in items]
            self.builder.StartVector(4, len(offsets), 4)
            for offset in reversed(offsets):
                self.builder.PrependUOffsetTRelative(offset)
            return int(self.builder.EndVector())
        if field.type == "uint8":
            return self._bytes(items)
        return int(self.builder.CreateNumpyVector(np.array(items, SCALAR_FORMATS[field.type])))

    def _bytes(self, array: Any) -> int:
        """The elements of any array. They are copied straight into place, since weights may be large."""
        self.builder.StartVector(1, array.nbytes, ALIGNMENT)
        self.builder.head -= array.nbytes
        place = np.frombuffer(self.builder.Bytes, array.dtype.newbyteorder("<"), array.size, self.builder.head)
        place.reshape(array.shape)[...] = array
        return int(self.builder.EndVector())
