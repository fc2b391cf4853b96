"""Protobuf message classes from a table of field numbers, with no `.proto` file and no generated code."""

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto


def message_classes(table: Mapping[str, Mapping[str, tuple[int, str]]]) -> dict[str, Any]:
    """Builds proto2 classes, in a private pool, from `{message: {field: (number, type)}}`.

    A type is a scalar's protobuf name or another message of the table, followed by `[]` if it repeats.
    Enumerations are read as `int32`.
    """
    file = descriptor_pb2.FileDescriptorProto(name="table.proto", syntax="proto2")
    for message_name, fields in table.items():
        message = file.message_type.add(name=message_name)
        for name, (number, spelled) in fields.items():
            kind = spelled.removesuffix("[]")
            label = _Field.LABEL_OPTIONAL if kind == spelled else _Field.LABEL_REPEATED
            field = message.field.add(name=name, number=number, label=label)
            if kind in table:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = _Field.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    described = pool.AddSerializedFile(file.SerializeToString()).message_types_by_name
    return {name: message_factory.GetMessageClass(described[name]) for name in table}
