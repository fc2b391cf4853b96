"""An operator's options, which remember whether a lowering has read them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from converter.errors import InvalidModelError, UnsupportedError
from converter.formats.tflite import schema
from converter.formats.tflite.reading import Table
from converter.lowering import TrackedOptions

T = TypeVar("T")

# A field's name decides its enumeration, in every table that has such a field.
ENUM_FIELDS = {
    name: field.type
    for table in schema.OPTIONS_TABLES.values()
    for name, field in schema.TABLES[table].items()
    if field.type in schema.ENUMS and field.type != "TensorType"
}


class Options(TrackedOptions[object]):
    """Fields go by the schema's names, such as `stride_w`."""

    def __init__(self, values: Mapping[str, object], defaults: Mapping[str, object]) -> None:
        super().__init__(values, lambda name, value: value == defaults.get(name))
        self._given = self.unread()

    def integer(self, name: str) -> int:
        return self._get(name, int)

    def number(self, name: str) -> float:
        return self._get(name, float)

    def flag(self, name: str) -> bool:
        return self._get(name, bool)

    def text(self, name: str) -> str:
        return self._get(name, str)

    def vector(self, name: str) -> tuple[Any, ...]:
        return self._get(name, tuple)

    def integers(self, name: str) -> tuple[int, ...]:
        values = self.vector(name)
        if not all(isinstance(value, int) for value in values):
            raise InvalidModelError(f"its option {name} must hold whole numbers")
        return values

    def choice(self, name: str) -> str:
        """The name of an enumeration's member, such as SAME or RELU6."""
        value, names = self.integer(name), schema.ENUMS[ENUM_FIELDS[name]]
        if not 0 <= value < len(names):
            raise UnsupportedError(f"its option {name} has the unknown value {value}")
        return names[value]

    def as_plain_data(self) -> dict[str, object]:
        """The options that differ from their defaults."""
        values = {name: self.values[name] for name in self._given}
        values |= {name: self.choice(name) for name in values if name in ENUM_FIELDS and isinstance(values[name], int)}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}

    def _get(self, name: str, kind: type[T]) -> T:
        value = self.required(name)
        try:
            return kind(value) if value else kind()  # type: ignore[call-arg]
        except (OverflowError, TypeError, ValueError):
            raise InvalidModelError(f"its option {name} cannot be {value!r}") from None


def builtin_options(operator: Table, operator_type: str) -> Options:
    kind = schema.OPTIONS_TABLES.get(operator_type)
    if kind is None:
        return Options({}, {})
    fields = schema.TABLES[kind]
    table = operator["builtin_options" if kind in schema.UNIONS["BuiltinOptions"] else "builtin_options_2"]
    if table is None or table.kind != kind:  # LiteRT then runs with zeros, not with the schema's defaults
        zeros = dict.fromkeys(fields, 0)
        return Options(zeros, zeros)
    too_new = {f"number {slot} of {kind}": True for slot in table.newer_slots()}
    defaults = {name: _default(field) for name, field in fields.items()}
    return Options({name: table[name] for name in fields} | too_new, defaults)


def _default(field: schema.Field) -> object:
    if field.is_vector:
        return ()
    return "" if field.type == "string" else field.default


def flexbuffer_options(data: bytes, defaults: Mapping[str, object]) -> Options:
    """The numbers and lists of integers in a custom operator's FlexBuffer map. A missing key takes its default."""
    from flatbuffers import flexbuffers  # few models need it

    try:
        entries = flexbuffers.GetRoot(data).AsMap
        items = {key.AsKey: entries[index] for index, key in enumerate(entries.Keys)}
        values = {key: item.AsFloat for key, item in items.items() if item.IsNumeric or item.IsBool}
        values |= {key: _integers(item) for key, item in items.items() if _is_list(item)}
    except Exception as error:  # the library checks nothing, and so fails in every way
        raise InvalidModelError("its custom options are not a FlexBuffer map") from error
    return Options({**defaults, **values}, defaults)


def _is_list(item: Any) -> bool:
    return bool(item.IsTypedVector or (item.IsVector and not item.IsMap))


def _integers(item: Any) -> tuple[int, ...]:
    vector = item.AsTypedVector if item.IsTypedVector else item.AsVector
    return tuple(vector[index].AsInt for index in range(len(vector)))


def custom_options_as_plain_data(data: bytes) -> dict[str, object]:
    """A FlexBuffer map with dotted names for nested maps. Anything else is the one option `bytes`."""
    from flatbuffers import flexbuffers

    try:
        return dict(_flatten(flexbuffers.GetRoot(data).AsMap.Value))
    except Exception:
        return {"bytes": list(data)} if data else {}


def _flatten(entries: dict[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in entries.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
