"""An operator's options, which remember whether a lowering has read them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple, TypeVar

import flatbuffers
import tflite

from converter.errors import InvalidModelError, UnsupportedError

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
    "fused_activation_function": tflite.ActivationFunctionType,
    "kernel_type": tflite.LSTMKernelType,
    "mode": tflite.MirrorPadMode,
    "padding": tflite.Padding,
    "weights_format": tflite.FullyConnectedOptionsWeightsFormat,
}


class Options:
    """Fields go by the schema's names, such as `stride_w`."""

    def __init__(self, values: Mapping[str, object], defaults: Mapping[str, object]) -> None:
        self._values = values
        self._unread = {name for name, value in values.items() if value != defaults.get(name)}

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

    def ignore(self, *names: str) -> None:
        """Marks options that cannot change the answer."""
        self._unread -= set(names)

    def unread(self) -> list[str]:
        """The options that differ from their defaults and that nothing has read."""
        return sorted(self._unread)

    def _get(self, name: str, kind: type[T]) -> T:
        self.ignore(name)
        if name not in self._values:
            raise InvalidModelError(f"it lacks the option {name}")
        value = self._values[name]
        return kind(value) if value else kind()  # type: ignore[call-arg]


class TableLayout(NamedTuple):
    name: str
    accessors: dict[str, str]
    defaults: dict[str, object]


@cache
def member_names(enumeration: type) -> dict[int, str]:
    return {value: name for name, value in vars(enumeration).items() if not name.startswith("_")}


@cache
def table_layout(operator_type: str) -> TableLayout | None:
    """What the `tflite` package knows of a builtin operator's options."""
    wanted = f"{SHARED_TABLES.get(operator_type, operator_type)}Options".replace("_", "").lower()
    known = [*member_names(tflite.BuiltinOptions).values(), *member_names(tflite.BuiltinOptions2).values()]
    name = next((name for name in known if name.lower() == wanted), None)
    if name is None:
        return None
    table_class = getattr(tflite, name)
    methods = [method for method in vars(table_class) if hasattr(tflite, f"{name}Add{method}")]
    accessors = {re.sub("(?<!^)(?=[A-Z])", "_", method).lower(): method for method in methods}
    builder = flatbuffers.Builder(0)
    builder.StartObject(0)
    builder.Finish(builder.EndObject())
    return TableLayout(name, accessors, _field_values(table_class.GetRootAs(builder.Output()), accessors))


def newer_fields(table: Any) -> list[int]:
    """The slots that a table fills although the `tflite` package's schema ends before them."""
    raw = table._tab
    vtable = raw.Pos - raw.Get(flatbuffers.number_types.SOffsetTFlags, raw.Pos)
    slots = raw.Get(flatbuffers.number_types.VOffsetTFlags, vtable) // 2 - 2
    return [slot for slot in range(_known_slots(type(table).__name__), slots) if raw.Offset(4 + 2 * slot)]


def builtin_options(operator: Any, operator_type: str) -> Options:
    layout = table_layout(operator_type)
    if layout is None:
        return Options({}, {})
    if member_names(tflite.BuiltinOptions).get(operator.BuiltinOptionsType()) == layout.name:
        raw = operator.BuiltinOptions()
    elif member_names(tflite.BuiltinOptions2).get(operator.BuiltinOptions2Type()) == layout.name:
        raw = operator.BuiltinOptions2()
    else:
        raw = None
    if raw is None:  # LiteRT then runs with zeros, not with the schema's defaults
        zeros = dict.fromkeys(layout.accessors, 0)
        return Options(zeros, zeros)
    table = getattr(tflite, layout.name)()
    table.Init(raw.Bytes, raw.Pos)
    too_new = {f"number {slot} of {layout.name}": True for slot in newer_fields(table)}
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


@cache
def _known_slots(table_name: str) -> int:
    builder = flatbuffers.Builder(0)
    getattr(tflite, f"{table_name}Start")(builder)
    return len(builder.current_vtable)


def _field_values(table: Any, accessors: dict[str, str]) -> dict[str, object]:
    return {field: _field_value(table, method) for field, method in accessors.items()}


def _field_value(table: Any, method: str) -> object:
    if hasattr(table, f"{method}AsNumpy"):
        return () if getattr(table, f"{method}IsNone")() else tuple(getattr(table, f"{method}AsNumpy")().tolist())
    value = getattr(table, method)()
    return value.decode(errors="replace") if isinstance(value, bytes) else value
