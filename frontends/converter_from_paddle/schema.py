"""The fields of Paddle's protobuf messages that we read, and its element types."""

from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from converter.errors import InvalidModelError, UnsupportedError
from converter.ir import DType
from converter.protobuf import message_classes

_MESSAGES = message_classes(
    {
        "Program": {"blocks": (1, "Block[]"), "version": (4, "Version")},
        "Version": {"number": (1, "int64")},
        "Block": {"variables": (3, "Variable[]"), "operators": (4, "Operator[]")},
        "Variable": {"name": (1, "string"), "type": (2, "VariableType"), "persistable": (3, "bool")},
        "VariableType": {"kind": (1, "int32"), "dense": (3, "DenseType")},
        "DenseType": {"tensor": (1, "TensorType"), "lod_level": (2, "int32")},
        "TensorType": {"dtype": (1, "int32"), "shape": (2, "int64[]")},
        "Operator": {
            "inputs": (1, "Slot[]"),
            "outputs": (2, "Slot[]"),
            "type": (3, "string"),
            "attributes": (4, "Attribute[]"),
        },
        "Slot": {"name": (1, "string"), "variables": (2, "string[]")},
        "Attribute": {
            "name": (1, "string"),
            "int": (3, "int32"),
            "float": (4, "float"),
            "string": (5, "string"),
            "ints": (6, "int32[]"),
            "floats": (7, "float[]"),
            "strings": (8, "bytes[]"),
            "bool": (10, "bool"),
            "bools": (11, "bool[]"),
            "block": (12, "int32"),
            "long": (13, "int64"),
            "longs": (15, "int64[]"),
            "doubles": (16, "double[]"),
            "variable": (17, "string"),
            "variables": (18, "string[]"),
            "double": (19, "double"),
            "scalar": (20, "Scalar"),
            "scalars": (21, "Scalar[]"),
        },
        "Scalar": {"bool": (2, "bool"), "long": (3, "int64"), "double": (4, "double")},
    }
)
_DTYPES = {
    0: "bool",
    1: "int16",
    2: "int32",
    3: "int64",
    4: "float16",
    5: "float32",
    6: "float64",
    20: "uint8",
    21: "int8",
}
_OTHER_DTYPES = {22: "bfloat16", 23: "complex64", 24: "complex128"}


def parse(message: str, data: bytes) -> Any:
    try:
        return _MESSAGES[message].FromString(data)
    except DecodeError:
        raise InvalidModelError("the file is cut short or damaged", hint="download or export it again") from None


def element_type(spelled: int | str) -> DType:
    """From a ProgramDesc's number or PIR's name."""
    name = (_DTYPES | _OTHER_DTYPES).get(spelled, spelled) if isinstance(spelled, int) else spelled
    if name not in _DTYPES.values():
        raise UnsupportedError(f"elements of type {name} are not supported", hint="export the model in float32")
    return np.dtype(str(name))
