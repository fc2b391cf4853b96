"""The field table against the `tflite` package, which is generated from an earlier release of the format."""

import flatbuffers
import pytest
import tflite

from converter.formats.tflite import schema


def numbers(enumeration):
    return {name: number for name, number in vars(getattr(tflite, enumeration)).items() if not name.startswith("_")}


class RecordingBuilder(flatbuffers.Builder):
    def __getattribute__(self, name):
        if not name.endswith("Slot"):
            return super().__getattribute__(name)
        kind = name.removeprefix("Prepend").removesuffix("Slot").lower()
        return lambda slot, value, default: setattr(self, "added", (slot, kind, default))


@pytest.mark.parametrize("name", [*schema.ENUMS, *schema.UNIONS, "BuiltinOperator"])
def test_members_have_their_numbers(name):
    members = (schema.ENUMS | schema.UNIONS | {"BuiltinOperator": schema.OPERATORS})[name]
    for member, number in numbers(name).items():
        assert member == members[number] or member.endswith(f"_{members[number]}")


def test_fields_have_their_slots_types_and_defaults():
    checked = 0
    for table, fields in schema.TABLES.items():
        by_accessor = {f"{table}Add{name.title().replace('_', '')}": field for name, field in fields.items()}
        for accessor in (name for name in vars(tflite) if name.startswith(f"{table}Add")):
            builder, field = RecordingBuilder(0), by_accessor[accessor]
            getattr(tflite, accessor)(builder, 1)
            scalar = schema.ENUM_SCALARS.get(field.type, field.type)
            is_inline = scalar in schema.SCALAR_FORMATS and not field.is_vector
            assert builder.added == (field.slot, scalar if is_inline else "uoffsettrelative", field.default), accessor
            checked += 1
    assert checked > 250


def test_every_options_table_belongs_to_an_operator():
    tables = {*schema.UNIONS["BuiltinOptions"], *schema.UNIONS["BuiltinOptions2"]}
    assert tables - set(schema.OPTIONS_TABLES.values()) == {"NONE"}
