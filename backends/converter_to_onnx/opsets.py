"""What each opset offers, and which element types runtimes really compute in."""

from collections.abc import Collection
from functools import cache

import numpy as np
from onnx import TensorProto, defs, helper

from converter.errors import ConverterError, UnsupportedError
from converter.ir import DType

DEFAULT_OPSET = 18
OPSETS = range(11, min(26, defs.onnx_opset_version()) + 1)

_FLOAT = "float16 float32"  # runtimes compute halves as float32 by themselves
_FLOATS = f"{_FLOAT} float64"
_SIGNED = f"{_FLOATS} int32 int64"
_WORDS = f"{_SIGNED} uint32 uint64"
_KERNELS = {
    "Acos Acosh Asin Asinh Atan Atanh Cosh Erf Sinh Tan": _FLOAT,
    "CumSum Greater GreaterOrEqual Less LessOrEqual Neg ReduceMean ReduceProd ReduceSum TopK": _SIGNED,
    "ArgMax ArgMin ReduceMax ReduceMin": f"{_SIGNED} int8 uint8",
    "Add Div MatMul Mul Sub": _WORDS,
    "Clip Max Min": f"{_WORDS} int8 uint8",
    "Equal": f"{_SIGNED} bool",
    "NonZero": f"{_FLOAT} bool int32 int64 uint8",
    "Pad": f"{_WORDS} bool int8 uint8",
    "Resize": f"{_FLOAT} int8 uint8 int32",
    "Sign": "float32 float64 int32 int64 uint64",  # in halves it loses NaN
    "Where": f"{_SIGNED} uint8",
}
"""The operators for which ONNX Runtime's CPU kernels have fewer types than the standard allows."""
_KERNEL_TYPES = {op_type: types.split() for op_types, types in _KERNELS.items() for op_type in op_types.split()}
_WIDER = tuple(map(np.dtype, ["int32", "int64", "float32", "float64"]))


def check_opset(opset: int) -> None:
    if opset not in OPSETS:
        raise ConverterError(f"--opset {opset} cannot be written", hint=f"choose one from {OPSETS[0]} to {OPSETS[-1]}")


class OpsetTooOldError(UnsupportedError):
    def __init__(self, what: str, needed: int) -> None:
        super().__init__(f"{what} needs opset {needed}; add --opset {needed}")
        self.needed = needed


@cache
def find_schema(op_type: str, options: Collection[str], opset: int) -> defs.OpSchema:
    """The operator's definition. Each of `options` must be one of its attributes or inputs."""
    for version in range(opset, OPSETS.stop):
        if defs.has(op_type, version):
            schema = defs.get_schema(op_type, version)
            if {*schema.attributes, *(formal.name for formal in schema.inputs)}.issuperset(options):
                if version > opset:
                    raise OpsetTooOldError(f"{op_type}({', '.join(options)})" if options else op_type, version)
                return schema
    raise UnsupportedError(f"{op_type} is newer than the installed onnx package", hint="upgrade that")


@cache
def computing_type(op_type: str, position: int, dtype: DType, opset: int) -> DType:
    """`dtype`, or else a wider type that the operator takes as its input at `position`."""
    for version in range(opset, OPSETS.stop):
        allowed = defs.get_schema(op_type, version).inputs[position].types
        for wider in (dtype, *_WIDER):
            is_lossless = np.can_cast(dtype, wider) and (wider == dtype or wider.itemsize > dtype.itemsize)
            if is_lossless and _spelling(wider) in allowed and wider.name in _KERNEL_TYPES.get(op_type, wider.name):
                if version > opset:
                    raise OpsetTooOldError(f"{op_type} on {dtype}", version)
                return wider
    raise UnsupportedError(f"ONNX runtimes have no {op_type} for {dtype}", hint="try --to numpy")


def element_type(dtype: DType) -> int:
    return helper.np_dtype_to_tensor_dtype(dtype)


def _spelling(dtype: DType) -> str:
    return f"tensor({TensorProto.DataType.Name(element_type(dtype)).lower()})"
