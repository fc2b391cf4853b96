"""Reads the tables of a TFLite flatbuffer, a field at a time, and checks every offset."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from converter.errors import InvalidModelError
from converter.formats.tflite.schema import ENUM_SCALARS, SCALAR_FORMATS, TABLES, UNIONS, Field

OFFSET_BYTES = 4


def damaged(cause: str) -> InvalidModelError:
    return InvalidModelError(f"the TFLite file is cut short or damaged: {cause}", hint="download or export it again")


class Flatbuffer:
    def __init__(self, data: bytes) -> None:
        self.data = data
        # Tables may share their parts, so a small file could otherwise unfold without end.
        self._budget = 4 * len(data)

    def root(self) -> Table:
        return Table(self, "Model", self.follow(0))

    def scalar(self, format: str, position: int) -> Any:
        self._check(position, struct.calcsize(format))
        return struct.unpack_from(format, self.data, position)[0]

    def array(self, format: str, position: int, count: int) -> NDArray[Any]:
        """A view, not a copy."""
        self._check(position, count * struct.calcsize(format))
        return np.frombuffer(self.data, format, count, position)

    def follow(self, position: int) -> int:
        """Where the offset that is stored at `position` leads."""
        return position + int(self.scalar("<I", position))

    def spend(self, size: int) -> None:
        """Counts content that is unpacked, against what a file of this size can hold."""
        self._budget -= size
        if self._budget < 0:
            raise damaged("it lists more content than it has room for")

    def _check(self, position: int, size: int) -> None:
        if position < 0 or position + size > len(self.data):
            raise damaged("it points past its end")


class Table:
    """`table["name"]` is a number, a string, a tuple, a table, or None for a table that is left out."""

    def __init__(self, file: Flatbuffer, kind: str, position: int) -> None:
        self.file, self.kind, self.fields = file, kind, TABLES[kind]
        self._position = position
        self._vtable = position - file.scalar("<i", position)
        self._slots = file.scalar("<H", self._vtable) // 2 - 2

    def __getitem__(self, name: str) -> Any:
        field = self.fields[name]
        if field.is_vector:
            return self._tables(name) if field.type in TABLES else self._numbers(name)
        if field.type == "string":
            return bytes(self._numbers(name)).decode(errors="replace")
        position = self._locate(field.slot)
        if field.type in TABLES or field.type in UNIONS:
            kind = field.type if field.type in TABLES else self._member(name)
            return Table(self.file, kind, self.file.follow(position)) if position and kind else None
        return self.file.scalar(_format(field), position) if position else field.default

    def array(self, name: str) -> NDArray[Any]:
        """A vector of numbers, as a view of the file."""
        return self.file.array(_format(self.fields[name]), *self._extent(name))

    def length(self, name: str) -> int:
        return self._extent(name)[1]

    def newer_slots(self) -> list[int]:
        """The slots that the table fills although the field table ends before them."""
        known = max((field.slot + 1 for field in self.fields.values()), default=0)
        self.file.spend(max(0, self._slots - known) // 8)
        return [slot for slot in range(known, self._slots) if self._locate(slot)]

    def _locate(self, slot: int) -> int:
        """A field's position in the file, or 0 if it is left out."""
        offset = self.file.scalar("<H", self._vtable + 4 + 2 * slot) if slot < self._slots else 0
        return self._position + offset if offset else 0

    def _extent(self, name: str) -> tuple[int, int]:
        """Where a vector's elements start, and how many there are."""
        position = self._locate(self.fields[name].slot)
        if not position:
            return 0, 0
        start = self.file.follow(position)
        return start + OFFSET_BYTES, self.file.scalar("<I", start)

    def _numbers(self, name: str) -> tuple[Any, ...]:
        array = self.array(name)
        self.file.spend(array.size)
        return tuple(array.tolist())

    def _tables(self, name: str) -> tuple[Table, ...]:
        start, count = self._extent(name)
        self.file.spend(8 * count)
        positions = range(start, start + OFFSET_BYTES * count, OFFSET_BYTES)
        return tuple(Table(self.file, self.fields[name].type, self.file.follow(position)) for position in positions)

    def _member(self, name: str) -> str | None:
        """The table that a union holds; None if it holds none, or one that is newer than the field table."""
        members, number = UNIONS[self.fields[name].type], self[f"{name}_type"]
        return members[number] if 0 < number < len(members) else None


def _format(field: Field) -> str:
    return SCALAR_FORMATS["uint8" if field.type == "string" else ENUM_SCALARS.get(field.type, field.type)]
