"""A Flex operator's attributes. They are a NodeDef of TensorFlow's, inside a FlexBuffer vector."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, wraps
from typing import Any, TypeVar

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import Builder, Tensor
from converter.lowering import Lowering, Results
from converter_from_tflite.operation import Op, register
from converter_from_tflite.options import Options

L = TypeVar("L", bound=Lowering)

PREFIX = "Flex"
MESSAGES = {
    "Node": {"attributes": (5, "Entry[]")},
    "Entry": {"name": (1, "bytes"), "value": (2, "Value")},
    "Value": {
        "list": (1, "List"),
        "text": (2, "bytes"),
        "integer": (3, "int64"),
        "number": (4, "float"),
        "flag": (5, "bool"),
        "type": (6, "int32"),
    },
    "List": {"integers": (3, "int64[]"), "numbers": (4, "float[]")},
}


def flex(*types: str, **defaults: object) -> Callable[[L], L]:
    """Registers a lowering. It sees the type without its prefix, and the attributes as the operator's options."""

    def add(lowering: L) -> L:
        @wraps(lowering)
        def with_attributes(b: Builder, op: Op, *inputs: Tensor | None) -> Results:
            attributes = _attributes(op.record.custom_options)
            options = Options({**defaults, **{name: _plain(value) for name, value in attributes.items()}}, defaults)
            # Element types only repeat those of the tensors.
            options.ignore(*(name for name, value in attributes.items() if value.HasField("type")))
            record = replace(op.record, type=op.type.removeprefix(PREFIX), options=options)
            results = lowering(b, Op(record, op.program), *inputs)
            if unread := options.unread():
                raise UnsupportedError(f"options that could change the answer are not supported: {', '.join(unread)}")
            return results

        register(*(PREFIX + name for name in types))(with_attributes)
        return lowering

    return add


@cache
def _node_class() -> Any:
    from converter.protobuf import message_classes  # few models need protobuf

    return message_classes(MESSAGES)["Node"]


def _attributes(data: bytes) -> Mapping[str, Any]:
    from flatbuffers import flexbuffers

    node_class = _node_class()
    try:
        node = node_class.FromString(bytes(flexbuffers.GetRoot(data).AsVector[1].AsStringBytes))
    except Exception as error:  # the FlexBuffer library checks nothing, and so fails in every way
        raise InvalidModelError("its custom options do not hold a TensorFlow node", hint="export it again") from error
    entries = {entry.name.decode(errors="replace"): entry.value for entry in node.attributes}
    # Names with an underscore in front are notes for TensorFlow's own optimizers.
    return {name: value for name, value in entries.items() if not name.startswith("_")}


def _plain(value: Any) -> object:
    if value.HasField("text"):
        return value.text.decode(errors="replace")
    scalars = (getattr(value, kind) for kind in ("integer", "number", "flag", "type") if value.HasField(kind))
    return next(scalars, (*value.list.integers, *value.list.numbers))
