"""An operator's options, which remember whether a lowering has read them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple, TypeVar

from converter.errors import InvalidModelError, UnsupportedError
from converter.lowering import TrackedOptions
from converter_from_tflite import schema
from converter_from_tflite.schema import member_names

T = TypeVar("T")

# The options tables that are not named after their operator.
SHARED_TABLES = {
    **dict.fromkeys(["AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"], "Pool2D"),
    **dict.fromkeys(["MEAN", "SUM", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"], "Reducer"),
    **dict.fromkeys(["MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM"], "Random"),
    "CONV_3D_TRANSPOSE": "Conv3D",
    "L2_NORMALIZATION": "L2Norm",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
}
ENUM_FIELDS = {
    "fused_activation_function": "ActivationFunctionType",
    "kernel_type": "LSTMKernelType",
    "mode": "MirrorPadMode",
    "padding": "Padding",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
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

    def choice(self, name: str) -> str:
        """The name of an enumeration's member, such as SAME or RELU6."""
        value, names = self.integer(name), member_names(ENUM_FIELDS[name])
        if value not in names:
            raise UnsupportedError(f"its option {name} has the unknown value {value}")
        return names[value]

    def as_plain_data(self) -> dict[str, object]:
        """The options that differ from their defaults."""
        values = {name: self.choice(name) if name in ENUM_FIELDS else self.values[name] for name in self._given}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}

    def _get(self, name: str, kind: type[T]) -> T:
        value = self.required(name)
        return kind(value) if value else kind()  # type: ignore[call-arg]


class TableLayout(NamedTuple):
    name: str
    accessors: dict[str, str]
    defaults: dict[str, object]


@cache
def table_layout(operator_type: str) -> TableLayout | None:
    """What the `tflite` package knows of a builtin operator's options."""
    wanted = f"{SHARED_TABLES.get(operator_type, operator_type)}Options".replace("_", "").lower()
    known = [*member_names("BuiltinOptions").values(), *member_names("BuiltinOptions2").values()]
    name = next((name for name in known if name.lower() == wanted), None)
    if name is None:
        return None
    accessors = {re.sub("(?<!^)(?=[A-Z])", "_", method).lower(): method for method in schema.field_accessors(name)}
    return TableLayout(name, accessors, _field_values(schema.empty_table(name), accessors))


def builtin_options(operator: Any, operator_type: str) -> Options:
    layout = table_layout(operator_type)
    if layout is None:
        return Options({}, {})
    if member_names("BuiltinOptions").get(operator.BuiltinOptionsType()) == layout.name:
        raw = operator.BuiltinOptions()
    elif member_names("BuiltinOptions2").get(operator.BuiltinOptions2Type()) == layout.name:
        raw = operator.BuiltinOptions2()
    else:
        raw = None
    if raw is None:  # LiteRT then runs with zeros, not with the schema's defaults
        zeros = dict.fromkeys(layout.accessors, 0)
        return Options(zeros, zeros)
    table = schema.as_table(layout.name, raw)
    too_new = {f"number {slot} of {layout.name}": True for slot in schema.newer_fields(table)}
    return Options(_field_values(table, layout.accessors) | too_new, layout.defaults)


def flexbuffer_options(data: bytes, defaults: Mapping[str, object]) -> Options:
    """The numbers in a custom operator's FlexBuffer map. A key that it lacks takes its default."""
    from flatbuffers import flexbuffers  # few models need it

    try:
        entries = flexbuffers.GetRoot(data).AsMap
        items = {key.AsKey: entries[index] for index, key in enumerate(entries.Keys)}
        values = {key: item.AsFloat for key, item in items.items() if item.IsNumeric or item.IsBool}
    except Exception as error:  # the library checks nothing, and so fails in every way
        raise InvalidModelError("its custom options are not a FlexBuffer map") from error
    return Options({**defaults, **values}, defaults)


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


def _field_values(table: Any, accessors: dict[str, str]) -> dict[str, object]:
    return {field: _field_value(table, method) for field, method in accessors.items()}


def _field_value(table: Any, method: str) -> object:
    if hasattr(table, f"{method}AsNumpy"):
        return () if getattr(table, f"{method}IsNone")() else tuple(getattr(table, f"{method}AsNumpy")().tolist())
    value = getattr(table, method)()
    return value.decode(errors="replace") if isinstance(value, bytes) else value
