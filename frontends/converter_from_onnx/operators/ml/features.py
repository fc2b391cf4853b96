"""Operators that prepare numeric features."""

import shlex

import numpy as np

from converter.errors import UnsupportedError
from converter.ir import Array, Builder, Tensor, dims
from converter_from_onnx.graphs import OPERATORS, Operator
from converter_from_onnx.operators.ml.scores import as_rows
from converter_from_onnx.sequences import Unavailable, Values
from converter_from_onnx.tensors import PLAIN_DTYPES

_CUT = "cut that part off with --input-name or --output-name"


@OPERATORS.register("ai.onnx.ml.Scaler")
def scaler(b: Builder, op: Operator, x: Tensor) -> Tensor:
    x = x if x.dtype == np.float64 else b.cast(x, np.float32)
    offset, scale = op.numbers("offset", x.dtype), op.numbers("scale", x.dtype)
    x = b.sub(x, offset) if offset.size else x
    return b.cast(b.mul(x, scale) if scale.size else x, np.float32)


@OPERATORS.register("ai.onnx.ml.Normalizer")
def normalizer(b: Builder, op: Operator, x: Tensor) -> Tensor:
    """A row whose norm is 0 stays as it is."""
    rows = b.cast(as_rows(b, x), np.float32)
    kind = op.choice("norm", "MAX", {name: name for name in ("MAX", "L1", "L2")})
    if kind == "MAX":
        norm = b.reduce("max", rows, [1], keep=True)
    elif kind == "L1":
        norm = b.reduce("sum", b.elementwise("abs", rows), [1], keep=True)
    else:
        norm = b.elementwise("sqrt", b.reduce("sum", b.mul(rows, rows), [1], keep=True))
    return b.reshape(b.div(rows, b.where(b.elementwise("equal", norm, 0), 1, norm)), x.shape)


@OPERATORS.register("ai.onnx.ml.Binarizer")
def binarizer(b: Builder, op: Operator, x: Tensor) -> Tensor:
    real = x if x.dtype.kind == "f" else b.cast(x, np.float64)
    return b.cast(b.elementwise("greater", real, op.option("threshold", 0.0)), x.dtype)


@OPERATORS.register("ai.onnx.ml.Imputer")
def imputer(b: Builder, op: Operator, x: Tensor) -> Tensor:
    used, unused = ("float", "int64") if x.dtype.kind == "f" else ("int64", "float")
    op.ignore(f"replaced_value_{unused}")
    missing = op.option(f"replaced_value_{used}", 0.0)
    is_missing = b.elementwise("is_nan", x) if np.isnan(missing) else b.elementwise("equal", x, missing)
    return b.where(is_missing, op.numbers(f"imputed_value_{used}s", x.dtype), x)


@OPERATORS.register("ai.onnx.ml.ArrayFeatureExtractor")
def array_feature_extractor(b: Builder, op: Operator, x: Tensor, indices: Tensor) -> Tensor:
    return b.gather(b.unsqueeze(x, [0]) if x.rank == 1 else x, b.reshape(indices, [indices.size]), -1)


@OPERATORS.register("ai.onnx.ml.FeatureVectorizer")
def feature_vectorizer(b: Builder, op: Operator, *parts: Tensor) -> Tensor:
    """Each part is cut, or padded with zeros, to its stated width."""
    widths = op.numbers("inputdimensions", np.int64).tolist()
    b.check.that(len(widths) == len(parts), "needs a width for each input")
    rows = [b.as_matrix(b.cast(x, np.float32), 1 if x.rank > 1 else 0) for x in parts]
    return b.concat([b.pad(x, [(0, 0), (0, width - x.shape[1])]) for x, width in zip(rows, widths)], 1)


@OPERATORS.register("ai.onnx.ml.OneHotEncoder")
def one_hot_encoder(b: Builder, op: Operator, x: Tensor) -> Tensor:
    if "cats_strings" in op.attributes:
        raise UnsupportedError("categories that are strings are not supported", hint=_CUT)
    matches = b.elementwise("equal", b.unsqueeze(b.cast(x, np.int64), [-1]), op.numbers("cats_int64s", np.int64))
    if not op.flag("zeros", True):
        (found,) = b.sizes(b.reduce("sum", b.cast(matches, np.int64), range(matches.rank)))
        b.check.at_least(found, dims.product(x.shape), "a feature has a category that the model does not know")
    return b.cast(matches, np.float32)


@OPERATORS.register("ai.onnx.ml.LabelEncoder")
def label_encoder(b: Builder, op: Operator, x: Tensor) -> Tensor:
    keys, values = _entries(op, "keys"), _entries(op, "values")
    b.check.that(0 < keys.size == values.size, "needs a value for each key")
    op.ignore("default_string", "default_float", "default_int64")
    default = op.option("default_float", -0.0) if values.dtype.kind == "f" else op.option("default_int64", -1)
    defaults = op.numbers("default_tensor", values.dtype) if "default_tensor" in op.attributes else [default]
    column, table = b.unsqueeze(x, [-1]), b.constant(keys)
    matches = b.elementwise("equal", column, table)
    if keys.dtype.kind == "f" and np.isnan(keys).any():
        matches = b.where(b.elementwise("is_nan", column), np.isnan(keys), matches)
    # A last column that always matches leads to the default.
    first = b.arg_reduce("max", b.pad(b.cast(matches, np.uint8), [(0, 0)] * x.rank + [(0, 1)], fill=1), -1)
    return b.gather(b.constant(np.append(values, defaults[:1]).astype(values.dtype)), first, 0)


@OPERATORS.register("ai.onnx.ml.ZipMap")
def zip_map(b: Builder, op: Operator, x: Tensor) -> Values:
    op.ignore("classlabels_int64s", "classlabels_strings")
    hint = f"choose the same scores as a tensor, with --output-name {shlex.quote(op.node.input[0])}"
    return [Unavailable("it is a list of maps from labels to scores", hint)]


def _entries(op: Operator, role: str) -> Array:
    for kind, dtype in (("int64s", np.int64), ("floats", np.float32)):
        if f"{role}_{kind}" in op.attributes:
            return op.numbers(f"{role}_{kind}", dtype)
    entries = np.ravel(op.required(f"{role}_tensor")) if f"{role}_tensor" in op.attributes else np.array([""])
    if entries.dtype not in PLAIN_DTYPES:
        raise UnsupportedError(f"{role} that are strings are not supported", hint=_CUT)
    return entries
