"""Operators that mean what a builtin does. They are stored as Flex for an element type or a rank that LiteRT lacks."""

from dataclasses import replace

from converter.formats.tflite import schema
from converter.ir import Builder, Tensor
from converter.lowering import Results
from converter_from_tflite.flex.attributes import flex
from converter_from_tflite.operands import call_checked
from converter_from_tflite.operation import PLAIN_LOWERINGS, Op
from converter_from_tflite.options import Options

# The builtin's name is the operator's in capitals, with underscores between its words.
SAME_NAME = """
    Abs Add AddN ArgMax ArgMin Atan2 BatchToSpaceND Bitcast BitwiseXor BroadcastArgs BroadcastTo Bucketize Cast Ceil
    ComplexAbs Cos Cumsum Div Elu Equal Exp ExpandDims Fill Floor FloorMod GatherNd Greater GreaterEqual Imag LeakyRelu
    Less LessEqual Log LogSoftmax LogicalAnd LogicalNot LogicalOr MatrixDiag MatrixSetDiag Maximum Mean Minimum
    MirrorPad Mul Neg NotEqual OneHot Pack Pad PadV2 Pow Range Rank Real Relu Relu6 ReverseSequence ReverseV2 RightShift
    Round Rsqrt ScatterNd SegmentSum Select SelectV2 Shape Sign Sin Slice SpaceToBatchND Split SplitV Sqrt Square
    SquaredDifference Squeeze StridedSlice Sub Sum Tanh Tile TopKV2 Transpose Unique Unpack UnsortedSegmentMax
    UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum Where ZerosLike
"""
_BY_LETTERS = {name.replace("_", ""): name for name in schema.OPERATORS}
BUILTINS = {name: _BY_LETTERS[name.upper()] for name in SAME_NAME.split()} | {
    "AddV2": "ADD",
    "All": "REDUCE_ALL",
    "Any": "REDUCE_ANY",
    "Max": "REDUCE_MAX",
    "Min": "REDUCE_MIN",
    "Prod": "REDUCE_PROD",
    "RandomStandardNormal": "RANDOM_STANDARD_NORMAL",
    "RandomUniform": "RANDOM_UNIFORM",
    "RealDiv": "DIV",
    "Rint": "ROUND",
    "Sigmoid": "LOGISTIC",
}
# These repeat what the tensors say, or allow what the builtin does anyway.
HARMLESS = ["N", "num", "num_split", "sorted", "incompatible_shape_error"]
OTHER_DEFAULTS: dict[str, dict[str, float]] = {"LeakyRelu": {"alpha": 0.2}, "OneHot": {"axis": -1}}


@flex(*BUILTINS, bad_indices_policy="", Truncate=False, seed=0, seed2=0)
def as_builtin(b: Builder, op: Op, *inputs: Tensor) -> Results:
    """An attribute that has the name of one of the builtin's options means the same."""
    builtin = BUILTINS[op.type]
    fields = schema.TABLES.get(schema.OPTIONS_TABLES.get(builtin, ""), {})
    op.options.ignore(*HARMLESS)
    defaults = OTHER_DEFAULTS.get(op.type, {})
    # A seed stays unread, and so is refused.
    values = {name: op.options.get(name, defaults.get(name, 0)) for name in fields if name not in ("seed", "seed2")}
    if "mode" in values:
        values["mode"] = {"REFLECT": 0, "SYMMETRIC": 1}.get(str(values["mode"]), -1)
    record = replace(op.record, type=builtin, options=Options(values, {}))
    return call_checked(PLAIN_LOWERINGS.lowerings[builtin], b, Op(record, op.program), inputs)
